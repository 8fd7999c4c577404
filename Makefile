PYTHON ?= python3
PINS ?= -c requirements-tested.txt
JOBS ?= 1
BIN := .venv/bin
PARALLEL := --numprocesses auto --maxprocesses 4 --dist worksteal

NODE_SETS := cora citeseer pubmed ogbn-arxiv corafull flickr wikics
OTHER_SETS := ppi reddit imdb-binary imdb-multi proteins collab mutag reddit-binary

.PHONY: install demo test test-newest test-oldest lint bench bench-scale gpu-check portfolio reproduce results

install: .venv/installed

.venv/installed: pyproject.toml requirements-tested.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(PINS) --editable '.[dev]'
	test -e $(BIN)/lightning || ln -s aug-mae $(BIN)/lightning
	touch $@

demo: install
	$(BIN)/aug-mae fit --config digits

test: install
	$(BIN)/pytest $(PARALLEL)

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
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/fast_recipes.py

bench-scale: install
	$(BIN)/python benchmarks/batching.py
	$(BIN)/python benchmarks/large_graph.py
	$(BIN)/python benchmarks/searching.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/reading.py
	$(BIN)/python benchmarks/streaming.py

# Parity with the CPU, then speed and memory beside stock PyG.
gpu-check: install
	$(BIN)/python -c "import torch; raise SystemExit(0 if torch.cuda.is_available() else 'No GPU.')"
	$(BIN)/pytest tests/methods/test_gpu.py
	$(BIN)/python benchmarks/speed.py cora citeseer pubmed imdb-binary --rounds 1
	$(BIN)/python benchmarks/batching.py

# The defaults against the best cheap reference, then their ablation. It does only what is missing.
portfolio: install
	$(BIN)/python benchmarks/portfolio.py
	$(BIN)/python benchmarks/portfolio.py IMDB-MULTI COLLAB REDDIT-BINARY
	$(BIN)/python benchmarks/portfolio.py --seeds 1 --arms generator "recent error" regulariser
	$(BIN)/python benchmarks/portfolio.py --seeds 1 --arms dim-64 dim-16 learned-64 learned-16
	$(BIN)/python benchmarks/portfolio.py --arms clusters -- pubmed photo facebook
	$(BIN)/python benchmarks/results.py

# The paper's table with its numbers of seeds. It can be stopped and run again.
reproduce: install
	-$(BIN)/aug-mae benchmark $(NODE_SETS) --seeds 20 --jobs $(JOBS) --out runs/reproduce
	$(BIN)/aug-mae benchmark $(NODE_SETS) $(OTHER_SETS) --seeds 5 --jobs $(JOBS) --out runs/reproduce

# Rewrite the tables in the docs from benchmarks/records.
results: install
	$(BIN)/python benchmarks/results.py
