"""Runs that release 0f06552 stopped halfway. Each must read, embed and resume as it did."""

import hashlib
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from aug_mae import FileDataModule
from aug_mae.storage.checkpoint import KEY, read_checkpoint
from support import REPOSITORY

FIXTURES = REPOSITORY / "tests/stored"
CASES = sorted(path.stem for path in (FIXTURES / "format-2-release").glob("*.npz"))


@pytest.fixture(autouse=True)
def stored(isolated, monkeypatch):
    shutil.copytree(FIXTURES / "format-2-release", ".", dirs_exist_ok=True)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


@pytest.mark.parametrize("name", CASES)
def test_the_files_become_the_matrix_that_the_model_was_trained_on(name):
    options = yaml.safe_load(Path(name, "config.yaml").read_text())["data"]["init_args"]
    data = FileDataModule(options["edges"], options["nodes"], ignore=["team"] * (name == "markers"))
    data.load_state_dict(read_checkpoint(Path(name, "checkpoints/last.ckpt"))[KEY]["data"])
    np.testing.assert_allclose(data.graph.x, np.load(f"{name}.npz")["inputs"], atol=1e-3)


@pytest.mark.parametrize("name", CASES)
def test_a_stopped_run_embeds_as_it_did_and_resumes_to_the_same_end(name, cli):
    last, expected = f"{name}/checkpoints/last.ckpt", np.load(f"{name}.npz")
    cli("predict", f"--ckpt_path={last}", "--out=z.npz")
    np.testing.assert_allclose(np.load("z.npz")["embeddings"], expected["stopped"], atol=1e-3)
    cli("fit", f"--ckpt_path={last}")
    cli("predict", f"--ckpt_path={last}", "--out=z.npz")
    np.testing.assert_allclose(np.load("z.npz")["embeddings"], expected["resumed"], atol=1e-3)


def test_no_stored_file_has_changed():
    """They stand for what users have. Add new ones to SHA256SUMS, and never make one again."""
    lines = (FIXTURES / "SHA256SUMS").read_text().splitlines()
    recorded = {name: digest for digest, name in map(str.split, lines)}
    found = {
        path.relative_to(FIXTURES).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in FIXTURES.glob("format-*/**/*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert found == recorded
