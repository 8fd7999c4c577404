"""Random numbers as a function of where a run stands.

Every step and every shuffle derives its seed from the run's seed and its own position. So a
resumed run draws what the uninterrupted one would have, ranks differ from each other, and
evaluation cannot disturb training.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def seeded(*position: int, device: torch.device | None = None) -> Iterator[None]:
    """Run a block on torch's generators seeded from `position`, then put their state back."""
    seed = int(np.random.SeedSequence(position).generate_state(1, np.uint64)[0])
    devices = [device] if device is not None and device.type == "cuda" else []
    with torch.random.fork_rng(devices, device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        for gpu in devices:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield
