"""A step on a pretended second device, which shows mixed devices and waits without a GPU."""

import contextlib
from types import SimpleNamespace

import pytest
import torch
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

from aug_mae import AugMAE, AugMAEError, compat
from aug_mae.methods import GCC
from aug_mae.methods.trainers import adapt_trainer
from aug_mae.ops import rows
from aug_mae.ops.sparse import SparseMatrix
from support import assert_same_with_gradients, awkward_data
from support.baselines import model_and_batch

DEVICE, aten = torch.device("meta"), torch.ops.aten
WAITING = {aten.nonzero, aten._local_scalar_dense, aten._unique2, aten.bincount}


class Elsewhere(torch.Tensor):
    """CPU data under another device's label."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, real):
        shape = {"strides": real.stride(), "dtype": real.dtype, "device": DEVICE}
        wrapper = torch.Tensor._make_wrapper_subclass(cls, real.shape, **shape)
        wrapper.real_data = real
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, *args):
        raise AssertionError("used outside SecondDevice")


class SecondDevice(TorchDispatchMode):
    waits = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
        is_there, kwargs = any(isinstance(t, Elsewhere) for t in tensors), dict(kwargs or {})
        assert not is_there or all(isinstance(t, Elsewhere) or not t.ndim for t in tensors), (
            function
        )
        is_unsized = function is aten.repeat_interleave.Tensor and kwargs.get("output_size") is None
        self.waits += is_there and (function.overloadpacket in WAITING or is_unsized)
        if kwargs.get("device") is not None:
            is_there, kwargs["device"] = kwargs["device"] == DEVICE, torch.device("cpu")
        real_args, kwargs = tree_map_only(Elsewhere, lambda t: t.real_data, (args, kwargs))
        result = function(*real_args, **kwargs)
        if function._schema.is_mutable and args and isinstance(args[0], Elsewhere):
            return return_and_correct_aliasing(function, args, {}, Elsewhere(result))
        return tree_map_only(torch.Tensor, Elsewhere, result) if is_there else result


@pytest.fixture(autouse=True)
def without_autocast_and_sparse_at_any_size(monkeypatch):
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda _: False)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())
    monkeypatch.setattr(rows, "ALWAYS_DENSE_ON_GPU", 0)


DEFAULT = {"encoder": "hops", "decoder": "linear", "distance": "squared", "visible_weight": 1.0}
DEFAULT |= {"rebuild_apart": True, "adversarial": False, "uniformity_weight": 0.0}


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("options", "most_waits"),
    [
        ({"encoder": "gat"}, 5),
        ({"encoder": "gcn", "drop_edge_rate": 0.2}, 5),
        ({"encoder": "gcn", "drop_edge_rate": 0.2, "fixed_biases": True}, 5),
        ({"encoder": "gin"}, 3),
        (DEFAULT, 0),
        (DEFAULT | {"embedding_dim": 4, "narrowing": "principal"}, 0),
    ],
)
def test_a_step_mixes_no_devices_and_seldom_waits(options, most_waits, sparse):
    model = AugMAE(40, hidden_dim=8, **options)
    with SecondDevice() as device:
        graph = model.to(DEVICE).prepare(awkward_data(sparse))
        for _ in range(2):  # The first also sorts the edges.
            device.waits = 0
            (loss := model.autoencoder_terms(graph)["train/loss"]).backward()
    assert loss.real_data.isfinite()
    assert device.waits <= (most_waits or sparse)


@pytest.mark.parametrize("sparse", [False, True])
def test_smoothing_over_lookalikes_mixes_no_devices(sparse):
    model = AugMAE(40, hidden_dim=8, smoothing_steps=2, smoothing_lookalikes=4).eval()
    expected = model.embed(awkward_data(sparse))
    with SecondDevice():
        z = model.to(DEVICE).embed(awkward_data(sparse))
    torch.testing.assert_close(z, expected)


def test_gcc_finds_its_eigenvectors_on_the_cpu(monkeypatch):
    (model, batch), eigh, devices = model_and_batch(GCC), torch.linalg.eigh, set()
    expected = model.embed(batch)
    monkeypatch.setattr(torch.linalg, "eigh", lambda m: devices.add(m.device.type) or eigh(m))
    with SecondDevice():
        z = model.to(DEVICE).embed(batch)
    torch.testing.assert_close(z, expected)
    assert devices == {"cpu"}


def test_the_pretended_device_notices_a_tensor_that_was_left_behind():
    with SecondDevice(), pytest.raises(AssertionError, match="add"):
        torch.ones(2, device=DEVICE) + torch.ones(2)


def test_a_product_s_gradient_is_the_same_in_pieces(monkeypatch):
    monkeypatch.setattr(compat, "MAX_KERNEL_ENTRIES", 7)
    matrix, dense = SparseMatrix.from_tensor(torch.randn(9, 6).relu()), torch.randn(6, 4)
    values = matrix.values.requires_grad_()
    assert_same_with_gradients(matrix @ dense, matrix.to_dense() @ dense, [values])


def test_a_mac_s_gpu_is_refused_with_the_fix():
    runner = SimpleNamespace(strategy=SingleDeviceStrategy("mps"))
    with pytest.raises(AugMAEError, match="accelerator='cpu'"):
        adapt_trainer(runner, AugMAE(4, hidden_dim=8))
