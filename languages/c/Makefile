# docs/languages.md describes the targets that every language has.
PREFIX = /usr/local
CFLAGS = -O2 -g
OUT = out
FUZZ_SECONDS ?= 30
FUZZ_LIMIT = -max_total_time=$(FUZZ_SECONDS)
SHELL = bash
MAKEFLAGS += --no-print-directory
NEED = ../../tools/need
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' ../../Cargo.toml)

LANGUAGE = -std=c11 -D_GNU_SOURCE -Iinclude -Isrc
WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Werror
SANITIZERS = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

objects = $(patsubst %,$(OUT)/objects/%.o,$(basename $(1)))
LIBRARY = $(wildcard src/*.c src/*/*.c)
SOURCES = $(LIBRARY) $(wildcard programs/*.c tests/*.c)
RUNNER = $(call objects,programs/options programs/run) $(OUT)/libringway.a
ON_FAKES = $(call objects,tests/fake_card $(filter-out %/clock.c,$(LIBRARY)))

.PHONY: all install test test-units test-install safety fuzzer fuzz lint version clean
all: $(addprefix $(OUT)/,forward generate bench probe libringway.a)

$(OUT)/objects/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -fPIC -fno-semantic-interposition -MMD -c -o $@ $<

# One object, in which only the public names stay global.
$(OUT)/libringway.a: $(call objects,$(LIBRARY))
	$(LD) -r -o $(OUT)/objects/ringway.o $^
	objcopy --wildcard --keep-global-symbol='ringway_*' $(OUT)/objects/ringway.o
	$(AR) rcs $@ $(OUT)/objects/ringway.o

$(OUT)/forward: $(call objects,programs/forward programs/lane) $(RUNNER)
$(OUT)/generate: $(call objects,programs/generate) $(RUNNER)
$(OUT)/bench: $(call objects,programs/allocations programs/bench programs/lane) $(RUNNER)
$(OUT)/probe: $(call objects,programs/probe $(LIBRARY))
$(OUT)/safety: $(call objects,programs/safety) $(OUT)/libringway.a
$(OUT)/tests: $(call objects,tests/test $(wildcard tests/test_*.c)) $(ON_FAKES)
$(OUT)/fuzz: $(call objects,tests/fuzz) $(ON_FAKES)
$(OUT)/tests $(OUT)/fuzz: LDFLAGS += -Wl,--wrap=vfio_user_open,--wrap=vfio_user_map,--wrap=dma_close
$(OUT)/fuzz: LDFLAGS += -fsanitize=fuzzer
$(addprefix $(OUT)/,forward generate bench probe safety tests fuzz):
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

install: $(OUT)/libringway.a
	install -Dm644 -t '$(DESTDIR)$(PREFIX)/include' include/ringway.h
	install -Dm644 -t '$(DESTDIR)$(PREFIX)/lib' $<
	install -d '$(DESTDIR)$(PREFIX)/lib/pkgconfig'
	{ echo 'prefix=$(PREFIX)'; echo 'Version: $(VERSION)'; cat ringway.pc.in; } \
		>'$(DESTDIR)$(PREFIX)/lib/pkgconfig/ringway.pc'

test: all test-units test-install
	$(MAKE) fuzz FUZZ_LIMIT='-seed=1 -runs=1000'
	$(MAKE) OUT=out/sanitized CFLAGS='$(SANITIZERS)' out/sanitized/forward out/sanitized/generate
	../check out/probe out/sanitized/generate 'out/sanitized/forward --engine '{pool,ring}
	../../bench/safety --check c

safety: $(OUT)/safety

test-units:
	$(MAKE) OUT=out/sanitized CFLAGS='$(SANITIZERS)' out/sanitized/tests
	out/sanitized/tests

test-install: $(OUT)/libringway.a
	$(NEED) pkg-config
	prefix=$$(mktemp -d) && trap 'rm -r "$$prefix"' EXIT && $(MAKE) install PREFIX="$$prefix" && \
		cp tests/installed.c "$$prefix" && cd "$$prefix" && \
		$(CC) installed.c $$(PKG_CONFIG_PATH=lib/pkgconfig pkg-config --cflags --libs ringway) && ./a.out

fuzzer:
	$(NEED) clang
	test -e "$$(clang -print-runtime-dir)/libclang_rt.fuzzer-$$(uname -m).a" || \
		$(NEED) libFuzzer=libclang-rt-dev

fuzz: fuzzer
	$(MAKE) OUT=out/fuzzing CC=clang CFLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link' out/fuzzing/fuzz
	out/fuzzing/fuzz $(FUZZ_LIMIT) -timeout=20 -verbosity=0 -artifact_prefix=out/fuzzing/

lint:
	$(NEED) clang-format clang-tidy
	clang-format --dry-run --Werror $(SOURCES) $(wildcard */*.h src/*/*.h tests/*/*.h)
	clang-tidy --quiet $(SOURCES) -- $(LANGUAGE) $(WARNINGS) 2> >(grep -v 'generated\.$$' >&2)

version: all
	@$(CC) --version | sed -n 1p

clean:
	rm -rf out

include $(wildcard */rules.mk tests/*/rules.mk)
-include $(patsubst %.o,%.d,$(call objects,$(SOURCES)))
