# Each target sets up what it needs in .venv. It takes only Python 3.11 or later, make and a C compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# cython-lint and auditwheel run other programs from there.
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: build demo test lint bench bench-check bench-docs fuzz sanitize wheels oldest newest clean

build: $(VENV)/.installed
	$(BIN)/python setup.py --quiet build_ext --inplace

demo: build
	$(BIN)/fastrec demo

test: build $(VENV)/.group-test
	$(BIN)/pytest -q

lint: $(VENV)/.installed $(VENV)/.group-lint $(VENV)/.group-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint fastrec_ext
	$(BIN)/mypy

# BENCH_OPTIONS go to pytest: `make bench BENCH_OPTIONS="-k gabor"`.
bench: build $(VENV)/.group-test $(VENV)/.peers
	$(BIN)/pytest -q bench --benchmark-max-time=0.4 --benchmark-min-rounds=3 --benchmark-min-time=0.001 \
		--benchmark-json=build/bench.json $(BENCH_OPTIONS)

bench-check: build $(VENV)/.group-test
	$(BIN)/pytest -q bench --benchmark-disable

bench-docs: $(VENV)/.installed
	$(BIN)/python -m bench.publish build/bench.json

sanitize: $(VENV)/.installed $(VENV)/.group-test
	.ci/sanitize $(SANITIZE_OPTIONS)

wheels: $(VENV)/.group-release
	.ci/wheels

oldest newest: $(VENV)/.group-release
	.ci/versions $@

# An input that finds a fault is kept in build/fuzz.
FUZZ_SECONDS ?= 600
FUZZ_OPTIONS = -max_total_time=$(FUZZ_SECONDS) -timeout=20 -rss_limit_mb=2048 -artifact_prefix=build/fuzz/
fuzz: build $(VENV)/.group-fuzz
	$(BIN)/python -m tests.fuzz.annotations build/fuzz/annotations $(FUZZ_OPTIONS)
	$(BIN)/python -m tests.fuzz.models build/fuzz/models $(FUZZ_OPTIONS)

clean:
	rm -rf build dist wheelhouse fastrec_ext/*/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"

$(VENV)/.group-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --group $*
	touch $@

# A peer that will not install is reported as skipped. `particles` pins NumPy 1, but its resampling runs on NumPy 2.
$(VENV)/.peers: pyproject.toml | $(BIN)/python
	-$(BIN)/pip install --quiet --group peers
	-$(BIN)/pip install --quiet --no-deps --group peers-without-dependencies
	touch $@

# The editable install compiles one small kernel only; `build` compiles the rest, and later only what has changed.
$(VENV)/.installed: $(VENV)/.group-build
	FASTREC_KERNELS=cpu $(BIN)/pip install --quiet --no-build-isolation --editable ".[plot]"
	touch $@
