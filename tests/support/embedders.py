"""A quick estimator."""

from aug_mae import GraphEmbedder


def small(**options):
    return GraphEmbedder(**{"dim": 8, "epochs": 2, "device": "cpu"} | options)
