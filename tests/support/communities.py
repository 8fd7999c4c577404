"""Files of a graph with planted communities."""

import numpy as np
import pandas as pd

from support import community_edges

FILES = ["--edges=edges.csv", "--nodes=nodes.csv", "--dim=16", "--epochs=30", "--out=z.csv"]


def write_communities(size=240, communities=4):
    """Returns the node table. A third of the labels are left out of its file."""
    rng, group = np.random.default_rng(0), np.arange(size) % communities
    ends = np.transpose(community_edges(size, communities))
    pd.DataFrame(ends, columns=["source", "target"]).to_csv("edges.csv", index=False)
    nodes = pd.DataFrame({"height": group + rng.normal(0, 0.2, size), "shade": group % 2})
    nodes["noise"] = rng.normal(size=size)
    nodes["colour"] = np.array(["=red", "green", "blue", "grey"])[group]
    nodes["is_even"], nodes["age"] = group % 2 == 0, 20 * group + rng.integers(15, size=size)
    return nodes


def hide_labels(nodes, label):
    hidden = nodes[["height", "shade", "noise"]].assign(y=nodes[label].where(nodes.index % 3 > 0))
    hidden.to_csv("nodes.csv", index_label="id")
