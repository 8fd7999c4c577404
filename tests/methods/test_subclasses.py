"""A researcher's own method classes and settings, and the checkpoints that they leave."""

from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.pytorch import Callback
from torch_geometric.nn import GraphSAGE

from aug_mae import AlphaSchedule, AugMAE, AugMAEError, FineTune, NodeDataModule
from aug_mae.callbacks.geometry import GeometryMonitor
from aug_mae.methods import GraphMAE, GraphMAE2, Method
from support import EXAMPLES, assert_identical, community_graph, fit, pyg_graph, trainer

SHORT = ["--trainer.max_epochs=1", "--probe.epochs=1", "--probe.baselines=false"]


class FixesAnOption(AugMAE):
    def __init__(self, in_features: int, **kwargs):
        super().__init__(in_features, hidden_dim=8, **kwargs)


class TakesNoOthers(AugMAE):
    def __init__(self, in_features: int, width: int = 8):
        super().__init__(in_features, hidden_dim=width)


class BuildsItsEncoder(AugMAE):
    def __init__(self, in_features: int, **kwargs):
        super().__init__(in_features, encoder=GraphSAGE(in_features, 8, 1), **kwargs)


class DoublesTheWidth(AugMAE):
    def __init__(self, in_features: int, hidden_dim: int = 4, **kwargs):
        super().__init__(in_features, hidden_dim=2 * hidden_dim, **kwargs)


class PassesAllOn(AugMAE):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, hidden_dim=8, **kwargs)


class TakesAPath(FixesAnOption):
    def __init__(self, in_features: int, notes: Path = Path("notes.txt"), **kwargs):
        super().__init__(in_features, **kwargs)


class KeepsAnArray(Callback):
    def state_dict(self):
        return {"seen": np.arange(3)}


CLASSES = [FixesAnOption, TakesNoOthers, BuildsItsEncoder, DoublesTheWidth, PassesAllOn, TakesAPath]


def train_and_save(model, *callbacks, **data_options):
    runner = trainer(1, *callbacks)
    runner.fit(model, datamodule=NodeDataModule(dataset=pyg_graph(), **data_options))
    runner.save_checkpoint("model.ckpt")
    return model


@pytest.mark.parametrize("cls", CLASSES)
def test_a_subclass_loads_from_its_own_checkpoint(cls):
    model = train_and_save(cls(16))
    assert model.out_features == 8
    assert_identical(cls.load_from_checkpoint("model.ckpt").state_dict(), model.state_dict())


@pytest.mark.parametrize("cls", [BuildsItsEncoder, DoublesTheWidth, TakesAPath])
def test_a_subclass_goes_through_the_commands(cli, cls):
    printed = cli("fit", f"--model={__name__}.{cls.__name__}", *SHORT, "--run_dir=run")
    assert cli("test", "--ckpt_path=run/checkpoints/last.ckpt").splitlines()[-1] in printed
    cli("finetune", "--ckpt_path=run/checkpoints/last.ckpt", *SHORT, "--run_dir=tuned")
    again = {"notes": Path("notes.txt")} if cls is TakesAPath else {}
    assert type(FineTune.load("tuned/checkpoints/last.ckpt", **again).backbone) is cls


def shapes(model):
    return {name: value.shape for name, value in model.state_dict().items()}


def test_a_subclass_that_changes_a_width_gets_it_everywhere():
    assert shapes(DoublesTheWidth(16)) == shapes(AugMAE(16, hidden_dim=8))


def test_an_empty_subclass_trains_exactly_as_its_parent():
    class Empty(AugMAE):
        pass

    options = {"encoder": "hops", "hidden_dim": 24, "embedding_dim": 4, "narrowing": "principal"}
    models = []
    for cls in (AugMAE, Empty):
        torch.manual_seed(0)
        models.append(train_and_save(cls(16, **options)))
    assert models[1].principal is not None
    assert_identical(*(model.state_dict() for model in models))


def test_a_subclass_s_own_loss_reads_codes_of_the_embedding_s_width():
    class Checks(AugMAE):
        def reconstruction_loss(self, graph, mask, z):
            widths.append(z.shape[1])
            return super().reconstruction_loss(graph, mask, z)

    widths = []
    train_and_save(
        Checks(16, encoder="hops", hidden_dim=24, embedding_dim=4, narrowing="principal")
    )
    assert set(widths) == {4}


def test_an_argument_that_is_no_plain_value_is_asked_for_again():
    train_and_save(TakesAPath(16, notes=Path("other.txt")))
    with pytest.raises(AugMAEError, match="pass it as `notes`"):
        TakesAPath.load_from_checkpoint("model.ckpt")
    assert TakesAPath.load_from_checkpoint("model.ckpt", notes=Path("other.txt")).out_features == 8


def test_settings_from_a_numpy_grid_leave_a_checkpoint_that_loads():
    model = AugMAE(np.int64(16), hidden_dim=np.arange(9)[8], lr=np.logspace(-3, -1, 3)[1])
    train_and_save(model, AlphaSchedule(*np.linspace(0, 1, 2)), seed=np.int64(3))
    assert torch.load("model.ckpt", weights_only=True)["hyper_parameters"]["lr"] == 0.01
    assert_identical(AugMAE.load_from_checkpoint("model.ckpt").state_dict(), model.state_dict())


def test_a_callback_that_spoils_the_checkpoint_is_reported_when_it_is_saved(cli, caplog):
    own = f"--trainer.callbacks+={__name__}.KeepsAnArray"
    cli("fit", "--model.hidden_dim=8", *SHORT, own, "--run_dir=run")
    assert "numpy.ndarray, so aug-mae will not load it" in caplog.text
    assert "more than plain values" in cli.error("test", "--ckpt_path=run/checkpoints/last.ckpt")


@pytest.mark.filterwarnings("ignore:Found .* in eval mode")
def test_a_part_that_is_kept_in_eval_mode_stays_so_after_a_measurement():
    encoder = GraphSAGE(16, 8, 2, norm="batch_norm")
    model, frozen = AugMAE(16, encoder=encoder), encoder.norms[0].eval().module
    trainer(2, GeometryMonitor(1)).fit(model, datamodule=NodeDataModule(dataset=pyg_graph()))
    assert frozen.num_batches_tracked == 0
    assert encoder.training


def test_an_overridden_encode_also_counts_on_a_large_graph(monkeypatch):
    class Bounded(FixesAnOption):
        def encode(self, x, adjacency):
            return super().encode(x, adjacency).tanh()

    model, data = Bounded(16).eval(), pyg_graph()
    monkeypatch.setattr("aug_mae.methods.by_layer.BLOCK_VALUES", 0)
    torch.testing.assert_close(model.embed(data), model.encoder(data.x, data.edge_index).tanh())


def test_a_users_validation_step_gets_the_data_with_its_masks():
    class Counts(FixesAnOption):
        def validation_step(self, batch, batch_idx):
            self.log("val/nodes", float(len(self(batch)[batch.val_mask])), batch_size=1)

    runner = trainer(2, check_val_every_n_epoch=2)
    runner.fit(Counts(16), datamodule=NodeDataModule(dataset=(data := pyg_graph())))
    assert runner.callback_metrics["val/nodes"] == data.val_mask.sum()


@pytest.mark.parametrize("is_automatic", [False, True])
def test_a_training_step_that_only_returns_its_loss_learns_or_is_told_why_not(caplog, is_automatic):
    class Returns(Method):
        def training_step(self, batch, batch_idx):
            return self(batch).square().mean()

    model = Returns(16, hidden_dim=8)
    model.automatic_optimization = is_automatic
    train_and_save(model)
    assert model.global_step == is_automatic
    assert ("nothing is learned" in caplog.text) != is_automatic


def test_embed_says_early_what_another_model_cannot_do_and_which_command_can(cli):
    files = [f"--{name}={EXAMPLES / name}.csv" for name in ("edges", "nodes")]
    Path("dgi.yaml").write_text("model: {class_path: DGI}")
    refusal = cli.error("embed", *files, "--config=dgi.yaml", "--errors", "--out=z.csv")
    assert "Leave out --errors" in refusal
    assert not Path("runs").exists()

    sizes = "{in_channels: -1, out_channels: 8}"
    layer = f"{{class_path: torch_geometric.nn.SAGEConv, init_args: {sizes}}}"
    Path("own.yaml").write_text(f"model: {{init_args: {{encoder: {layer}}}}}")
    cli("embed", *files, "--config=own.yaml", "--epochs=1", "--run_dir=run", "--out=z.csv")
    last = "run/checkpoints/last.ckpt"
    assert "aug-mae predict" in cli.error("embed", *files, f"--checkpoint={last}", "--out=b.csv")
    cli("predict", f"--ckpt_path={last}", *(f"--data.{file[2:]}" for file in files), "--out=b.csv")
    assert Path("b.csv").read_text() == Path("z.csv").read_text()


def test_terms_that_a_hook_records_are_means_beside_the_others():
    class Recording(AugMAE):
        def reconstruction_loss(self, graph, mask, z):  # It runs in both players' passes.
            self.record({"train/own": torch.tensor(3.0)})
            return super().reconstruction_loss(graph, mask, z)

    logged = []
    for method in (AugMAE, Recording):
        torch.manual_seed(0)
        logged.append(fit(method(16, hidden_dim=8), community_graph(), 1).callback_metrics)
    torch.testing.assert_close(logged[1], logged[0] | {"train/own": torch.tensor(3.0)})


def test_graphmae2_without_its_additions_is_graphmae_and_its_teacher_follows():
    options = {"hidden_dim": 8, "decoder": "mlp", "dropout": 0.0, "attention_dropout": 0.0}
    model, plain = GraphMAE2(16, latent_weight=0, decay=0.75, **options), GraphMAE(16, **options)
    plain.load_state_dict(model.state_dict(), strict=False)
    found = []
    for own in (model, plain):
        torch.manual_seed(1)
        found.append(own.loss(own.prepare(community_graph())))
    torch.testing.assert_close(*found)

    before = model.teacher.layers[0].weight.clone()
    assert "train/latent" in fit(model, community_graph(), 1).callback_metrics
    expected = before.lerp(model.encoder.layers[0].weight, 0.25)
    torch.testing.assert_close(model.teacher.layers[0].weight, expected)
