"""Suggesting missing edges, by a scorer that learns to find edges that were masked."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from aug_mae.answers.link_evidence import Evidence
from aug_mae.graph import build_adjacency
from aug_mae.progress import with_progress
from aug_mae.seeding import seeded

log = logging.getLogger(__name__)

MASKED_SHARE = 0.2
RECALL_AT = 10
_SOURCES = 4000
_STEPS = 300
_BATCH = 128
_HIDDEN = 32


class Scorer(nn.Module):
    """Weighs a pair's evidence. It starts from the walks alone, which serve on a tiny graph."""

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        self.center, self.spread = sample.mean(0), sample.std(0, correction=0).clamp(min=0.1)
        self.first, self.last = nn.Linear(sample.shape[1], _HIDDEN), nn.Linear(_HIDDEN, 1)
        nn.init.zeros_(self.last.weight)

    def forward(self, parts: Tensor, candidates: Tensor) -> Tensor:
        """For each source, the log of each candidate's share in its next link."""
        learned = self.last(self.first((parts - self.center) / self.spread).tanh())[..., 0]
        logits = learned + 0.3 * parts[..., :2].sum(-1)
        return logits.masked_fill(candidates < 0, -1e4).log_softmax(1)


@dataclass(eq=False)
class LinkModel:
    """Takes edges as undirected and unweighted.

    Args:
        describe: Gives the nodes' embeddings under some of the edges, if they have features.
        is_bipartite: Whether links go from the first kind of node to the second alone.
        refused: Pairs (2 x n) that are known to be no link, and are never suggested.

    Attributes:
        scores: The recall of the masked edges, and that of suggesting the most popular nodes.
    """

    adjacency: sp.csr_array
    describe: Callable[[sp.csr_array], np.ndarray | None]
    kinds: np.ndarray
    is_bipartite: bool
    seed: int = 0
    refused: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.adjacency = ((self.adjacency + self.adjacency.T) > 0).astype(np.float32).tocsr()
        nodes = np.arange(len(self.kinds))
        self.sources, self.targets = (
            nodes[self.kinds == side] if self.is_bipartite else nodes for side in (0, 1)
        )
        with seeded(self.seed), torch.inference_mode(False), torch.enable_grad():
            self._fit(np.random.default_rng(self.seed))

    def _fit(self, rng: np.random.Generator) -> None:
        masked = sp.triu(self.adjacency, format="csr")
        masked.data[rng.permutation(masked.nnz) >= MASKED_SHARE * masked.nnz] = 0
        masked = (masked + masked.T).tocsr()
        evidence = self._evidence(self.adjacency - masked)
        totals = np.diff(masked.indptr)
        sources = rng.permutation(self.sources[totals[self.sources] > 0])[:_SOURCES]
        candidates, parts = _joined([found for _, found in _blocks(evidence, sources)])
        hits = _are_entries(masked, sources, candidates.numpy())
        shares = torch.from_numpy(hits / totals[sources, None]).float()

        # Each half of the sources is scored by the scorer that learned from the other half.
        halves = torch.arange(len(sources)).tensor_split(2)
        self.scorers = [_trained(parts[rows], candidates[rows], shares[rows]) for rows in halves]
        recall = 0.0
        for scorer, rows in zip(self.scorers, reversed(halves), strict=True):
            order = scorer(parts[rows], candidates[rows]).argsort(1, descending=True)
            recall += float(shares[rows].gather(1, order[:, :RECALL_AT]).sum()) / len(sources)
        popular = evidence.most_popular(sources)[:, :RECALL_AT]
        found = _are_entries(masked, sources, popular).sum(1) / totals[sources]
        self.scores = {"recall": recall, "popularity_recall": float(found.mean())}

    def _evidence(self, adjacency: sp.csr_array) -> Evidence:
        taken = adjacency
        if self.refused is not None:
            sources, targets = self.refused
            refused = build_adjacency(sources, targets, len(self.kinds), undirected=True)
            taken = adjacency.maximum(refused.astype(np.float32) > self.adjacency).tocsr()
        return Evidence(adjacency, self.describe(adjacency), self.kinds, self.targets, taken)

    @cached_property
    def _whole(self) -> Evidence:
        return self._evidence(self.adjacency)

    def suggest(self, sources: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
        """Each source's `top` targets, with -1 where there are fewer, and their shares."""
        top, evidence = min(top, len(self.targets)), self._whole
        evidence.make_room_for(top)
        targets, shares = np.full((len(sources), top), -1), np.zeros((len(sources), top), "f4")
        for block, found in _blocks(evidence, sources):
            candidates, parts = map(torch.from_numpy, found)
            with torch.no_grad():
                both = torch.stack([scorer(parts, candidates) for scorer in self.scorers])
            values, order = both.mean(0).softmax(1).topk(min(top, candidates.shape[1]))
            targets[block, : order.shape[1]] = candidates.gather(1, order)
            shares[block, : order.shape[1]] = values
        return targets, shares


def _blocks(
    evidence: Evidence, sources: np.ndarray
) -> Iterator[tuple[slice, tuple[np.ndarray, np.ndarray]]]:
    for start in with_progress(range(0, len(sources), evidence.block_size), "Links"):
        block = slice(start, start + evidence.block_size)
        yield block, evidence(sources[block])


def _joined(blocks: list[tuple[np.ndarray, np.ndarray]]) -> tuple[Tensor, Tensor]:
    def padded(part: int, value: int) -> Tensor:
        rows = [row for block in blocks for row in torch.from_numpy(block[part])]
        return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=value)

    return padded(0, -1), padded(1, 0)


def _are_entries(matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    found = matrix[np.repeat(rows, columns.shape[1]), columns.ravel()].reshape(columns.shape)
    return (found != 0) & (columns >= 0)


def _trained(parts: Tensor, candidates: Tensor, shares: Tensor) -> Scorer:
    """`shares` holds each candidate's share of its source's masked edges."""
    is_real = candidates >= 0
    scorer = Scorer(parts[is_real] if is_real.any() else parts.new_zeros(1, parts.shape[2]))
    optimizer = torch.optim.AdamW(scorer.parameters(), lr=0.02, weight_decay=0.05)
    steps = min(_STEPS, int((shares > 0).sum()) // 5)  # Few edges would be learned by heart.
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / steps)
        rows = torch.randperm(len(parts))[:_BATCH]
        (-(scorer(parts[rows], candidates[rows]) * shares[rows]).sum(1).mean()).backward()
        optimizer.step()
        optimizer.zero_grad()
    return scorer.requires_grad_(False)
