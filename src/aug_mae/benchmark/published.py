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
_OTHERS = {
    # The poster has no CiteSeer. This score is from GraphMAE's README.
    "GraphMAE": {
        "cora": 84.0,
        "citeseer": 73.4,
        "mutag": 88.19,
        "imdb-binary": 75.30,
        "proteins": 75.30,
    },
    "DGI": {"cora": 82.3},
    "GRACE": {"cora": 81.9},
    "BGRL": {"cora": 82.7},
    "CCASSG": {"cora": 84.0},
    "MaskGAE": {"cora": 82.6},
    "GraphCL": {"mutag": 86.80, "imdb-binary": 71.14, "proteins": 74.39},
    "InfoGraph": {"mutag": 89.01, "imdb-binary": 73.03, "proteins": 74.44},
}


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
