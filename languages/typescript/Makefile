# docs/languages.md describes the targets that every language has.
FUZZ_SECONDS ?= 30
SHELL = bash
.SHELLFLAGS = -e -o pipefail -c

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ringway/typescript
TOOLS := $(CACHE)/tools-$(firstword $(shell cksum package-lock.json))
MODULES = $(TOOLS)/node_modules
export PATH := $(CURDIR)/out/runtime/bin:$(MODULES)/.bin:$(PATH)
export npm_config_cache = $(CACHE)/npm
export npm_config_audit = false
export npm_config_fund = false
export npm_config_loglevel = error
export npm_config_update_notifier = false
export NODE_COMPILE_CACHE = $(CACHE)/compiled
export BIOME_LOG_PATH = $(CACHE)/biome

NODE = out/runtime/bin/node --disable-warning=ExperimentalWarning
PROGRAMS = $(addprefix out/,forward generate bench probe)
SOURCES := $(shell find src programs tests -name '*.ts')
PACKAGE = out/ringway.tgz
HAS_FFI = const [major, minor] = process.versions.node.split("."); \
	if (major == 26 && minor >= 10 && require("node:ffi")) console.log(path.resolve(process.execPath, "../.."))

.PHONY: all package test test-units first-frames safety fuzz lint format version clean
all: $(PROGRAMS) out/lib/.built

# A Node under /usr would not do, since the lab's guest has a /usr of its own.
out/runtime/bin/node:
	@mkdir -p out
	@prefix=$$(node -e '$(HAS_FFI)' 2>/dev/null || true); \
	[[ -n $$prefix && -x $$prefix/bin/npm && $$prefix != /usr ]] || prefix=$$(../../tools/conda-env node nodejs=26); \
	ln -sfn "$$prefix" out/runtime

$(TOOLS)/.installed: | out/runtime/bin/node
	@mkdir -p $(TOOLS)
	@cp .npmrc package.json package-lock.json $(TOOLS)
	@cd $(TOOLS); flock . sh -c '[ -e $@ ] || { npm ci --ignore-scripts >&2 && touch $@; }'

out/lib/.built: $(SOURCES) tsconfig.json package.json $(TOOLS)/.installed | out/runtime/bin/node
	@rm -rf out/lib
	@tsc --typeRoots $(MODULES)/@types
	@touch $@

$(PROGRAMS) out/safety: programs/launch | out/runtime/bin/node
	@install -m 755 $< $@

package: $(PACKAGE)
$(PACKAGE): out/lib/.built README.md
	@rm -rf out/package; mkdir out/package
	@cp -r --parents package.json README.md out/lib/src out/package; cp ../../LICENSE-* out/package
	@cd out/package; mv "$$(npm pack)" ../$(@F)

test: test-units
	../check out/probe out/generate out/forward
	../../bench/safety --check typescript

safety: all out/safety

test-units: all $(PACKAGE)
	@RINGWAY=$$(../../tools/ringway) $(NODE) --test --test-concurrency=1 --test-reporter=spec out/lib/tests/*.test.js

# Times the first frames that a process forwards, with and without the warm-up.
first-frames: all
	@for start in cold warm; do RINGWAY=$$(../../tools/ringway) $(NODE) out/lib/tests/first-frames.js $$start; done

fuzz: all
	@$(NODE) out/lib/tests/fuzz.js $(FUZZ_SECONDS)

# Building is the type check.
lint: out/lib/.built
	@biome ci --error-on-warnings --colors=off
	@! grep -m1 '"resolved"' package-lock.json || { echo "the lock file names a registry: see .npmrc" >&2; exit 1; }

format: $(TOOLS)/.installed
	@biome check --write --colors=off

version: all
	@echo Node "$$($(NODE) --version)"

clean:
	rm -rf out
