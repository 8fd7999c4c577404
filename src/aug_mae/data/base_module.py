"""The DataModule behind all others: from one `Graph` to batches of any kind."""

import logging
import math
import os
import warnings
from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from torch_geometric.data import Data

from aug_mae import devices
from aug_mae.arrays import Examples
from aug_mae.cutting import Cutter
from aug_mae.data.clusters import PARTS_PER_BATCH, ClusterBatches, parts_for
from aug_mae.data.loader import OneBatch, OrderedLoader, ShuffledLoader
from aug_mae.data.sampler import SampledBatches
from aug_mae.devices import CPU
from aug_mae.errors import (
    InputError,
    require_choice,
    require_count,
    require_optional_counts,
    require_range,
)
from aug_mae.features.schema import Schema
from aug_mae.graph import Graph, Level
from aug_mae.memory import (
    MAX_TABLE_BYTES,
    gigabytes,
    require_memory,
    require_scratch_space,
    total_bytes,
)
from aug_mae.methods.footprint import training_bytes
from aug_mae.splits import TEST, TRAIN, VAL, HeldOutLinks, default_split, hold_out_edges

log = logging.getLogger(__name__)

Mode = Literal["full", "sampled", "clusters", "auto"]

GRAPHS_PER_BATCH = 32
SEEDS_PER_BATCH = 512
FANOUT = 10
FULL_PASS_MEMORY_SHARE = 0.5
MAX_FULL_NODES = 50_000  # On a CPU, where a few clusters an epoch are faster.


class BaseDataModule(LightningDataModule):
    """A subclass defines `load`.

    Args:
        mode: Train on one graph in full, on sampled neighbourhoods, or on clusters of it. `auto`
            takes the full graph while it fits one GPU, or is small on a CPU. Else clusters.
        batch_size: On each rank: graphs (32), a sample's seeds (512), or clusters' nodes (16,384).
        fanouts: Neighbours drawn for each node, hop by hop. By default 10 and 10.
        batches_per_epoch: End an epoch on one graph after this many batches. `auto` is 10 samples,
            or clusters of 4,096 nodes that hold a fiftieth of the graph, in 2 batches at least.
        holdout_edges: Share of the edges to remove before training, to score link prediction.
        seed: Seed of the splits and the shuffling. By default that of `seed_everything`, else 0.
        num_workers: Processes that make the training batches, unless the graph is taken in full.
    """

    config_section = "data"

    def __init__(
        self,
        *,
        mode: Mode = "full",
        batch_size: int | None = None,
        fanouts: list[int] | None = None,
        batches_per_epoch: int | Literal["auto"] | None = None,
        holdout_edges: float = 0.0,
        seed: int | None = None,
        num_workers: int = 0,
    ) -> None:
        super().__init__()
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed
        require_count("seed", self.seed, 0)
        require_count("num_workers", num_workers, 0)
        require_choice("mode", mode, Mode)
        require_range("holdout_edges", holdout_edges, 0, 1, ends="[)")
        limit = None if batches_per_epoch == "auto" else batches_per_epoch
        require_optional_counts({"batch_size": batch_size, "batches_per_epoch": limit})
        self.fanouts = [FANOUT, FANOUT] if fanouts is None else list(fanouts)
        for fanout in self.fanouts or [None]:  # type: ignore[list-item]
            require_count("each of fanouts", fanout)
        self.mode, self.batch_size, self.batches_per_epoch = mode, batch_size, batches_per_epoch
        self.holdout_edges, self.num_workers = holdout_edges, num_workers
        self.schema: Schema | None = None
        self._fits_memory = mode == "full"
        self._chosen_mode: Mode | None = None
        self.embedded: tuple[Any, torch.Tensor] | None = None  # See `inference.embeddings`.

    def load(self) -> Graph:
        raise NotImplementedError

    @cached_property
    def _loaded(self) -> tuple[Graph, HeldOutLinks | None]:
        return self.load_with_edges_held_out() if self.holdout_edges else (self.load(), None)

    def load_with_edges_held_out(self) -> tuple[Graph, HeldOutLinks]:
        graph = self.load()
        if graph.offsets is not None:
            raise InputError(
                "`holdout_edges` needs one graph, and this is a collection. Set it to 0."
            )
        edge_index = graph.edge_index.numpy()
        kept, links = hold_out_edges(edge_index, graph.num_nodes, self.holdout_edges, self.seed)
        return graph.with_edges(kept), links

    @property
    def graph(self) -> Graph:
        """The data with its labels, loaded on first use. Held-out edges are not in it."""
        return self._loaded[0]

    @property
    def held_out_links(self) -> HeldOutLinks | None:
        return self._loaded[1]

    @property
    def num_features(self) -> int:
        return self.graph.x.shape[1]

    @property
    def level(self) -> Level:
        return self.graph.level

    @property
    def model_options(self) -> dict[str, Any]:
        """The model's `in_features`, and whichever of its options were measured in the data."""
        options = {"in_features": self.num_features}
        if (edge_attr := self.graph.edge_attr) is not None:
            options["edge_dim"] = edge_attr[:1].numel() or edge_attr.shape[-1]
        layout = self.schema and self.schema.layout
        return options | (layout.model_options if layout else {})

    @cached_property
    def pretraining_graph(self) -> Graph:
        return self.graph.for_pretraining()

    def require_room_for(self, embedding_dim: int) -> None:
        """Embedding holds two nodes x width tables at once, however the model was trained."""
        if (graph := self.graph).offsets is None:
            what = f"Embedding {graph.num_nodes:,} nodes at width {embedding_dim}"
            tables = 8 * graph.num_nodes * embedding_dim
            needed = min(tables, 2 * MAX_TABLE_BYTES) + 300 * graph.num_nodes + 20 * graph.num_edges
            require_memory(needed, what, "Lower the width, or use part of the graph.")
            require_scratch_space(tables, what)

    def setup(self, stage: str) -> None:
        if stage != "fit" or self.trainer is None:
            return
        trainer, model = self.trainer, self.trainer.lightning_module
        if self.is_supervised:
            self.require_split()
            model = model.get_submodule("backbone")  # type: ignore[assignment]
        self.require_workable_mode(trainer.world_size)
        self.choose_mode(model, trainer.strategy.root_device, trainer.world_size)
        # Here, since callbacks such as EarlyStopping read the interval in their own setup.
        if interval := _probing_interval(trainer):
            trainer.check_val_every_n_epoch = interval

    def teardown(self, stage: str) -> None:
        if isinstance(loader := self.trainer and self.trainer.train_dataloader, ShuffledLoader):
            loader.stop_workers()

    def on_exception(self, exception: BaseException) -> None:
        self.teardown("fit")

    def require_split(self) -> None:
        """For training on labels. A collection that has no split gets one of 80/10/10."""
        if (labels := self.graph.labels) is None:
            raise InputError("Fine-tuning needs labels, and the data has none. Add `label`.")
        if self.graph.split is None:
            split = default_split(labels, self.level, self.seed)
            self._loaded = self.graph.with_split(split), self.held_out_links

    def require_workable_mode(self, ranks: int) -> None:
        is_one_graph = self.graph.offsets is None
        if self.mode in ("sampled", "clusters") and not is_one_graph:
            raise InputError(f"`mode={self.mode!r}` is for one large graph. Lower `batch_size`.")
        if self.mode == "full" and is_one_graph and ranks > 1:
            raise InputError(
                "Every device would repeat the same full graph, with no gain in speed or memory. "
                "Use one device, or add `mode='clusters'` or `mode='sampled'`."
            )

    def choose_mode(self, model: Any, device: torch.device, ranks: int = 1) -> None:
        """Settle the mode `auto`, by an estimate of the model's memory."""
        if self.mode == "sampled" or (graph := self.pretraining_graph).offsets is not None:
            return
        needed = training_bytes(model, graph.num_nodes, graph.num_edges)
        if self.mode == "full":
            if needed > total_bytes(device):
                advice = "If memory runs out, use `mode='clusters'`."
                log.warning("A full pass may need up to %s. %s", gigabytes(needed), advice)
            return
        budget = FULL_PASS_MEMORY_SHARE * total_bytes(device)
        self._fits_memory = needed <= budget
        if self.mode == "clusters":
            return
        is_small = self._fits_memory and (device.type != "cpu" or graph.num_nodes <= MAX_FULL_NODES)
        self.mode = self._chosen_mode = "full" if is_small and ranks == 1 else "clusters"
        log.info(
            "Mode: %s. A full pass needs about %s, and may use %s on one device.",
            "the full graph" if self.mode == "full" else "clusters",
            gigabytes(needed),
            gigabytes(budget),
        )

    def train_dataloader(self) -> Iterable[Data]:
        graph, examples = self.pretraining_graph, None
        if self.is_supervised:
            graph = self.graph.for_training()
            examples = _examples_in(graph, TRAIN)
        if graph.offsets is None and self.mode in ("full", "auto"):
            return OneBatch(graph)
        limit = self.batches_per_epoch if graph.offsets is None else None
        device = self._device_for(graph)
        if self.mode == "clusters":
            clusters = ClusterBatches(graph, self._parts_of(graph), device)
            batching = np.arange(len(clusters.parts)), PARTS_PER_BATCH, clusters
            usual = max(2, math.ceil(len(clusters.parts) / PARTS_PER_BATCH / 50))
        else:
            batching, usual = self._batching(graph, examples, device), 10
        limit = usual if limit == "auto" else limit
        options: Any = self.seed, self.trainer, limit, self.num_workers
        return ShuffledLoader(*batching, *options, device=device)

    def _device_for(self, graph: Graph) -> torch.device:
        """Training batches are cut where they are used, if the graph fits there."""
        if self.trainer is None or self.num_workers:
            return CPU
        return devices.with_room(self.trainer.strategy.root_device, devices.bytes_of(graph))

    def _parts_of(self, graph: Graph) -> list[np.ndarray]:
        """One rank divides the graph, so that the others need read only their own parts."""
        divide = partial(parts_for, graph, self.batch_size, self.batches_per_epoch == "auto")
        if self.trainer is None:
            return divide()
        return self.trainer.strategy.broadcast(divide() if self.trainer.is_global_zero else [])

    def whole_batches(self, graph: Graph, examples: np.ndarray | None = None) -> Iterable[Data]:
        """Every example of `graph` once, in order, with all its neighbours."""
        if graph.offsets is None:
            return OneBatch(graph)
        return OrderedLoader(*self._batching(graph, examples))

    def step_sized_batches(self, graph: Graph, only_first: bool = False) -> Iterable[Data]:
        """Every example of `graph` once, in order, in batches that fit memory as training's do.

        With `only_first`, the caller reads a few, so a large graph is sampled even if it fits.
        """
        is_large = not self._fits_memory or (only_first and graph.num_nodes > MAX_FULL_NODES)
        if graph.offsets is None and self.mode in ("sampled", "clusters") and is_large:
            return OrderedLoader(*self._batching(graph))
        return self.whole_batches(graph)

    def _batching(
        self, graph: Graph, examples: np.ndarray | None = None, device: torch.device = CPU
    ) -> tuple[Any, int, Any]:
        """A loader's first arguments, for whole graphs or else for sampled neighbourhoods."""
        collate: Any
        if graph.offsets is not None:
            count, size, collate = graph.num_graphs, GRAPHS_PER_BATCH, Cutter(graph, device).graphs
        else:
            count, size = graph.num_nodes, SEEDS_PER_BATCH
            collate = SampledBatches(graph, self.fanouts, device)
        examples = np.arange(count) if examples is None else examples
        size = size if self.mode == "clusters" else self.batch_size or size
        return examples, size, collate

    def predict_dataloader(self) -> Iterable[Data]:
        return self.whole_batches(self.graph.to_data())

    def predicted_examples(self, count: int) -> Examples:
        """Whose the `count` rows of `predict_dataloader` are."""
        return self.graph.examples()

    def val_dataloader(self) -> Iterable[Data]:
        is_fitting = self.trainer is not None and self.trainer.state.fn == "fit"
        if is_fitting and not self.is_supervised and not _is_validation_wanted(self.trainer):
            warnings.filterwarnings("ignore", "Total length of `list` across ranks is zero")
            return []
        return self._scoring_batches(VAL)

    def test_dataloader(self) -> Iterable[Data]:
        return self._scoring_batches(TEST)

    def _scoring_batches(self, part: int) -> Iterable[Data]:
        if self.is_supervised:
            return self.whole_batches(self.graph, _examples_in(self.graph, part))
        if getattr(self.trainer and self.trainer.lightning_module, "scores_batches", False):
            return self.whole_batches(self.graph)
        return OneBatch(Data())  # The probe reads the graph itself, and only needs to be called.

    @property
    def is_supervised(self) -> bool:
        model = None if self.trainer is None else self.trainer.lightning_module
        return getattr(model, "reads_labels", False)

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        """The model moves what it reads: a full graph once, and a large one in blocks."""
        if self.trainer is not None and self.trainer.training:
            self.embedded = None
        return batch

    def take_encoding(self, state_dict: dict[str, Any]) -> None:
        """Encode the features as a checkpoint's data was encoded, if there is any choice."""

    def forget_encoding(self) -> None:
        """Undo `take_encoding`, for data that is of another kind."""

    def take_graph(self, graph: Graph, schema: Schema) -> None:
        """In place of loading, take what another process of the run has encoded."""
        self.forget_data()
        self._loaded, self.schema = (graph, None), schema

    def read_no_labels(self) -> None:
        """Do not insist on the labels, which embedding alone does not need."""

    def take_as_read(self) -> None:
        """The checkpoint's own run read these files, so ask nothing about them."""

    def state_dict(self) -> dict[str, Any]:
        return {"seed": self.seed, "mode": self.mode}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict["seed"] != self.seed:
            self.seed = state_dict["seed"]
            self.forget_data()
        # A Trainer settles `auto` before it restores. On one device, the run's own mode prevails.
        is_one_device = self.trainer is not None and self.trainer.world_size == 1
        was_settled = self.mode == self._chosen_mode and is_one_device
        if self.mode == "auto" or (was_settled and state_dict["mode"] != "auto"):
            self.mode = state_dict["mode"]

    def forget_data(self) -> None:
        for name in ("_loaded", "pretraining_graph"):
            self.__dict__.pop(name, None)
        self.embedded = None


def _examples_in(graph: Graph, part: int) -> np.ndarray:
    """What a loader draws for a part of the split: its nodes, or the graphs that hold it."""
    rows = np.flatnonzero(graph.split == part)
    return np.unique(graph.graph_index[rows]) if graph.level == "node" and "ptr" in graph else rows


def _probing_interval(trainer: Any) -> int:
    probes = (own for own in trainer.callbacks if getattr(own, "is_probe", False))
    return max((probe.every_n_epochs for probe in probes), default=0)


def _is_validation_wanted(trainer: Any) -> bool:
    """Probing is slow, so it runs only at an interval that was set, or if its score is watched."""
    watchers = [*trainer.callbacks, *(config.scheduler for config in trainer.lr_scheduler_configs)]
    is_watched = any(str(getattr(w, "monitor", "")).startswith("val/") for w in watchers)
    interval = getattr(trainer, "val_check_interval", None)  # Absent if it is a length of time.
    is_set = trainer.check_val_every_n_epoch != 1 or interval != 1
    return is_watched or is_set or _probing_interval(trainer) > 0


class MemoryDataModule(BaseDataModule):
    def __init__(self, graph: Graph, schema: Schema | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._given, self.schema = graph, schema

    def load(self) -> Graph:
        return self._given
