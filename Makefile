PYTHON ?= python3
BIN = .venv/bin
# Or each of the many commands that tests and benchmarks run would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench

demo: .venv/.installed
	$(BIN)/jobnet demo

test: lint
	$(BIN)/pytest -q -n 3 --dist worksteal

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check -q .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/.developing
	$(BIN)/python -m tests.benchmarks $(ONLY)

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.developing: .venv/.installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
