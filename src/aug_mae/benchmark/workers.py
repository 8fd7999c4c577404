"""The processes that do a benchmark's runs, each with its share of the cores and its GPU."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress


def cards_for(jobs: int) -> list[str | None]:
    """Each job's GPU, in turn, if there are several of both."""
    if jobs == 1:
        return [None]
    import torch  # Seconds to load, and a table of finished runs does not need it.

    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    cards = visible.split(",") if visible else list(map(str, range(count)))
    return [cards[job % count] if count > 1 else None for job in range(jobs)]


class Worker:
    """Its process serves run after run. One that fails ends it, so that the next starts clean."""

    def __init__(self, threads: int, card: str | None) -> None:
        self.card = card
        self.variables = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
        self._process: subprocess.Popen[str] | None = None
        self._errors = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        self._lock, self._is_stopped = threading.Lock(), False

    def run(self, arguments: list[str], variables: dict[str, str], is_alone: bool) -> str | None:
        """Returns what went wrong, if anything did.

        A run that names its devices needs `is_alone`: its other ranks repeat its command line.
        """
        if is_alone:
            self.close()
        self._errors.truncate(0)
        with self._lock:
            if self._is_stopped:
                return "stopped"
            if is_alone:
                self._process = self._start(["aug_mae", *arguments], variables)
            elif self._process is None:
                card = {} if self.card is None else {"CUDA_VISIBLE_DEVICES": self.card}
                self._process = self._start(["aug_mae.cli.worker"], card)
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        if not is_alone:
            with suppress(BrokenPipeError):
                print(json.dumps([arguments, variables]), file=process.stdin, flush=True)
            if process.stdout.readline():
                return None
        self.close()
        if is_alone and not process.returncode:
            return None
        self._errors.seek(0)
        lines = self._errors.read().strip().splitlines() or [f"status {process.returncode}"]
        return lines[-1].removeprefix("aug-mae: error: ")

    def _start(self, arguments: list[str], variables: dict[str, str]) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [sys.executable, "-m", *arguments],
            env=os.environ | self.variables | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
        )

    def close(self) -> None:
        """Wait for the process, which ends with its input."""
        if self._process is not None:
            self._process.communicate()
        self._process = None

    def stop(self) -> None:
        """A run saves a checkpoint first."""
        with self._lock:
            self._is_stopped = True
            if (process := self._process) is not None:
                process.terminate()
