"""Short runs that are stopped and resumed."""

import json
import os

import pandas as pd
import pytest

from support import QUICK, assert_identical, checkpoint, results

RESUME = ["fit", "--run_dir", "run", "--ckpt_path", "run/checkpoints/last.ckpt"]
GRAPHS = ["--config=mutag", "--data.batch_size=8", "--trainer.max_epochs=3", "--model.num_layers=2"]
GRAPHS += ["--probe.baselines=false", "--probe.score_test=false"]
SAMPLED = [*QUICK, "--data.mode=sampled", "--data.batch_size=32", "--data.batches_per_epoch=3"]
CLUSTERS = [*QUICK, "--data.mode=clusters"]


def callback(name, /, **options):
    spec = [{"class_path": f"interrupting.{name}", "init_args": options}]
    return f"--trainer.callbacks={json.dumps(spec)}"


def interrupt(cli, *args, **position):
    with pytest.raises(SystemExit) as stop:
        cli("fit", callback("SignalAt", **position), *args, "--run_dir=run")
    os.environ["RESUMING"] = "1"
    return stop.value.code


def assert_same_run(first, second):
    for part in ("state_dict", "optimizer_states"):
        assert_identical(checkpoint(first)[part], checkpoint(second)[part])
    pd.testing.assert_frame_equal(
        *(pd.read_csv(f"{f}/metrics.csv") for f in (first, second)), check_exact=True
    )
    assert results(first) | {"train/seconds": 0} == results(second) | {"train/seconds": 0}
