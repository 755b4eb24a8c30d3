PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --constraints constraints.txt
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint bench constraints

demo: .venv/package
	$(BIN)/tightfit fit example:diabetes

test: lint
	$(BIN)/pytest

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# RACES names the races to run, such as RACES="wide tall". The default is all of them.
bench: .venv/peers .bench/adelie/ready .bench/r/ready
	$(BIN)/python benchmarks/run.py $(RACES)

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--upgrade --group dev --group bench pyproject.toml --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/package: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python --editable .
	touch $@

.venv/tools: .venv/package
	$(INSTALL) --python $(BIN)/python --group dev
	touch $@

.venv/peers: .venv/package
	$(INSTALL) --python $(BIN)/python --group bench
	touch $@

.bench/adelie/ready: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .bench/adelie
	$(BIN)/uv pip install --quiet --compile-bytecode --python .bench/adelie --group bench-adelie
	touch $@

.bench/r/ready:
	@command -v micromamba >/dev/null || { echo "The R peers need micromamba on PATH." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CURDIR)/.bench/r --channel conda-forge \
		r-base "r-glmnet>=5" r-doparallel
	touch $@
