"""The time that look-alikes and links take for every node of a large generated graph."""

import argparse
import time

import numpy as np

from aug_mae.answers import search
from aug_mae.answers.links import LinkModel
from aug_mae.graph import build_adjacency
from benchmarks.measuring import machine
from benchmarks.speed.large_graph import COMMUNITY, generate_edges


def look_alikes(nodes: int) -> str:
    """On rows of width 256 that lie in groups, in 32 dimensions."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((nodes // COMMUNITY, 32), np.float32)
    z = centres[np.arange(nodes) % len(centres)] + rng.standard_normal((nodes, 32), np.float32)
    z, start = z @ rng.standard_normal((32, 256), np.float32), time.perf_counter()
    found = search.similar(z, np.arange(nodes), None, 10)[0][:500]
    seconds, exact = time.perf_counter() - start, search.similar(z, np.arange(500), None, 10)[0]
    return f"{seconds:.0f} s, with {(found[:, :, None] == exact[:, None]).any(2).mean():.0%} exact"


def links(nodes: int) -> str:
    adjacency = build_adjacency(*generate_edges(nodes)[:2], nodes, undirected=True)
    start = time.perf_counter()
    model = LinkModel(adjacency, lambda _: None, np.zeros(nodes, int), is_bipartite=False)
    model.suggest(np.arange(nodes), 10)
    return f"{time.perf_counter() - start:.0f} s, {model.scores}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["look_alikes", "links"])
    parser.add_argument("--nodes", type=int, default=10**6)
    options = parser.parse_args()
    print(machine())
    for job in options.jobs:
        print(job, {"look_alikes": look_alikes, "links": links}[job](options.nodes), flush=True)
