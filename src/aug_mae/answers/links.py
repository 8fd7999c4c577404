"""Suggesting missing edges, by a scorer that learns to find edges that were hidden from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from aug_mae.answers.link_evidence import LISTED, Evidence
from aug_mae.answers.link_graph import LinkGraph
from aug_mae.answers.walks import can_be_exact, entries
from aug_mae.progress import with_progress
from aug_mae.seeding import seeded

RECALL_AT = 10
_SOURCES = 4000
_STEPS = 300
_BATCH = 128
_HIDDEN = 32

Describe = Callable[[sp.csr_array], np.ndarray | None]


class Network(nn.Module):
    """Weighs a pair's evidence. It starts from the walks alone, which serve on a tiny graph."""

    center: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("center", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.first, self.last = nn.Linear(width, _HIDDEN), nn.Linear(_HIDDEN, 1)
        nn.init.zeros_(self.last.weight)

    def forward(self, parts: Tensor, is_candidate: Tensor) -> Tensor:
        """For each source, the log of each candidate's share in its next link."""
        learned = self.last(self.first((parts - self.center) / self.spread).tanh())[..., 0]
        logits = learned + 0.3 * parts[..., :2].sum(-1)
        return logits.masked_fill(~is_candidate, -1e4).log_softmax(1)


@dataclass(frozen=True, eq=False)
class Scorer:
    """For links from one side. It holds only plain values and arrays.

    Attributes:
        first: The weights of a network that learned from half of the sources, as does `second`.
        is_exact: How the evidence was gathered, and `has_times` likewise.
        scores: The recall of the hidden edges, and that of suggesting the most popular nodes.
    """

    side: int
    first: dict[str, np.ndarray]
    second: dict[str, np.ndarray]
    is_exact: bool
    has_times: bool
    scores: dict[str, float]

    @classmethod
    def fit(cls, graph: LinkGraph, describe: Describe, side: int = 0, seed: int = 0) -> "Scorer":
        """`describe` gives the nodes' embeddings under some of the edges, if they have features."""
        rng, targets = np.random.default_rng(seed), graph.side(1 - side)
        hidden, emptied = graph.to_hide(side, rng), graph.to_empty(rng)
        rest = graph.without(masked := hidden.maximum(emptied).tocsr())
        evidence = Evidence(rest, describe(rest.adjacency), targets, can_be_exact(graph))
        sources = graph.side(side)
        sources = rng.permutation(sources[np.diff(masked.indptr)[sources] > 0])[:_SOURCES]
        candidates, parts = _joined([found for _, found in _blocks(evidence, sources, LISTED)])

        # A node that never had an edge would teach that new nodes get none.
        candidates[graph.degrees[targets[candidates]] == 0] = -1

        def shares(edges: sp.csr_array, among: np.ndarray) -> Tensor:
            """Each candidate's share of its source's `edges`."""
            own = edges[sources][:, targets]
            return torch.from_numpy(entries(own, among) / own.sum(1).clip(1)[:, None]).float()

        wanted, halves = shares(masked, candidates), torch.arange(len(sources)).tensor_split(2)
        is_candidate = torch.from_numpy(candidates >= 0)
        with seeded(seed), torch.inference_mode(False), torch.enable_grad():
            networks = [_trained(parts[rows], is_candidate[rows], wanted[rows]) for rows in halves]

        # Each half is scored by the other's network, and not on the edges of emptied nodes.
        logits, scored = torch.empty_like(wanted), hidden - hidden * emptied
        for network, rows in zip(networks, reversed(halves), strict=True):
            logits[rows] = network(parts[rows], is_candidate[rows])
        logits[shares(emptied, candidates) > 0] = -torch.inf
        best = logits.argsort(1, descending=True)[:, :RECALL_AT].numpy()
        lists = np.take_along_axis(candidates, best, 1), evidence.most_popular(sources, RECALL_AT)
        count = int(np.count_nonzero(scored.sum(1)[sources])) or 1
        recall, by_popularity = (float(shares(scored, own).sum()) / count for own in lists)
        first, second = ({k: v.numpy() for k, v in own.state_dict().items()} for own in networks)
        scores = {"recall": recall, "popularity_recall": by_popularity}
        return cls(side, first, second, evidence.is_exact, graph.times is not None, scores)

    def evidence(self, graph: LinkGraph, describe: Describe) -> Evidence:
        return Evidence(graph, describe(graph.adjacency), graph.side(1 - self.side), self.is_exact)

    def suggest(
        self, evidence: Evidence, sources: np.ndarray, top: int, allowed: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each source's `top` targets among those `allowed`, or -1 for a gap, and their shares."""
        top = min(top, len(evidence.targets))
        networks = [_restored(own) for own in (self.first, self.second)]
        is_allowed = None if allowed is None else np.isin(evidence.targets, allowed)
        targets, shares = np.full((len(sources), top), -1), np.zeros((len(sources), top), "f4")
        for block, (places, parts) in _blocks(evidence, sources, max(top, LISTED), is_allowed):
            if is_allowed is not None:
                places = np.where(is_allowed[places], places, -1)
            inputs = torch.from_numpy(parts), torch.from_numpy(places >= 0)
            logits = torch.stack([network(*inputs) for network in networks]).mean(0)
            order = logits.topk(min(top, places.shape[1])).indices
            found = np.take_along_axis(places, order.numpy(), 1)
            targets[block, : order.shape[1]] = np.where(found < 0, -1, evidence.targets[found])
            shares[block, : order.shape[1]] = logits.softmax(1).gather(1, order)
        return targets, shares


def _blocks(
    evidence: Evidence, sources: np.ndarray, listed: int, is_allowed: np.ndarray | None = None
) -> Iterator[tuple[slice, tuple[np.ndarray, np.ndarray]]]:
    for start in with_progress(
        range(0, len(sources), size := evidence.block_size(listed)), "Links"
    ):
        block = slice(start, start + size)
        yield block, evidence(sources[block], listed, is_allowed)


def _joined(blocks: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, Tensor]:
    def padded(part: int, value: int) -> Tensor:
        rows = [row for block in blocks for row in torch.from_numpy(block[part])]
        return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=value)

    return padded(0, -1).numpy(), padded(1, 0)


def _restored(weights: dict[str, np.ndarray]) -> Network:
    with seeded(0):
        network = Network(len(weights["center"]))
    network.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
    return network.requires_grad_(False)


def _trained(parts: Tensor, is_candidate: Tensor, shares: Tensor) -> Network:
    """`shares` holds each candidate's share of its source's hidden edges."""
    network = Network(parts.shape[2])
    if is_candidate.any():
        network.center = parts[is_candidate].mean(0)
        network.spread = parts[is_candidate].std(0, correction=0).clamp(min=0.1)
    optimizer = torch.optim.AdamW(network.parameters(), lr=0.02, weight_decay=0.05)
    steps = min(_STEPS, int((shares > 0).sum()) // 5)  # Few edges would be learned by heart.
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / steps)
        rows = torch.randperm(len(parts))[:_BATCH]
        (-(network(parts[rows], is_candidate[rows]) * shares[rows]).sum(1).mean()).backward()
        optimizer.step()
        optimizer.zero_grad()
    return network.requires_grad_(False)
