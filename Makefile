# Each target builds .venv as far as it needs, from the versions in requirements.lock.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock

.PHONY: demo test lint lock

demo: .venv/installed
	$(BIN)/mc2vae demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# DoWhy holds SciPy back only on older Pythons, and torch's build label differs by machine.
lock: .venv/installed-dev
	$(BIN)/python -m pip freeze --exclude-editable \
		| sed -E 's/^(torch==[0-9.]+).*/\1/; s/^(scipy==.*)/\1; python_version < "3.13"/' \
		> requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing into .venv. The first time takes a few minutes."
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing into .venv, with the test tools. The first time takes a few minutes."
	$(INSTALL) --editable ".[dev]"
	touch $@ .venv/installed
