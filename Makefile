PYTHON ?= python3
BIN := .venv/bin
# More arguments for pytest, such as: make qualify ARGS="--qps 100"
ARGS ?=

.PHONY: qualify test lint install

qualify: install
	$(BIN)/pytest --model wd_dcn $(ARGS)

test: install
	$(BIN)/pytest tests -n 2 --dist loadfile $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

install: .venv/installed

.venv/installed: pyproject.toml
	@echo "Installing into .venv; the first time takes a few minutes."
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
