# Every target first installs what it needs, at the versions in constraints.txt.
# The recipes use no shell commands, so that they run on Windows too.
PYTHON_VERSION := 3.14
ifeq ($(OS),Windows_NT)
PYTHON ?= py -$(PYTHON_VERSION)
SCRIPTS := Scripts
else
SCRIPTS := bin
REQUIRE_VERSION := import sys; sys.exit(not sys.version.startswith('$(PYTHON_VERSION).'))
PYTHON ?= $(shell for python in python$(PYTHON_VERSION) python3 python \
	"$$(uv python find $(PYTHON_VERSION) 2>/dev/null)"; do \
	"$$python" -c "$(REQUIRE_VERSION)" 2>/dev/null && echo "$$python" && break; done)
endif
NO_PYTHON := virem needs Python $(PYTHON_VERSION), which was not found. Install it with \
	`uv python install $(PYTHON_VERSION)`, with `pyenv install $(PYTHON_VERSION)` or from \
	https://www.python.org/downloads/, or pass PYTHON=/path/to/python
CREATE_VENV = $(or $(PYTHON),$(error $(NO_PYTHON))) -m venv

BIN := .venv/$(SCRIPTS)
BENCH_BIN := build/bench/$(SCRIPTS)
INSTALL ?= $(BIN)/python -m pip install
TOUCH := $(BIN)/python -c "import pathlib, sys; pathlib.Path(sys.argv[1]).touch()"

.PHONY: install demo test lint bench clean

install: .venv/.product

demo: .venv/.product
	$(BIN)/virem demo --out virem-demo

test: export OMP_NUM_THREADS = 1

# Tests in one file share their servers and models.
test: .venv/.test
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# aeon and dcor downgrade NumPy for numba, so the peers get their own environment. aeon also
# downgrades scikit-learn, although its QUANT runs on the version that virem needs.
bench:
	$(CREATE_VENV) build/bench
	$(BENCH_BIN)/python -m pip install --quiet --editable ".[bench]"
	$(BENCH_BIN)/python -m pip install --quiet --no-warn-conflicts aeon dcor
	$(BENCH_BIN)/python -m pip install --quiet --no-warn-conflicts --upgrade --no-deps scikit-learn
	$(BENCH_BIN)/python benchmarks/speed.py

clean:
	git clean -dXf .venv build dist virem-demo

.venv/pyvenv.cfg: .python-version
	$(CREATE_VENV) --clear .venv

.venv/.product: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) --quiet --constraint constraints.txt --editable .
	@$(TOUCH) $@

.venv/.test: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) --quiet --constraint constraints.txt --editable ".[test,dask]"
	@$(TOUCH) $@
