# Each target sets up what it needs in .venv, given only make and Python 3.11 or newer.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test benchmark

demo: $(VENV)/.base
	$(BIN)/quadlift demo reactor --out demo

test: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --dist worksteal

# Rewrites the figures in docs/benchmarks.md. For some parts only: make benchmark PARTS="rivals paper"
benchmark: $(VENV)/.benchmark
	$(BIN)/python -m benchmarks --docs $(PARTS)

$(VENV)/.base: pyproject.toml | $(VENV)/.made
	$(INSTALL) --editable .
	touch $@

$(VENV)/.test $(VENV)/.benchmark: $(VENV)/.%: pyproject.toml | $(VENV)/.made
	$(INSTALL) --editable ".[all]" --group $*
	touch $@ $(VENV)/.base

# Dependency groups need pip 25.1.
$(VENV)/.made:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) "pip>=25.1"
	touch $@
