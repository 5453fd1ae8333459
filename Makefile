# `make demo` and `make test` each do all their set-up, in .venv, without root or Docker.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: $(BIN)/.installed
	RADKIN_HOME=$${RADKIN_HOME:-$(CURDIR)/.demo} exec $(BIN)/radkin up --demo

test: $(BIN)/.installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile --durations 15

lint: $(BIN)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv, which takes a few minutes the first time."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
