PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/.plain
	$(BIN)/mien demo

test: $(VENV)/.development
	$(BIN)/python -m pytest -q -rsfE

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.development: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -r requirements-dev.txt
	@# Its own pin of requests-toolbelt does not import beside urllib3 2.
	$(BIN)/python -m pip install -q --no-deps compreface-sdk==0.6.0
	touch $@
