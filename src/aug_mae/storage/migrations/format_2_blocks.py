"""From format 2's `enrichment` to a list of named blocks.

Format 2 kept the order, the routes and most weights in its source, so they are written out here and
never change. It had multiplied the other weights into the reducers, where they stay.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from aug_mae.storage.migrations.parts import Stored, data_states


def name_blocks(checkpoint: Stored) -> None:
    for schema in (state["schema"] for state in data_states(checkpoint)):
        old, shared = schema.pop("enrichment"), schema.pop("identities")
        schema["layout"] = old and _layout(old, schema, shared)
        schema["shared_nodes"] = shared and {
            "known": shared["known"],
            "channels": {name: _reducer(own) for name, own in shared["channels"].items()},
        }


def _layout(old: Stored, schema: Stored, shared: Stored | None) -> Stored:
    blocks = list(_features(old, schema))
    of = [block["name"] for block in blocks]
    if old.get("context"):
        blocks.append(_block("context", "context", old["context"], 0.5, "encoder"))
    is_described_collection = old.get("known_patterns") is not None
    if is_described_collection:
        blocks += _of_collection(old, of, shared)
    elif old.get("degrees"):
        blocks += _of_one_graph(old, of)

    width = sum(len(own["reducer"]["center"]) for own in blocks if own["route"] == "encoder")
    share = round(0.75 * min(max((old.get("likeness", 0) - 0.08) / 0.12, 0.0), 1.0), 3)
    options = {"smoothing_share": share if of or is_described_collection else 0.5}
    options |= {} if is_described_collection else {"own_dim": width}
    options |= {} if old.get("own_weight") is None else {"own_weight": old["own_weight"]}
    return {"blocks": blocks, "scale": width**0.5 / 2, "options": options}


def _features(old: Stored, schema: Stored) -> Iterator[Stored]:
    further = old.get("further", {})
    if old.get("features"):
        name = f"features:{_first_group(schema, further)}" if further else "features"
        yield _block(name, "features", old["features"], 1.0, "encoder")
    for group, reducer in further.items():
        yield _block(f"features:{group}", "features", reducer, 1.0, "encoder")


def _first_group(schema: Stored, further: Stored) -> str:
    """Format 2 named every group but the widest. Over 64 columns from one place made a group."""
    widths: list[tuple[str, int]] = []
    for part in (schema, *schema["kinds"].values()):
        columns, matrix = part["columns"], part["matrix"]
        widths += [("text", len(own["words"])) for own in columns["texts"].values()]
        widths += [("tags", len(own["known"])) for own in columns["tags"].values()]
        stems = Counter(re.sub(r"\d+", "", name) for name in columns["numbers"])
        widths += [("matrix", count) for count in stems.values()]
        widths.append(("matrix", len(matrix["center"] if matrix else part.get("indices") or ())))
    return next((name for name, width in widths if width > 64 and name not in further), "columns")


def _of_one_graph(old: Stored, of: list[str]) -> Iterator[Stored]:
    yield _block("degrees", "degrees", old["degrees"], 0.15 if of else 1.0, "encoder")
    anchors = {"keys": old["anchor_keys"], "rows": old["anchors"]}
    weight, route = (0.25, "bypass") if of else (1.0, "encoder")
    count = old["anchors"].shape[1]
    block = _block("spectral", "eigenvectors", old["overview"], weight, route, count=count)
    yield block | {"anchors": anchors}
    if old.get("is_noise"):
        yield _block("degrees:bypass", "degrees", old["degrees"], 0.3)

    if outgoing := old.get("outgoing"):
        yield _block("outgoing:degrees", "out_degrees", outgoing["degrees"], 0.3)
        if "features" in outgoing:
            block = _block("outgoing:features", "blocks", outgoing["features"], of=of)
            yield block | {"averaged_over": "targets"}
        if "edges" in outgoing:
            yield _block("outgoing:edges", "out_edge_means", outgoing["edges"], 0.3)
    if old.get("relations"):
        yield from _of_relations(old["relations"], of)
    elif old.get("nearby"):
        yield _block("neighbour_means", "blocks", old["nearby"], of=of) | {
            "averaged_over": "sources"
        }
    if old.get("activity"):
        yield _block("activity", "activity", old["activity"], 0.5)
    for name, placement in old.get("placements", {}).items():
        yield _anchored(name, name, placement, **({"count": 16} if name == "flow" else {}))
    attributes = old.get("attributes") or {}
    if attributes.get("mixes"):
        yield _block("edge_categories", "edge_categories", attributes["mixes"])
    if placement := attributes.get("placement"):
        column = attributes["column"]
        yield _anchored(
            "edge_spectral", "edge_singular_vectors", placement, column=column, count=16
        )


def _of_relations(old: Stored, of: list[str]) -> Iterator[Stored]:
    yield _block("relations:degrees", "relation_degrees", old["degrees"])
    for way, means in old["means"].items():
        name, reducer = f"relations:means:{way + 1}", _reducer(old["features"])
        yield _block(name, "relation_means", means, of=of, way=way, reducer=reducer)
    for relation, placement in old["positions"].items():
        name, count = f"relations:spectral:{relation + 1}", len(placement["scaling"]["center"])
        yield _anchored(name, "relation_eigenvectors", placement, relation=relation, count=count)


def _of_collection(old: Stored, of: list[str], shared: Stored | None) -> Iterator[Stored]:
    yield _block("degrees", "degree_classes", old["degrees"], 1.0, "encoder")
    tables = {name: _reducer(own) for name, own in (shared or {}).get("condensers", {}).items()}
    settings = {
        "rounds": 2,
        "is_continuous": old.get("is_continuous"),
        "adds_undirected": bool(old.get("reverse_profiles")),
        "adds_rings": bool(old.get("rings")),
        "adds_coarse": bool(old.get("rings") and old.get("profiles")),
        "max_rings": 9,
        "profile_step": 0.5,
    }
    on_edges = {"is_number": old.get("is_continuous_on_edges")}
    labels = {"vocabulary": old["known_patterns"], "settings": settings}
    parts: list[tuple[str, str, str, float, Stored]] = [
        ("sizes", "sizes", "sizes", 4.0, {}),
        ("rings", "rings", "ring_totals", 2.0, {}),
        ("profiles", "degree_profile", "degree_moments", 2.8, {}),
        ("summaries", "feature_summaries", "feature_summaries", 4.0, {"of": of}),
        ("reverse_profiles", "outgoing:degrees", "out_degree_moments", 2.8, {}),
        ("edge_summaries", "edge_summaries", "edge_summaries", 4.0, on_edges),
        ("means", "mean_features", "feature_means", 16.0, {"of": of}),
        ("identities", "shared_nodes", "shared_nodes", 16.0, {"reducers": tables}),
        ("overview", "wl", "wl_counts", 4.0, labels),
    ]
    for field, name, source, weight, params in parts:
        if old.get(field):
            yield _block(name, source, old[field], weight, **params)


def _block(
    name: str, source: str, old: Stored, weight: float = 1.0, route: str = "bypass", **params: Any
) -> Stored:
    block = {"name": name, "source": source, "params": params, "reducer": _reducer(old)}
    return block | {"weight": weight, "route": route, "anchors": None, "averaged_over": None}


def _anchored(name: str, source: str, placement: Stored, **params: Any) -> Stored:
    return _block(name, source, placement["scaling"], **params) | {"anchors": placement["anchors"]}


def _reducer(old: Stored) -> Stored:
    new = {"keeps_length": False, "columns": None} | old
    return {"idf": new.pop("rarity"), "components": new.pop("directions")} | new
