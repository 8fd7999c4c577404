PYTHON ?= python3
PINS ?= -c requirements-tested.txt
JOBS ?= 1
BIN := .venv/bin
PARALLEL := --numprocesses auto --maxprocesses 4 --dist worksteal

NODE_SETS := cora citeseer pubmed ogbn-arxiv corafull flickr wikics
OTHER_SETS := ppi reddit imdb-binary imdb-multi proteins collab mutag reddit-binary

.PHONY: install demo test test-slow test-newest test-oldest lint bench bench-scale gpu-check portfolio molecules reproduce results notebooks

install: .venv/installed

.venv/installed: pyproject.toml requirements-tested.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(PINS) --editable '.[dev]'
	test -e $(BIN)/lightning || ln -s aug-mae $(BIN)/lightning
	touch $@

demo: install
	$(BIN)/aug-mae fit --config digits

test: install
	$(BIN)/pytest $(PARALLEL) -m 'not slow'

test-slow: install
	$(BIN)/pytest $(PARALLEL) -m slow

# The tests at one end of the ranges in pyproject.toml. A plain `pip install .` takes the newest.
test-newest: RESOLUTION := highest
test-oldest: RESOLUTION := lowest-direct
test-newest test-oldest: install
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) .venv/$@
	$(BIN)/uv pip install --quiet --python .venv/$@ --resolution $(RESOLUTION) -r pyproject.toml
	$(BIN)/uv pip install --quiet --python .venv/$@ --editable '.[dev]'
	.venv/$@/bin/pytest $(PARALLEL)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install
	$(BIN)/python -m benchmarks.speed.recipes
	$(BIN)/python -m benchmarks.speed.fast_recipes
	$(BIN)/python -m benchmarks.speed.sweep

bench-scale: install
	$(BIN)/python -m benchmarks.speed.batching
	$(BIN)/python -m benchmarks.speed.large_graph
	$(BIN)/python -m benchmarks.speed.searching
	$(BIN)/python -m benchmarks.speed.answers
	$(BIN)/python -m benchmarks.speed.scale
	$(BIN)/python -m benchmarks.speed.reading
	$(BIN)/python -m benchmarks.speed.streaming

# Parity with the CPU, then speed and memory beside stock PyG.
gpu-check: install
	$(BIN)/python -c "import torch; raise SystemExit(0 if torch.cuda.is_available() else 'No GPU.')"
	$(BIN)/pytest tests/methods/test_gpu.py
	$(BIN)/python -m benchmarks.speed.recipes cora citeseer pubmed imdb-binary --rounds 1 \
		--steps dynamic static replay compiled
	$(BIN)/python -m benchmarks.speed.batching
	$(BIN)/python -m benchmarks.speed.large_graph 1000000

# The defaults on real graphs, beside cheap references and their ablation. It does only what is missing.
PORTFOLIO := $(BIN)/python -m benchmarks.quality.portfolio --test
portfolio: install
	$(PORTFOLIO) nodes --arms references default untrained neither regulariser
	$(PORTFOLIO) collections --arms references default untrained both
	$(PORTFOLIO) cora_ml photo --arms clusters
	$(PORTFOLIO) dblp_coauthors_317k --arms eigenvectors
	$(BIN)/python -m benchmarks.results

# Pretraining on molecules, then fine-tuning. It too does only what is missing.
molecules: install
	$(BIN)/python -m benchmarks.quality.molecules
	$(BIN)/python -m benchmarks.results

# The paper's table with its numbers of seeds. It can be stopped and run again.
reproduce: install
	-$(BIN)/aug-mae benchmark $(NODE_SETS) --seeds 20 --jobs $(JOBS) --out runs/reproduce
	$(BIN)/aug-mae benchmark $(NODE_SETS) $(OTHER_SETS) --seeds 5 --jobs $(JOBS) --out runs/reproduce

# Rewrite the tables in the docs from benchmarks/records.
results: install
	$(BIN)/python -m benchmarks.results

# Run the notebooks again, and keep their outputs.
notebooks: install
	$(BIN)/python notebooks/refresh.py
