"""Batches made in other processes, however those are started."""

import multiprocessing
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback

from aug_mae.data.base_module import MemoryDataModule
from aug_mae.graph import Graph
from support import assert_identical, trainer
from support.fitting import SAMPLED, fit


@pytest.fixture(params=[None, "spawn"])
def start_method(request):
    """The platform's own, and that of macOS and Windows."""
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method(request.param, force=True)
    yield request.param
    multiprocessing.set_start_method(before, force=True)


@pytest.mark.slow
def test_loader_workers_change_nothing(start_method):
    workers = 1 if start_method else 2  # A spawned one takes seconds to start.
    models = (fit(trainer(2), num_workers=n, **SAMPLED) for n in (0, workers))
    assert_identical(*(model.state_dict() for model in models))


def test_workers_start_once_serve_epochs_that_are_cut_short_and_end_with_the_run():
    others, seen = set(multiprocessing.active_children()), set()
    watch = LambdaCallback(
        on_train_batch_end=lambda *_: seen.update(multiprocessing.active_children())
    )
    model = fit(runner := trainer(3, watch, limit_train_batches=3), num_workers=2, **SAMPLED)
    alone = fit(trainer(3, limit_train_batches=3), **SAMPLED)
    assert_identical(model.state_dict(), alone.state_dict())
    assert len(seen - others) == 2
    assert runner.state.finished
    assert not any(worker.is_alive() for worker in seen - others)


@pytest.mark.parametrize("mode", ["sampled", "clusters"])
def test_nothing_reads_the_memory_that_sent_tensors_have_left(mode):
    """Torch moves a tensor that it sends to shared memory, and frees where it was."""
    rng = np.random.default_rng(0)
    x = rng.random((100, 4), np.float32)
    ends = np.stack([rng.integers(100, size=500), np.arange(500) // 5])
    data = MemoryDataModule(
        Graph(x=torch.from_numpy(x), edge_index=torch.from_numpy(ends)), mode=mode
    )
    loader = data.train_dataloader()
    before = list(loader)
    ForkingPickler.loads(ForkingPickler.dumps(loader.collate))
    x[:], ends[:] = np.nan, 0  # As if that memory had been given to something else.
    for old, new in zip(before, loader, strict=True):
        assert old.x.equal(new.x)
        assert old.edge_index.equal(new.edge_index)
