PYTHON ?= python3
# A version, which uv fetches if it is not installed, or the path of an interpreter.
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.15
# To run only some tests: make coverage TESTS=tests/core
TESTS ?=

BIN = .venv/bin
PYTEST = pytest -q -n 3 --dist worksteal $(TESTS)

# Otherwise each of the many commands that tests and benchmarks run would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint coverage test-oldest test-newest bench

demo: .venv/.installed
	$(BIN)/jobnet demo

test: lint
	$(BIN)/$(PYTEST)

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check -q .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# It includes the engines and commands that tests start, but not keepers and other agent code,
# which run in a Python without site-packages. The lines are shown in htmlcov/index.html.
coverage: .venv/.developing
	$(BIN)/coverage erase
	$(BIN)/coverage run -m $(PYTEST)
	$(BIN)/coverage combine -q
	$(BIN)/coverage html -q
	$(BIN)/coverage report

# Each of our own dependencies is at the lowest version that pyproject.toml allows.
test-oldest: $(BIN)/uv
	$(BIN)/uv venv -q --clear --python $(OLDEST_PYTHON) .venv-oldest
	$(BIN)/uv pip compile -q --python .venv-oldest --resolution lowest-direct --no-deps \
		--extra mail --extra notify --extra postgres pyproject.toml -o .venv-oldest/lowest.txt
	$(BIN)/uv pip install -q --python .venv-oldest -c .venv-oldest/lowest.txt -e '.[dev]'
	.venv-oldest/bin/$(PYTEST)

test-newest: $(BIN)/uv
	$(BIN)/uv venv -q --clear --python $(NEWEST_PYTHON) .venv-newest
	$(BIN)/uv pip install -q --python .venv-newest --upgrade -e '.[dev]'
	.venv-newest/bin/$(PYTEST)

bench: .venv/.developing
	$(BIN)/python -m tests.benchmarks $(ONLY)

.venv/.installed: pyproject.toml console/launcher.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.developing: .venv/.installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

$(BIN)/uv: | .venv/.installed
	$(BIN)/pip install -q uv
