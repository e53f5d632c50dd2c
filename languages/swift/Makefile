# docs/languages.md describes the targets that every language has.
FUZZ_SECONDS ?= 30
SHELL = bash
.SHELLFLAGS = -e -o pipefail -c

NAMES = forward generate bench probe
PROGRAMS = $(addprefix out/,$(NAMES))
SOURCES := $(shell find Sources -name '*.swift')
TESTS = out/build/release/RingwayPackageTests.xctest
# Debian's list of libraries for a static program names three that it does not ship or need.
STUBS = $(foreach name,i18n uc data,out/stubs/libicu$(name)swift.a)
BUILD = ./toolchain swift build --configuration release --scratch-path out/build \
	-debug-info-format none -Xswiftc -warnings-as-errors -Xlinker -L/package/out/stubs
UNSAFE = \bUnsafe[A-Z]|[a-z]Unsafe[A-Z]|\bunsafe|Unmanaged|OpaquePointer|[Uu]nchecked|@_[a-z]|import (Glibc|Builtin|Foundation)

.PHONY: all test test-units safety fuzz lint version clean
all: $(PROGRAMS)

$(STUBS):
	@mkdir -p $(@D); echo '!<arch>' >$@

$(PROGRAMS) &: $(SOURCES) Package.swift Makefile toolchain | $(STUBS)
	$(BUILD) >&2
	@cp --remove-destination $(addprefix out/build/release/,$(NAMES)) out/

$(TESTS): $(PROGRAMS) $(wildcard Tests/RingwayTests/*.swift)
	$(BUILD) --build-tests --disable-swift-testing
	@touch $@

test: test-units
	./toolchain Tests/must-not-compile
	Tests/install-and-run
	Tests/run-time-misuse; ../check out/probe out/generate out/forward
	../../bench/safety --check swift

# bench/safety also names a variant, which must not compile.
SAFETY = Tests/Safety.swift
safety: all
	./toolchain swiftc -O -swift-version 6 -warnings-as-errors -diagnostic-style llvm \
		-module-cache-path /cache/modules -static-executable -L out/stubs -I out/build/release/Modules \
		out/build/release/Ringway{,Unsafe}.build/*.o $(SAFETY) -o out/safety

# This includes a short run of the fuzzers on fixed seeds.
test-units: $(TESTS)
	./toolchain timeout 600 $(TESTS)

fuzz: $(TESTS)
	./toolchain env FUZZ_SECONDS=$(FUZZ_SECONDS) $(TESTS) RingwayTests.FuzzTests

# The build is the type checker: Swift 6 language mode, with warnings as errors.
lint: all
	./toolchain swift format lint --strict --recursive Package.swift Sources Tests
	@if grep -nE '$(UNSAFE)' $(filter-out Sources/RingwayUnsafe/%,$(SOURCES)); then \
		echo 'error: that belongs in RingwayUnsafe' >&2; exit 1; fi

version: all
	@./toolchain swiftc --version 2>&1 | grep -o "Swift version [0-9.]*"

clean:
	rm -rf out
