PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run test lint check speed speed-commands gpu

run: .venv/recbole
	$(BIN)/bench run --models all
	$(BIN)/bench table

test: .venv/extras
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

check: .venv/extras run
	$(BIN)/bench check

speed: .venv/extras
	$(BIN)/python -m tests.speed.peers
	$(BIN)/python -m tests.speed.models

speed-commands: .venv/extras
	$(BIN)/python -m tests.speed.commands

# Installs nothing: it takes .venv if that is there, and otherwise the machine's own Python and torch.
gpu:
	HF_HUB_OFFLINE=1 $(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m tests.gpu

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear .venv
	$(INSTALL) --editable .
	touch $@

.venv/recbole: .venv/installed
	$(INSTALL) --editable '.[recbole]'
	$(INSTALL) --no-deps recbole
	touch $@

.venv/extras: .venv/recbole
	$(INSTALL) --editable '.[cluster,dev,recbole,tune]'
	touch $@
