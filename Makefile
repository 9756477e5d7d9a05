# Needs only Python, git and make: uv is installed into .tools/, and everything else into .venv/.
PYTHON ?= python3
UV := .tools/uv/bin/uv

.PHONY: install run test lint

install: $(UV)
	$(UV) sync --locked --quiet

run: install
	.venv/bin/trapline run $(ARGS)

test: install
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder $(ARGS)

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

$(UV):
	$(PYTHON) -m pip install --quiet --target .tools/uv uv
