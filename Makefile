# Everything is installed inside the checkout: .venv/, and .tools/ for what the system lacks.
RUN := . ./.tools/env && .venv/bin/python

.PHONY: setup demo test lint stress bench mutate

setup:
	@scripts/setup

demo: setup
	@. ./.tools/env && scripts/demo

lint: setup
	$(RUN) -m ruff check
	$(RUN) -m ruff format --check
	$(RUN) -m mypy

test: lint
	$(RUN) -m coverage run -m pytest -q tests/shared tests/client tests/daemon tests/test_layout.py
	$(RUN) -m coverage report
	$(RUN) -m pytest -q -n 2 tests/e2e tests/stress
	$(RUN) -m tests.support.ordinary_user -q -n 2 -m "not downloads"

stress: setup
	$(RUN) -m pytest -q -rP --long tests/stress

bench: setup
	$(RUN) -m tests.bench.run

mutate: setup
	$(RUN) -m tests.support.mutate
