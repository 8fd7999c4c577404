"""The time that look-alikes and links take for every node of a large generated graph."""

import argparse
import time
from unittest.mock import patch

import numpy as np

from aug_mae.answers import search
from aug_mae.answers.link_graph import LinkGraph
from aug_mae.answers.links import Scorer
from aug_mae.graph import build_adjacency
from benchmarks.measuring import machine
from benchmarks.speed.large_graph import COMMUNITY, generate_edges

_EXACT_SAMPLE = 2000


def look_alikes(nodes: int) -> str:
    """On rows of width 256 that lie in groups, in 32 dimensions. The exact time is scaled up."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((nodes // COMMUNITY, 32), np.float32)
    z = centres[np.arange(nodes) % len(centres)] + rng.standard_normal((nodes, 32), np.float32)
    z, found, seconds = z @ rng.standard_normal((32, 256), np.float32), {}, {}
    for is_exact, count in ((False, nodes), (True, _EXACT_SAMPLE)):
        with patch.object(search, "is_exact_cheaper", return_value=is_exact):
            start = time.perf_counter()
            found[is_exact] = search.similar(z, np.arange(count), None, 10)[0][:_EXACT_SAMPLE]
            seconds[is_exact] = (time.perf_counter() - start) * nodes / count
    recall = (found[False][:, :, None] == found[True][:, None]).any(2).mean()
    chosen = "exact" if search.is_exact_cheaper(nodes, nodes, 256, 11) else "index"
    times = f"exact {seconds[True]:.1f} s, index {seconds[False]:.1f} s"
    return f"{times} with a recall of {recall:.3f}; takes the {chosen} search"


def links(nodes: int) -> str:
    adjacency = build_adjacency(*generate_edges(nodes)[:2], nodes, undirected=True)
    start, graph = time.perf_counter(), LinkGraph.of(adjacency, np.zeros(nodes, int))
    scorer = Scorer.fit(graph, lambda _: None)
    scorer.suggest(scorer.evidence(graph, lambda _: None), np.arange(nodes), 10)
    return f"{time.perf_counter() - start:.0f} s, {scorer.scores}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["look_alikes", "links"])
    parser.add_argument("--nodes", type=int, nargs="+", default=[60_000, 10**6])
    options = parser.parse_args()
    print(machine())
    for job in options.jobs:
        for nodes in options.nodes:
            print(job, nodes, {"look_alikes": look_alikes, "links": links}[job](nodes), flush=True)
