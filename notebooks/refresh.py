"""Run the notebooks again and store their outputs, without logs, which name the machine's paths."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parent

if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.ipynb")):
        notebook, place = nbformat.read(path, as_version=4), {"metadata": {"path": FOLDER}}
        NotebookClient(notebook, record_timing=False, resources=place).execute()
        for cell in (own for own in notebook.cells if own.cell_type == "code"):
            cell.outputs = [own for own in cell.outputs if own.get("name") != "stderr"]
        nbformat.write(notebook, path)
