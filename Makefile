PYTHON ?= python3.14
FAISS ?= cpu
BIN := .venv/bin

.PHONY: install demo test lint benchmark

install: .venv/installed

.venv/installed: pyproject.toml .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[$(FAISS),dev,benchmarks]'
	touch $@

demo: install
	$(BIN)/limner run examples demo

test: install
	$(BIN)/pytest $(TESTS)

# mypy cannot follow setuptools' package-dir, so it is shown the installed layout as links.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typing/limner
	for folder in cli cluster index models pipelines; do ln -sfn ../../../$$folder build/typing/limner/$$folder; done
	MYPYPATH=build/typing $(BIN)/mypy -p limner

benchmark: install
	$(BIN)/python benchmarks/run.py $(BENCHMARK)
