"""A record of each finished run: a line of a study's JSONL file, or a JSON file in a folder."""

import hashlib
import json
import platform
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from aug_mae import __version__, recipes
from aug_mae.errors import InputError, first_line
from aug_mae.storage.atomic import write_text
from aug_mae.storage.locks import holding, lock_at
from aug_mae.storage.migrations import require_known_version
from aug_mae.storage.run_folder import RunFolder

Record = dict[str, Any]

FORMAT_VERSION = 1
_LIBRARIES = ("torch", "lightning", "torch-geometric", "scikit-learn")
# Paths say where the data lay and not what was run, and records get shared.
_PATHS = ("data.root", "data.edges", "data.nodes", "data.features", "data.molecules")


@dataclass(frozen=True)
class Variant:
    """A recipe with some options changed."""

    recipe: str
    changes: tuple[str, ...] = ()
    label: str | None = None

    @property
    def path(self) -> Path:
        return recipes.find(self.recipe)

    @property
    def name(self) -> str:
        shipped = {path.resolve(): name for name, path in recipes.shipped().items()}
        name = shipped.get(self.path.resolve(), self.path.stem)
        suffix = self.label or " ".join(c for c in self.changes if not c.startswith(_PATHS))
        return f"{name} ({suffix})" if suffix else name

    @property
    def names_devices(self) -> bool:
        """Whether it may start more processes, or choose its own GPU."""
        options = {
            *recipes.flatten(recipes.read(self.path)),
            *(c.split("=")[0] for c in self.changes),
        }
        chosen = {"config", "trainer", "trainer.devices", "trainer.strategy", "trainer.num_nodes"}
        return bool(options & chosen)

    @property
    def key(self) -> str:
        """Changes with the settings, so that an edited recipe's old record does not count."""
        settings = json.dumps([recipes.read(self.path), sorted(self.changes)], sort_keys=True)
        stem = re.sub(r"[^\w.]+", "-", self.name).strip("-")[:80]
        return f"{stem}-{hashlib.sha256(settings.encode()).hexdigest()[:6]}"


def make_record(variant: Variant, run: RunFolder, threads: int, seconds: float) -> Record:
    config, scores = recipes.flatten(run.read_config()), run.read_results()
    del scores["format_version"]
    return {
        "format_version": FORMAT_VERSION,
        "name": variant.name,
        "key": variant.key,
        "changes": [change for change in variant.changes if not change.startswith(_PATHS)],
        "seed": config["seed_everything"],
        "scores": scores,
        "seconds": round(seconds, 1),
        "threads": threads,
        "hardware": hardware(),
        "versions": {
            "aug-mae": __version__,
            "python": platform.python_version(),
            **{library: version(library) for library in _LIBRARIES},
        },
        "config": {k: v for k, v in config.items() if v is not None and k not in _PATHS},
    }


def is_study(place: Path) -> bool:
    return place.suffix == ".jsonl"


def write_record(place: Path, record: Record) -> None:
    if not is_study(place):
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
        path = place / record["key"] / f"seed-{record['seed']}.json"
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    with holding(lock_at(place.with_name(f".{place.name}.lock"))):  # Commands may share a study.
        earlier = place.read_text(encoding="utf-8").splitlines() if place.exists() else []
        write_text(place, "\n".join([*earlier, json.dumps(record), ""]))


def read_records(place: Path) -> list[Record]:
    """Those of one study, or all in a folder, by variant and seed."""
    paths = [place] if is_study(place) else [*place.glob("*/seed-*.json"), *place.glob("*.jsonl")]
    records = [record for path in paths if path.exists() for record in _read(path)]
    return sorted(records, key=lambda record: (record["key"], record["seed"]))


def _read(path: Path) -> list[Record]:
    content = path.read_bytes()
    try:
        records = list(map(json.loads, content.splitlines() if is_study(path) else [content]))
        versions = [record["format_version"] for record in records if record["key"]]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} holds no records ({first_line(error)}). Move it.") from error
    for found in versions:
        require_known_version(found, str(path))
    return records


def hardware() -> str:
    import torch  # Seconds to load, and a table of finished runs does not need it.

    name = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        name = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return f"{name}, {torch.cuda.get_device_name()}" if torch.cuda.is_available() else name
