"""What only Windows does: files that are in use, names that it forbids, and its shell."""

import os
from pathlib import Path

import pytest

from aug_mae.storage.run_folder import RunFolder
from support import EXAMPLES

pytestmark = pytest.mark.skipif(os.name != "nt", reason="needs Windows")

EMBED = ["embed", f"--edges={EXAMPLES / 'edges.csv'}", "--epochs=1"]


def test_an_output_that_a_spreadsheet_has_open_is_refused_before_training(cli):
    import _winapi as api

    Path("z.csv").write_text("old")
    others_may_read = 1
    handle = api.CreateFile("z.csv", api.GENERIC_WRITE, others_may_read, 0, api.OPEN_EXISTING, 0, 0)
    assert "no program has the file open" in cli.error(*EMBED, "--out=z.csv")
    api.CloseHandle(handle)
    assert list(Path().iterdir()) == [Path("z.csv")]
    assert Path("z.csv").read_text() == "old"


def test_a_forbidden_name_is_refused_before_training(cli):
    assert "Choose another path" in cli.error(*EMBED, "--out=what?.csv")
    assert not list(Path().iterdir())


def test_the_command_that_resumes_a_run_has_double_quotes_or_none():
    assert r"--run_dir runs\a --" in RunFolder(Path("runs/a")).resume_command
    assert r'--run_dir "my runs\a" --' in RunFolder(Path("my runs/a")).resume_command
