"""How the `x` of PyG data or a benchmark set becomes the model's input. A checkpoint keeps it."""

from dataclasses import dataclass

import scipy.sparse as sp
import torch
from torch import Tensor

from aug_mae.arrays import degree_cap, one_hot_degree
from aug_mae.errors import InputError, OtherInputs
from aug_mae.graph import Graph, to_matrix, to_tensor
from aug_mae.ops.codes import are_codes, one_hot_codes

MAX_CODES = 100_000


@dataclass(frozen=True)
class Coding:
    """The input has these parts side by side.

    Attributes:
        numbers: How many columns are taken as they are.
        code_counts: For each column of codes, how many there are. Each gets a one-hot column.
        max_degree: The last one-hot degree, if the degrees are a part.
    """

    numbers: int = 0
    code_counts: list[int] | None = None
    max_degree: int | None = None

    @classmethod
    def fit(cls, graph: Graph, adds_degrees: bool, code_counts: list[int] | None) -> "Coding":
        cap = degree_cap(graph.adjacency) if graph.x is None or adds_degrees else None
        if graph.x is None:
            return cls(max_degree=cap)
        if code_counts is None and not are_codes(graph.x):
            return cls(graph.x.shape[1], max_degree=cap)
        if graph.x.is_floating_point():
            raise InputError("`code_counts` is for an x of integers. Leave it out.")
        counts = code_counts or counts_of(graph.x)
        if sum(counts) > MAX_CODES:
            raise InputError(
                f"x holds integers, which count as codes, and needs {sum(counts):,} of them. The "
                f"limit is {MAX_CODES:,}. Number them from 0, or for amounts use x.float()."
            )
        return cls(0, list(counts), cap)

    @property
    def width(self) -> int:
        degrees = 0 if self.max_degree is None else self.max_degree + 1
        return self.numbers + sum(self.code_counts or ()) + degrees

    @property
    def model_codes(self) -> list[int] | None:
        """The model's `code_counts`. Degrees beside codes are one more."""
        if self.code_counts is None or self.max_degree is None:
            return self.code_counts
        return [*self.code_counts, self.max_degree + 1]

    def under(self, stored: "Coding | None") -> "Coding":
        """The coding by which a stored model reads data whose own coding is this one."""
        if stored is None:
            return self
        own, theirs = self.code_counts or [], stored.code_counts or []
        if (self.max_degree is None) == (stored.max_degree is None):
            are_known = len(own) == len(theirs) and all(map(int.__le__, own, theirs))
            if (are_known and self.numbers == stored.numbers) or len(own) == stored.numbers > 0:
                return stored
        if stored.numbers == stored.width == self.width:  # Nothing more is known of its inputs.
            return self
        raise OtherInputs(
            f"The checkpoint takes {stored}, and the data has {self}. "
            "Give data like that which it was trained on."
        )

    def __call__(self, graph: Graph) -> Graph:
        parts = []
        if graph.x is not None:
            is_coded = self.code_counts is not None
            parts = [one_hot_codes(graph.x, self.code_counts) if is_coded else graph.x.float()]  # type: ignore[arg-type]
        if self.max_degree is not None:
            degrees = one_hot_degree(graph.adjacency, self.max_degree)
            parts = [to_tensor(sp.hstack([*map(_sparse, parts), degrees], "csr"))]
        return graph if parts[0] is graph.x else graph.replaced(x=parts[0], num_nodes=None)

    def __str__(self) -> str:
        parts = [f"{self.numbers:,} features a node"] if self.numbers else []
        parts += [f"codes in numbers of {self.code_counts}"] if self.code_counts else []
        parts += [] if self.max_degree is None else [f"one-hot degrees up to {self.max_degree}"]
        return " and ".join(parts)


def counts_of(codes: Tensor) -> list[int]:
    return (codes.to(torch.long).amax(0) + 1).tolist()


def _sparse(x: Tensor) -> sp.csr_array:
    return sp.csr_array(to_matrix(x))
