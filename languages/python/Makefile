# docs/languages.md describes the targets that every language has.
# The interpreter is conda-forge's, which is pinned and fast. To test another, name it in PYTHON.
PYTHON ?= python=3.14
FUZZ_SECONDS ?= 30

NUMPY = numpy==2.4.6
LINTERS := $(shell grep -oE '(ruff|mypy)==[0-9.]+' ../../tools/python-lint)
TOOLS = pytest==9.2.0 flit_core==4.2.0 $(LINTERS)
digest = $(firstword $(shell echo $(1) | cksum))
VENV := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ringway/python-driver-$(call digest,$(PYTHON))
BIN = $(VENV)/bin
stamp = $(VENV)/has-$(call digest,$(1))
HAS_NUMPY := $(call stamp,$(NUMPY))
HAS_TOOLS := $(call stamp,$(TOOLS))
export PYTHONPYCACHEPREFIX = $(CURDIR)/out/cache/bytecode

PROGRAMS = $(addprefix out/,forward generate bench probe)
SOURCES := $(shell find src programs -name __pycache__ -prune -o -print)

.PHONY: all test test-units metered safety fuzz lint format wheel version clean
all: $(PROGRAMS) out/lib
	@[ out/venv -ef $(VENV) ] || ln -sfn $(VENV) out/venv

$(VENV)/is-made:
	mkdir -p $(dir $(VENV))
	flock $(VENV).lock ./make-venv $(VENV) $(PYTHON)

$(HAS_NUMPY): PACKAGES = $(NUMPY)
$(HAS_TOOLS): PACKAGES = $(TOOLS)
$(HAS_NUMPY) $(HAS_TOOLS): $(VENV)/is-made
	env -u PYTHONPYCACHEPREFIX flock $(VENV).lock \
		$(BIN)/pip install --quiet --disable-pip-version-check $(PACKAGES)
	touch $@

$(PROGRAMS) out/safety: programs/launcher
	install -D $< $@

metered: all out/bench-metered out/allocations.so

out/bench-metered: programs/bench-metered
	install -D $< $@

out/allocations.so: ../c/programs/allocations.c ../c/programs/allocations.h
	@mkdir -p out
	$(CC) -O2 -fPIC -shared -o $@ $<

out/lib: $(SOURCES) $(HAS_NUMPY)
	rm -rf $@ && mkdir -p $@ && cp -r src/ringway programs/*.py $@
	$(BIN)/python -E -m compileall -q $@

test: all test-units
	env -u PYTHONPYCACHEPREFIX ../check out/probe out/generate out/forward 'out/forward --numpy'
	../../bench/safety --check python

safety: all out/safety

# These include a short seeded run of the fuzzer, and the README's examples on an installed wheel.
test-units: $(HAS_NUMPY) $(HAS_TOOLS)
	$(BIN)/pytest --quiet

fuzz: $(HAS_NUMPY)
	PYTHONPATH=src $(BIN)/python tests/fuzz.py $(FUZZ_SECONDS)

lint: $(HAS_NUMPY) $(HAS_TOOLS)
	$(BIN)/ruff format --quiet --diff src programs tests
	$(BIN)/ruff check --quiet src programs tests
	$(BIN)/mypy --no-error-summary

format: $(HAS_TOOLS)
	$(BIN)/ruff check --quiet --fix-only src programs tests
	$(BIN)/ruff format --quiet src programs tests

wheel: $(HAS_TOOLS)
	$(BIN)/python -m flit_core.wheel --outdir out

version: all
	@$(BIN)/python --version

clean:
	rm -rf out
