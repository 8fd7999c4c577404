"""The DataModule behind all others: from one `Graph` to full, sampled or whole-graph batches."""

import logging
import os
import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from lightning.pytorch import LightningDataModule, Trainer
from torch_geometric.data import Data

from aug_mae.data.loader import OneBatch, OrderedLoader, ShuffledLoader
from aug_mae.data.sampler import SampledBatches
from aug_mae.errors import (
    InputError,
    require_choice,
    require_count,
    require_optional_counts,
    require_range,
)
from aug_mae.features.schema import Schema
from aug_mae.graph import Graph, Level
from aug_mae.memory import gigabytes, require_memory, total_bytes
from aug_mae.splits import TEST, TRAIN, VAL, HeldOutLinks, default_split, hold_out_edges

log = logging.getLogger(__name__)

Mode = Literal["full", "sampled", "auto"]

GRAPHS_PER_BATCH, SEEDS_PER_BATCH, FANOUT = 32, 512, 10
FULL_PASS_MEMORY_SHARE = 0.5


class BaseDataModule(LightningDataModule):
    """A subclass defines `load`.

    Args:
        mode: Train on one graph in full, on sampled neighbourhoods, or on whichever fits memory.
        batch_size: Graphs a batch (32), or seed nodes a batch when sampling (512), on each rank.
        fanouts: Neighbours drawn for each node, hop by hop. By default 10 and 10.
        batches_per_epoch: End a sampled epoch after this many batches.
        holdout_edges: Share of the edges to remove before training, to score link prediction.
        seed: Seed of the splits and the shuffling. By default that of `seed_everything`, else 0.
        num_workers: Processes that make the batches of a collection or of a sampled graph.
    """

    config_section = "data"

    def __init__(
        self,
        *,
        mode: Mode = "full",
        batch_size: int | None = None,
        fanouts: list[int] | None = None,
        batches_per_epoch: int | None = None,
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
        require_optional_counts({"batch_size": batch_size, "batches_per_epoch": batches_per_epoch})
        self.fanouts = [FANOUT, FANOUT] if fanouts is None else list(fanouts)
        for fanout in self.fanouts or [None]:  # type: ignore[list-item]
            require_count("each of fanouts", fanout)
        self.mode, self.batch_size, self.batches_per_epoch = mode, batch_size, batches_per_epoch
        self.holdout_edges, self.num_workers = holdout_edges, num_workers
        self.schema: Schema | None = None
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
        enrichment = self.schema and self.schema.enrichment
        return options | (enrichment.model_options if enrichment else {})

    @cached_property
    def pretraining_graph(self) -> Graph:
        return self.graph.for_pretraining()

    def require_room_for(self, embedding_dim: int) -> None:
        """Embedding holds two nodes x width tables at once, however the model was trained."""
        if (graph := self.graph).offsets is None:
            require_memory(
                8 * graph.num_nodes * embedding_dim + 20 * graph.num_edges,
                f"Embedding {graph.num_nodes:,} nodes at width {embedding_dim}",
                "Lower the width, or use part of the graph.",
            )

    def setup(self, stage: str) -> None:
        if stage != "fit" or self.trainer is None:
            return
        trainer, model = self.trainer, self.trainer.lightning_module
        if self._is_supervised:
            self.require_split()
            model = model.get_submodule("backbone")  # type: ignore[assignment]
        self.require_workable_mode(trainer.world_size)
        self.choose_mode(model, trainer.strategy.root_device, trainer.world_size)
        # Here, since callbacks such as EarlyStopping read the interval in their own setup.
        if interval := _probing_interval(trainer):
            trainer.check_val_every_n_epoch = interval

    def require_split(self) -> None:
        """For training on labels. A collection that has no split gets one of 80/10/10."""
        if (labels := self.graph.labels) is None:
            raise InputError("Fine-tuning needs labels, and the data has none. Add `label`.")
        if self.graph.split is None:
            split = default_split(labels, self.level, self.seed)
            self._loaded = self.graph.with_split(split), self.held_out_links

    def require_workable_mode(self, ranks: int) -> None:
        is_one_graph = self.graph.offsets is None
        if self.mode == "sampled" and not is_one_graph:
            raise InputError("`mode='sampled'` is for one large graph. Lower `batch_size`.")
        if self.mode == "full" and is_one_graph and ranks > 1:
            raise InputError(
                "Every device would repeat the same full graph, with no gain in speed or memory. "
                "Use one device, or add `mode='sampled'`."
            )

    def choose_mode(self, model: Any, device: torch.device, ranks: int = 1) -> None:
        """Settle the mode `auto`, by the model's own estimate of its memory."""
        if self.mode == "sampled" or (graph := self.pretraining_graph).offsets is not None:
            return
        needed = model.training_bytes(graph.num_nodes, graph.num_edges)
        if self.mode == "full":
            if needed > total_bytes(device):
                advice = "If memory runs out, use `mode='sampled'`."
                log.warning("A full pass may need up to %s. %s", gigabytes(needed), advice)
            return
        budget = FULL_PASS_MEMORY_SHARE * total_bytes(device)
        self.mode = "full" if needed <= budget and ranks == 1 else "sampled"
        log.info(
            "Mode: %s. A full pass needs about %s, and may use %s on one device.",
            "the full graph" if self.mode == "full" else "sampled neighbourhoods",
            gigabytes(needed),
            gigabytes(budget),
        )

    def train_dataloader(self) -> Iterable[Data]:
        graph, examples = self.pretraining_graph, None
        if self._is_supervised:
            graph = self.graph.for_training()
            examples = _examples_in(graph, TRAIN)
        if graph.offsets is None and self.mode != "sampled":
            return OneBatch(graph)
        limit = self.batches_per_epoch if graph.offsets is None else None
        options: Any = {"seed": self.seed, "trainer": self.trainer, "max_batches": limit}
        return ShuffledLoader(*self._batching(graph, examples), **options)

    def whole_batches(self, graph: Graph, examples: np.ndarray | None = None) -> Iterable[Data]:
        """Every example of `graph` once, in order, with all its neighbours."""
        if graph.offsets is None:
            return OneBatch(graph)
        return OrderedLoader(*self._batching(graph, examples))

    def step_sized_batches(self, graph: Graph) -> Iterable[Data]:
        """Every example of `graph` once, in order, in batches no larger than training's."""
        if graph.offsets is None and self.mode == "sampled":
            return OrderedLoader(*self._batching(graph))
        return self.whole_batches(graph)

    def _batching(self, graph: Graph, examples: np.ndarray | None = None) -> tuple[Any, ...]:
        """A loader's first arguments, for whole graphs or else for sampled neighbourhoods."""
        collate: Any
        if graph.offsets is not None:
            count, size, collate = graph.num_graphs, GRAPHS_PER_BATCH, graph.take_graphs
        else:
            count, size = graph.num_nodes, SEEDS_PER_BATCH
            collate = SampledBatches(graph, self.fanouts)
        examples = np.arange(count) if examples is None else examples
        return examples, self.batch_size or size, collate, self.num_workers

    def predict_dataloader(self) -> Iterable[Data]:
        return self.whole_batches(self.graph.to_data())

    def val_dataloader(self) -> Iterable[Data]:
        is_fitting = self.trainer is not None and self.trainer.state.fn == "fit"
        if is_fitting and not self._is_supervised and not _is_validation_wanted(self.trainer):
            warnings.filterwarnings("ignore", "Total length of `list` across ranks is zero")
            return []
        return self._scoring_batches(VAL)

    def test_dataloader(self) -> Iterable[Data]:
        return self._scoring_batches(TEST)

    def _scoring_batches(self, part: int) -> Iterable[Data]:
        if self._is_supervised:
            return self.whole_batches(self.graph, _examples_in(self.graph, part))
        return OneBatch(Data())  # The probe reads the graph itself, and only needs to be called.

    @property
    def _is_supervised(self) -> bool:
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

    def read_no_labels(self) -> None:
        """Do not insist on the labels, which embedding alone does not need."""

    def state_dict(self) -> dict[str, Any]:
        return {"seed": self.seed, "mode": self.mode}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict["seed"] != self.seed:
            self.seed = state_dict["seed"]
            self.forget_data()
        if self.mode == "auto":
            self.mode = state_dict["mode"]

    def forget_data(self) -> None:
        for name in ("_loaded", "pretraining_graph"):
            self.__dict__.pop(name, None)
        self.embedded = None


def _examples_in(graph: Graph, part: int) -> np.ndarray:
    """What a loader draws for a part of the split: its nodes, or the graphs that hold it."""
    rows = np.flatnonzero(graph.split == part)
    return np.unique(graph.graph_index[rows]) if graph.level == "node" and "ptr" in graph else rows


def _probing_interval(trainer: Trainer) -> int:
    return max((getattr(c, "validation_interval", 0) for c in trainer.callbacks), default=0)  # type: ignore[attr-defined]


def _is_validation_wanted(trainer: Any) -> bool:
    """Probing is slow, so it runs only at an interval that was set, or if its score is watched."""
    watchers = [*trainer.callbacks, *(config.scheduler for config in trainer.lr_scheduler_configs)]
    is_watched = any(str(getattr(w, "monitor", "")).startswith("val/") for w in watchers)
    is_set = trainer.check_val_every_n_epoch != 1 or trainer.val_check_interval != 1
    return is_watched or is_set or _probing_interval(trainer) > 0


class MemoryDataModule(BaseDataModule):
    def __init__(self, graph: Graph, schema: Schema | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._given, self.schema = graph, schema

    def load(self) -> Graph:
        return self._given
