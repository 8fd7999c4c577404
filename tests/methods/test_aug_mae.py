import math

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from lightning.pytorch import Callback
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCNConv
from torch_geometric.utils import scatter

from aug_mae import AlphaSchedule, AugMAE, AugMAEError, GeometryMonitor, LinearProbe
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.evaluation import geometry
from aug_mae.graph import Graph
from aug_mae.inference.geometry import measure
from aug_mae.masking import Mask, blend, corrupt, draw_substitutes, sample_mask
from aug_mae.methods import GraphMAE
from aug_mae.ops.rows import to_dense
from support import (
    assert_identical,
    assert_same_with_gradients,
    awkward_data,
    community_graph,
    fit,
    oracles,
    trainer,
)

EXACT = {"hidden_dim": 8, "num_heads": 2, "dropout": 0.0, "attention_dropout": 0.0}


def exact_model(**options):
    model = AugMAE(40, **EXACT | options).double()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"encoder": "gat"},
        {"encoder": "gcn", "residual": True},
        {"encoder": "gin", "norm": "batch"},
        {"encoder": "gat", "decoder": "mlp", "concat_layers": True, "norm": "layer"},
    ],
)
def test_reconstruction_loss_and_every_gradient_equal_the_plain_model(options, sparse):
    model, data = exact_model(replace_rate=0.3, **options), awkward_data(sparse)
    values = (torch.rand(30) < 0.5).double().requires_grad_()
    graph, mask = model.prepare(data), Mask(values)
    torch.manual_seed(1)
    ours = model.reconstruction_loss(graph, mask, model.encode_masked(graph, mask))
    torch.manual_seed(1)
    substitutes = draw_substitutes(30, 0.3, "cpu")
    theirs = oracles.reconstruction_loss(model, data, values, substitutes)
    assert_same_with_gradients(ours, theirs, [values, *model.parameters()])


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("encoder", ["gat", "gcn", "gin"])
def test_fixed_biases_give_the_plain_model_whose_last_bias_is_the_mean(encoder, sparse):
    model, data = exact_model(encoder=encoder, fixed_biases=True), awkward_data(sparse)
    values = (torch.rand(30) < 0.5).double().requires_grad_()
    graph, mask = model.prepare(data), Mask(values)
    ours = model.reconstruction_loss(graph, mask, model.encode_masked(graph, mask))
    model.decoder.output.bias.data = data.x.to_dense().mean(0)
    theirs = oracles.reconstruction_loss(model, data, values, torch.full((30,), 30))
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    assert_same_with_gradients(ours, theirs, [values, *trained])


@pytest.mark.parametrize("joint_update", [False, True])
def test_fixed_biases_and_the_token_stay_while_all_else_trains(joint_update):
    model = AugMAE(16, hidden_dim=8, num_layers=1, fixed_biases=True, joint_update=joint_update)
    before = {name: parameter.clone() for name, parameter in model.named_parameters()}
    fit(model, community_graph(), 2)
    unmoved = {name for name, p in model.named_parameters() if torch.equal(p, before[name])}
    assert unmoved == {"token", "encoder.layers.0.bias", "decoder.output.bias"}


def test_fixed_biases_are_refused_for_a_decoder_of_ones_own():
    with pytest.raises(AugMAEError, match="`fixed_biases` needs a built-in decoder"):
        AugMAE(40, hidden_dim=8, decoder=GCNConv(8, 40), fixed_biases=True)


def test_generator_loss_equals_the_equations():
    model = exact_model(ratio_weight=0.3, mask_rate=0.6, gumbel_temperature=0.7)
    data = awkward_data()
    model.alpha = 0.8
    torch.manual_seed(1)
    ours = model.generator_loss(model.prepare(data))

    torch.manual_seed(1)
    noise = torch.rand(30, dtype=torch.float64).logit()
    edges, head = oracles.with_one_loop(data.edge_index, 30), model.generator.head
    hidden = oracles.stack_output(model.generator.stack, data.x, edges)
    adversarial = (hidden @ head.weight + head.bias).sigmoid()[:, 0]
    soft = (((0.2 * 0.6 + 0.8 * adversarial).logit() + noise) / 0.7).sigmoid()
    mask = soft.round().detach() + (soft - soft.detach())
    loss = oracles.reconstruction_loss(model, data, mask, torch.full((30,), 30))
    theirs = 0.3 / torch.sin(math.pi * adversarial.mean()) - loss
    assert_same_with_gradients(ours, theirs, list(model.generator.parameters()))


def test_the_regulariser_is_weighed_by_one_minus_alpha():
    model = exact_model(uniformity_weight=0.5)
    model.alpha = 0.75
    terms = model.autoencoder_terms(model.prepare(awkward_data()))
    expected = terms["train/reconstruction"] + 0.25 * 0.5 * terms["train/uniformity"]
    torch.testing.assert_close(terms["train/loss"], expected)


def test_graph_uniformity_pools_visible_nodes_and_skips_a_hidden_graph():
    model = exact_model(pooling="max")
    batch = Batch.from_data_list([awkward_data(nodes=8, seed=seed) for seed in range(4)])
    hidden = (torch.arange(32) % 3 == 0) | (batch.batch == 1)
    z = torch.randn(32, 8, dtype=torch.float64, requires_grad=True)
    ours = model.uniformity_loss(model.prepare(batch), Mask(hidden.double()), z)
    pooled = scatter(z[~hidden], batch.batch[~hidden], reduce="max")[[0, 2, 3]]
    head = model.uniformity_head[0].weight
    assert_same_with_gradients(ours, oracles.uniformity((pooled @ head).relu()), [z, head])


@pytest.mark.parametrize("mask_rate", [0.0, 0.8, 1.0])
@pytest.mark.parametrize("has_edge_values", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"encoder": "gin", "norm": "layer"},
        {"encoder": "gin", "num_layers": 3, "residual": True, "concat_layers": True},
        {"encoder": "gin", "num_layers": 1},
        {"encoder": "gcn", "num_layers": 3, "drop_edge_rate": 0.3},
        {"encoder": "gat", "residual": True},
        {"encoder": "hops", "hidden_dim": 12, "bypass_features": 2},
    ],
)
def test_a_collection_skips_unread_rows_and_keeps_its_loss(options, has_edge_values, mask_rate):
    graphs = [awkward_data(True, nodes=12, seed=seed) for seed in range(4)]
    for graph in graphs if has_edge_values else []:
        graph.edge_weight, graph.edge_attr = torch.rand(2, graph.num_edges).double()
    model = exact_model(mask_rate=mask_rate, edge_dim=int(has_edge_values), **options)
    model.alpha, model.joint_update, model.replace_rate = 0.1 * (0 < mask_rate < 1), True, 0.3
    graph, heights = model.prepare(Batch.from_data_list(graphs)), []
    model.encoder.layers[-1].register_forward_hook(lambda *call: heights.append(len(call[2])))

    def loss():
        torch.manual_seed(1)
        return model.autoencoder_terms(graph)["train/loss"]

    ours = loss()
    model.__class__ = type(
        "ReadsEveryRow", (AugMAE,), {"errors": lambda *args: AugMAE.errors(*args)}
    )
    assert_same_with_gradients(ours, loss(), list(model.parameters()))
    assert heights == [pytest.approx(12, abs=8) if 0 < mask_rate < 1 else 48, 48]


def test_mask_frequencies_match_the_blended_probability():
    adversarial = torch.tensor([0.0, 0.1, 0.5, 0.9, 1.0])
    draws = sample_mask(blend(0.75, adversarial, 0.6).expand(40_000, 5), temperature=0.5).values
    assert set(draws.unique().tolist()) == {0, 1}
    torch.testing.assert_close(draws.mean(0), 0.3 + 0.6 * adversarial, atol=0.01, rtol=0)


def test_a_share_of_hidden_nodes_shows_another_nodes_features():
    x, token = torch.arange(1.0, 20_001)[:, None], torch.tensor([[-1.0]])
    mask = Mask(torch.arange(20_000.0) % 2)
    shown = to_dense(corrupt(x, mask, token, draw_substitutes(20_000, 0.1, "cpu")))
    assert torch.equal(shown[::2], x[::2])
    assert (shown[1::2] == -1).float().mean() == pytest.approx(0.9, abs=0.01)


def test_each_update_moves_only_its_own_parameters():
    moved = []

    class Watched(AugMAE):
        def descend(self, optimizer, loss):
            before = {name: p.clone() for name, p in self.named_parameters()}
            super().descend(optimizer, loss)
            moved.append({n for n, p in self.named_parameters() if not torch.equal(p, before[n])})
            assert all(p.grad is None for p in self.parameters())

    model = Watched(16, hidden_dim=8, weight_decay=0.1)
    fit(model, community_graph(), 2)
    names = {name for name, _ in model.named_parameters()}
    generator = {name for name in names if name.startswith("generator.")}
    assert moved == [generator, names - generator] * 2


def test_with_both_mechanisms_off_nothing_of_them_is_built_and_it_is_graphmae():
    states = []
    for build in (
        GraphMAE,
        lambda *a, **k: AugMAE(*a, adversarial=False, uniformity_weight=0, **k),
    ):
        torch.manual_seed(0)
        logged = fit(model := build(16, hidden_dim=8), community_graph(), 3).callback_metrics
        states.append(model.state_dict())
        assert not {"train/uniformity", "train/generator_loss"} & set(logged)
    assert not [name for name in states[1] if name.startswith(("generator", "uniformity"))]
    assert_identical(*states)


def test_the_generator_learns_to_hide_planted_hard_nodes():
    graph = community_graph(200, 4, noise=0.05)
    hard = np.arange(200) % 5 == 0
    graph.features[hard] = np.random.default_rng(1).normal(size=(40, 16))
    graph.features[:, 0] = hard  # Something by which the generator can know them.
    options = {"generator": "mlp", "generator_lr": 0.005, "sce_exponent": 1, "ratio_weight": 0.3}
    model, monitor = AugMAE(16, hidden_dim=16, lr=0.01, **options), GeometryMonitor(1000)
    fit(model, graph, 120, AlphaSchedule(0.5, 0.9), monitor)
    probability = model.eval().generator(model.prepare(graph.to_data())).detach()
    assert probability[hard].mean() > probability[~hard].mean() + 0.3
    assert monitor.values["mask/hardness"] > 1.2


def test_the_regulariser_spreads_the_embeddings():
    graph, found = community_graph(), []
    for weight in (0, 1):
        torch.manual_seed(0)
        options = {"uniformity_weight": weight, "uniformity_head_dim": None}
        fit(model := AugMAE(16, hidden_dim=16, lr=0.01, adversarial=False, **options), graph, 50)
        found.append(geometry.uniformity(model.embed(graph.to_data())))
    assert found[1] < found[0] - 0.4


def test_the_seed_alone_decides_the_result_and_probing_does_not():
    def weights(seed, *callbacks):
        torch.manual_seed(seed)
        model = AugMAE(16, hidden_dim=8, norm="batch", drop_edge_rate=0.2)
        fit(model, community_graph(), 4, AlphaSchedule(), *callbacks)
        return model.state_dict()

    watchers = LinearProbe(epochs=2, every_n_epochs=1), GeometryMonitor(1)
    assert_identical(weights(0), weights(0, *watchers))
    assert not torch.equal(weights(0)["token"], weights(1)["token"])


def test_labels_do_not_reach_training():
    graph, states = community_graph(), []
    for labels in (graph.labels, graph.labels[::-1].copy()):
        torch.manual_seed(0)
        fit(
            model := AugMAE(16, hidden_dim=8),
            graph.replaced(y=torch.from_numpy(labels)),
            3,
            LinearProbe(epochs=2),
        )
        states.append(model.state_dict())
    assert_identical(*states)


def test_the_schedules_follow_their_formulas():
    seen = []

    class Watch(Callback):
        def on_train_batch_end(self, trainer, model, *_):
            seen.append([model.alpha, *(o.param_groups[0]["lr"] for o in trainer.optimizers)])

    model = AugMAE(16, hidden_dim=8, lr=0.01, generator_lr=0.003)
    fit(model, community_graph(), 4, AlphaSchedule(0.2, 0.7, 0.8), Watch())
    expected = [
        [0.2 + 0.5 * (t / 4) ** 0.8, 0.005 * (1 + math.cos(math.pi * t / 4)), 0.003]
        for t in range(4)
    ]
    np.testing.assert_allclose(seen, expected)


NO_EDGES = torch.empty(2, 0, dtype=torch.long)
DEGENERATE = {
    "no edges": ([Data(torch.eye(20), NO_EDGES)], {}),
    "zero features": ([Data(torch.zeros(5, 20), torch.tensor([[0, 1], [1, 2]]))], {}),
    "one node": ([Data(torch.ones(1, 20), NO_EDGES)], {}),
    "all hidden": ([Data(torch.eye(20), NO_EDGES)] * 2, {"mask_rate": 1.0}),
    "none hidden": ([Data(torch.eye(20), NO_EDGES)] * 2, {"mask_rate": 0.0}),
}


@pytest.mark.parametrize("layer_type", ["gat", "gin"])
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_batches_give_finite_losses_and_weights(case, layer_type):
    graphs, options = DEGENERATE[case]
    model = AugMAE(20, encoder=layer_type, hidden_dim=8, norm="batch", **options)
    runner = trainer(4, AlphaSchedule(0, 0))
    runner.fit(model, DataLoader(graphs, batch_size=2))
    assert all(value.isfinite() for value in runner.callback_metrics.values())
    assert all(value.isfinite().all() for value in model.state_dict().values())


def test_a_loss_that_is_not_finite_stops_the_run():
    graph = community_graph()
    graph.features[0, 0] = np.inf
    with pytest.raises(AugMAEError, match="stopped being finite in epoch 0"):
        fit(AugMAE(16, hidden_dim=8), graph, 3)


def test_gradient_clipping_bounds_both_updates(monkeypatch):
    norms, step = [], torch.optim.Adam.step

    def watched_step(self, closure):
        closure()
        grads = [p.grad.flatten() for p in self.param_groups[0]["params"]]
        norms.append(float(torch.cat(grads).norm()))
        return step(self)

    monkeypatch.setattr(torch.optim.Adam, "step", watched_step)
    fit(AugMAE(16, hidden_dim=8, gradient_clip=1e-3), community_graph(), 1)
    assert norms == pytest.approx([1e-3, 1e-3], rel=0.01)


def test_reconstruction_error_finds_an_odd_node():
    graph = community_graph(noise=0.1)
    graph.features[7] *= -1
    fit(model := AugMAE(16, hidden_dim=16, lr=0.01, adversarial=False), graph, 40)
    assert model.reconstruction_error(graph.to_data()).argmax() == 7


def test_a_collection_is_measured_on_graphs_from_all_over_it(monkeypatch):
    seen = []
    monkeypatch.setattr("aug_mae.inference.geometry._MAX_GRAPHS", 10)
    monkeypatch.setattr(
        "aug_mae.inference.geometry.mask_hardness", lambda _, batches: seen.extend(batches)
    )
    offsets = np.concatenate([[0], np.repeat([2, 5], 20).cumsum()])  # Small graphs come first.
    features = np.random.default_rng(0).normal(size=(offsets[-1], 4)).astype(np.float32)
    graph = Graph.from_arrays(
        features, sp.csr_array((offsets[-1],) * 2, dtype=bool), "graph", offsets
    )
    measure(AugMAE(4, hidden_dim=8), MemoryDataModule(graph, batch_size=4))
    sizes = torch.cat([batch.batch.bincount() for batch in seen])
    assert len(sizes) == 10
    assert set(sizes.tolist()) == {2, 5}


@pytest.mark.parametrize("ratio_of", ["probability", "mask"])
def test_the_joint_update_has_the_gradients_of_the_two_separate_losses(ratio_of):
    options = {"hidden_dim": 8, "uniformity_weight": 0.0, "ratio_of": ratio_of}
    model = AugMAE(16, joint_update=True, **options).eval()
    graph, gradients = model.prepare(community_graph().to_data()), []
    for loss in (lambda g: model.autoencoder_terms(g)["train/loss"], model.generator_loss):
        torch.manual_seed(0)
        model.zero_grad()
        loss(graph).backward()
        gradients.append({name: p.grad.clone() for name, p in model.named_parameters()})
    joint, of_generator = gradients
    signs = {name: 1 if name.startswith("generator.") else -1 for name in joint}
    torch.testing.assert_close(joint, {k: signs[k] * v for k, v in of_generator.items()})
    assert len(fit(model.train(), community_graph(), 1).optimizers) == 1


def test_the_poster_s_ratio_penalty_is_on_the_share_of_hidden_nodes():
    model = AugMAE(16, hidden_dim=8, ratio_of="mask")
    mask = Mask(torch.tensor([1.0, 0, 0, 0, 0, 0]))
    graph = model.prepare(community_graph())
    assert model.ratio_loss(graph, mask, torch.full((6,), 0.5)).item() == pytest.approx(2)
