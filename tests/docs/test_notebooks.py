import nbformat
import pytest
from nbclient import NotebookClient

from support import REPOSITORY

FOLDER = REPOSITORY / "notebooks"


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.glob("*.ipynb")))
def test_a_notebook_runs_and_writes_nothing(name):
    notebook, before = nbformat.read(FOLDER / name, as_version=4), set(FOLDER.iterdir())
    (settings,) = (cell for cell in notebook.cells if "\nEPOCHS = " in cell.source)
    settings.source += "\nEPOCHS = 10"
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": FOLDER}}).execute()
    shown = [output.output_type for cell in notebook.cells for output in cell.get("outputs", [])]
    assert "execute_result" in shown
    assert set(FOLDER.iterdir()) == before
