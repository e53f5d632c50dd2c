# Builds in the Debian root, whose DPDK is the one measured.
ROOT = ../../tools/debian-root
C = $(abspath ../../languages/c)
FLAGS = -std=gnu2x -O3 -g -Wall -Wextra -Werror -D_GNU_SOURCE -DALLOW_INTERNAL_API -I$(C)/programs
# The drivers are linked in, and register themselves; -rdynamic lets our functions stand in for DPDK's.
LINK = -rdynamic -Wl,--no-as-needed -lrte_mempool_ring
ON_DPDK = out/bench out/bench-function out/bench-virtio

.PHONY: all packages always
all: $(ON_DPDK) out/bench-layer

out/bench out/bench-function: DRIVERS = -lrte_bus_pci -lrte_net_ixgbe
out/bench out/bench-function: $(wildcard *.c)
out/bench-function: FLAGS += -DWITH_FUNCTION -Wl,--gc-sections,--exclude-libs=ALL
out/bench-function: functions/functions.h out/functions.a
out/bench-virtio: DRIVERS = -lrte_bus_vdev -lrte_net_virtio
out/bench-virtio: virtio/bench.c setup.c sysfs.c
$(ON_DPDK) out/bench-layer: rounds.c $(wildcard *.h $(C)/programs/allocations.*) Makefile

$(ON_DPDK): | packages
	mkdir -p out
	$(ROOT) run --ro-bind $(C) $(C) --bind "$$PWD" "$$PWD" --chdir "$$PWD" -- sh -c \
		'gcc $(FLAGS) $$(pkg-config --cflags libdpdk) -o $@ $(filter %.c,$^) $(filter %.a,$^) $(LINK) $(DRIVERS) $$(pkg-config --libs libdpdk)'

out/functions.a: always
	mkdir -p out
	built=$$(../build --lib)/libringway_dpdk_functions.a && { cmp -s "$$built" $@ || cp "$$built" $@; }

# This one has no DPDK in it, and so is built on the host, as the C driver is.
out/bench-layer: layer/bench.c $(C)/out/libringway-dpdk.a
	mkdir -p out
	$(CC) $(FLAGS) -I$(C)/out/dpdk -o $@ $(filter %.c,$^) $(filter %.a,$^)

$(C)/out/libringway-dpdk.a: always
	$(MAKE) -C $(C) dpdk

packages:
	@$(ROOT) install gcc pkgconf libdpdk-dev valgrind >/dev/null
