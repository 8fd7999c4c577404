"""What every method shares: the encoder, `embed`, and its entry in a checkpoint."""

import inspect
import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any, Literal, Self, cast

import torch
from lightning.pytorch.utilities.parsing import collect_init_args
from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae import __version__, compat
from aug_mae.errors import InputError, require_choice, require_count
from aug_mae.graph import Graph, Level
from aug_mae.memory import require_memory
from aug_mae.methods import by_layer, smoothing, transfer
from aug_mae.methods.arguments import Arguments
from aug_mae.methods.batches import (
    Contents,
    as_input,
    count_graphs,
    has_node_labels,
    prepare,
    require_no_codes,
)
from aug_mae.methods.learner import Learner, is_overridden
from aug_mae.methods.validation import require_method_options
from aug_mae.nn.adapter import arguments_of, in_eval_mode, output_width, run_network
from aug_mae.nn.hops import Aggregation, HopStack
from aug_mae.nn.layers import Activation, LayerOptions, Norm
from aug_mae.nn.stack import EncoderType, LayerType, Stack
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.lookalikes import require_few_nodes
from aug_mae.ops.pooling import SMOOTHING_SHARE, Pooling, pool, with_length
from aug_mae.ops.rows import Features
from aug_mae.storage import checkpoint

log = logging.getLogger(__name__)


class Method(Learner):
    """A self-supervised method. A subclass adds its heads and defines `loss`.

    Args:
        in_features: Width of the node features.
        code_counts: If `x` holds integer codes, how many each column has. `in_features` is their
            sum. By default the DataModule says. With `[]`, its one-hot columns are plain features.
        encoder: Type of the encoder's layers, or any module that is called as `(x, edge_index)`,
            and by name with the data's other attributes.
            The options from `hidden_dim` to `concat_layers` shape built-in networks only. `hops`
            divides `hidden_dim` among a node's own features and `num_layers` hops around it.
        hidden_dim: Width of each layer.
        embedding_dim: Width of the last layer, if not `hidden_dim`.
        num_layers: Depth of the encoder.
        num_heads: Attention heads of a GAT layer, which share its width.
        activation: Activation after each layer.
        activate_last: Whether the last layer has a norm and activation too. By default it has,
            except in a one-layer GAT.
        norm: Normalisation before each activation.
        residual: Add each layer's input to its output.
        concat_layers: Embed with all layers' outputs side by side, not the last one's.
        edge_dim: Width of the `edge_attr` that the built-in layers read, or 0 for none. Under the
            commands and GraphEmbedder, the data says by default.
        aggregation: How `hops` combines a node's neighbours.
        bypass_features: How many of the last features go past the layers of `hops`, straight into
            the embedding. By default the data says, or none do.
        own_dim: The least width of a node's own block in `hops`, up to four fifths of the whole.
            By default the data says.
        own_weight: Multiply that block by this for the embedding, and leave it out of smoothing.
            By default the data says. Pretraining does not see it. It has no effect in a subclass
            with an `encode` of its own.
        smoothing_steps: Rounds in which each node's embedding is mixed with its neighbours'.
            Pretraining does not see them.
        smoothing_share: The neighbours' share in each round. By default the data says, else 0.8.
        smoothing_lookalikes: Draw 0.3 of that share from this many nodes with the most similar
            features, linked or not.
        level: Whether a PyG `Batch` gives a row for each node or for each graph. By default a
            loader over one graph gives nodes, and one over several gives graphs.
        pooling: How node embeddings become a graph's, in a collection of graphs. `sqrt` divides
            their sum by the root of their number, so that size counts but does not dominate.
        embedding_length: Scale every embedding to this length, if given.
        dropout: Dropout on each layer's input.
        attention_dropout: Dropout on attention weights.
        lr: Adam's learning rate.
        weight_decay: Adam's weight decay.
        cosine_schedule: Lower `lr` to zero along a cosine.
        schedule_by: Whether that and alpha move at each epoch or each step. By default at each
            step if `max_steps` ends the run, or it has under ten epochs.
        gradient_clip: Largest gradient norm of an update, if any.
    """

    def __init__(
        self,
        in_features: int,
        *,
        code_counts: list[int] | None = None,
        encoder: EncoderType | nn.Module = "gat",
        hidden_dim: int = 512,
        embedding_dim: int | None = None,
        num_layers: int = 2,
        num_heads: int = 4,
        activation: Activation = "prelu",
        activate_last: bool | None = None,
        norm: Norm = "none",
        residual: bool = False,
        concat_layers: bool = False,
        edge_dim: int | None = None,
        aggregation: Aggregation = "mean",
        bypass_features: int | None = None,
        own_dim: int | None = None,
        own_weight: float | None = None,
        smoothing_steps: int = 0,
        smoothing_share: float | None = None,
        smoothing_lookalikes: int = 0,
        level: Level | None = None,
        pooling: Pooling = "mean",
        embedding_length: float | None = None,
        dropout: float = 0.2,
        attention_dropout: float = 0.1,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        cosine_schedule: bool = True,
        schedule_by: Literal["epoch", "step"] | None = None,
        gradient_clip: float | None = None,
    ) -> None:
        super().__init__()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Attribute .* is an instance of `nn.Module`")
            self.save_hyperparameters(logger=False)
        calls = collect_init_args(cast(FrameType, inspect.currentframe()), [], classes=(Method,))
        self._keep_arguments(calls)
        require_method_options(self.hparams)

        self.in_features, self.own_weight = in_features, own_weight
        self.code_counts = code_counts
        self.smoothing_steps = smoothing_steps * (smoothing_share != 0)
        self.smoothing_lookalikes = smoothing_lookalikes * (smoothing_share != 0)
        self.smoothing_share = SMOOTHING_SHARE if smoothing_share is None else smoothing_share
        self.level, self.pooling, self.embedding_length = level, pooling, embedding_length
        self.layer_options = LayerOptions(
            num_heads, activation, norm, residual, dropout, attention_dropout, edge_dim or 0
        )
        self.encoder = (
            self.build_encoder(encoder, in_features) if isinstance(encoder, str) else encoder
        )
        self.out_features = output_width(self.encoder, in_features, "encoder")
        self.seed = int(torch.randint(2**31, ()))
        self._last_prepared: tuple[Contents, Data] | None = None

    def build_encoder(self, layer_type: EncoderType, in_features: int) -> nn.Module:
        options = self.hparams
        width, depth, last = options["hidden_dim"], options["num_layers"], options["embedding_dim"]
        last = width if last is None else last
        self.require_layers("encoder", layer_type, hidden_dim=width, embedding_dim=last)
        if layer_type == "hops":
            return HopStack(
                in_features,
                width,
                last,
                depth,
                self.layer_options,
                aggregation=options["aggregation"],
                bypass=options["bypass_features"] or 0,
                own_dim=options["own_dim"] or 0,
            )
        activate_last = options["activate_last"]
        activate_last = (
            (depth > 1 or layer_type != "gat") if activate_last is None else activate_last
        )
        widths = [in_features, *[width] * (depth - 1), last]
        return Stack(
            layer_type, widths, self.layer_options, activate_last, options["concat_layers"]
        )

    def _keep_arguments(self, calls: list[dict[str, Any]]) -> None:
        """`calls` holds the arguments of each constructor, from this class's to the model's own.

        A checkpoint holds only the name of a user's module, which nothing imports.
        """
        for name, value in self.hparams.items():
            if checkpoint.names_a_module(value):
                raise checkpoint.missing_module(name, value)
        for call in reversed(calls):  # A subclass may change an option on the way to its parent.
            self.hparams.update(call)
        self._arguments = Arguments.of(type(self).__init__, calls[-1], dict(self.hparams))
        for name, value in self.hparams.items():
            if isinstance(value, nn.Module):
                self.hparams[name] = checkpoint.name_of(value)

    def require_layers(self, name: str, layer_type: str, **widths: int) -> None:
        require_choice(name, layer_type, EncoderType if name == "encoder" else LayerType)
        heads = self.layer_options.heads
        for option, width in widths.items():
            require_count(option, width)
            needed = 16 * width * (self.in_features + width)
            require_memory(needed, f"Training a layer of width {width:,}", f"Lower {option}.")
            if layer_type == "gat" and width % heads:
                raise InputError(f"{option} ({width}) must be a multiple of num_heads ({heads})")

    # Training

    def loss(self, batch: Data) -> Tensor:
        """The loss on a batch that `prepare` has returned."""
        raise NotImplementedError

    def training_step(self, batch: Data, batch_idx: int) -> Tensor | None:
        return self.minimise({"train/loss": self.loss(self.prepare(batch))})

    def rehearse(self, batch: Data) -> Tensor:
        """Run the encoder on a batch as training does, for the untrained control's statistics."""
        return self(batch)

    def setup(self, stage: str) -> None:
        super().setup(stage)
        measured = getattr(self.trainer.datamodule, "model_options", {})  # type: ignore[attr-defined]
        if self.code_counts is None and sum(measured.get("code_counts", ())) == self.in_features:
            self.code_counts = self.hparams["code_counts"] = measured["code_counts"]

    def on_train_start(self) -> None:
        super().on_train_start()
        self.settle_level()
        graph = getattr(self.trainer.datamodule, "graph", None)  # type: ignore[attr-defined]
        if self.smoothing_lookalikes and isinstance(graph, Graph):  # Not only once it is trained.
            require_few_nodes(graph.num_nodes)

    def settle_level(self) -> None:
        """Learn from the training data whether a batch of one graph stands for its nodes."""
        graphs = getattr(self.trainer.train_dataloader, "dataset", None)
        if self.hparams["level"] is None and hasattr(graphs, "__len__"):
            self.level = "node" if _is_one_graph(graphs) else "graph"
        elif self.hparams["level"] is None:
            self.level = getattr(self.trainer.datamodule, "level", self.level)  # type: ignore[attr-defined]

    def on_train_batch_start(self, batch: Data, batch_idx: int) -> None:
        super().on_train_batch_start(batch, batch_idx)
        if not self.global_step and self.code_counts is None:
            require_no_codes(batch)
        is_unread = self.hparams["edge_dim"] is None and isinstance(self.encoder, Stack)
        if is_unread and not self.global_step and getattr(batch, "edge_attr", None) is not None:
            log.warning("The encoder ignores edge_attr. Set `edge_dim` to its width, or to 0.")

    def on_train_end(self) -> None:
        super().on_train_end()
        self._last_prepared = None

    # Embedding

    def prepare(self, batch: Data) -> Data:
        """See `batches.prepare`. A full graph, which comes at every step, is prepared once.

        It is prepared anew if a callback has changed it.
        """
        if self._last_prepared is not None and self._last_prepared[0].is_still(batch):
            last = self._last_prepared[1]
            if (last.x.device, last.x.dtype) == (self.device, self.dtype):
                return last
        checked = as_input(batch, self.in_features, self.code_counts)
        prepared = prepare(checked, self.device, self.dtype, self.pools(batch), self._wanted())  # type: ignore[arg-type]
        if self.training and getattr(compat.attached_trainer(self), "training", False):
            self._last_prepared = Contents(batch), prepared
        return prepared

    def _wanted(self) -> set[str]:
        """The attributes that a user's own networks name."""
        networks = (getattr(own, "stack", own) for own in self.children())
        own = (n for n in networks if not type(n).__module__.startswith(("aug_mae.", "torch.nn.")))
        return {name for network in own for name in arguments_of(network)}

    def pools(self, batch: Data) -> bool:
        """Whether the batch gives a row for each graph."""
        if batch.batch is None or self.hparams["level"] == "node":
            return False
        if isinstance(batch, Graph) or self.level == "graph" or count_graphs(batch) > 1:
            return True
        return self.level is None and not has_node_labels(batch)

    def encode(self, x: Features, adjacency: Adjacency) -> Tensor:
        return run_network(self.encoder, x, adjacency)

    def readout(self, z: Tensor, batch: Data) -> Tensor:
        """The rows that stand for the batch: its seed nodes, or its pooled graphs."""
        if batch.batch is None:
            return z[: batch.num_seeds]
        return pool(z, batch.batch, batch.num_graphs, self.pooling)

    def forward(self, batch: Data) -> Tensor:
        """Embeddings with gradients, in the current mode, for fine-tuning."""
        graph = self.prepare(batch)
        z = self.readout(smoothing.smoothed_codes(self, graph), graph)
        return with_length(z, self.embedding_length)

    def embed(self, batch: Data) -> Tensor:
        """Frozen embeddings of the clean graph, on the batch's device.

        One row a node, or one a graph in a collection. A large graph goes layer by layer.
        """
        batch = as_input(batch, self.in_features, self.code_counts)
        with self.evaluating():
            if by_layer.applies(self, batch):
                return by_layer.embed(self, batch)
            return self(batch).to(batch.x.device)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Eval mode in full precision with no gradients, then the earlier mode again."""
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False), in_eval_mode(self):
            yield

    @property
    def scores_batches(self) -> bool:
        """Whether the DataModule must hand the data to a user's own steps."""
        return is_overridden(self, "validation_step", "test_step")

    def validation_step(self, *args: Any) -> None:
        """Nothing to do by batch: `LinearProbe` scores the whole data."""

    def test_step(self, *args: Any) -> None:
        """Nothing to do by batch: `LinearProbe` scores the whole data."""

    def on_predict_start(self) -> None:
        graphs = getattr(self.trainer.predict_dataloaders, "dataset", None)
        if self.level is None and _is_one_graph(graphs):
            self.level = "node"

    def predict_step(self, batch: Data, *args: Any) -> Tensor:
        return self.embed(batch)

    # Checkpoints

    def on_save_checkpoint(self, saved: dict[str, Any]) -> None:
        saved["hyper_parameters"] = self._arguments.stored(dict(self.hparams))
        datamodule = getattr(compat.attached_trainer(self), "datamodule", None)
        saved.setdefault(checkpoint.KEY, {}).update(
            package_version=__version__,
            method=type(self).__name__,
            method_module=type(self).__module__,
            level=self.level,
            data={} if datamodule is None else datamodule.state_dict(),
        )
        super().on_save_checkpoint(saved)

    def on_load_checkpoint(self, saved: dict[str, Any]) -> None:
        super().on_load_checkpoint(saved)
        self.level = self.level or saved[checkpoint.KEY]["level"]

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Lightning's, which builds the model before any hook could migrate its options."""
        if isinstance(checkpoint_path, str | Path):
            with suppress(InputError):  # Lightning also reads URLs, and objects if it is told to.
                saved = checkpoint.read_checkpoint(Path(checkpoint_path))
                checkpoint_path = io.BytesIO()
                torch.save(saved, checkpoint_path)
                checkpoint_path.seek(0)
        return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)

    def warm_start(self, path: str | Path) -> Self:
        """Take a checkpoint's weights: the whole encoder, and whichever other parts fit.

        The optimisers and the schedules start afresh, and the method may be another. A model of
        other inputs keeps its own input layer.
        """
        transfer.take_weights(self, checkpoint.read_checkpoint(Path(path).expanduser()), str(path))
        return self


def _is_one_graph(dataset: Any) -> bool:
    if isinstance(dataset, range):  # PyG's samplers go through the numbers of nodes or parts.
        return True
    return hasattr(dataset, "__len__") and len(dataset) == 1 and dataset[0].batch is None
