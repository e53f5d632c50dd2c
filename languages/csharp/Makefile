# docs/languages.md describes the targets that every language has.
FUZZ_SECONDS ?= 30
SHELL = bash
.SHELLFLAGS = -euo pipefail -c
.DELETE_ON_ERROR:
.NOTPARALLEL:

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ringway
export DOTNET_CLI_HOME = $(CACHE)/dotnet-home
export XDG_DATA_HOME = $(DOTNET_CLI_HOME)
export DOTNET_CLI_TELEMETRY_OPTOUT = 1
export DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE = 1
export DOTNET_NOLOGO = 1
export DOTNET_GENERATE_ASPNET_CERTIFICATE = false
export DOTNET_ADD_GLOBAL_TOOLS_TO_PATH = false
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT = 1
# The SDK's tools end before profiling them could pay off.
export DOTNET_TieredPGO = 0
export MSBUILDDISABLENODEREUSE = 1

files = $(shell find $(1) -not -name '.*')
SHARED := Makefile build Directory.Build.props Ringway.slnx $(call files,src)
BINARIES = out/build/bin
TESTS = out/dotnet $(BINARIES)/Ringway.Tests/release/Ringway.Tests.dll
# These escape the type system even without `unsafe`, which the compiler itself refuses.
ESCAPES = AllowUnsafeBlocks|\bUnsafe\.|Marshal\b|DllImport|UnsafeAccessor|GCHandle|SkipLocalsInit

.PHONY: all pack test test-units test-install safety fuzz lint version clean
all: out/forward out/generate out/bench out/probe

# out/runtime leads to all that the programs need from the host.
out/dotnet:
	mkdir -p out
	if [[ $$(dotnet --version 2>/dev/null) == 10.* ]]; then \
		ln -sfn "$$(dirname "$$(realpath "$$(command -v dotnet)")")" out/runtime; \
		ln -sfn runtime/dotnet $@; \
	else \
		prefix=$$(../../tools/conda-env dotnet dotnet-sdk=10); \
		ln -sfn "$$prefix" out/runtime; \
		ln -sfn runtime/lib/dotnet/dotnet $@; \
	fi

out/programs.stamp: $(SHARED) $(call files,programs) | out/dotnet
	./build --configuration Release programs/Programs.slnf
	rm -rf out/checked out/pointers
	mkdir out/checked
	cp $(BINARIES)/Ringway.{Probe,Programs}/release/Ringway.Pro* out/checked
	cp $(BINARIES)/Ringway.Safety/release/Ringway.Safety.* out/checked
	cp $(BINARIES)/Ringway/release/*.dll out/checked
	cp -r out/checked out/pointers
	cp $(BINARIES)/Ringway.Pointers/release/Ringway.Native.dll out/pointers
	touch $@

out/forward out/generate out/bench out/probe out/safety: programs/launcher out/programs.stamp
	install $< $@

pack: all
	rm -rf out/feed
	out/dotnet pack src/Ringway --no-build --disable-build-servers --verbosity quiet --output out/feed

out/tests.stamp: out/programs.stamp $(call files,tests/Ringway.Tests)
	./build --configuration Release --no-dependencies tests/Ringway.Tests
	touch $@

test: all test-units test-install
	$(TESTS) fuzz --runs 300
	../check out/probe out/generate out/forward
	../../bench/safety --check csharp

safety: out/safety

test-units: out/tests.stamp
	$(TESTS)
	$(TESTS) cold

test-install: pack
	tests/install

fuzz: out/tests.stamp
	$(TESTS) fuzz --seconds $(FUZZ_SECONDS)

# The analyzers run in a debug build.
lint: | out/dotnet
	if grep -rnE '$(ESCAPES)' src/Ringway programs/Ringway.{Pro*,Safety} tests Directory.Build.props; then \
		echo 'error: only src/Ringway.Native may be unsafe'; exit 1; \
	fi
	out/dotnet format whitespace --folder --verify-no-changes --exclude out
	./build --configuration Debug Ringway.slnx

version: all
	@echo .NET SDK "$$(out/dotnet --version)"

clean:
	rm -rf out
