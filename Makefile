PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# The commits that `make history` times.
RANGE ?= HEAD~5..HEAD

.PHONY: run test peers threads gpu kernels continuous history reference reports

run: .venv/.run
	$(BIN)/python -m dre_bench run --suite table5 $(ARGS)

# The tests start many processes, and without stored bytecode each would compile the package again.
test: export PYTHONDONTWRITEBYTECODE =
test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 $(ARGS)

peers: .venv/.dev
	$(BIN)/python -m benchmarks.peers $(ARGS)

threads: .venv/.dev
	$(BIN)/python -m benchmarks.threads $(ARGS)

gpu: .venv/.dev
	$(BIN)/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'torch sees no GPU.')"
	$(BIN)/pytest tests/methods/neural/test_gpu.py
	$(BIN)/python -m benchmarks.peers --device cuda

kernels: .venv/.dev
	$(BIN)/pytest benchmarks/test_kernels.py --benchmark-enable $(ARGS)

reference: .venv/.dev
	$(BIN)/python -m benchmarks.reference $(RUN) $(ARGS)

reports: .venv/.dev
	$(BIN)/python -m benchmarks.reports $(ARGS)

continuous: .venv/.dev
	$(BIN)/asv continuous HEAD~1 HEAD $(ARGS)

history: .venv/.dev
	$(BIN)/asv run --skip-existing-commits $(RANGE) $(ARGS)
	$(BIN)/asv publish

# Makes the environment, or makes it anew if it is of a Python that is too old.
RECENT := -c "import sys; sys.exit(sys.version_info < (3, 11) and 'Python 3.11 or later is needed: set PYTHON=.')"
ENVIRONMENT := $(BIN)/python $(RECENT) 2>/dev/null || { $(PYTHON) $(RECENT) && $(PYTHON) -m venv --clear .venv; }

.venv/.run: pyproject.toml constraints.txt
	@$(ENVIRONMENT)
	$(INSTALL) .
	touch $@

.venv/.dev: pyproject.toml constraints.txt
	@$(ENVIRONMENT)
	$(INSTALL) '.[dev]'
	touch $@ .venv/.run
