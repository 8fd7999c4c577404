"""Integer features, such as atoms' types.

As sparse one-hot rows, a layer's linear map looks up and adds their embeddings.
"""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

from aug_mae.errors import InputError


def are_codes(x: Tensor) -> bool:
    """Integers of 0 and 1 alone are flags, and none can be a code if some are negative."""
    if x.is_floating_point() or x.layout != torch.strided or x.dtype == torch.bool:
        return False
    return bool(x.min() >= 0 and x.max() > 1)


def one_hot_codes(x: Tensor, counts: Sequence[int]) -> Tensor:
    x = x.long().view(len(x), -1)
    if x.shape[1] != len(counts) or ((x < 0) | (x >= x.new_tensor(counts))).any():
        raise InputError(
            f"The columns of x hold codes up to {x.amax(0).tolist()}, and their numbers of codes "
            f"were taken to be {list(counts)}. Give the right ones as `code_counts`."
        )
    columns = (x + x.new_tensor([0, *accumulate(counts[:-1])])).flatten()
    rows = torch.arange(len(x), device=x.device).repeat_interleave(len(counts))
    return torch.sparse_coo_tensor(
        torch.stack([rows, columns]),
        torch.ones(len(rows), device=x.device),
        (len(x), sum(counts)),
        is_coalesced=True,
        check_invariants=False,
    )
