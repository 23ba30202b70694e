PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
INSTALLED := $(VENV)/.installed

# Leaves out llama.cpp's image and audio support, which offeval does not use.
export CMAKE_ARGS ?= -DLLAVA_BUILD=OFF
# On Linux, PyPI's torch brings gigabytes of CUDA libraries. Set TORCH_INDEX to a CUDA index, or to nothing, for those.
TORCH_INDEX ?= $(if $(filter Linux,$(shell uname -s)),https://download.pytorch.org/whl/cpu)
# A machine that is set up with its own source of packages is left to use it.
OWN_PACKAGES := $(PIP_FIND_LINKS)$(PIP_INDEX_URL)$(PIP_NO_INDEX)

.PHONY: demo test lint install models

demo: models
	$(BIN)/offeval run scenarios/bike-hire.yaml --verbose

test: models
	@echo "==> Fetching the small models that only the tests use (0.3 GB, once)"
	@$(BIN)/offeval models pull smollm2-135m
	@echo "==> Running the tests on the real models (about 7 minutes on 2 cores)"
	$(BIN)/pytest $(PYTEST_ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

models: install
	@echo "==> Fetching and preparing the starter models (1.8 GB, once)"
	@$(BIN)/offeval models pull

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "offeval needs Python 3.11 or newer: make PYTHON=python3.11")'
	@echo "==> Creating $(VENV)"
	@$(PYTHON) -m venv $(VENV)
	@echo "==> Installing torch"
	@$(if $(and $(TORCH_INDEX),$(if $(OWN_PACKAGES),,yes)),$(PIP) install --quiet --no-deps --retries 1 -c constraints.txt --index-url $(TORCH_INDEX) torch || )$(PIP) install --quiet -c constraints.txt torch
	@echo "==> Installing llama-cpp-python: it compiles for about 4 minutes on 2 cores (docs/install.md has prebuilt wheels)"
	@$(PIP) install --quiet -c constraints.txt llama-cpp-python
	@echo "==> Installing offeval and its other packages"
	@$(PIP) install --quiet -c constraints.txt --editable '.[dev]'
	@touch $@
