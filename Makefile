PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --constraints constraints.txt
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint docs campaign bench sweep constraints

demo: .venv/package
	$(BIN)/tightfit fit example:diabetes

test: lint
	$(BIN)/pytest

# The site is build/site/index.html. The tests build it too.
docs: .venv/tools
	$(BIN)/mkdocs build

PROBLEMS ?= 10000
SEED ?= 0
campaign: .venv/tools
	PYTHONPATH=tests $(BIN)/python -m campaign --problems $(PROBLEMS) --seed $(SEED)

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# RACES names suites or single races, such as RACES="lasso/wide transport". The default is all.
# Each suite's peers.mk lists the environments that it needs in PEERS_suite.
include $(wildcard benchmarks/*/peers.mk)
RACES ?= $(patsubst benchmarks/%/races.py,%,$(wildcard benchmarks/*/races.py))
bench: .venv/peers $(foreach race,$(RACES),$(PEERS_$(firstword $(subst /, ,$(race)))))
	$(BIN)/python -m benchmarks.run $(RACES)

# SUITES names the families to sweep. Their results replace the recorded ones, and the manual's.
SUITES ?= $(patsubst benchmarks/%/cases.py,%,$(wildcard benchmarks/*/cases.py))
sweep: .venv/peers $(foreach suite,$(SUITES),$(PEERS_$(suite)))
	for suite in $(SUITES); do $(BIN)/python -m benchmarks.sweep $$suite --seed $(SEED) --record || exit; done
	$(BIN)/python -m benchmarks.summary

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev --group bench pyproject.toml --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/package: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python --editable ".[all]"
	touch $@

.venv/tools: .venv/package
	$(INSTALL) --python $(BIN)/python --group dev
	touch $@

.venv/peers: .venv/package
	$(INSTALL) --python $(BIN)/python --group bench
	touch $@

# Python peers with an environment of their own: .bench/NAME holds the group bench-NAME.
.bench/%/python-ready: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D) --group bench-$*
	touch $@

# R peers: .bench/NAME holds the conda-forge packages that the variable R_NAME lists.
.bench/%/r-ready:
	@command -v micromamba >/dev/null || { echo "The R peers need micromamba on PATH." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CURDIR)/$(@D) --channel conda-forge r-base $(R_$*)
	touch $@
