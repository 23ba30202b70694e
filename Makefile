PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
INSTALLED := $(VENV)/.installed
RAGAS := build/ragas

# Leaves out llama.cpp's image and audio support, which offeval does not use.
export CMAKE_ARGS ?= -DLLAVA_BUILD=OFF
# On Linux, PyPI's torch brings gigabytes of CUDA libraries. Set TORCH_INDEX to a CUDA index, or to nothing, for those.
TORCH_INDEX ?= $(if $(filter Linux,$(shell uname -s)),https://download.pytorch.org/whl/cpu)
# A machine that is set up with its own source of packages is left to use it.
OWN_PACKAGES := $(PIP_FIND_LINKS)$(PIP_INDEX_URL)$(PIP_NO_INDEX)
INSTALL_TORCH = $(if $(and $(TORCH_INDEX),$(if $(OWN_PACKAGES),,yes)),$(PIP) install --quiet --no-deps --retries 1 -c constraints.txt --index-url $(TORCH_INDEX) torch || )$(PIP) install --quiet -c constraints.txt torch

LLAMA := llama-cpp-python -c constraints.txt --config-settings=cmake.define.CMAKE_PROJECT_llama.cpp_INCLUDE="$(CURDIR)/bundle/library-only.cmake"

# PyPI's torch is built for CUDA 13, which needs a driver for 13 and a card of compute capability 7.5 or more.
# cu126 has the older cards but none from 10.0 (B200, RTX 50), and cu129 has those for a driver of CUDA 12.
DRIVER_CUDA = $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA.* Version: *\([0-9]*\).*/\1/p')
CAPABILITY = $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | head -n 1)
TORCH_FOR_CUDA_12 = $(if $(filter 1%,$(CAPABILITY)),cu129,cu126)
TORCH_BUILD = $(if $(filter 5.% 6.% 7.0 7.2,$(CAPABILITY)),cu126,$(if $(filter 12,$(DRIVER_CUDA)),$(TORCH_FOR_CUDA_12)))
TORCH_GPU_INDEX ?= $(addprefix https://download.pytorch.org/whl/,$(TORCH_BUILD))
TORCH_VERSION = $(shell sed -n 's/^torch==//p' constraints.txt)

# The tests of ArtemisKit's example files run where those are at hand.
OFFEVAL_OUTSIDE_DATA ?= $(abspath $(wildcard ../shared))
# Half of the tests' time goes on starting processes, which uses one core. A file's tests share their slow fixtures, so
# they stay on one worker, and in the order of their folders the longest files do not come last.
WORKERS ?= 2
IN_PARALLEL := -n $(WORKERS) --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-quick lint docs install install-gpu environment models bundle bench wheels

demo: models
	$(BIN)/offeval run scenarios/bike-hire.yaml --verbose

test: models
	@echo "==> Fetching the small models that only the tests use (0.3 GB, once)"
	@$(BIN)/offeval models pull smollm2-135m
	@echo "==> Running the tests on the real models (about 7 minutes on 2 cores)"
	OFFEVAL_OUTSIDE_DATA="$(OFFEVAL_OUTSIDE_DATA)" $(BIN)/pytest $(IN_PARALLEL) $(PYTEST_ARGS)

# The model store is empty, so a test that needs a model and is not marked as slow fails.
test-quick: install
	OFFEVAL_MODELS="$(CURDIR)/build/no-models" $(BIN)/pytest -q -m "not slow" $(PYTEST_ARGS)

bench: models $(RAGAS)/.installed
	@echo "==> Timing offeval beside each baseline (about 30 minutes on 2 cores; leave the machine idle)"
	$(BIN)/python benchmarks/speed.py --ragas $(RAGAS)/bin/python $(BENCH_ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python docs/generate.py

models: install
	@echo "==> Fetching and preparing the starter models (2.0 GB, once)"
	@$(BIN)/offeval models pull

install: $(INSTALLED)

bundle: $(if $(MODELS),install,models)
	@$(BIN)/python bundle/build.py --models $(MODELS) $(if $(EXTRAS),--extras $(EXTRAS)) $(if $(CPU),--cpu $(CPU))

# From 25.3, pip's dry run fetches only a wheel's metadata.
wheels: install
	@$(PIP) install --quiet 'pip>=25.3'
	$(BIN)/python bundle/check_wheels.py $(WHEELS_ARGS)

# On Apple silicon the usual builds of both libraries use the GPU.
install-gpu:
ifneq ($(shell uname -s),Darwin)
	@nvidia-smi -L || { echo "No NVIDIA GPU answers. Install its driver, or use \`make install\` for the CPU." >&2; exit 2; }
	@command -v $${CUDACXX:-nvcc} >/dev/null || { echo "The judge is compiled with nvcc. Install the CUDA Toolkit and put its bin folder on the PATH, or see docs/how-to/gpu.md." >&2; exit 2; }
	@$(MAKE) --no-print-directory environment
	@echo "==> Installing torch for CUDA (about 3 GB)"
	@$(PIP) uninstall --quiet --yes torch
	@rm -f $(INSTALLED)
	@$(PIP) install --quiet $(if $(TORCH_GPU_INDEX),--index-url $(TORCH_GPU_INDEX) torch==$(TORCH_VERSION),torch===$(TORCH_VERSION))
	@echo "==> Compiling llama-cpp-python for this card (many minutes)"
	@# pip's cache takes no account of CMAKE_ARGS, and would hand back a build for the CPU.
	@CMAKE_ARGS="$(CMAKE_ARGS) -DGGML_CUDA=ON" $(PIP) install --quiet --force-reinstall --no-deps --no-cache-dir --no-binary llama-cpp-python $(LLAMA)
endif
	@$(MAKE) --no-print-directory models
	@$(BIN)/offeval doctor

environment:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "offeval needs Python 3.11 or newer: make PYTHON=python3.11")'
	@echo "==> Creating $(VENV)"
	@$(PYTHON) -m venv $(VENV)

$(INSTALLED): pyproject.toml constraints.txt
	@$(MAKE) --no-print-directory environment
	@echo "==> Installing torch"
	@$(INSTALL_TORCH)
	@echo "==> Installing llama-cpp-python: it compiles for a few minutes (docs/how-to/install.md has prebuilt wheels)"
	@$(PIP) install --quiet $(LLAMA)
	@echo "==> Installing offeval and its other packages"
	@$(PIP) install --quiet -c constraints.txt --editable '.[dev]'
	@touch $@

$(RAGAS)/.installed: PIP := $(RAGAS)/bin/python -m pip --disable-pip-version-check
$(RAGAS)/.installed:
	@echo "==> Installing Ragas in an environment of its own"
	@$(PYTHON) -m venv $(RAGAS)
	@$(INSTALL_TORCH)
	@$(PIP) install --quiet ragas==0.4.3 'langchain-community<0.4.2' $(shell grep -i '^sentence.transformers==' constraints.txt)
	@touch $@
