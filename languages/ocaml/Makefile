# docs/languages.md describes the targets that every language has.
FUZZ_SECONDS ?= 30
SHELL = bash
.SHELLFLAGS = -e -o pipefail -c

BUILD = out/build/default
DUNE = ./in-root dune build --root . --build-dir /src/out/build --profile checked --no-print-directory
PROGRAMS = $(addprefix out/,forward generate bench probe)
SOURCES := $(shell find lib bin -type f)
CODE := $(shell find lib bin test -name '*.ml' -o -name '*.mli')

.PHONY: all test test-units safety fuzz lint format version clean
.NOTPARALLEL: # Dune locks its build directory.
all: $(PROGRAMS)

$(PROGRAMS) &: $(SOURCES) dune dune-project in-root Makefile
	@$(DUNE) $(PROGRAMS:out/%=bin/%.exe)
	@for program in $(notdir $(PROGRAMS)); do install $(BUILD)/bin/$$program.exe out/$$program; done

test: all test-units
	test/installed
	../check out/probe out/generate out/forward
	../../bench/safety --check ocaml

safety:
	@$(DUNE) bin/safety.exe
	@install $(BUILD)/bin/safety.exe out/safety

test-units:
	@$(DUNE) test/units.exe test/fuzz.exe
	@rm -rf out/test-logs && mkdir out/test-logs
	timeout 600 $(BUILD)/test/units.exe -o out/test-logs
	timeout 600 $(BUILD)/test/fuzz.exe --seed 1 --rounds 3

fuzz:
	@$(DUNE) test/fuzz.exe
	$(BUILD)/test/fuzz.exe --seconds $(FUZZ_SECONDS)

# The compiler is the linter: nearly every warning is on, and is an error.
lint:
	@$(DUNE) @fmt @check
	@if grep -nE '\bexternal\b|unsafe|\b(Obj|Marshal)\.|map_file' $(filter-out lib/raw.ml%,$(CODE)); then \
		echo 'error: that belongs in lib/raw.ml' >&2; exit 1; fi
	@if grep -n Ringway__ $(filter-out bin/probe.ml,$(filter bin/%,$(CODE))); then \
		echo 'error: a program may use only the public API' >&2; exit 1; fi
	@for name in $$(sed -n 's/^let \([a-z0-9_]*\) .*/\1/p' lib/ixgbe/registers.ml); do \
		grep -qw $$name $(filter-out %/registers.ml,$(wildcard lib/ixgbe/*.ml)) || \
		{ echo "error: Registers.$$name is unused" >&2; exit 1; }; done

format:
	@WRITABLE=. ./in-root ocamlformat --inplace $(CODE)

version: all
	@echo OCaml "$$(./in-root ocamlopt -version)"

clean:
	rm -rf out
