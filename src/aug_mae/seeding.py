"""Random numbers as a function of where a run stands.

Every step and every shuffle derives its seed from the run's seed and its own position. So a
resumed run draws what the uninterrupted one would have, ranks differ from each other, and
evaluation cannot disturb training.
"""

from contextlib import AbstractContextManager

import numpy as np
import torch


class RandomState(AbstractContextManager["RandomState"]):
    """A copy of the state of torch's generators, which the end of a `with` block puts back.

    A step that fails abandons its copy. `fork_rng` would then put the state back whenever it is
    garbage-collected, which may be in the middle of another run.
    """

    def __init__(self, device: torch.device | None = None) -> None:
        gpus = [device] if device is not None and device.type == "cuda" else []
        self.cpu = torch.get_rng_state()
        self.gpus = {gpu: torch.cuda.get_rng_state(gpu) for gpu in gpus}

    def restore(self) -> None:
        torch.set_rng_state(self.cpu)
        for gpu, state in self.gpus.items():
            torch.cuda.set_rng_state(state, gpu)

    def __exit__(self, *_: object) -> None:
        self.restore()


def seeded(*position: int, device: torch.device | None = None) -> RandomState:
    """Seed torch's generators from `position`, and return the state that they had."""
    before = RandomState(device)
    seed = int(np.random.SeedSequence(position).generate_state(1, np.uint64)[0])
    torch.default_generator.manual_seed(seed)
    for gpu in before.gpus:
        with torch.cuda.device(gpu):
            torch.cuda.manual_seed(seed)
    return before
