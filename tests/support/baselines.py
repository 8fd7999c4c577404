"""Each comparison method, small, with a batch."""

import torch
from torch_geometric.loader import DataLoader

from aug_mae import methods
from support import community_graph

NODE_METHODS = [methods.GraphMAE, methods.GRACE, methods.DGI, methods.BGRL, methods.CCASSG]
NODE_METHODS += [methods.MaskGAE, methods.MVGRL, methods.InfoGCL, methods.SeeGera]
NODE_METHODS += [methods.GraphMAE2]
GRAPH_METHODS = [methods.GraphCL, methods.InfoGraph, methods.JOAO, methods.GCC, methods.Graph2vec]


def model_and_batch(method):
    batch = community_graph().to_data()
    if method in GRAPH_METHODS:
        graphs = [community_graph(12, seed=seed).to_data() for seed in range(8)]
        batch = next(iter(DataLoader(graphs, 8)))
    return method(16, encoder="gcn", hidden_dim=16, dropout=0.0, lr=0.01), batch


def loss_of(model, batch):
    torch.manual_seed(0)
    graph = model.prepare(batch)
    if type(model) is methods.GraphMAE:
        return model.autoencoder_terms(graph)["train/loss"].item()
    return model.loss(graph).item()
