import re
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest

from support import EXAMPLES, REPOSITORY

PATHS = sorted((REPOSITORY / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)


def code_cells(path):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]


@each_notebook
def test_a_notebook_runs_and_writes_nothing(path, monkeypatch):
    shutil.copytree(EXAMPLES, "examples")
    Path("notebooks").mkdir()
    monkeypatch.chdir("notebooks")
    plt.switch_backend("agg")
    names = {}
    for cell in code_cells(path):
        exec(re.sub(r"(?m)^EPOCHS = \d+", "EPOCHS = 10", cell.source), names)
    plt.close("all")
    assert names["EPOCHS"] == 10
    assert not list(Path().iterdir())


@each_notebook
def test_a_notebook_shows_its_outputs_when_opened(path):
    cells = code_cells(path)
    assert all(cell.execution_count for cell in cells)
    kinds = {output.get("name", output.output_type) for cell in cells for output in cell.outputs}
    assert "execute_result" in kinds
    assert not kinds & {"stderr", "error"}
