# `make demo` and `make test` each do all their set-up, in .venv, without root or Docker.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --dist loadfile --durations 15

.PHONY: demo test test-slow test-long lint docs reference catalogue

demo: $(BIN)/.installed
	RADKIN_HOME=$${RADKIN_HOME:-$(CURDIR)/.demo} exec $(BIN)/radkin up --demo

test: $(BIN)/.installed
	$(PYTEST) --numprocesses 2 -m "not slow and not long"

# These spend much of their time waiting for servers, so three fit on two cores.
test-slow: $(BIN)/.installed
	$(PYTEST) --numprocesses 3 -m "slow and not long"

test-long: $(BIN)/.installed
	$(PYTEST) --numprocesses 3 -m long

lint: $(BIN)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(BIN)/.installed
	$(BIN)/mkdocs build --strict

reference: $(BIN)/.installed
	$(BIN)/python docs/tools/reference.py

catalogue: $(BIN)/.installed
	$(BIN)/pybabel -q extract -F search_api/web/locale/babel.toml --no-location --sort-output -o /dev/stdout . \
	| $(BIN)/pybabel -q update -i /dev/stdin -d search_api/web/locale \
		--no-wrap --no-fuzzy-matching --ignore-obsolete --ignore-pot-creation-date

$(BIN)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv, which takes a few minutes the first time."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
