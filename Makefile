PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint envs/pins.txt --editable

.PHONY: run test lint benchmark

run: $(VENV)/.run
	$(BIN)/fastrates run

test: $(VENV)/.test
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal

benchmark: $(VENV)/.run
	$(BIN)/python benchmarks

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml envs/pins.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.test: pyproject.toml envs/pins.txt | $(BIN)/python
	$(INSTALL) '.[test]'
	touch $@

$(VENV)/.dev: pyproject.toml envs/pins.txt | $(BIN)/python
	$(INSTALL) '.[test,dev]'
	touch $@
