# Each target does its own set-up, in .venv and .engines.
PYTHON ?= python3
VENV ?= .venv
ENGINES ?= .engines
# One more than the cores, since many tests wait for a clock.
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
ON_ENGINES = . $(abspath $(ENGINES))/env && CRUX_TEST_REQUIRE=engines,$$CRUX_TEST_REQUIRE $(BIN)/pytest -q

# With it, each start of the command and of a worker would compile its modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install test lint docs generated demo engines test-engines test-wheel bench bench-engines bench-regressions bench-mutants bench-fuzz

install: $(INSTALLED)

$(INSTALLED): pyproject.toml .ci/constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "crux-contracts needs Python 3.11 or later")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint .ci/constraints.txt --editable '.[dev]'
	touch $@

test: $(INSTALLED)
	$(BIN)/python -m compileall -q crux_contracts tests/support
	$(BIN)/pytest -q --numprocesses $(WORKERS) -m 'not engines and not wheel'

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy action
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/crux-contracts explain --format markdown --output docs/rules.md
	$(BIN)/crux-contracts explain checks --format markdown --output docs/checks.md
	$(BIN)/crux-contracts explain oracles --format markdown --output docs/oracles.md
	$(BIN)/crux-contracts explain apis --format markdown --output docs/fields.md
	$(BIN)/crux-contracts schema --output schemas

generated: $(INSTALLED)
	$(BIN)/python -m tests.echo.write_generated

demo: $(INSTALLED)
	PATH="$(abspath $(BIN)):$$PATH" sh docs/demo.sh

engines: $(INSTALLED)
	$(BIN)/python tests/engines/setup/install.py $(ENGINES)

# The files go in the order of their names, so the longest, acceptance/test_manual.py, starts at once.
test-engines: engines
	$(ON_ENGINES) -m 'engines and not timed and not long' --numprocesses auto --dist loadfile --no-loadscope-reorder
	$(ON_ENGINES) -m 'engines and timed'

test-wheel: $(INSTALLED)
	$(BIN)/pytest -q -m wheel

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.peers

bench-engines: engines
	$(ON_ENGINES) -s -m long

bench-regressions: engines
	. $(abspath $(ENGINES))/env && $(BIN)/python -m benchmarks.regressions

bench-mutants: engines
	PATH="$(abspath $(ENGINES))/build-tools/bin:$$PATH" $(BIN)/python -m benchmarks.mutants --folder $(ENGINES)/mutants

bench-fuzz: engines
	PATH="$(abspath $(ENGINES))/build-tools/bin:$$PATH" $(BIN)/python -m benchmarks.fuzzed_mutants --folder $(ENGINES)/mutants
