"""Sparse matrices whose products never build an entries x channels tensor."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from aug_mae import compat
from aug_mae.ops.caching import cached

LARGE_SIDE = 2**14  # Below it, cuSPARSE's longer start costs more than it saves.

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta", module=__name__)


@dataclass(eq=False)
class Pattern:
    """Where a matrix has entries, row by row (CSR). Derived orderings are computed once."""

    offsets: Tensor
    columns: Tensor
    width: int
    _folds: dict[int, tuple["Pattern", Tensor]] = field(default_factory=dict, repr=False)

    @classmethod
    def from_sorted(cls, rows: Tensor, columns: Tensor, height: int, width: int) -> "Pattern":
        offsets = torch.searchsorted(rows, torch.arange(height + 1, device=rows.device))
        pattern = cls(offsets, columns, width)
        pattern.rows = rows
        return pattern

    @property
    def height(self) -> int:
        return len(self.offsets) - 1

    @cached
    def rows(self) -> Tensor:
        return torch.repeat_interleave(self.offsets.diff(), output_size=len(self.columns))

    @cached
    def transpose(self) -> tuple["Pattern", Tensor]:
        """The transposed pattern, and which of our entries each of its entries is."""
        rows, order = self.columns.sort(stable=True)
        offsets = torch.searchsorted(rows, torch.arange(self.width + 1, device=rows.device))
        return Pattern(offsets, self.rows.index_select(0, order), self.height), order

    def select(self, rows: Tensor, size: int | None = None) -> tuple["Pattern", Tensor]:
        """The given rows and their entries. Knowing their `size` saves a device synchronisation."""
        starts = self.offsets.index_select(0, rows)
        lengths = self.offsets.index_select(0, rows + 1) - starts
        offsets = F.pad(lengths.cumsum(0), (1, 0))
        entries = (starts - offsets[:-1]).repeat_interleave(lengths, output_size=size)
        entries += torch.arange(len(entries), device=rows.device)
        return Pattern(offsets, self.columns.index_select(0, entries), self.width), entries

    def fold(self, heads: int) -> tuple["Pattern", Tensor]:
        """`heads` interleaved copies, on which one attention head does the work of all.

        Row and column `i * heads + h` stand for node i in head h. Also returns the entry that
        each new entry copies.
        """
        if heads in self._folds:
            return self._folds[heads]
        rows = torch.arange(self.height * heads, device=self.offsets.device)
        folded, entries = self.select(rows // heads, len(self.columns) * heads)
        folded.columns = folded.columns * heads + folded.rows % heads
        folded.width *= heads
        if not torch.compiler.is_compiling():
            self._folds[heads] = folded, entries
        return folded, entries

    def row_sums(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.height).scatter_add_(0, self.rows, values)


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    pattern: Pattern
    values: Tensor

    @classmethod
    def from_tensor(cls, matrix: Tensor) -> "SparseMatrix":
        """From a torch tensor of any layout."""
        if matrix.layout == torch.strided:
            rows, columns = matrix.nonzero(as_tuple=True)
            values = matrix[rows, columns]
        else:
            matrix = matrix.to_sparse_coo().coalesce()
            (rows, columns), values = matrix.indices(), matrix.values()
        height, width = matrix.shape
        pattern = Pattern.from_sorted(rows.contiguous(), columns.contiguous(), height, width)
        return cls(pattern, values)

    @classmethod
    def from_scipy(cls, matrix: Any, device: torch.device | str = "cpu") -> "SparseMatrix":
        """On the CPU, it shares the arrays of a CSR matrix."""
        arrays = matrix.indptr, matrix.indices, matrix.data
        offsets, columns, values = (torch.from_numpy(own).to(device) for own in arrays)
        return cls(Pattern(offsets, columns, matrix.shape[1]), values)

    def __len__(self) -> int:
        return self.pattern.height

    def __getitem__(self, rows: Tensor) -> "SparseMatrix":
        pattern, entries = self.pattern.select(rows)
        return SparseMatrix(pattern, self.values.gather(0, entries))

    def times(self, dense: Tensor) -> Tensor:
        """A folded matrix reads each row of `dense` as several shorter ones, a head each."""
        if torch.compiler.is_compiling():  # A gather and a scatter, which the compiler fuses.
            pattern, rows = self.pattern, dense.reshape(self.pattern.width, -1)
            terms = self.values[:, None] * rows[pattern.columns]
            sums = rows.new_zeros(pattern.height, rows.shape[1]).index_add(0, pattern.rows, terms)
            return sums.view(-1, dense.shape[1])
        return _Product.apply(self.pattern, self.values, dense.contiguous())

    __matmul__ = times  # Not for a training step: torch.compile takes `@` for a tensor's own.

    def to_dense(self) -> Tensor:
        pattern = self.pattern
        zeros = self.values.new_zeros(pattern.height, pattern.width)
        return zeros.index_put((pattern.rows, pattern.columns), self.values, accumulate=True)


def row_softmax(pattern: Pattern, logits: Tensor) -> Tensor:
    """Softmax over the entries of each row."""
    peaks = logits.new_full((pattern.height,), -torch.inf)
    peaks.scatter_reduce_(0, pattern.rows, logits.detach(), "amax")
    weights = (logits - peaks.gather(0, pattern.rows)).exp()
    return weights / pattern.row_sums(weights).gather(0, pattern.rows)


def _multiply(pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
    if not len(values):
        heads = pattern.width // len(dense) if len(dense) else 1
        return dense.new_zeros(pattern.height // heads, dense.shape[1])
    product = _by_csr if dense.is_cuda and _suits_cusparse(pattern) else _by_bags
    out = product(pattern, values.detach(), dense.detach().view(pattern.width, -1))
    # Detached from the view, so that autograd lets the caller add to it in place.
    return out.view(-1, dense.shape[1]).detach()


def _suits_cusparse(pattern: Pattern) -> bool:
    """Its sums differ from call to call, and it refuses more entries than a matrix has places."""
    is_large = max(pattern.height, pattern.width) >= LARGE_SIDE
    has_room = len(pattern.columns) <= pattern.height * pattern.width
    return is_large and has_room and not torch.are_deterministic_algorithms_enabled()


def _by_bags(pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
    """A weighted bag of rows is a CSR product, and torch's fastest one on the CPU."""
    return F.embedding_bag(
        pattern.columns,
        dense,
        pattern.offsets,
        mode="sum",
        per_sample_weights=values,
        include_last_offset=True,
    )


def _by_csr(pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
    """A GPU goes through a bag entry by entry, so it would wait for a hub or for the mask token."""
    indices, shape = (pattern.offsets.long(), pattern.columns.long()), (pattern.height, len(dense))
    matrix = torch.sparse_csr_tensor(*indices, values.contiguous(), shape, check_invariants=False)
    with torch.autocast(dense.device.type, enabled=False):
        return matrix @ dense


def _sampled_product(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T` at the pattern's entries only, which may repeat."""
    if not len(pattern.columns):
        return left.new_zeros(0)
    left, right = left.view(pattern.height, -1), right.view(pattern.width, -1)
    return compat.sampled_product(left, right, pattern.rows, pattern.columns, pattern.offsets)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(values, dense if ctx.needs_input_grad[1] else None)
        return _multiply(pattern, values, dense)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        values, dense = ctx.saved_tensors
        grad = grads[0].contiguous()
        values_grad = dense_grad = None
        if ctx.needs_input_grad[1]:
            values_grad = _sampled_product(ctx.pattern, grad, dense)
        if ctx.needs_input_grad[2]:
            transposed, order = ctx.pattern.transpose
            dense_grad = _multiply(transposed, values.gather(0, order), grad)
        return None, values_grad, dense_grad
