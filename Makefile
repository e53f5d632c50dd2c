.PHONY: test test-rust test-packages test-bench test-evaluation test-conformance lint bench bench-quick fuzz

FUNCTIONS = noop mac-write mac-lookup bridge police firewall route balance nat
# Only root may load an XDP program.
AS_ROOT = $(if $(filter 0,$(shell id -u))$(CI),,@echo "not run, as it needs root:")
VIRTIO = dpdk-virtio-split virtio-split dpdk-virtio-packed virtio-packed
# Each directory there has a Makefile with the targets of docs/languages.md.
LANGUAGES = $(patsubst languages/%/Makefile,%,$(wildcard languages/*/Makefile))
LANGUAGE_ROWS = $(shell sed -n 's/^    Language { name: "\([^"]*\)".*/\1/p' bench/src/harness/languages.rs)
SCENARIOS = $(patsubst lab/scenarios/%/__init__.py,%,$(wildcard lab/scenarios/*/__init__.py))
# Parts of `make test` that run at once; many mostly wait. Each prints its output when it ends.
JOBS = 3
PARTS = $(MAKE) --jobs=$(JOBS) --output-sync=target --no-print-directory --keep-going
# Cargo would look for make's job server, which only sub-makes get.
unexport MAKEFLAGS MFLAGS

# In two stages, since `cargo test` replaces the command that the second one runs.
test:
	$(PARTS) test-rust lint test-bench test-evaluation test-packages
	$(PARTS) $(SCENARIOS:%=lab-%) $(LANGUAGES:%=test-%) test-conformance

test-rust:
	tools/need valgrind ip=iproute2
	cargo test --workspace --locked --no-fail-fast

test-packages:
	tools/check-packages

test-bench: $(LANGUAGES:%=build-%)
	bench/run --quick --traffic late dpdk rust-pool rust-ring rust-queues $(LANGUAGE_ROWS)
	bench/run --quick $(VIRTIO)
	bench/run --quick --queues 1,16 --within 10 rust-pool rust-ring
	bench/run --quick --time-only vf16-pool vf16-ring
	bench/run --quick --flows 1000 nat
	bench/run --quick --time-only --engine pool,ring --flows 1000 --traffic plain,tcp $(FUNCTIONS)
	bench/run --quick --time-only --flows 1000 c-dpdk-layer dpdk-police java-g1-garbage
	bench/lines --engines
	$(AS_ROOT) bench/run --quick xdp dpdk-xdp

test-evaluation:
	cd bench && "$$(evaluation/python)" -m unittest discover --start-directory evaluation/tests --top-level-directory .

test-conformance:
	conformance/check
	bench/safety --check rust rust-checked
	target/debug/ringway conform --accesses -- "$$(bench/build probe-rust)/probe-rust"

lab-%:
	lab/run $*

test-%:
	$(MAKE) -C languages/$* test

# Parts that run at once must not build in the same directory.
build-%:
	$(MAKE) -C languages/$*

fuzz-%:
	$(MAKE) -C languages/$* fuzz

lint-%: build-%
	$(MAKE) -C languages/$* lint

lint: $(LANGUAGES:%=lint-%)
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo clippy --package ringway --no-default-features --locked -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --no-deps --locked
	api/check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --manifest-path fuzz/Cargo.toml --no-default-features -- -D warnings
	tools/need clang-format shellcheck
	clang-format --dry-run --Werror bench/dpdk/*.[ch] bench/dpdk/functions/*.h bench/dpdk/layer/*.c bench/dpdk/virtio/*.c
	shellcheck .ci/run bench/build bench/disk bench/echo bench/evaluate bench/evaluation/python bench/latency bench/run bench/soak bench/xdp bench/dpdk/enter bench/dpdk/testpmd-xdp fuzz/run lab/guest/* packaging/install tools/*
	tools/python-lint lab lab/run
	mkdir -p out && conformance/driver.py >out/forward.py
	tools/python-lint conformance conformance/check out/forward.py
	tools/python-lint languages/check
	tools/python-lint bench/safety bench/lines api/check
	LINT_PYTHON="$$(bench/evaluation/python)" tools/python-lint bench/evaluation bench/paths.py

bench:
	@bench/evaluate

bench-quick:
	@bench/evaluate --quick

# Each target runs for FUZZ_SECONDS (default 30).
fuzz: $(LANGUAGES:%=fuzz-%)
	fuzz/run
