"""Finding and reading recipes. Imports nothing slow."""

import json
import math
import re
from functools import cache
from pathlib import Path
from typing import Any, Literal

import yaml

from aug_mae.errors import InputError, first_line, suggestion
from aug_mae.storage import migrations

_PACKAGE = Path(__file__).parent
# Inside the package in a wheel, at the top of the repository in a checkout.
ROOT = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parents[1] / "configs"
_LEVELS = {"node", "graph"}
_OURS_ALONE = re.compile("generator|ratio_|uniformity_")


@cache
def shipped() -> dict[str, Path]:
    """The bundled configs by name: `cora` for a published recipe, else like `overlays/ddp`.

    That of `baselines/METHOD/DATASET` has no file. `read` and `as_option` put it together.
    """
    names = {}
    for path in sorted(ROOT.rglob("*.yaml")):
        relative = path.relative_to(ROOT).with_suffix("")
        if relative.parts[0] == "baselines":
            levels = _LEVELS & read(path).keys()
            for dataset in (
                p for level in sorted(levels) for p in sorted((ROOT / level).iterdir())
            ):
                names[f"{relative.as_posix()}/{dataset.stem}"] = ROOT / relative / dataset.name
        elif relative.parts[0] != "sweeps":
            names[path.stem if relative.parts[0] in _LEVELS else relative.as_posix()] = path
    return names


def find(name: str) -> Path:
    """A file of that path if there is one, else the bundled config that the name stands for."""
    if (path := Path(name).expanduser()).is_file() or _is_composed(path):
        return path
    key = name.lower().removeprefix("configs/")
    if "/" in name:  # A missing `cora.yaml` of the user's own must not become ours.
        key = key.removesuffix(".yaml").removeprefix("node/").removeprefix("graph/")
    known = shipped()
    if key in known:
        return known[key]
    published = ", ".join(known_name for known_name in known if "/" not in known_name)
    raise InputError(
        f"{name} is neither a file nor a recipe.{suggestion(key, known)} Recipes: {published}."
    )


def as_option(path: Path) -> str:
    """What `--config` takes for it."""
    config = read(path)
    is_changed = migrations.upgrade_config(config, str(path))
    is_bundled = path.resolve().is_relative_to(ROOT.resolve())  # It may draw on other files.
    return json.dumps(config) if is_changed or is_bundled else str(path)


def _is_composed(path: Path) -> bool:
    return path.parent.parent == ROOT / "baselines" and path in shipped().values()


def _compose(method: dict[str, Any], dataset: str) -> dict[str, Any]:
    """The dataset's data and probe, the method's settings for its level, then the dataset's own."""
    published = read(path := shipped()[dataset])
    config: dict[str, Any] = {
        name: published[name] for name in ("data", "trainer", "probe") if name in published
    }
    options, settings = {}, method[path.parent.name]
    if settings == "published":
        own = published["model"]["init_args"]
        options, settings = {k: v for k, v in own.items() if not _OURS_ALONE.match(k)}, {}
    for key, value in (settings | method.get("datasets", {}).get(dataset, {})).items():
        section, _, name = key.rpartition(".")
        part = config[section].get("init_args", config[section]) if section else options
        part[name] = value
    options = {name: value for name, value in options.items() if value is not None}
    return {"model": {"class_path": method["class_path"], "init_args": options}, **config}


def read(path: Path) -> dict[str, Any]:
    if _is_composed(path):
        return _compose(read(path.parent.with_suffix(".yaml")), path.stem)
    try:
        config = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}.") from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = "" if mark is None else f" at line {mark.line + 1}"
        problem = getattr(error, "problem", None) or first_line(error)
        raise InputError(f"{path} is not valid YAML{place}: {problem}.") from error
    if not isinstance(config, dict):
        raise InputError(f"{path} must hold sections such as model:, data: and trainer:.")
    is_alias = path.parent.resolve() == (ROOT / "tuned").resolve() and "same_as" in config
    return read(ROOT / f"{config['same_as']}.yaml") if is_alias else config


def flatten(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Options under their command-line names, such as `model.mask_rate`."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat |= flatten(value, prefix if key == "init_args" else f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def data_name(options: dict[str, Any]) -> str:
    """What to call the data of a flattened config. A `dataset` takes the place of `name`."""
    own = options.get("data.dataset.class_path", "").rpartition(".")[2]
    if files := options.get("data.edges") or options.get("data.molecules"):
        return Path(files[0] if isinstance(files, list) else files).name
    return own or options.get("data.name") or "data"


def embedding_recipe(
    kind: Literal["node", "graph", "molecules"], dim: int | None
) -> dict[str, Any]:
    """The defaults for a user's own data, at the width `dim` if that is given."""
    recipe = read(ROOT / "embed" / f"{kind}.yaml")
    if dim is not None:
        model = recipe["model"]["init_args"]
        model["num_heads"] = math.gcd(model.get("num_heads", 1), dim)  # If GAT is chosen.
        # Only the output narrows: the layers need their width to rebuild the features.
        model |= {"embedding_dim": dim, "hidden_dim": max(model["hidden_dim"], dim)}
    return recipe
