import ast
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from aug_mae import recipes
from support import REPOSITORY

# A part of the package imports only from those before it. The rest are leaves that all may use.
LAYERS = ["io", "storage", "recipes", "ops", "graph", "nn", "masking", "losses"]
LAYERS += ["methods", "ingest", "features", "data", "evaluation", "answers", "inference"]
LAYERS += ["callbacks", "report", "run", "estimator", "predictor", "benchmark", "cli"]


def test_the_wheel_finds_its_recipes_from_any_folder_and_claims_one_command():
    (wheel,) = WheelBuilder(str(REPOSITORY)).build(directory="dist", versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall("site")
    assert all(Path("site/aug_mae", name).is_file() for name in ("py.typed", "report/explorer.js"))
    (entry_points,) = Path("site").glob("*.dist-info/entry_points.txt")
    assert entry_points.read_text().count("=") == 1

    script = "from aug_mae import recipes as r; print(r.find('digits'), len(r.shipped()))"
    environment = os.environ | {"PYTHONPATH": str(Path("site").absolute())}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    recipe = Path("site/aug_mae/configs/node/digits.yaml").absolute()
    assert printed.strip() == f"{recipe} {len(recipes.shipped())}"


def test_imports_point_one_way():
    package = REPOSITORY / "src/aug_mae"
    for path in package.rglob("*.py"):
        own = path.relative_to(package).with_suffix("").parts[0]
        own = "graph" if own == "cutting" else own  # The two halves of one job.
        if own in ("__init__", "__main__"):
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("aug_mae"):
                used = node.module.split(".")[1:2] or [name.name for name in node.names]
                allowed = LAYERS[: LAYERS.index(own) + 1] if own in LAYERS else []
                assert set(used) & set(LAYERS) <= set(allowed), path


def test_no_test_imports_another():
    for path in (REPOSITORY / "tests").rglob("*.py"):
        assert not re.search(r"(?m)^\s*(from|import) test_", path.read_text("utf-8")), path
