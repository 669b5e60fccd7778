# Needs Python 3.11 or later with its headers, make and a C compiler. Everything else goes into .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check install --quiet
# By file, because module fixtures compile C.
PARALLEL_PYTEST := $(BIN)/python -m pytest -n auto --dist loadfile
BUILT_FROM := pyproject.toml CMakeLists.txt $(shell find agents themes -type f ! -name '*.pyc')
C_FILES = $(shell git ls-files '*.c' '*.h' '*.cu' '*.cuh' '*.cpp')

.PHONY: demo check test test-slow test-attach test-gpu gpu-kit bench lint format screenshots clean

demo: .venv/.cuda
	$(BIN)/janus demo

check: lint
	$(PARALLEL_PYTEST) -m "not slow"

test: .venv/.test
	$(BIN)/python -m pytest $(TESTS)

# All that `check` leaves out.
test-slow: .venv/.test
	$(PARALLEL_PYTEST) -m "slow and not alone"
	$(BIN)/python -m pytest -m alone

test-attach: .venv/.test
	JANUS_ATTACHES=500 $(BIN)/python -m pytest tests/capture/attach/test_repeatedly.py

test-gpu: .venv/.test .venv/.cuda
	$(BIN)/python -m pytest -m gpu tests/gpu

gpu-kit: | $(BIN)/python
	$(BIN)/python scripts/gpu_kit/pack.py .gpu-kit $(KIT_PYTHON:%=--python=%)

bench: .venv/.test
	$(BIN)/python -m benchmarks $(BENCH)

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	clang-format --dry-run --Werror $(C_FILES)

format: .venv/.lint
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	clang-format -i $(C_FILES)

screenshots: .venv/.built
	$(BIN)/python scripts/screenshots.py

clean:
	rm -rf .venv .deps .gpu-kit build dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.built: $(BUILT_FROM) | $(BIN)/python
	$(PIP) -e '.[opencl-cpu]'
	touch $@

# CuPy and CUPTI for the driver's CUDA version, if this machine has one.
.venv/.cuda: .venv/.built
	extra=$$($(BIN)/python -m janusmon.demo.cuda_extra); [ -z "$$extra" ] || $(PIP) -e ".[$$extra]"
	touch $@

.venv/.test: .venv/.built
	$(PIP) -e '.[test,parquet,prometheus]'
	touch $@

.venv/.lint: .venv/.test
	$(PIP) -e '.[lint]'
	touch $@
