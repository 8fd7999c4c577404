"""Stand-ins for a GPU: a pretended second device, and a recording in place of a CUDA graph."""

import contextlib

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

from aug_mae.ops import rows

DEVICE, aten = torch.device("meta"), torch.ops.aten
WAITING = {aten.nonzero, aten._local_scalar_dense, aten._unique2, aten.bincount, aten.masked_select}


def waits(function, args, kwargs):
    """Whether a GPU would have to report a value or a size."""
    is_unsized = function is aten.repeat_interleave.Tensor and kwargs.get("output_size") is None
    is_indexing = function.overloadpacket in (aten.index, aten.index_put, aten.index_put_)
    by_flags = is_indexing and any(i is not None and i.dtype == torch.bool for i in args[1])
    return function.overloadpacket in WAITING or is_unsized or by_flags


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
    waits = copies = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
        is_there, kwargs = any(isinstance(t, Elsewhere) for t in tensors), dict(kwargs or {})
        assert not is_there or all(isinstance(t, Elsewhere) or not t.ndim for t in tensors), (
            function
        )
        self.waits += is_there and waits(function, args, kwargs)
        self.copies += not is_there and bool(tensors) and kwargs.get("device") == DEVICE
        if kwargs.get("device") is not None:
            is_there, kwargs["device"] = kwargs["device"] == DEVICE, torch.device("cpu")
        real_args, kwargs = tree_map_only(Elsewhere, lambda t: t.real_data, (args, kwargs))
        result = function(*real_args, **kwargs)
        if function._schema.is_mutable and args and isinstance(args[0], Elsewhere):
            return return_and_correct_aliasing(function, args, {}, Elsewhere(result))
        return tree_map_only(torch.Tensor, Elsewhere, result) if is_there else result


def without_autocast_and_sparse_at_any_size(monkeypatch):
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda _: False)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())
    monkeypatch.setattr(rows, "ALWAYS_DENSE_ON_GPU", 0)


class Recording(TorchDispatchMode):
    """Notes each operation with its very tensors. A Python number stays what it was."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if function.namespace == "aten":
            self.calls.append((function, args, kwargs or {}, result))
        return result

    @property
    def shapes(self):
        return [
            (function, [own.shape for own in tree_leaves(rest) if torch.is_tensor(own)])
            for function, *rest in self.calls
        ]

    @property
    def waiting(self):
        return [call[0] for call in self.calls if waits(*call[:3])]

    @torch.no_grad()
    def repeat(self):
        for function, args, kwargs, result in self.calls:
            if function.is_view or torch.Tag.inplace_view in function.tags:
                continue
            for old, new in zip(
                *map(tree_leaves, (result, function(*args, **kwargs))), strict=True
            ):
                if torch.is_tensor(old) and old is not new:
                    old.copy_(new)


class RecordedGraphs:
    """In place of `CudaGraphs`."""

    def __init__(self, device):
        pass

    def rehearse(self, work):
        return work()

    def capture(self, work):
        with Recording() as recording:
            records = work()
        assert not recording.waiting
        return recording.repeat, records
