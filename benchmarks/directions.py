"""Labels that depend on a node's outgoing or incoming edges, in a generated graph of payments.

The splits and the probe are the portfolio's, at one training seed.
"""

import numpy as np
import pandas as pd
import torch

from aug_mae import GraphEmbedder
from aug_mae.benchmark.tabulation import markdown
from aug_mae.graph import Graph
from portfolio import scorer_of

NODES, EDGES, NOISE = 3000, 24_000, 0.3
ENDS = {"source": "outgoing", "target": "incoming"}


def generate() -> tuple[pd.DataFrame, pd.DataFrame, dict[str, pd.Series]]:
    """The edges, the nodes, and for each end of an edge three values to predict."""
    rng = np.random.default_rng(1)
    nodes = pd.DataFrame(rng.standard_normal((NODES, 4)), columns=list("abcd"))
    chances = rng.dirichlet(np.ones(NODES), 2)
    edges = pd.DataFrame(
        {end: rng.choice(NODES, EDGES, p=chances[i]) for i, end in enumerate(ENDS)}
    )
    edges["amount"] = rng.standard_normal(EDGES)
    values = {}
    for (end, name), other in zip(ENDS.items(), reversed(ENDS), strict=True):
        own = edges.join(nodes, on=other).groupby(end)
        values[f"{name}, how many"] = np.log1p(own.size())
        values[f"{name}, with whom"] = own["a"].mean()
        values[f"{name}, how much"] = own["amount"].mean()
    return edges, nodes, {name: v.reindex(nodes.index, fill_value=0) for name, v in values.items()}


def embed(edges: pd.DataFrame, nodes: pd.DataFrame, directed: bool) -> np.ndarray:
    embedder = GraphEmbedder(directed=directed, edge_features=["amount"])
    return embedder.fit_transform(edges, features=nodes)


if __name__ == "__main__":
    (edges, nodes, values), rng = generate(), np.random.default_rng(2)
    found = {
        "undirected": embed(edges, nodes, directed=False),
        "`--directed`": embed(edges, nodes, directed=True),
        "the six values, by `groupby`": np.column_stack(list(values.values())),
    }
    columns = []
    for value in values.values():
        thirds = pd.qcut(value / value.std() + rng.normal(0, NOISE, NODES), 3, labels=False)
        labelled = Graph(x=torch.empty(NODES, 0), y=torch.tensor(thirds.to_numpy()))
        scorer = scorer_of("", labelled, ("val", "test"))
        columns.append([f"{100 * scorer(z)['test/accuracy']:.0f}" for z in found.values()])
    print(markdown(["", *values], list(map(list, zip(found, *columns, strict=True)))))
