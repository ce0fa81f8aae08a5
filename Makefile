PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
TREE := build/tree/neuron_mlir

# The tests start many processes, each of which would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test tree lint docs bench clean

demo: $(VENV)/.has-runtime tree
	$(BIN)/neuron-run --arch trn2 examples/matmul_softmax.py

test: $(VENV)/.has-test
	PATH="$(BIN):$$PATH" $(BIN)/lit -sv test/lit
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

# Editors and mypy cannot follow the package-dir mapping, so they get links shaped like the package.
tree:
	rm -rf $(TREE) && mkdir -p $(TREE)
	ln -s "$(CURDIR)"/neuron_mlir/* "$(CURDIR)"/dialects "$(CURDIR)"/passes "$(CURDIR)"/tools $(TREE)

lint: $(VENV)/.has-lint tree
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	ln -sf "$(CURDIR)"/docs/generate.py $(TREE)/..
	cd $(TREE)/.. && $(BIN)/mypy --strict --config-file ../../pyproject.toml --cache-dir ../mypy -p neuron_mlir -m generate

docs: $(VENV)/.has-runtime
	$(BIN)/python docs/generate.py

bench: $(VENV)/.has-runtime
	OPENBLAS_NUM_THREADS=1 $(BIN)/neuron-run benchmarks/speed/main.py
	$(BIN)/neuron-run benchmarks/all_reduce.py

clean:
	rm -rf build $(VENV)

$(VENV)/.has-runtime: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --disable-pip-version-check -e .
	touch $@

$(VENV)/.has-%: $(VENV)/.has-runtime
	$(BIN)/pip install -q --disable-pip-version-check -e ".[$*]"
	touch $@
