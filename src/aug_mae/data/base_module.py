"""The DataModule behind all others: from one `Graph` to full, sampled or whole-graph batches."""

import logging
import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from torch_geometric.data import Data

from aug_mae.data.graph import Graph
from aug_mae.data.loader import OrderedLoader, ShuffledLoader
from aug_mae.data.sampler import SampledBatches
from aug_mae.data.splits import HeldOutLinks, hold_out_edges
from aug_mae.errors import (
    InputError,
    require_choice,
    require_count,
    require_optional_counts,
    require_range,
)
from aug_mae.memory import gigabytes, require_memory, total_bytes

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
    """

    def __init__(
        self,
        *,
        mode: Mode = "full",
        batch_size: int | None = None,
        fanouts: list[int] | None = None,
        batches_per_epoch: int | None = None,
        holdout_edges: float = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed
        require_count("seed", self.seed, 0)
        require_choice("mode", mode, Mode)
        require_range("holdout_edges", holdout_edges, 0, 1, ends="[)")
        require_optional_counts({"batch_size": batch_size, "batches_per_epoch": batches_per_epoch})
        self.fanouts = [FANOUT, FANOUT] if fanouts is None else list(fanouts)
        for fanout in self.fanouts or [None]:  # type: ignore[list-item]
            require_count("each of fanouts", fanout)
        self.mode, self.batch_size, self.batches_per_epoch = mode, batch_size, batches_per_epoch
        self.holdout_edges = holdout_edges

    def load(self) -> Graph:
        raise NotImplementedError

    @cached_property
    def _loaded(self) -> tuple[Graph, HeldOutLinks | None]:
        graph = self.load()
        if not self.holdout_edges:
            return graph, None
        if graph.offsets is not None:
            raise InputError(
                "holdout_edges needs one graph, and this is a collection. Set it to 0."
            )
        adjacency, links = hold_out_edges(graph.adjacency, self.holdout_edges, self.seed)
        return replace(graph, adjacency=adjacency), links

    @property
    def graph(self) -> Graph:
        """The data with its labels, loaded on first use. Held-out edges are not in it."""
        return self._loaded[0]

    @property
    def held_out_links(self) -> HeldOutLinks | None:
        return self._loaded[1]

    @property
    def num_features(self) -> int:
        return self.graph.features.shape[1]

    @cached_property
    def pretraining_graph(self) -> Graph:
        return self.graph.for_pretraining()

    def require_room_for(self, embedding_dim: int) -> None:
        """Embedding holds two nodes x width tables at once, however the model was trained."""
        if (graph := self.graph).offsets is None:
            require_memory(
                8 * graph.num_nodes * embedding_dim + 20 * graph.adjacency.nnz,
                f"Embedding {graph.num_nodes:,} nodes at width {embedding_dim}",
                "Lower the width (--dim, or model.hidden_dim), or use part of the graph.",
            )

    def setup(self, stage: str) -> None:
        if stage != "fit" or self.trainer is None:
            return
        trainer = self.trainer
        self.require_workable_mode(trainer.world_size)
        self.choose_mode(trainer.lightning_module, trainer.strategy.root_device, trainer.world_size)

    def require_workable_mode(self, ranks: int) -> None:
        is_one_graph = self.graph.offsets is None
        if self.mode == "sampled" and not is_one_graph:
            raise InputError("mode sampled is for one large graph. Lower data.batch_size.")
        if self.mode == "full" and is_one_graph and ranks > 1:
            raise InputError(
                "Every device would repeat the same full graph, with no gain in speed or memory. "
                "Use one device, or add --data.mode sampled."
            )

    def choose_mode(self, model: Any, device: torch.device, ranks: int = 1) -> None:
        """Settle the mode `auto`, by the model's own estimate of its memory."""
        if self.mode == "sampled" or (graph := self.pretraining_graph).offsets is not None:
            return
        needed = model.training_bytes(graph.num_nodes, graph.adjacency.nnz)
        if self.mode == "full":
            if needed > total_bytes(device):
                advice = "If memory runs out, use --data.mode sampled."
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
        graph = self.pretraining_graph
        if graph.offsets is not None:
            return ShuffledLoader(*self._graph_batches(graph), self.seed, self.trainer)
        if self.mode == "sampled":
            batches = self._sampled_batches(graph)
            return ShuffledLoader(*batches, self.seed, self.trainer, self.batches_per_epoch)
        return _Repeat(graph.to_data())

    def whole_batches(self, graph: Graph) -> Iterable[Data]:
        """Every example of `graph` once, in order, with all its neighbours."""
        if graph.offsets is None:
            return _Repeat(graph.to_data())
        return OrderedLoader(*self._graph_batches(graph))

    def step_sized_batches(self, graph: Graph) -> Iterable[Data]:
        """Every example of `graph` once, in order, in batches no larger than training's."""
        if graph.offsets is None and self.mode == "sampled":
            return OrderedLoader(*self._sampled_batches(graph))
        return self.whole_batches(graph)

    def _graph_batches(self, graph: Graph) -> tuple[int, int, Any]:
        def collate(graphs: np.ndarray) -> Data:
            return graph.take_graphs(graphs).to_data()

        return graph.num_graphs, self.batch_size or GRAPHS_PER_BATCH, collate

    def _sampled_batches(self, graph: Graph) -> tuple[int, int, Any]:
        size = self.batch_size or SEEDS_PER_BATCH
        return graph.num_nodes, size, SampledBatches(graph, self.fanouts)

    def predict_dataloader(self) -> Iterable[Data]:
        return self.whole_batches(self.graph)

    def val_dataloader(self) -> Iterable[Data]:
        # The probe reads the whole graph itself, so Lightning's loops only have to call it.
        if self.trainer is not None and self.trainer.state.fn == "fit":
            warnings.filterwarnings("ignore", "Total length of `list` across ranks is zero")
            return []
        return self.test_dataloader()

    def test_dataloader(self) -> Iterable[Data]:
        return _Repeat(Data())

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        """The model moves what it reads: a full graph once, and a large one in blocks."""
        return batch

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


class _Repeat:
    """The same single batch each epoch. Lightning would take a list as several loaders."""

    def __init__(self, batch: Data) -> None:
        self.batch = batch

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Any:
        yield self.batch


class MemoryDataModule(BaseDataModule):
    def __init__(self, graph: Graph, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._given = graph

    def load(self) -> Graph:
        return self._given
