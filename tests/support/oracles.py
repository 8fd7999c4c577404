"""The model on PyG's own layers and plain formulas, reading the weights of ours."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.func import functional_call
from torch_geometric.nn import GATConv, GCNConv, GINConv
from torch_geometric.utils import add_self_loops, remove_self_loops

from aug_mae.nn.layers import GATLayer, GCNLayer, GINLayer


def with_one_loop(edge_index, num_nodes):
    return add_self_loops(remove_self_loops(edge_index)[0], num_nodes=num_nodes)[0]


def gat(x, edges, weight, bias, attention):
    """`weight` is outputs x inputs."""
    _, heads, channels = attention.shape
    conv = GATConv(x.shape[1], channels, heads, add_self_loops=False)
    weights = {"lin.weight": weight, "bias": bias}
    weights |= {"att_src": attention[:1], "att_dst": attention[1:]}
    return functional_call(conv, weights, (x, edges))


def gcn(x, edges, weight, bias, edge_weight=None):
    conv = GCNConv(x.shape[1], len(weight), add_self_loops=False)
    return functional_call(conv, {"lin.weight": weight, "bias": bias}, (x, edges, edge_weight))


def finish(modules, x):
    """A norm and a PReLU, by torch's functions."""
    if isinstance(modules, nn.Identity):
        return x
    norm, activation = modules
    if isinstance(norm, nn.BatchNorm1d):
        x = F.batch_norm(x, None, None, norm.weight, norm.bias, training=True)
    elif isinstance(norm, nn.LayerNorm):
        x = F.layer_norm(x, x.shape[1:], norm.weight, norm.bias)
    return F.prelu(x, activation.weight)


def layer_output(layer, x, edges):
    skip = 0
    if layer.options.residual:
        skip = x if layer.shortcut is None else x @ layer.shortcut.weight
    if isinstance(layer, GINLayer):
        out = finish(layer.middle, GINConv(nn.Identity())(x, edges) @ layer.weight + layer.bias)
        return finish(layer.finish, out @ layer.second.weight + layer.second.bias) + skip
    if isinstance(layer, GATLayer):
        out = gat(x, edges, layer.weight.T, layer.bias, layer.attention)
    elif isinstance(layer, GCNLayer):
        out = gcn(x, edges, layer.weight.T, layer.bias)
    else:
        out = x @ layer.weight + layer.bias
    return finish(layer.finish, out + skip)


def stack_output(stack, x, edges):
    outputs = [x]
    for layer in stack:
        outputs.append(layer_output(layer, outputs[-1], edges))
    return torch.cat(outputs[1:], dim=1) if stack.concatenate else outputs[-1]


def decoder_output(decoder, x, edges):
    weight, bias = decoder.output.weight, decoder.output.bias
    if decoder.layer_type == "gat":
        return gat(x, edges, weight, bias, decoder.attention)
    if decoder.layer_type == "gcn":
        return gcn(x, edges, weight, bias)
    if decoder.layer_type == "gin":
        x = GINConv(nn.Identity())(x, edges)
    return F.linear(
        finish(decoder.middle, x @ decoder.first.weight + decoder.first.bias), weight, bias
    )


def reconstruction_loss(model, data, mask, substitutes):
    """Steps 4 to 6 of the method, on all rows and dense features."""
    x, edges = data.x, with_one_loop(data.edge_index, len(data.x))
    m, hidden = mask[:, None], mask.detach() == 1
    corrupted = (1 - m) * x + m * torch.cat([x, model.token])[substitutes]
    code = stack_output(model.encoder, corrupted, edges) @ model.bridge.weight
    if model.decoder.layer_type != "mlp":
        code = code * ~hidden[:, None]
    rebuilt = decoder_output(model.decoder, code, edges)
    errors = 1 - (F.normalize(rebuilt[hidden]) * F.normalize(x[hidden])).sum(1)
    return (mask[hidden] * errors**model.sce_exponent).sum() / mask[hidden].sum()


def uniformity(z, temperature=2.0):
    z = F.normalize(z)
    return (-temperature * (z[:, None] - z).square().sum(2)).exp().mean().log()
