PYTHON ?= python3
BIN := .venv/bin
# More arguments, such as: make qualify ARGS="--qps 100", or make bench ARGS="tsv --repeats 10"
ARGS ?=
# Compiling every module of every library takes longer than installing them, and few are ever used.
# Python compiles those as it meets them, unless it is told to keep no bytecode.
COMPILE := $(if $(PYTHONDONTWRITEBYTECODE),--compile,--no-compile)

.PHONY: qualify test lint bench install

qualify: install
	$(BIN)/pytest --model wd_dcn $(ARGS)

# The tests spend a third of their time waiting, so three workers fill two cores.
test: install
	$(BIN)/pytest tests -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/bench-installed
	$(BIN)/python -m benchmarks $(ARGS)

install: .venv/installed

.venv/installed: pyproject.toml
	@echo "Installing into .venv; the first time takes a few minutes."
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(COMPILE) --editable '.[dev]'
	-@$(BIN)/python scripts/compile_what_is_used.py 2>.venv/compile.log
	touch $@

.venv/bench-installed: .venv/installed
	$(BIN)/pip install --quiet $(COMPILE) --editable '.[dev,bench]'
	touch $@
