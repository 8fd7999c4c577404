"""What each mechanism buys: five arms over paired seeds, in settings where both mechanisms act.

Each arm is one `aug-mae benchmark` call. Other arguments, such as --jobs, are passed on to it.
"""

import argparse
from pathlib import Path

from aug_mae.cli.main import main as aug_mae

# With the published settings the generator learns nothing on Cora, and the regulariser is tiny.
# Here the generator is small, free of weight decay and only lightly held to half the nodes, and the
# regulariser acts on the embeddings themselves. All arms share the narrower, shorter runs.
_BOTH_ACT = {
    "model.generator_dim": 64,
    "model.generator_weight_decay": 0,
    "model.ratio_weight": 0.05,
    "model.uniformity_head_dim": "null",
    "model.uniformity_weight": 0.01,
    "alpha.start": 0,
    "alpha.end": 0.6,
    "alpha.exponent": 1,
}
# As in the tuned recipes, where the generator is known to learn.
_CITATIONS = {
    "data.tfidf": "true",
    "model.hidden_dim": 256,
    "model.lr": 0.001,
    "model.generator": "gcn",
    "model.generator_dim": 32,
    "model.generator_layers": 1,
    "trainer.max_epochs": 100,
}
SETTINGS = {
    "cora": _CITATIONS | {"model.generator_lr": 0.002},
    "citeseer": _CITATIONS | {"model.generator_lr": 0.004},
    "mutag": {"model.uniformity_weight": 0.1},
    "imdb-binary": {
        "model.hidden_dim": 128,
        "model.lr": 0.0005,
        "model.generator_dim": 32,
        "model.generator_layers": 1,
        "model.generator_lr": 0.00015,
        "model.uniformity_weight": 0.1,
        "trainer.max_epochs": 10,
    },
}
_NO_MASKS, _NO_REGULARISER = {"model.adversarial": "false"}, {"model.uniformity_weight": 0}
ARMS = {
    "GraphMAE": _NO_MASKS | _NO_REGULARISER,
    "uniformity": _NO_MASKS,
    "adversarial, fixed alpha": _NO_REGULARISER | {"alpha.start": 0.3, "alpha.end": 0.3},
    "adversarial, easy to hard": _NO_REGULARISER,
    "everything": {},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=list(SETTINGS), choices=SETTINGS)
    parser.add_argument("--out", default=str(Path(__file__).parents[1] / "records/ablation.jsonl"))
    options, rest = parser.parse_known_args()
    for name in options.sets:
        for arm, changes in ARMS.items():
            settings = _BOTH_ACT | SETTINGS[name] | changes | {"probe.baselines": "false"}
            pairs = [f"{key}={value}" for key, value in settings.items()]
            label = f"--label=ablation: {arm}"
            aug_mae(["benchmark", name, label, f"--out={options.out}", *rest, "--set", *pairs])
