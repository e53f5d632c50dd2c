# docs/languages.md describes the targets that every language has.
GO_VERSION = 1.26
STATICCHECK_VERSION = v0.8.2
FUZZ_SECONDS ?= 30
FUZZ_TARGETS = ixgbe:FuzzRings ixgbe:FuzzDescriptors virtio:FuzzUsedRings platform:FuzzReplies
SHELL = bash
.SHELLFLAGS = -e -o pipefail -c

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ringway/go
export CGO_ENABLED = 0
export GOCACHE = $(CACHE)/build
export GOMODCACHE = $(CACHE)/modules
export GOFLAGS = -buildvcs=false -modcacherw -trimpath
export GOTOOLCHAIN = local
export GOWORK = off
export STATICCHECK_CACHE = $(CACHE)/staticcheck

# Starts a recipe. It puts the host's Go on the path if that has the right version, or else installs one.
WITH_GO = [[ $$(go env GOVERSION 2>/dev/null) = go$(GO_VERSION).* ]] || \
	{ prefix=$$(../../tools/conda-env go go-nocgo=$(GO_VERSION)); PATH=$$prefix/bin:$$PATH; unset GOROOT; }; \
	PATH=$$(go env GOROOT)/bin:$$PATH;
STATICCHECK = $(CACHE)/staticcheck-$(STATICCHECK_VERSION)/staticcheck

PROGRAMS = $(addprefix out/,forward generate bench probe safety)
SOURCES := $(shell find . -path ./out -prune -o \( -name '*.go' -o -name '*.s' \) -print)

.PHONY: all test test-units safety fuzz lint version clean
all: $(PROGRAMS)

$(PROGRAMS) &: $(filter-out %_test.go,$(SOURCES)) go.mod go.sum Makefile
	@$(WITH_GO) go build -o out/ ./cmd/...
	@touch $(PROGRAMS)

test: all test-units
	../check out/probe out/generate out/forward
	../../bench/safety --check go

safety: all

# This also runs each fuzz target on its seeds.
test-units:
	@$(WITH_GO) RINGWAY=$$(../../tools/ringway) go test -tags checkout -count=1 -timeout=10m ./...

fuzz:
	@$(WITH_GO) for target in $(FUZZ_TARGETS); do \
		go test -run='^$$' -fuzz=$${target#*:} -fuzztime=$(FUZZ_SECONDS)s -fuzzminimizetime=10x ./internal/$${target%:*}; done

$(STATICCHECK):
	@$(WITH_GO) GOBIN=$(@D) GOFLAGS=-modcacherw go install honnef.co/go/tools/cmd/staticcheck@$(STATICCHECK_VERSION)

lint: $(STATICCHECK)
	@$(WITH_GO) gofmt -s -d $(filter %.go,$(SOURCES)); go mod tidy -diff
	@$(WITH_GO) go vet -tags checkout ./...; $(STATICCHECK) -tags checkout -checks all ./...
	@if grep -nE '"(unsafe|C)"$$|\.(Mmap|Munmap|Mremap|Mprotect)|go:linkname|^TEXT ' \
		$(filter-out ./internal/raw/%,$(SOURCES)); then \
		echo 'error: that belongs in internal/raw' >&2; exit 1; fi

version: all
	@$(WITH_GO) go version

clean:
	rm -rf out
