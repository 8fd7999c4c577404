import io
import json
import re
import shutil
import statistics
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

from aug_mae import AugMAE, recipes
from aug_mae.benchmark.runner import Runner
from aug_mae.benchmark.workers import Worker, cards_for
from aug_mae.cli.main import main
from aug_mae.masking import Mask
from benchmarks import results as results_pages
from benchmarks.paper.as_released import AsReleased
from benchmarks.speed.stock_pyg import StockAugMAE
from support import QUICK, REPOSITORY, community_graph, results

SETTINGS = ["--set", *(option.removeprefix("--") for option in QUICK[1:]), "--label=short"]


@pytest.mark.slow
def test_records_make_the_table_and_only_missing_runs_are_done_again(cli, monkeypatch):
    command = ["benchmark", "digits", "--out=out", "--jobs=2", *SETTINGS]
    cli(*command, "--seeds=1")
    (first,) = Path("out").glob("*/seed-0.json")
    written, started = first.read_bytes(), []

    def fit_in_this_process(self, variant, seed, folder):
        started.append(seed)
        if started.count(1) == 1 == seed:
            return "a passing fault"
        return main(["fit", *QUICK, f"--seed_everything={seed}", f"--run_dir={folder.path}"])

    monkeypatch.setattr(Runner, "_fit", fit_in_this_process)
    assert "1 runs failed" in cli.error(*command, "--seeds=3", "--jobs=1")
    cli(*command, "--seeds=3", "--jobs=1")
    assert started == [1, 2, 1]
    assert first.read_bytes() == written

    records = [json.loads(path.read_text()) for path in sorted(first.parent.iterdir())]
    assert [record["seed"] for record in records] == [0, 1, 2]
    assert all(r["hardware"] and r["versions"]["torch"] and r["seconds"] > 0 for r in records)
    scores = [100 * record["scores"]["test/accuracy"] for record in records]
    row = Path("out/table.md").read_text("utf-8").splitlines()[-1]
    assert row.startswith("| digits (short) |")
    assert f"| {statistics.mean(scores):.1f} ± {statistics.stdev(scores):.1f} |" in row


@pytest.mark.slow
def test_a_grid_shares_one_process_and_is_compared_seed_by_seed(cli, monkeypatch):
    started, start = [], Worker._start
    monkeypatch.setattr(Worker, "_start", lambda *args: started.append(1) or start(*args))
    grid = ["--grid", "model.mask_rate=0.3,0.7", "data.fanouts=[2,3]"]
    printed = cli("benchmark", "digits", "--out=all.jsonl", "--seeds=3", *SETTINGS, *grid)
    assert len(started) == 1

    records = [json.loads(line) for line in Path("all.jsonl").read_text().splitlines()]
    scores = 100 * np.reshape([record["scores"]["test/accuracy"] for record in records], (2, 3))
    interval = stats.ttest_rel(scores[1], scores[0]).confidence_interval()
    row = printed.splitlines()[-1].split(" | ")
    assert "mask_rate=0.7" in row[0]
    assert row[3].startswith(f"{np.mean(interval):+.1f} ± {np.ptp(interval) / 2:.1f}")

    cli("fit", *QUICK, "--model.mask_rate=0.7", "--seed_everything=2", "--run_dir=alone")
    assert results("alone")["test/accuracy"] == records[-1]["scores"]["test/accuracy"]


@pytest.mark.parametrize("grid", [["model.lr"], ["model.lr=1,"], ["model.lr=1", "model.lr=2"]])
def test_a_wrong_grid_is_refused(cli, grid):
    assert "--grid" in cli.error("benchmark", "digits", "--grid", *grid)


def test_a_failed_run_gives_its_error():
    worker = Worker(threads=1, card=None)
    assert "Unknown command" in worker.run(["unfit"], {}, is_alone=False)
    assert worker.run(["--version"], {}, is_alone=False) is None
    assert worker.run(["--version"], {}, is_alone=True) is None


def test_jobs_take_the_visible_cards_in_turn(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert cards_for(3) == ["0", "1", "0"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,2")
    assert cards_for(3) == ["5", "2", "5"]


def test_a_study_is_one_file_with_a_line_for_each_run(cli, monkeypatch):
    def fit_in_this_process(self, variant, seed, folder):
        return main(["fit", *QUICK, f"--seed_everything={seed}", f"--run_dir={folder.path}"])

    monkeypatch.setattr(Runner, "_fit", fit_in_this_process)
    for seeds in (1, 2):
        printed = cli("benchmark", "digits", "--out=all/study.jsonl", f"--seeds={seeds}")
    lines = Path("all/study.jsonl").read_text().splitlines()
    assert [json.loads(line)["seed"] for line in lines] == [0, 1]
    assert printed.endswith(cli("benchmark", "--out=all"))


@pytest.mark.parametrize("name", ["cora", "imdb-binary"])
def test_the_speed_baseline_has_our_size_and_learns(name):
    options = recipes.read(recipes.find(name))["model"]["init_args"] | {
        "hidden_dim": 16,
        "lr": 0.01,
    }
    stock, ours = StockAugMAE(16, options), AugMAE(16, **options)
    assert sum(p.numel() for p in stock.parameters()) == sum(p.numel() for p in ours.parameters())
    data = community_graph().to_data()
    data.edge_index = data.edge_index.long()
    losses = [stock.step(data, 0.5) for _ in range(20)]
    assert losses[-1] < 0.7 * losses[0]


def test_the_docs_tables_are_those_of_the_records():
    for path, text in results_pages.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `make results`"


def test_the_released_variant_unites_masks_and_learns_through_visible_nodes_alone():
    torch.manual_seed(0)
    model = AsReleased(16, encoder="gin", hidden_dim=16, mask_rate=0.8).eval()
    model.token.data.normal_()
    graph = model.prepare(community_graph().to_data())
    draws = [model.draw_mask(graph) for _ in range(200)]
    random, adversarial = 0.5 * 0.8, 0.5 * draws[0][1].mean().item()
    rate = torch.stack([mask.values for mask, _ in draws]).mean().item()
    assert rate == pytest.approx(random + adversarial - random * adversarial, abs=0.02)

    mask = Mask(draws[0][0].values.detach().requires_grad_())
    z = model.encode_masked(graph, mask)
    torch.testing.assert_close(z, AugMAE.encode_masked(model, graph, mask))
    model.reconstruction_loss(graph, mask, z).backward()
    assert mask.values.grad[mask.is_visible].any()
    assert not mask.values.grad[~mask.is_visible].any()


def test_the_table_is_printed_to_an_output_that_lacks_its_characters(monkeypatch):
    shutil.copy(REPOSITORY / "benchmarks/records/published.jsonl", "study.jsonl")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "ascii"))
    main(["benchmark", "--out=study.jsonl"])
    assert re.search(rb"\| cora \|.* \? ", printed.getvalue())  # In place of the plus-minus sign.
