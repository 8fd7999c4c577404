"""Where a recipe's training time goes on the CPU, by torch operation."""

import argparse
import time
from collections import Counter
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from aug_mae import AlphaSchedule, AugMAE
from benchmarks.measuring import bare_trainer, machine
from benchmarks.speed.recipes import load


class OperationClock(TorchDispatchMode):
    """torch's own profiler fragments the heap, and then mostly measures page faults."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: Counter[str] = Counter()
        self.multiplications = 0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        start = time.perf_counter()
        out = op(*args, **kwargs or {})
        self.seconds[name := op.overloadpacket.__name__] += time.perf_counter() - start
        if name == "mm":
            self.multiplications += out.numel() * args[0].shape[1]
        return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--rows", type=int, default=8)
    options = parser.parse_args()
    recipe, data = load(options.recipe)
    model = AugMAE(data.num_features, **recipe["model"]["init_args"])
    batches = min(options.steps, len(data.train_dataloader()))
    epochs, schedule = options.steps // batches, AlphaSchedule(**recipe["alpha"])
    bare_trainer(2, schedule, limit_train_batches=1).fit(model, data)  # Warm-up.

    with OperationClock() as clock:
        bare_trainer(epochs, schedule, limit_train_batches=batches).fit(model, data)
    steps, total = epochs * batches, clock.seconds.total()
    gigaflop = 2 * clock.multiplications / 1e9
    print(
        f"{machine()}: {1e3 * total / steps:.0f} ms a step in torch operations; dense products are "
        f"{gigaflop / steps:.1f} GFLOP a step at {gigaflop / clock.seconds['mm']:.0f} GFLOP/s"
    )
    for name, seconds in clock.seconds.most_common(options.rows):
        print(f"{name:<46}{1e3 * seconds / steps:7.1f} ms{seconds / total:6.0%}")


if __name__ == "__main__":
    main()
