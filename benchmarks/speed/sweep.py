"""A grid of twelve short runs in one `aug-mae benchmark`, beside the same as twelve commands."""

import tempfile
from itertools import product

from benchmarks.measuring import machine, watch_python

SHORT = ["trainer.max_epochs=10", "probe.epochs=30"]
GRID = {"model.mask_rate": ["0.3", "0.5", "0.7"], "model.lr": ["0.001", "0.002", "0.005", "0.01"]}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        grid = [f"{name}={','.join(values)}" for name, values in GRID.items()]
        options = ["--seeds=1", f"--out={folder}/grid", "--set", *SHORT, "--grid", *grid]
        together, apart = watch_python("-m", "aug_mae", "benchmark", "digits", *options)[0], 0.0
        for run, values in enumerate(product(*GRID.values())):
            own = [*SHORT, *map("{}={}".format, GRID, values), f"run_dir={folder}/{run}"]
            options = ["--config=digits", *(f"--{option}" for option in own)]
            apart += watch_python("-m", "aug_mae", "fit", *options)[0]
    print(machine(), f"{together:.0f} s against {apart:.0f} s: {together / apart:.2f}", sep="\n")
