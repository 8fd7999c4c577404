"""A label that depends on a node's own columns: an airport's longest runway, on the air routes.

R² by the fair probe over five 60/20/20 splits, at one training seed.
"""

import tempfile
from pathlib import Path

from aug_mae import FileDataModule
from aug_mae.benchmark.tabulation import markdown
from aug_mae.inference.fair_scoring import FairScorer
from aug_mae.run.training import quieten_lightning
from links import air_routes
from portfolio import run

LABEL = "longest:int"
NUMBERS = ["runways:int", "elev:int", "lat:double", "lon:double"]
CATEGORIES = ["country:string", "region:string"]
TABLES = {"Four numbers": NUMBERS, "Two categories": CATEGORIES, "Both": NUMBERS + CATEGORIES}


def measure(columns: list[str], folder: Path) -> list[str]:
    routes, airports, _ = air_routes()
    routes.to_csv(edges := folder / "edges.csv", index=False)
    airports[["~id", LABEL, *columns]].to_csv(nodes := folder / "nodes.csv", index=False)
    data = FileDataModule(edges, nodes, label=LABEL, task="regression", enrich=True)
    graph = data.graph
    graph.split = None
    scorer, trained = FairScorer.of(graph, ("val", "test"), seed=0), run("", data, {}, seed=0)[0]
    ours = scorer(trained.embeddings())["test/r2"]
    trained.model.own_weight = None
    smoothed = scorer(trained.embeddings())["test/r2"]
    return [f"{r2:.3f}" for r2 in (ours, smoothed, scorer.references()["test/reference_r2"])]


if __name__ == "__main__":
    quieten_lightning()
    with tempfile.TemporaryDirectory() as name:
        rows = [[table, *measure(columns, Path(name))] for table, columns in TABLES.items()]
    print(markdown(["", "ours", "with the own block smoothed", "best cheap reference"], rows))
