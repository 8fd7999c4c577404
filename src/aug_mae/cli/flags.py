"""Spelling the arguments in a message as the running command's flags."""

import ast
import json
import re

from aug_mae.errors import command_line
from aug_mae.options import DATA_OPTIONS, names_of

_TOP_LEVEL = {
    "run_dir",
    "ckpt_path",
    "warm_start",
    "out",
    "config",
    "predictions",
    "figures",
    "names",
    "exact_ids",
}
_MODEL = {"lr", "gradient_clip", "adversarial", "uniformity_weight", "edge_dim"}
_MODEL |= {"static_shapes", "compile_step", "replay", "encoder", "decoder", "generator"}
_DATA = {"batch_size", "root", "tfidf", "rescale", "holdout_edges", "dataset", "store"}
# Options of the data that `embed` has as flags of its own.
_READING = {"edges", "nodes", "features", "molecules", "smiles", "mode", *names_of(*DATA_OPTIONS)}
_EMBED_ONLY = {"checkpoint", "links", "similar", "top", "errors", "dim", "clusters", "num_clusters"}


def as_flags(message: str, command: str) -> str:
    """`header=False` becomes --no-header for embed, and --data.header false for fit."""

    def spell(match: re.Match[str]) -> str:
        name, value = match[1], match[2]
        if name in _TOP_LEVEL | _EMBED_ONLY or (name in _READING and command == "embed"):
            if value in ("True", "False") and command == "embed":
                return f"--{name}" if value == "True" else f"--no-{name}"
            flag = f"--{name}"
        elif name in _MODEL | _DATA | _READING:
            flag = f"{'model' if name in _MODEL else 'data'}.{name}"
            flag = flag if command == "embed" else f"--{flag}"  # embed takes them in a --config.
        else:
            return match[0]
        if value is None:
            return flag
        if value.startswith("["):
            items = list(map(str, ast.literal_eval(value)))
            return command_line([flag, *(items if command == "embed" else [json.dumps(items)])])
        value = value.lower() if value in ("True", "False") else value
        return f"{flag} " + re.sub(r"^'([\w.,-]+)'$", r"\1", value)

    return re.sub(r"`(\w+)(?:=([^`]+))?`", spell, message)
