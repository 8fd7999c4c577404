"""Every example in the README and the manual, page by page, in short runs.

Those that name a benchmark set or W&B need a download or a server, and are left out.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from support import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?ms)^```(bash|python|yaml)\n(.*?)^```")
NEEDS_NETWORK = re.compile(
    r"(?i)cora|citeseer|pubmed|mutag|imdb|proteins|collab|reddit|table/|wandb"
)
SHORT = {
    "embed": ["--epochs=2"],
    "fit": ["--trainer.max_epochs=2", "--probe.epochs=2"],
    "finetune": ["--trainer.max_epochs=2"],
    "benchmark": ["--seeds=1", "--set", "trainer.max_epochs=1", "probe.epochs=1"],
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings]


def run_command(cli, line):
    program, *words = shlex.split(line, comments=True)
    if program == "make":
        assert re.search(rf"(?m)^{words[0]}:", (REPOSITORY / "Makefile").read_text())
    elif program == "python":  # A benchmark, which takes minutes.
        assert (REPOSITORY / words[0]).is_file()
    else:
        assert program in ("aug-mae", "lightning")
        cli(*words, *SHORT.get(words[0], []) * ("--checkpoint" not in words))


def run_python(code, names):
    """A block that begins with a file's name is that file."""
    if named := re.match(r"# (\w+\.py)\n", code):
        Path(named[1]).write_text(code)
    else:
        exec(re.sub(r"max_epochs=\d+", "max_epochs=2", code), names)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_a_page_s_examples_run(page, cli, monkeypatch):
    shutil.copytree(REPOSITORY / "examples", "examples")
    monkeypatch.setattr(sys, "path", [*sys.path])
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if NEEDS_NETWORK.search(code):
            continue
        if language == "bash":
            for line in filter(None, code.replace("\\\n", " ").splitlines()):
                run_command(cli, line)
        elif language == "python":
            run_python(code, names)
        else:
            Path("example.yaml").write_text(code)
            run_command(cli, "aug-mae fit --config digits --config example.yaml")
