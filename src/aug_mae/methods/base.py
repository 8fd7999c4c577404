"""What every method shares: the encoder, `embed`, the optimiser and the checkpoint entry."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.optim import Adam, Optimizer
from torch_geometric.data import Data

from aug_mae import __version__, checkpoint
from aug_mae.errors import AugMAEError, InputError, require_choice, require_count, require_range
from aug_mae.memory import require_memory
from aug_mae.methods.batches import PreparedCache, prepare, require_features
from aug_mae.methods.distributed import adapt_trainer, average_buffers
from aug_mae.nn.dense import encourage_heap_reuse
from aug_mae.nn.graph import PreparedBatch
from aug_mae.nn.layers import Activation, LayerOptions, Norm
from aug_mae.nn.layerwise import BLOCK_VALUES, layerwise_forward
from aug_mae.nn.stack import LayerType, Pooling, Stack, pool, smooth
from aug_mae.seeding import seeded


class Method(LightningModule):
    """A self-supervised method. A subclass adds its heads and defines `loss`.

    Args:
        in_features: Width of the node features.
        encoder: Type of the encoder's layers.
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
        smoothing_steps: Rounds in which each node's embedding is mixed with its neighbours'.
            Pretraining does not see them.
        pooling: How node embeddings become a graph's, in a collection of graphs. `sqrt` divides
            their sum by the root of their number, so that size counts but does not dominate.
        embedding_length: Scale every embedding to this length, if given.
        dropout: Dropout on each layer's input.
        attention_dropout: Dropout on attention weights.
        lr: Adam's learning rate.
        weight_decay: Adam's weight decay.
        cosine_schedule: Lower `lr` to zero along a cosine, epoch by epoch.
        gradient_clip: Largest gradient norm of an update, if any.
    """

    def __init__(
        self,
        in_features: int,
        *,
        encoder: LayerType = "gat",
        hidden_dim: int = 512,
        embedding_dim: int | None = None,
        num_layers: int = 2,
        num_heads: int = 4,
        activation: Activation = "prelu",
        activate_last: bool | None = None,
        norm: Norm = "none",
        residual: bool = False,
        concat_layers: bool = False,
        smoothing_steps: int = 0,
        pooling: Pooling = "mean",
        embedding_length: float | None = None,
        dropout: float = 0.2,
        attention_dropout: float = 0.1,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        cosine_schedule: bool = True,
        gradient_clip: float | None = None,
    ) -> None:
        super().__init__()
        require_count("in_features", in_features)
        require_count("num_layers", num_layers)
        require_count("num_heads", num_heads)
        require_count("smoothing_steps", smoothing_steps, 0)
        require_choice("activation", activation, Activation)
        require_choice("norm", norm, Norm)
        require_choice("pooling", pooling, Pooling)
        require_range("dropout", dropout, 0, 1, ends="[)")
        require_range("attention_dropout", attention_dropout, 0, 1, ends="[)")
        require_range("lr", lr, 0, ends="(]")
        require_range("weight_decay", weight_decay, 0)
        for name, size in (
            ("embedding_length", embedding_length),
            ("gradient_clip", gradient_clip),
        ):
            if size is not None:
                require_range(name, size, 0, ends="(]")
        self.save_hyperparameters(logger=False)
        self.automatic_optimization = False

        self.in_features, self.smoothing_steps = in_features, smoothing_steps
        self.pooling, self.embedding_length = pooling, embedding_length
        self.layer_options = LayerOptions(
            num_heads, activation, norm, residual, dropout, attention_dropout
        )
        last = hidden_dim if embedding_dim is None else embedding_dim
        self.require_layers("encoder", encoder, hidden_dim=hidden_dim, embedding_dim=last)
        if activate_last is None:
            activate_last = num_layers > 1 or encoder != "gat"
        self.encoder = Stack(
            encoder,
            [in_features, *[hidden_dim] * (num_layers - 1), last],
            self.layer_options,
            activate_last=activate_last,
            concatenate=concat_layers,
        )

        self.seed = int(torch.randint(2**31, ()))
        self._step_scope = ExitStack()
        self._prepared = PreparedCache()
        self._epoch_sums: dict[str, Tensor] = {}
        self._epoch_steps = 0

    def require_layers(self, name: str, layer_type: LayerType, **widths: int) -> None:
        require_choice(name, layer_type, LayerType)
        heads = self.layer_options.heads
        for option, width in widths.items():
            require_count(option, width)
            require_memory(
                16 * width * (self.in_features + width),
                f"Training a layer of width {width:,}",
                f"Lower {option} (or --dim).",
            )
            if layer_type == "gat" and width % heads:
                raise InputError(f"{option} ({width}) must be a multiple of num_heads ({heads})")

    # Embedding

    def forward(self, batch: Data) -> Tensor:
        """Embeddings with gradients, in the current mode, for fine-tuning."""
        prepared = self.prepare(batch)
        z = self.encoder(prepared.features, prepared.adjacency)
        z = smooth(z, prepared.adjacency, self.smoothing_steps)
        return self._rescale(self.readout(z, prepared))

    def embed(self, batch: Data) -> Tensor:
        """Frozen embeddings of the clean graph, on the batch's device.

        One row a node, or one a graph for a `Batch`. A large graph goes layer by layer.
        """
        require_features(batch, self.in_features)
        is_whole_graph = "batch" not in batch and "batch_size" not in batch
        with self.evaluating():
            if is_whole_graph and len(batch.x) * self.encoder.out_features > BLOCK_VALUES:
                x, edges = batch.x.to(self.dtype), (batch.edge_index, batch.edge_weight)
                z = layerwise_forward(self.encoder, x, *edges, smoothing_steps=self.smoothing_steps)
                return self._rescale(z, in_place=True)
            return self(batch).to(batch.x.device)

    def prepare(self, batch: Data) -> PreparedBatch:
        require_features(batch, self.in_features)
        how = self._prepared if self.training and self._trainer is not None else prepare
        return how(batch, self.device, self.dtype)  # type: ignore[arg-type]

    def readout(self, z: Tensor, batch: PreparedBatch) -> Tensor:
        """The rows that stand for the batch: its seed nodes, or its pooled graphs."""
        if batch.graph_index is None:
            return z[: batch.num_seeds]
        return pool(z, batch.graph_index, batch.num_graphs, self.pooling)

    def _rescale(self, z: Tensor, in_place: bool = False) -> Tensor:
        if self.embedding_length is None:
            return z
        scale = self.embedding_length / z.norm(dim=1, keepdim=True).clamp(min=1e-12)
        return z.mul_(scale) if in_place else z * scale

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Eval mode in full precision with no gradients, then the earlier mode again."""
        was_training = self.training
        try:
            with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
                self.eval()
                yield
        finally:
            self.train(was_training)

    def training_bytes(self, num_nodes: int, num_edges: int) -> int:
        """A generous estimate of the memory that one step on a graph of this size takes."""
        widths = sum(layer.width for layer in self.encoder)
        per_node = 4 * (20 * widths + 4 * min(self.in_features, 2 * widths))
        per_edge = 100 + 70 * self.layer_options.heads * len(self.encoder.layers)
        return num_nodes * per_node + (num_nodes + num_edges) * per_edge

    # Training

    def loss(self, batch: PreparedBatch) -> Tensor:
        raise NotImplementedError

    def training_step(self, batch: Data, batch_idx: int) -> None:
        loss = self.loss(self.prepare(batch))
        self.descend(self.optimizers(), loss)
        self.record({"train/loss": loss})

    def descend(self, optimizer: Any, loss: Tensor) -> None:
        """One optimiser step on `loss`, unless it is not finite on some rank."""
        if not self.trainer.strategy.reduce(loss.detach().clone()).isfinite():
            raise AugMAEError(
                f"The loss stopped being finite in epoch {self.current_epoch}. Lower model.lr, "
                "set model.gradient_clip, or look for huge values in the features."
            )
        with torch.autocast(self.device.type, enabled=False):
            self.manual_backward(loss)
        if self.hparams["gradient_clip"] is not None:
            parameters = optimizer.param_groups[0]["params"]
            nn.utils.clip_grad_norm_(parameters, self.hparams["gradient_clip"])
        optimizer.step()
        optimizer.zero_grad()

    def record(self, values: dict[str, Tensor]) -> None:
        """Add one step's values to the epoch's means, without leaving the device."""
        self._epoch_steps += 1
        for name, value in values.items():
            self._epoch_sums[name] = value.detach() + self._epoch_sums.get(name, 0)

    def configure_optimizers(self) -> list[Optimizer]:
        return [self.adam(self.parameters(), self.hparams["lr"], self.hparams["weight_decay"])]

    def adam(self, parameters: Iterable[nn.Parameter], lr: float, weight_decay: float) -> Optimizer:
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        return Adam(trained, lr=lr, weight_decay=weight_decay, fused=True)

    @property
    def progress(self) -> float:
        """The share of the epochs that is done."""
        epochs = self.trainer.max_epochs
        if epochs is None or epochs < 1:
            raise InputError("The schedules run by epoch. Set trainer.max_epochs to 1 or more.")
        return self.current_epoch / epochs

    # Lightning's hooks

    def setup(self, stage: str) -> None:
        adapt_trainer(self.trainer)
        encourage_heap_reuse()

    def on_train_batch_start(self, batch: Data, batch_idx: int) -> None:
        # Here and not at the epoch's start, which a run resumed in mid-epoch does not pass.
        if self.hparams["cosine_schedule"]:
            share = (1 + math.cos(math.pi * self.progress)) / 2
            self.trainer.optimizers[0].param_groups[0]["lr"] = self.hparams["lr"] * share
        position = (self.seed, self.global_rank, self.current_epoch, batch_idx)
        self._step_scope.enter_context(seeded(*position, device=self.device))

    def on_train_batch_end(self, outputs: Any, batch: Data, batch_idx: int) -> None:
        self._step_scope.close()
        average_buffers(self, self.trainer)

    def on_train_epoch_end(self) -> None:
        means = {name: total / self._epoch_steps for name, total in self._epoch_sums.items()}
        self.log_dict(means, sync_dist=True)
        self.log("train/lr", self.trainer.optimizers[0].param_groups[0]["lr"], sync_dist=True)
        self._epoch_sums, self._epoch_steps = {}, 0

    def on_train_end(self) -> None:
        self._prepared.clear()

    def validation_step(self, *args: Any) -> None:
        """Nothing to do by batch: `LinearProbe` scores the whole data."""

    def test_step(self, *args: Any) -> None:
        """Nothing to do by batch: `LinearProbe` scores the whole data."""

    def predict_step(self, batch: Data, *args: Any) -> Tensor:
        return self.embed(batch)

    def on_save_checkpoint(self, saved: dict[str, Any]) -> None:
        datamodule = getattr(self._trainer, "datamodule", None)
        saved.setdefault(checkpoint.KEY, {}).update(
            format_version=checkpoint.FORMAT_VERSION,
            package_version=__version__,
            method=type(self).__name__,
            seed=self.seed,
            epoch_sums={name: float(total) for name, total in self._epoch_sums.items()},
            epoch_steps=self._epoch_steps,
            data={} if datamodule is None else datamodule.state_dict(),
        )

    def on_load_checkpoint(self, saved: dict[str, Any]) -> None:
        checkpoint.require_known_format(saved, "The checkpoint")
        ours = saved[checkpoint.KEY]
        self.seed, self._epoch_steps = ours["seed"], ours["epoch_steps"]
        self._epoch_sums = {name: torch.tensor(total) for name, total in ours["epoch_sums"].items()}


def restore_method(saved: dict[str, Any]) -> Method:
    """The model in a checkpoint. Its class must be loaded already: a file imports nothing."""
    name = saved[checkpoint.KEY]["method"]
    candidates: list[type[Method]] = [Method]
    for candidate in candidates:
        if candidate.__name__ == name:
            with seeded(0):
                model = candidate(**saved["hyper_parameters"])
            model.load_state_dict(saved["state_dict"])
            model.on_load_checkpoint(saved)
            return model.eval()
        candidates.extend(candidate.__subclasses__())
    raise InputError(
        f"The checkpoint holds the method {name}. Import that class before loading it."
    )
