"""Published scores in percent, from the tables of the AUG-MAE poster."""

# Mean and standard deviation across seeds.
_AUG_MAE = {
    "cora": (84.3, 0.4),
    "pubmed": (81.4, 0.4),
    "ogbn-arxiv": (71.9, 0.2),
    "ppi": (74.3, 0.1),
    "reddit": (96.1, 0.1),
    "corafull": (57.6, 0.3),
    "flickr": (50.3, 0.2),
    "wikics": (71.7, 0.6),
    "imdb-binary": (75.56, 0.61),
    "imdb-multi": (51.80, 0.86),
    "proteins": (75.83, 0.24),
    "collab": (80.48, 0.50),
    "mutag": (88.28, 0.98),
    "reddit-binary": (87.98, 0.43),
}
NODE_SETS = ("cora", "pubmed", "ogbn-arxiv", "ppi", "reddit", "corafull", "flickr", "wikics")
GRAPH_SETS = ("imdb-binary", "imdb-multi", "proteins", "collab", "mutag", "reddit-binary")
_NODE_ROWS = {
    "DGI": (82.3, 76.8, 70.3, 63.8, 94.0, 48.2, 45.0, 64.8),
    "MVGRL": (83.5, 80.1, None, None, None, 52.6, None, 64.8),
    "GRACE": (81.9, 80.6, 71.5, 69.7, 94.7, 45.2, None, 68.0),
    "BGRL": (82.7, 79.6, 71.6, 73.6, 94.2, 47.4, 39.4, 65.5),
    "InfoGCL": (83.5, 79.1, None, None, None, None, None, None),
    "CCASSG": (84.0, 81.0, 71.2, 73.3, 95.1, 53.5, 49.1, 67.4),
    "SeeGera": (82.8, 79.2, 71.2, 73.4, 95.2, 52.0, 49.4, 65.8),
    "MaskGAE": (82.6, 81.0, 71.2, 73.9, 95.4, 52.2, 49.1, 66.0),
    "GraphMAE": (84.0, 80.9, 71.3, 74.1, 95.8, 53.3, 49.5, 70.6),
}
_GRAPH_ROWS = {
    "Graph2vec": (71.10, 50.44, 73.30, None, 83.15, 75.78),
    "InfoGraph": (73.03, 49.69, 74.44, 70.65, 89.01, 82.50),
    "GraphCL": (71.14, 48.58, 74.39, 71.36, 86.80, 89.53),
    "JOAO": (70.21, 49.20, 74.55, 69.50, 87.35, 85.29),
    "GCC": (72.0, 49.4, None, 78.9, None, 89.8),
    "MVGRL": (74.20, 51.20, None, None, 89.70, 84.50),
    "InfoGCL": (75.10, 51.40, None, 80.00, 91.20, None),
    "GraphMAE": (75.30, 51.35, 75.30, 80.32, 88.19, 87.83),
}
# The comparison methods' filled cells, by class name and dataset.
POSTER = {
    method: {
        dataset: score
        for names, rows in ((NODE_SETS, _NODE_ROWS), (GRAPH_SETS, _GRAPH_ROWS))
        for dataset, score in zip(names, rows.get(method, ()), strict=False)
        if score is not None
    }
    for method in _NODE_ROWS | _GRAPH_ROWS
}
# The poster has no CiteSeer. This score is from GraphMAE's README.
_OTHERS = POSTER | {"GraphMAE": POSTER["GraphMAE"] | {"citeseer": 73.4}}


def recipe_of(method: str, dataset: str) -> str:
    folder = "cca-ssg" if method == "CCASSG" else method.lower()
    return dataset if method == "AugMAE" else f"baselines/{folder}/{dataset}"


def table_recipes(name: str) -> list[str]:
    """For `table/nodes` or `table/graphs`, the recipe of each filled cell. Else `name` alone."""
    datasets = {"table/nodes": NODE_SETS, "table/graphs": GRAPH_SETS}.get(name, ())
    cells = [
        (m, d) for d in datasets for m, own in (POSTER | {"AugMAE": _AUG_MAE}).items() if d in own
    ]
    return [recipe_of(*cell) for cell in cells] or [name]


def published_score(method: str, dataset: str) -> str:
    dataset = dataset.lower()
    if method == "AugMAE" and dataset in _AUG_MAE:
        return "{:g} ± {:g}".format(*_AUG_MAE[dataset])
    if method == "AugMAE" and dataset in _OTHERS["GraphMAE"]:
        return f"{_OTHERS['GraphMAE'][dataset]:g} (GraphMAE)"
    return f"{_OTHERS[method][dataset]:g}" if dataset in _OTHERS.get(method, {}) else "-"


def reference_score(dataset: str) -> tuple[float, float]:
    """AUG-MAE's mean and deviation, or GraphMAE's mean and 0 for a set that the poster lacks."""
    return _AUG_MAE.get(dataset) or (_OTHERS["GraphMAE"][dataset], 0.0)
