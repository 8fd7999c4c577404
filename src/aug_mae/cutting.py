"""Cutting batches from a graph with tensor operations, on whichever device holds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from aug_mae.devices import CPU
from aug_mae.ops.rows import as_rows
from aug_mae.ops.sparse import Pattern

if TYPE_CHECKING:
    from aug_mae.graph import Graph


class Cutter:
    """Holds the graph's tensors on `device`, where its parts then are as well."""

    def __init__(self, graph: "Graph", device: torch.device = CPU) -> None:
        def moved(names: list[str]) -> dict[str, Tensor]:
            return {name: graph[name].to(device) for name in names}

        self.graph, self.device, x = graph, device, graph.x.to(device)
        self.x = x if x.layout == torch.strided else as_rows(x)
        offsets = torch.from_numpy(graph.first_edges).long().to(device)
        self.edges = Pattern(offsets, graph.edge_index[0].to(device), graph.num_nodes)
        self.of_nodes, self.of_edges, self.of_graphs = map(moved, graph.names_by_owner())

    def nodes(self, nodes: np.ndarray | Tensor) -> "Graph":
        """The subgraph of `nodes`, in their order."""
        nodes = torch.as_tensor(nodes).long().to(self.device)
        into, edges = self.edges.select(nodes)
        with self.numbering() as local:
            local[nodes] = torch.arange(len(nodes), device=self.device)
            sources = local.index_select(0, into.columns)
            local.index_fill_(0, nodes, -1)
        inside = (sources >= 0).nonzero().squeeze(1)
        return self.part(
            nodes, *(own.index_select(0, inside) for own in (edges, sources, into.rows))
        )

    def graphs(self, graphs: np.ndarray) -> "Graph":
        """The host knows every size, so the device is never asked for one."""
        bounds = self.graph.ptr.numpy()
        starts, ends, first_edges = bounds[graphs], bounds[graphs + 1], self.graph.first_edges
        offsets = np.concatenate([[0], (ends - starts).cumsum()])
        table = np.stack([graphs, ends - starts, starts - offsets[:-1]], dtype=np.int64)
        chosen, sizes, shifts = torch.from_numpy(table).to(self.device)
        index = torch.repeat_interleave(sizes, output_size=int(offsets[-1]))
        shifts = shifts.index_select(0, index)
        nodes = shifts + torch.arange(len(index), device=self.device)
        into, edges = self.edges.select(nodes, int((first_edges[ends] - first_edges[starts]).sum()))
        sources = into.columns - shifts.index_select(0, into.rows)
        more = _taken(self.of_graphs, chosen) | {"ptr": torch.from_numpy(offsets)}
        more |= {"batch": index} if self.graph.level == "graph" else {}
        return self.part(nodes, edges, sources, into.rows, **more)

    def part(
        self, nodes: Tensor, edges: Tensor, sources: Tensor, targets: Tensor, **more: Any
    ) -> "Graph":
        """The given nodes and edges, whose ends are renumbered as `sources` and `targets`."""
        more = self.of_graphs | more | _taken(self.of_nodes, nodes) | _taken(self.of_edges, edges)
        if isinstance(self.x, Tensor):
            x = self.x.index_select(0, nodes)
        else:
            rows = self.x[nodes]
            places = torch.stack([rows.pattern.rows, rows.pattern.columns])
            shape = len(nodes), rows.pattern.width
            x = torch.sparse_coo_tensor(
                places, rows.values, shape, is_coalesced=True, check_invariants=False
            )
        return self.graph.like(x=x, edge_index=torch.stack([sources, targets]), **more)

    def weigh_for_cut_edges(self, part: "Graph", nodes: Tensor) -> None:
        """An edge stands for those that were cut beside it.

        A node then weighs its neighbours against its self-loop as it does in the whole graph.
        """
        targets, offsets = part.edge_index[1], self.edges.offsets
        kept = torch.zeros_like(nodes).index_add_(0, targets, torch.ones_like(targets))
        stands_for = ((offsets[nodes + 1] - offsets[nodes]) / kept).index_select(0, targets)
        part.edge_weight = (stands_for * part.get("edge_weight", 1)).float()

    @contextmanager
    def numbering(self) -> Iterator[Tensor]:
        """A -1 for each node, which the caller puts back, since a new table would cost more."""
        try:
            yield self._numbers
        except BaseException:
            vars(self).pop("_numbers", None)
            raise

    @cached_property
    def _numbers(self) -> Tensor:
        return torch.full((self.edges.height,), -1, device=self.device)

    def __getstate__(self) -> dict[str, Any]:
        """Loader workers would share the table's memory."""
        return {name: value for name, value in vars(self).items() if name != "_numbers"}


def _taken(tables: dict[str, Tensor], rows: Tensor) -> dict[str, Tensor]:
    return {name: table.index_select(0, rows) for name, table in tables.items()}
