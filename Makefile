PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTHON_VERSION := $(shell cat .python-version)
PIP := $(BIN)/pip
INSTALL := $(PIP) install --only-binary :all:

.PHONY: run test lint lint-frontend check-python

run: $(VENV)/installed
	$(BIN)/ldaad app $(ARGS)

# Idle OpenMP and BLAS threads busy-wait, so each process gets one. In collection order the slow
# tests/browser starts first. A third worker uses CI's two cores while the others wait on I/O.
test: $(VENV)/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/installed-dev lint-frontend
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-frontend: node_modules/.package-lock.json
	npm run --silent lint

# An existing environment keeps the interpreter that created it, so that one is checked.
check-python: INTERPRETER = $(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON))
check-python:
	@version=$$($(INTERPRETER) -c 'import sys; print("%d.%d" % sys.version_info[:2])'); \
	test "$$version" = $(PYTHON_VERSION) || { \
	  echo "LDAAD needs Python $(PYTHON_VERSION), but $(INTERPRETER) is $${version:-not available}."; \
	  echo "$(if $(wildcard $(BIN)/python),Delete $(VENV),Install it), then run:" \
	    "make $(or $(MAKECMDGOALS),run) PYTHON=python$(PYTHON_VERSION)"; \
	  exit 2; } >&2

$(VENV)/installed: requirements.txt pyproject.toml | check-python
	@echo "Installing LDAAD into $(VENV). The first download is about 3 GB and takes a few minutes."
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALL) -r requirements.txt -e .
	@touch $@

$(VENV)/installed-dev: requirements-dev.txt tests/requirements-no-deps.txt $(VENV)/installed
	@echo "Installing the test tools into $(VENV)."
	$(INSTALL) -r requirements-dev.txt
	$(INSTALL) --no-deps -r tests/requirements-no-deps.txt
	@touch $@

node_modules/.package-lock.json: package.json package-lock.json
	@command -v npm >/dev/null || { echo "Linting the JavaScript needs Node.js 26 and npm." >&2; exit 2; }
	npm ci --no-audit --no-fund
