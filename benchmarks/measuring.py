"""What the benchmarks share: fresh processes, peak memory and a line about the machine."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import psutil
import torch
from lightning.pytorch import Callback, Trainer

from aug_mae.benchmark.records import hardware
from aug_mae.run.training import quieten_lightning

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def in_fresh_process(function: Callable[..., Any], *args: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def watch_python(*arguments: str | Path) -> tuple[float, int]:
    """Seconds, and the peak of private memory, which leaves out tables that lie in files."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)])
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, peak


def peak_host_bytes() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # Linux's ru_maxrss would start from the parent's peak.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def peak_bytes() -> int:
    """On the device that trains."""
    return torch.cuda.max_memory_allocated() if DEVICE == "cuda" else peak_host_bytes()


def wait_for_device() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def bare_trainer(epochs: int, *callbacks: Callback, **options: Any) -> Trainer:
    quieten_lightning()
    return Trainer(
        max_epochs=epochs,
        accelerator=DEVICE,
        devices=1,
        callbacks=list(callbacks),
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **{"logger": False} | options,
    )


def machine() -> str:
    return f"{hardware()}, {torch.get_num_threads()} threads, torch {torch.__version__}"
