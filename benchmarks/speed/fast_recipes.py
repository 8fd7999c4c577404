"""Each fast recipe's training time as a share of the published one's, timed side by side.

Both run a few epochs in one process. Their median times an epoch are scaled to their full lengths.
"""

import time

import numpy as np
from lightning.pytorch.callbacks import LambdaCallback

from aug_mae import recipes
from aug_mae.run.config import configure
from aug_mae.run.training import assemble, make_trainer, quieten_lightning
from benchmarks.measuring import machine

EPOCHS = {"cora": 12, "citeseer": 12, "pubmed": 3}


def full_seconds(recipe: str, epochs: int) -> float:
    settings = recipes.read(recipes.find(recipe))
    run, stamps = assemble(configure(settings, "--trainer.enable_progress_bar=false")), []
    clock = LambdaCallback(on_train_epoch_end=lambda *_: stamps.append(time.process_time()))
    trainer = make_trainer(run.parts, [run.parts.alpha, clock], alone=True, max_epochs=epochs)
    trainer.fit(run.model, datamodule=run.data)
    return float(np.median(np.diff(stamps))) * settings["trainer"]["max_epochs"]


if __name__ == "__main__":
    quieten_lightning()
    print(machine())
    for name, epochs in EPOCHS.items():
        slow, fast = (full_seconds(recipe, epochs) for recipe in (name, f"fast/{name}"))
        print(f"{name}: {fast:,.0f} s against {slow:,.0f} s, {slow / fast:.1f} times as fast")
