"""Whether our departures from the authors' program explain the graph sets that miss.

Runs the published recipes with that program's mixing of masks, its path for the generator's
gradient, and no regulariser. Other arguments, such as --seeds, go to `aug-mae benchmark`.
"""

import argparse
import os
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric.data import Data

from aug_mae import AugMAE
from aug_mae.cli.main import main as aug_mae
from aug_mae.masking import Mask, draw_substitutes, sample_mask
from aug_mae.ops.rows import to_dense

ROOT = Path(__file__).resolve().parents[2]
SETS = ("mutag", "imdb-binary", "imdb-multi")
LABEL = "as released"


class AsReleased(AugMAE):
    """For the graph recipes, which have a generator and drop no edges."""

    def draw_mask(self, graph: Data) -> tuple[Mask, Tensor]:
        adversarial = self.generator(graph)
        spared = (1 - (1 - self.alpha) * self.mask_rate) * (1 - self.alpha * adversarial)
        return sample_mask(1 - spared, self.gumbel_temperature), adversarial

    def encode_masked(self, graph: Data, mask: Mask) -> Tensor:
        # Not `corrupt`: it gives the same values, but the substitutes enter its mask's gradient.
        x = to_dense(graph.features)
        rows = draw_substitutes(len(x), self.replace_rate if self.training else 0, self.device)
        kept, substitutes = (1 - mask.values[:, None]) * x, torch.cat([x, self.token])[rows]
        corrupted = torch.where(mask.is_visible[:, None], kept, substitutes)
        return self.encoder(corrupted, graph.adjacency)

    def reconstruction_loss(self, graph: Data, mask: Mask, z: Tensor) -> Tensor:
        return super().reconstruction_loss(graph, Mask(mask.values.detach()), z)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS)
    parser.add_argument("--out", default=str(ROOT / "benchmarks/records/departures.jsonl"))
    options, rest = parser.parse_known_args()
    # Each run is a new process, which imports the model from this file.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.getenv("PYTHONPATH")]))
    changes = [
        "model=benchmarks.paper.as_released.AsReleased",
        "model.uniformity_weight=0",
        "probe.baselines=false",
    ]
    rest += [f"--label={LABEL}", f"--out={options.out}", "--set", *changes]
    aug_mae(["benchmark", *options.sets, *rest])
