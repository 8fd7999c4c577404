"""Running each missing recipe and seed as `aug-mae fit` would."""

import logging
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

from aug_mae.benchmark.records import Variant, make_record, read_records, write_record
from aug_mae.benchmark.workers import Worker, cards_for
from aug_mae.storage.run_folder import RunFolder

log = logging.getLogger(__name__)


class Runner:
    """An unfinished run keeps its folder and resumes from it. A finished one keeps its record."""

    def __init__(self, records: Path, runs: Path, jobs: int, threads: int, keep_runs: bool) -> None:
        self.records, self.runs, self.keep_runs = records, runs, keep_runs
        self.jobs, self.threads = jobs, threads
        self._idle = SimpleQueue[Worker]()
        self._lock, self._is_stopping = threading.Lock(), False

    def run(self, variants: list[Variant], seeds: list[int]) -> int:
        """Returns the number of runs that failed."""
        done = {(record["key"], record["seed"]) for record in read_records(self.records)}
        missing = [(v, seed) for v in variants for seed in seeds if (v.key, seed) not in done]
        log.info("%d of %d runs are still to do.", len(missing), len(variants) * len(seeds))
        workers = [Worker(self.threads, card) for card in cards_for(self.jobs if missing else 1)]
        for worker in workers:
            self._idle.put(worker)
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                return list(pool.map(lambda job: self._run_one(*job), missing)).count(False)
            finally:
                self._is_stopping = True
                for worker in workers:
                    worker.stop()
                pool.shutdown()
                for worker in workers:
                    worker.close()

    def _run_one(self, variant: Variant, seed: int) -> bool:
        folder = RunFolder(self.runs / variant.key / f"seed-{seed}")
        started = time.monotonic()
        if not folder.results.exists() and (failure := self._fit(variant, seed, folder)):
            if not self._is_stopping:
                log.warning("%s, seed %d, failed: %s", variant.name, seed, failure)
            return False
        seconds = max(time.monotonic() - started, folder.read_results()["train/seconds"])
        record = make_record(variant, folder, self.threads, seconds)
        with self._lock:
            write_record(self.records, record)
        if not self.keep_runs:
            shutil.rmtree(folder.path)
        log.info("%s, seed %d, finished in %.0f s.", variant.name, seed, seconds)
        return True

    def _fit(self, variant: Variant, seed: int, folder: RunFolder) -> str | None:
        """Returns what went wrong, if anything did."""
        command = ["fit", "--config", str(variant.path)]
        command += [f"--{change}" for change in variant.changes]
        command += [f"--seed_everything={seed}", f"--run_dir={folder.path}"]
        command += ["--trainer.enable_progress_bar=false"]
        if folder.checkpoint.exists():
            command.append(f"--ckpt_path={folder.checkpoint}")
        worker = self._idle.get()
        try:
            return worker.run(command, _wandb_labels(variant, seed), variant.names_devices)
        finally:
            self._idle.put(worker)


def _wandb_labels(variant: Variant, seed: int) -> dict[str, str]:
    """W&B reads these, whichever logger starts its run. A variant's seeds form one group."""
    tags = [os.environ.get("WANDB_TAGS"), "benchmark", variant.path.stem, variant.label]
    return {
        "WANDB_RUN_GROUP": variant.name[:128],
        "WANDB_JOB_TYPE": "benchmark",
        "WANDB_NAME": f"{variant.name[:100]}, seed {seed}",
        "WANDB_TAGS": ",".join(tag[:64] for tag in tags if tag),
    }
