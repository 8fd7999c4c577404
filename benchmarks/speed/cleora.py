"""From an edge list to embeddings on disk, by `aug-mae embed` and by pycleora, with their defaults.

It needs `pip install pycleora`, and dblp_coauthors_317k under AUG_MAE_DATA.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import machine, watch_python
from benchmarks.quality.graphs import LARGE, files_of
from benchmarks.speed.node2vec import accuracy

# A program of its own, so that it does not pay for our imports.
CLEORA = """
import sys, numpy, pycleora
lines = map(str.strip, open(sys.argv[1]))
graph = pycleora.SparseMatrix.from_iterator(lines, "complex::reflexive::id")
numpy.savez(sys.argv[2], ids=numpy.array(graph.entity_ids), embeddings=pycleora.embed(graph))
"""


def compare() -> None:
    files = files_of(LARGE)
    labels = pd.read_csv(files["nodes"][0], index_col=0)["label"].dropna()
    labels = labels.sample(10_000, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "edges.txt"), Path(folder, "z.npz")
        pd.read_csv(files["edges"]).to_csv(source, sep=" ", header=False, index=False)
        ours = ["-m", "aug_mae", "embed", f"--edges={source}", f"--run_dir={folder}/run", "--out"]
        for name, command in {"ours": ours, "pycleora": ["-c", CLEORA, source]}.items():
            seconds = watch_python(*command, out)[0]
            with np.load(out) as stored:
                z = stored["embeddings"][
                    pd.Index(stored["ids"].astype(int)).get_indexer(labels.index)
                ]
            print(f"{name}: {accuracy(z, pd.factorize(labels)[0]):.1%} in {seconds:.0f} s")
    print(machine())


if __name__ == "__main__":
    compare()
