"""Write a benchmark set as the files that a user would have, for `aug-mae embed`."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from aug_mae import NodeDataModule
from aug_mae.data.datasets.raw import data_root


def write_files(name: str, folder: Path) -> dict[str, str]:
    """Returns the options of FileDataModule that read them."""
    if name == "facebook":  # The Facebook pages graph of MUSAE, which comes as such files.
        pages = data_root(None) / "own" / "facebook_pages"
        files = {"edges": "_edges.csv", "nodes": "_target.csv", "features": ".json"}
        return {k: str(pages / f"facebook{end}") for k, end in files.items()} | {
            "label": "page_type"
        }

    graph = NodeDataModule(name, seed=0).graph
    folder.mkdir(parents=True, exist_ok=True)
    options = {"edges": str(folder / "edges.csv"), "nodes": str(folder / "nodes.csv")}
    targets, sources = sp.triu(graph.adjacency).nonzero()
    pd.DataFrame({"source": sources, "target": targets}).to_csv(options["edges"], index=False)
    split = np.array(["train", "val", "test", ""])[graph.split]
    words = pd.DataFrame((graph.features > 0).astype(np.int8).toarray()).add_prefix("word")
    nodes = pd.DataFrame({"label": graph.labels, "split": split}).join(words)
    nodes.to_csv(options["nodes"], index_label="id")
    return options | {"label": "label", "split": "split"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["cora", "citeseer", "photo"])
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    found = write_files(arguments.name, arguments.folder)
    print("aug-mae embed", *(f"--{k} {v}" for k, v in found.items()), "--out embeddings.npz")
