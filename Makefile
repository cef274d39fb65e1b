# Needs Python 3.11 or newer and make. Everything else is installed into .tools/ and .venv/.
PYTHON ?= python3
UV_VERSION := 0.13.15

UV := .tools/uv-$(UV_VERSION)
SYNCED := .venv/.synced
BIN := .venv/bin

.PHONY: help install demo quick test test-check-redfish check explore chaos lab bench histories

help:
	@echo 'make install   install Faultwright and its development tools into .venv'
	@echo 'make demo      run the whole service on a bundled scenario'
	@echo 'make quick     run the tests that need no server and no download'
	@echo 'make test      run all the tests; ARGS="-k name" passes arguments to pytest'
	@echo 'make test-check-redfish   test the releases that CHECK_REDFISH_1_9 and CHECK_REDFISH_2_0 name'
	@echo 'make check     run the linter, the format check, the type check and the import rules'
	@echo 'make explore   simulate schedules of crashes; TROUBLES=3, SCHEDULES=1000000 and SEED= are options'
	@echo 'make chaos     kill real processes and count injections; KILLS=500, SEED= and TRIAL= are options'
	@echo 'make lab       finish RUNS=200 runs on a whole lab while each of its parts is killed in turn; CALM= of them follow the kills'
	@echo 'make bench     measure speed and memory; ONLY=sweep runs one part'
	@echo 'make histories record the missing workflow histories for the replay tests; RELEASE=COMMIT uses that code'

# Our own packages are installed in place, and Python may be told to write no bytecode by itself.
install: $(SYNCED)
	@$(BIN)/python -m compileall -q src api workers migrations

demo: install
	@$(BIN)/faultwright demo

quick: install
	$(BIN)/pytest -n 2 --dist loadgroup -m 'not needs_server and not needs_check_redfish' $(ARGS)

# Three at once keep two cores busy, though many tests wait for other processes.
test: install
	$(BIN)/pytest -n 3 --dist loadgroup -m 'not needs_check_redfish' $(ARGS)

test-check-redfish: install
	$(BIN)/pytest -n 2 -m needs_check_redfish $(ARGS)

check: $(SYNCED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

TROUBLES ?= 3
SCHEDULES ?= 1000000
explore: install
	PYTHONPATH=tests $(BIN)/python -m explore --troubles $(TROUBLES) --schedules $(SCHEDULES) $(if $(SEED),--seed $(SEED))

KILLS ?= 500
chaos: install
	PYTHONPATH=tests $(BIN)/python -m chaos --kills $(KILLS) $(if $(SEED),--seed $(SEED)) $(if $(TRIAL),--trial $(TRIAL))

RUNS ?= 200
lab: install
	LAB_RUNS=$(RUNS) LAB_CALM=$(CALM) $(BIN)/pytest -q -s tests/system/test_lab.py

bench: install
	PYTHONPATH=tests $(BIN)/python -m bench $(ONLY)

histories: install
	PYTHONPATH=tests $(BIN)/python tests/worker/workflows/record_histories.py $(RELEASE)

$(UV)/.installed:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'Faultwright needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.12 demo' >&2; exit 2; }
	@echo 'Installing uv $(UV_VERSION) into .tools' >&2
	@$(PYTHON) -m venv --clear $(UV)
	@$(UV)/bin/python -m pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)
	@touch $@

$(SYNCED): $(UV)/.installed pyproject.toml uv.lock
	@echo 'Installing the locked dependencies into .venv' >&2
	@UV_PROJECT_ENVIRONMENT=.venv $(UV)/bin/uv sync --quiet --locked \
		--python "$$($(UV)/bin/python -c 'import os, sys; print(os.path.realpath(sys.executable))')"
	@touch $@
