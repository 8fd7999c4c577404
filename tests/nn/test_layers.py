import pytest
import torch
from torch_geometric.utils import add_self_loops, remove_self_loops

from aug_mae.nn.layers import LayerOptions
from aug_mae.nn.layerwise import layerwise_forward
from aug_mae.nn.stack import Stack
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.rows import as_rows
from support import assert_same_with_gradients, awkward_data, oracles

LAYER_TYPES = ["gat", "gcn", "gin", "mlp"]
VARIANTS = {
    "plain": ({}, False),
    "batch norm": ({"norm": "batch"}, False),
    "residual, layer norm, concatenated": ({"norm": "layer", "residual": True}, True),
}


def build(layer_type, variant="plain"):
    options, concatenate = VARIANTS[variant]
    stack = Stack(layer_type, [40, 8, 8, 8], LayerOptions(2, **options), concatenate=concatenate)
    for parameter in stack.parameters():  # Biases start at zero, where a fault would not show.
        parameter.data += 0.1 * torch.randn_like(parameter)
    return stack.double()


def adjacency_of(data, weights=None):
    return Adjacency.from_edges(data.edge_index, len(data.x), weights, dtype=torch.float64)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("layer_type", LAYER_TYPES)
def test_stack_equals_pygs_layers(layer_type, variant, sparse):
    stack, data = build(layer_type, variant), awkward_data(sparse)
    x = data.x.requires_grad_(not sparse)
    ours = stack(as_rows(x), adjacency_of(data))
    theirs = oracles.stack_output(stack, x, oracles.with_one_loop(data.edge_index, len(x)))
    assert_same_with_gradients(ours, theirs, [*stack.parameters(), *([] if sparse else [x])])


def test_attention_survives_huge_logits():
    stack, data = build("gat"), awkward_data()
    for layer in stack:
        layer.attention.data *= 1000
    theirs = oracles.stack_output(stack, data.x, oracles.with_one_loop(data.edge_index, 30))
    assert_same_with_gradients(stack(data.x, adjacency_of(data)), theirs, list(stack.parameters()))


@pytest.mark.parametrize("layer_type", ["gat", "gcn", "gin"])
def test_a_whole_weight_acts_as_that_many_parallel_edges(layer_type):
    stack, data = build(layer_type), awkward_data()
    counts = torch.randint(1, 4, (data.num_edges,))
    edges = add_self_loops(
        remove_self_loops(data.edge_index.repeat_interleave(counts, 1))[0], num_nodes=30
    )[0]
    ours = stack(data.x, adjacency_of(data, counts.double()))
    torch.testing.assert_close(ours, oracles.stack_output(stack, data.x, edges))


@pytest.mark.parametrize(("sparse", "weighted"), [(False, False), (True, True)])
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("layer_type", LAYER_TYPES)
def test_layerwise_inference_equals_a_full_pass(layer_type, variant, sparse, weighted):
    stack, data = build(layer_type, variant).eval(), awkward_data(sparse)
    weights = torch.rand(data.num_edges, dtype=torch.float64) + 0.1 if weighted else None
    in_blocks = layerwise_forward(stack, data.x, data.edge_index, weights, block_values=80)
    torch.testing.assert_close(in_blocks, stack(data.x, adjacency_of(data, weights)))
