PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test lint

install: .venv/.installed

run: install
	$(BIN)/streamlit run app.py

test: .venv/.dev browser
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: requirements.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -e .
	$(BIN)/python -c "import paintflow_core as p; p.PaintFlow.load('brush').warm_up()"  # compiles the brushes
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install -e ".[dev]"
	touch $@

# The tests drive the chromium on PATH: Debian's where we may install it, and otherwise Playwright's own.
.PHONY: browser
browser: .venv/.dev
	command -v chromium \
	|| { test "$$(id -u)" = 0 && grep -qs '^ID=debian' /etc/os-release && apt-get update -q && apt-get install -qy chromium; } \
	|| $(BIN)/playwright install chromium
