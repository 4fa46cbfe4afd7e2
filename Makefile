PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= dev
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test test-slow lint bench soak fuzz docs

demo: $(VENV)/.installed-demo
	$(BIN)/gitteam demo

test: $(VENV)/.installed
	$(BIN)/pytest -q -n auto

test-slow: $(VENV)/.installed
	$(BIN)/pytest -q -n auto -m slow

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed
	$(BIN)/python -m benchmarks

soak: $(VENV)/.installed
	$(BIN)/python -m soak --faults 2000

fuzz: $(VENV)/.installed
	$(BIN)/python -m benchmarks.fuzz
	$(BIN)/python -m benchmarks.fuzz.patterns

docs: $(VENV)/.installed
	$(BIN)/python docs/make_commands.py
	$(BIN)/python docs/make_picture.py

# The demo needs no extras.
$(VENV)/.installed-demo: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) .
	touch $@

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) '.[$(EXTRAS)]'
	touch $@ $(VENV)/.installed-demo
