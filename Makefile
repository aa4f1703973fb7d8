PYTHON ?= python3
BIN := .venv/bin
# More arguments, such as: make qualify ARGS="--qps 100", or make bench ARGS="tsv --repeats 10"
ARGS ?=
ARCH ?= $(shell uname -m)
# Compiling every module of every library takes longer than installing them, and few are ever used.
# Python compiles those as it meets them, unless it is told to keep no bytecode.
COMPILE := $(if $(PYTHONDONTWRITEBYTECODE),--compile,--no-compile)

.PHONY: qualify example test test-all test-quick test-arm test-bundle test-oldest lint bench bundle install

qualify: install
	$(BIN)/pytest --model wd_dcn $(ARGS)

# The manual's worked example. It needs g++.
EXAMPLE := examples/sparse_product

example: install
	$(BIN)/recqual build --model wd_dcn --out $(EXAMPLE)/build/original --force
	$(BIN)/python $(EXAMPLE)/optimise.py $(EXAMPLE)/build/original/saved_model/1
	$(BIN)/pytest --config $(EXAMPLE)/recqual.toml --model wd_dcn --mode baseline,fused \
		-m "serving or timeline" --gate better $(ARGS)

# The tests spend half of their time waiting, so four workers fill two cores.
TESTS := pytest tests -n 4 --dist loadfile --no-loadscope-reorder

test: install
	$(BIN)/$(TESTS) -m "not slow" $(ARGS)

test-all: install
	$(BIN)/$(TESTS) $(ARGS)

# For use between commits: the tests that start no server and build no model. Under a minute.
QUICK := core reports project/test_released_reports.py project/test_stored_formats.py \
	project/test_docs.py serving/test_judging.py serving/test_capacity_verdict.py \
	tools/test_compare.py tools/test_notes.py profile/test_figures.py analysis/test_statistics.py \
	serving/test_evidence.py

test-quick: install
	$(BIN)/pytest $(addprefix tests/,$(QUICK)) -q -n 2 --dist loadfile $(ARGS)

# wd_dcn's contract, parity and timeline on aarch64 TensorFlow, under qemu-user.
test-arm: install tmp/arm/python
	$(BIN)/pytest --config=tests/data/arm.toml --model wd_dcn -m "contract or parity or timeline" $(ARGS)

tmp/arm/python: scripts/arm_python.sh | install
	scripts/arm_python.sh tmp/arm $(BIN)/python

# For a machine without internet, such as: make bundle ARCH=aarch64
bundle:
	@scripts/make_bundle.sh "$(ARCH)" tmp/bundle $(PYTHON)

ARM := $(if $(filter $(ARCH),$(shell uname -m)),,tmp/arm)

test-bundle: bundle $(ARM:%=%/python)
	scripts/try_bundle.sh tmp/bundle/recqual-$(ARCH).tar $(ARM)

# The tests again, with the lowest version of each library that pyproject.toml allows.
test-oldest:
	$(PYTHON) -m venv tmp/oldest
	$(PYTHON) scripts/oldest_requirements.py >tmp/oldest/pins.txt
	tmp/oldest/bin/pip install --quiet $(COMPILE) -c tmp/oldest/pins.txt --editable '.[dev]'
	tmp/oldest/bin/$(TESTS) -m "not slow" $(ARGS)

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
