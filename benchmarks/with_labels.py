"""What an encoder scores once it is trained on the labels, as `aug-mae finetune` trains it."""

import copy

import numpy as np
from lightning.pytorch import Trainer

from aug_mae.callbacks.best import KeepBest
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.inference.fair_scoring import FairScorer
from aug_mae.methods import FineTune, Method
from aug_mae.run.fine_tuning import FINE_TUNING_EPOCHS
from aug_mae.seeding import seeded

QUIET = {
    "logger": False,
    "num_sanity_val_steps": 0,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


def scores_with_labels(backbone: Method, scorer: FairScorer, seed: int) -> dict[str, float]:
    """Means over the scorer's splits, each at its best validation epoch."""
    found = []
    for split in scorer.splits:
        data = MemoryDataModule(scorer.graph.with_split(split), seed=seed)
        best = KeepBest(f"val/{scorer.metric}")
        with seeded(seed):
            model = FineTune(copy.deepcopy(backbone), int(scorer.graph.y.max()) + 1)
        trainer = Trainer(max_epochs=FINE_TUNING_EPOCHS, devices=1, callbacks=[best], **QUIET)
        trainer.fit(model, datamodule=data)
        found.append(best.scores | trainer.test(model, datamodule=data, verbose=False)[0])
    return {name: float(np.mean([scores[name] for scores in found])) for name in found[0]}
