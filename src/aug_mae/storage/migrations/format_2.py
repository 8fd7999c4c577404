"""From format 2 to format 3, but for the blocks.

Formats 1 and 2 left out whatever was newer than the file, and their readers took a default. The
values here are those defaults, so they never change.
"""

import re

from aug_mae.storage.migrations.parts import KEY, Stored, data_states, options_of, write_out

_AUTOENCODERS = ("AugMAE", "GraphMAE")
_METHODS = (
    *_AUTOENCODERS,
    *("Method", "BGRL", "CCASSG", "DGI", "GCC", "GRACE", "JOAO", "MVGRL", "Graph2vec", "GraphCL"),
    *("InfoGCL", "InfoGraph", "MaskGAE", "SeeGera"),
)
_METHOD_OPTIONS = {
    **dict.fromkeys(("edge_dim", "bypass_features", "own_dim", "own_weight", "level")),
    "code_counts": None,
    **dict.fromkeys(("smoothing_share", "embedding_length")),
    "aggregation": "mean",
    "schedule_by": "epoch",
    "smoothing_steps": 0,
    "smoothing_lookalikes": 0,
}
_AUTOENCODER_OPTIONS = {
    "fixed_biases": False,
    "distance": "cosine",
    "visible_weight": 0.0,
    "rebuild_apart": False,
    "narrowing": "learned",
    "ratio_of": "probability",
    "joint_update": False,
    "static_shapes": None,
    "compile_step": False,
    "replay": False,
}
_DATA_OPTIONS: dict[str, Stored] = {
    "FileDataModule": {
        **dict.fromkeys(("sep", "encoding", "shape", "bipartite", "type", "edge_features")),
        **dict.fromkeys(("text", "task", "missing", "categories", "numbers", "without")),
        **dict.fromkeys(("time", "name")),
        "enrich": False,
        "same_nodes": False,
    },
    "NodeDataModule": {"dataset": None, "tfidf": False, "rescale": False, "binarise": False},
    "GraphDataModule": {"dataset": None, "degree_features": False, "code_counts": None},
}


def _tables(schema: Stored) -> list[Stored]:
    """The encodings of the nodes' columns, of each kind's, and of the edges'."""
    return [own["columns"] for own in (schema, *schema["kinds"].values(), schema["edges"]) if own]


def write_out_schema(checkpoint: Stored) -> None:
    later = dict.fromkeys(("enrichment", "edges", "relations", "identities", "activity"))
    for schema in (state["schema"] for state in data_states(checkpoint)):
        write_out(schema, later | {"kinds": {}, "is_bipartite": False, "damps_weights": False})
        for columns in _tables(schema):
            write_out(columns, {"texts": {}, "tags": {}, "dates": {}})
            for text in columns["texts"].values():
                text["idf"] = text.pop("rarity")
                write_out(text, {"knows_scripts": False})
            for tags in columns["tags"].values():
                write_out(tags, {"unwraps": False})
            for dates in columns["dates"].values():
                write_out(dates, {"is_by_year": False, "placeholders": []})


def write_out_data_state(checkpoint: Stored) -> None:
    named = ("source", "target", "id", "weight", "time", "graph_id", "type", "task")
    told = dict.fromkeys(("header", "decimal", "sep", "encoding", "shape", "missing"))
    learned = ("marks", "units", "orders", "as_written", "kept_markers")
    for state in data_states(checkpoint):
        if "had_nodes" not in state:  # GraphEmbedder did not yet take a run's names of columns.
            is_weighted = state["schema"]["weight_unit"] is not None
            unnamed = dict.fromkeys(("source", "target", "id", "graph_id"))
            options = checkpoint[KEY].setdefault("estimator", {})
            write_out(options, unnamed | {"weight": is_weighted or None})
        write_out(state, {"roles": {}, "reading": {}, "had_nodes": True})
        write_out(state["roles"], dict.fromkeys(named) | {"edge_features": ()})
        write_out(state["reading"], told | {name: {} for name in learned})


def take_numbers_as_written(checkpoint: Stored) -> None:
    """Format 2 read a marker such as -999 as a number, and its models were trained on that."""
    for state in data_states(checkpoint):
        names = [*state["reading"]["orders"].get("features", ()), state["roles"]["weight"]]
        for columns in _tables(state["schema"]):
            names += [*columns["numbers"], *columns["categories"]]
        state["reading"]["as_written"] = {str(name): True for name in names if name is not None}


def write_out_coding(checkpoint: Stored) -> None:
    """Format 2 took integers as numbers. Only a set's name says that its inputs were degrees."""
    ours, width = checkpoint[KEY], checkpoint.get("hyper_parameters", {}).get("in_features")
    options = options_of(ours.get("config", {}), "data")
    coding = {"numbers": width, "code_counts": None, "max_degree": None}
    is_plain = not (options.get("dataset") or options.get("degree_features"))
    if width and is_plain and re.match("(?i)imdb-|reddit-|collab$", str(options.get("name"))):
        coding |= {"numbers": 0, "max_degree": width - 1}
    for state in (ours.get("data"), *checkpoint.values()):
        if width and isinstance(state, dict) and state.keys() == {"seed", "mode"}:
            state["coding"] = dict(coding)


def drop_unused_bypass(checkpoint: Stored) -> None:
    """Format 2 ignored a bypass that had no room. Its first layer then reads every feature."""
    options = checkpoint.get("hyper_parameters", {})
    first = checkpoint["state_dict"].get("encoder.layers.0.weight")
    if (
        first is not None
        and options.get("bypass_features")
        and len(first) == options["in_features"]
    ):
        options["bypass_features"] = 0


def name_method_s_module(checkpoint: Stored) -> None:
    """Format 2 kept the class's bare name. Only a run's config says whose class it was."""
    ours = checkpoint[KEY]
    module, _, name = ours.get("config", {}).get("model", {}).get("class_path", "").rpartition(".")
    ours["method_module"] = module if name == ours.get("method") else None


def drop_bypass_with_no_room(config: Stored) -> None:
    options = options_of(config, "model")
    if 4 * (options.get("bypass_features") or 0) > 3 * options.get("hidden_dim", float("inf")):
        options["bypass_features"] = 0


def binarise_cora_full(config: Stored) -> None:
    options = options_of(config, "data")
    if str(options.get("name")).lower() == "corafull":
        options["binarise"] = True


def _options_of_method(module: str | None, name: str | None) -> Stored | None:
    """The defaults for one of our methods. A user's class may not take them, and gets None."""
    if name not in _METHODS or (module or "aug_mae").partition(".")[0] != "aug_mae":
        return None
    return _METHOD_OPTIONS | (_AUTOENCODER_OPTIONS if name in _AUTOENCODERS else {})


def write_out_model_options(checkpoint: Stored) -> None:
    ours = checkpoint[KEY]
    if defaults := _options_of_method(ours["method_module"], ours.get("method")):
        write_out(checkpoint["hyper_parameters"], defaults)


def keep_subclass_s_heads(checkpoint: Stored) -> None:
    """Format 2 sized a subclass's heads by its own arguments, and always learned its projection."""
    ours, given = checkpoint[KEY], checkpoint.get("hyper_parameters", {})
    ours["heads_built_with"] = {}
    if _options_of_method(ours["method_module"], ours.get("method")) is None:
        sizes = {name: given.get(name) for name in ("hidden_dim", "num_layers")}
        sizes = {name: size for name, size in sizes.items() if isinstance(size, int) and size > 0}
        ours["heads_built_with"] = sizes | {"narrowing": "learned"}


def write_out_run_state(checkpoint: Stored) -> None:
    write_out(checkpoint[KEY], {"level": None})
    checkpoint[KEY]["schedules_by_step"] = False
    steps = checkpoint[KEY].pop("epoch_steps")
    checkpoint[KEY]["epoch_counts"] = dict.fromkeys(checkpoint[KEY]["epoch_sums"], steps)
    if "head" in checkpoint[KEY]:
        write_out(checkpoint[KEY], {"class_names": None, "labelled_kinds": None})
    if (geometry := checkpoint.get("callbacks", {}).get("GeometryMonitor")) is not None:
        write_out(geometry, {"is_current": False})


def write_out_config(config: Stored) -> None:
    module, _, name = (config.get("model") or {}).get("class_path", "").rpartition(".")
    write_out(options_of(config, "model"), _options_of_method(module, name) or {})
    module, _, name = (config.get("data") or {}).get("class_path", "").rpartition(".")
    if module.partition(".")[0] == "aug_mae" and name in _DATA_OPTIONS:
        write_out(options_of(config, "data"), _DATA_OPTIONS[name] | {"num_workers": 0})
