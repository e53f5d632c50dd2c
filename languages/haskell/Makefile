# docs/languages.md describes the targets that every language has. Debian trixie pins the tools:
# GHC 9.6.6, hspec 2.11, QuickCheck 2.14, hlint 3.6 and ormolu 0.7.
FUZZ_SECONDS ?= 30
SHELL = bash
.SHELLFLAGS = -e -o pipefail -c
.DELETE_ON_ERROR:

ROOT = ../../tools/debian-root
# Runs a command in the Debian root, where only out/ and a private /tmp can be written.
INSIDE = $(ROOT) run --ro-bind "$(CURDIR)" /src --bind "$(CURDIR)/out" /src/out --chdir /src --
TOOLCHAIN = $(ROOT) install ghc libghc-hspec-dev libghc-quickcheck2-dev >/dev/null
BUILD = $(INSIDE) out/setup build --builddir=out/cabal -v1
# The runtime mentions these two, which a static glibc cannot offer and the programs never call.
UNLINKED = -optl-Wl,--wrap=dlopen,--defsym=__wrap_dlopen=abort,--wrap=getaddrinfo,--defsym=__wrap_getaddrinfo=abort

NAMES = forward generate bench probe
PROGRAMS = $(addprefix out/,$(NAMES))
LIBRARY := $(shell find api src -name '*.hs')
SOURCES := $(LIBRARY) $(shell find programs -name '*.hs')
TESTS := $(wildcard test/*.hs)
SPEC = out/cabal/build/spec/spec

.PHONY: all test test-units test-example safety fuzz lint version clean
all: $(PROGRAMS)

out/setup: Setup.hs
	@mkdir -p out
	@$(TOOLCHAIN)
	@$(INSIDE) ghc -v0 -dynamic -Wall -Werror -outputdir /tmp -o $@ $<

# The programs are static, so they run outside the root.
out/cabal/setup-config: out/setup ringway.cabal Makefile
	@$(TOOLCHAIN)
	@$(INSIDE) out/setup configure --builddir=out/cabal -v0 --enable-tests --disable-shared \
		--flags=static --ipid=ringway --ghc-option=-Werror --ghc-option=$(UNLINKED)
	@touch $@

$(PROGRAMS) &: out/cabal/setup-config $(SOURCES)
	@$(TOOLCHAIN)
	@$(BUILD) $(addprefix exe:,$(NAMES))
	@for name in $(NAMES); do install out/cabal/build/$$name/$$name out/; done

$(SPEC): $(PROGRAMS) $(TESTS)
	@$(TOOLCHAIN)
	@$(BUILD) test:spec
	@touch $@

test: all test-units test-example
	../check out/probe out/generate out/forward
	../../bench/safety --check haskell

# bench/safety also names a variant, which must not compile.
SAFETY = programs/Safety.hs
safety: all
	@$(INSIDE) ghc -v0 -XGHC2021 -XNoGeneralizedNewtypeDeriving -O2 -Wall -Werror \
		-package-db out/cabal/package.conf.inplace -hide-all-packages -package base -package-id ringway \
		-optl-static $(UNLINKED) -outputdir /tmp -o out/safety $(SAFETY)

test-units: $(SPEC)
	@$(TOOLCHAIN)
	$(INSIDE) timeout 600 $(SPEC) --seed 1 --format progress

out/example: out/setup ringway.cabal README.md test/install $(LIBRARY)
	@$(TOOLCHAIN)
	$(INSIDE) test/install $@ $(UNLINKED)

test-example: out/example out/generate
	test/run-example

fuzz: $(SPEC)
	@$(TOOLCHAIN)
	while ((SECONDS < $(FUZZ_SECONDS))); do $(INSIDE) timeout 600 $(SPEC) --match Fuzz --format progress; done

# GHC's warnings are errors in the build, and Safe Haskell holds every module but one.
lint: all
	@$(ROOT) install hlint ormolu >/dev/null
	@$(INSIDE) ormolu --mode check Setup.hs $(SOURCES) $(TESTS) $(wildcard test/rejected/*.hs)
	$(INSIDE) hlint Setup.hs api src programs test
	@if grep -nE '^foreign |Trustworthy|LANGUAGE Unsafe' $(filter-out src/Ringway/Unsafe.hs,$(SOURCES)); then \
		echo 'error: that belongs in Ringway.Unsafe' >&2; exit 1; fi

version: all
	@echo GHC "$$($(INSIDE) ghc --numeric-version)"

clean:
	rm -rf out
