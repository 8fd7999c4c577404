"""The seconds that each answer takes, in Python and by `aug-mae embed --checkpoint`.

The graphs are among those on which no answer was tuned.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from typing import Any

import pandas as pd
import scipy.sparse as sp

from aug_mae import GraphEmbedder, GraphPredictor
from benchmarks.measuring import machine, watch_python
from benchmarks.quality.graphs import LARGE, files_of

ANSWERS = ("predictions", "links", "similar", "clusters", "errors")


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_python(files: dict[str, Any]) -> list[float]:
    """Training, then each answer. A predictor trains too, so that time is taken off."""
    edges, nodes = pd.read_csv(files["edges"]), pd.read_csv(files["nodes"][0], index_col=0)
    x = nodes.drop(columns="label") if files["features"] is None else sp.load_npz(files["features"])
    model = GraphEmbedder()
    training = seconds(lambda: model.fit_transform(edges, features=x))
    both = seconds(lambda: GraphPredictor().fit(edges, nodes["label"], features=x).predict())
    others = model.suggest_links, model.similar, model.clusters
    errors = seconds(lambda: model.reconstruction_error(edges, features=x))
    return [training, both - training, *map(seconds, others), errors]


def by_command(files: dict[str, Any], folder: str) -> list[float]:
    """Training, then what each answer adds to embedding with the stored model."""

    def embed(*options: str) -> float:
        given = [f"--edges={files['edges']}", f"--nodes={files['nodes'][0]}"]
        given += [f"--features={files['features']}"] * bool(files["features"])
        return watch_python("-m", "aug_mae", "embed", *given, f"--out={folder}/z.npz", *options)[0]

    training = embed("--ignore=label", f"--run_dir={folder}/run")
    stored = f"--checkpoint={folder}/run/checkpoints/last.ckpt"
    asked = {name: [f"--{name}={folder}/{name}.parquet"] for name in ANSWERS}
    asked |= {"errors": ["--errors"], "predictions": [*asked["predictions"], "--label=label"]}
    plain = embed(stored)
    return [training, *(embed(stored, *options) - plain for options in asked.values())]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=["chameleon_filtered", LARGE])
    rows = [machine(), f"| | training | {' | '.join(ANSWERS)} |"]
    for name in parser.parse_args().graphs:
        with tempfile.TemporaryDirectory() as folder:
            found = {
                "Python": in_python(files_of(name)),
                "command": by_command(files_of(name), folder),
            }
        for way, times in found.items():
            rows.append(f"| {name}, {way} | {' | '.join(f'{own:.1f}' for own in times)} |")
    print(*rows, sep="\n")
