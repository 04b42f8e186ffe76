PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PACKAGES := core services flows spinperc

.PHONY: run test lint protos constraints

run: $(INSTALLED) .venv/kernels
	$(BIN)/spinperc run

test: $(INSTALLED) .venv/kernels
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--constraint constraints.txt --editable . --group dev
	touch $@

# Numba's cache notices a change in a kernel's own file, but not in the files that it inlines.
.venv/kernels: $(shell grep -rlE --include='*.py' 'spinperc_core\.jit|numba' $(PACKAGES)) | $(BIN)/uv
	find $(PACKAGES) -name '*.nb[ic]' -delete
	touch $@

protos: $(INSTALLED)
	$(BIN)/python protos/generate.py core/spinperc_core/v1

constraints: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --group dev --universal --python-version 3.11 \
		--no-annotate --no-header --output-file constraints.txt
