# Each target sets up what it needs in .venv. It takes only Python 3.11 or later, make and a C compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: build demo test lint clean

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

clean:
	rm -rf build dist wheelhouse fastrec_ext/*/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"

$(VENV)/.group-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --group $*
	touch $@

# The editable install compiles one small kernel only; `build` compiles the rest, and later only what has changed.
$(VENV)/.installed: $(VENV)/.group-build
	FASTREC_KERNELS=cpu $(BIN)/pip install --quiet --no-build-isolation --editable ".[plot]"
	touch $@
