"""Ending every rank of a run when one fails. Imports nothing slow until there are several.

The others would wait for it, at their first meeting or in a collective, until a long time-out.
So each rank watches a key in the store where they meet, and one that fails writes its error there.
"""

import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from aug_mae.errors import first_line

_POLL_SECONDS = 0.25
_GRACE_SECONDS = 10  # For a process to end by itself. NCCL's teardown would wait for the others.
_MEETING_SECONDS = 60  # How long a rank that has failed waits for the first one to start.


class Peers:
    def __init__(self) -> None:
        self.before_exit: Callable[[], None] = lambda: None
        self._is_wanted, self._store = False, list[Any]()
        self._thread: threading.Thread | None = None
        self._is_over, self._has_met = threading.Event(), threading.Event()

    @property
    def _key(self) -> str:
        return f"aug-mae/failure/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}"

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """For a command, whose process this may end."""
        self._is_wanted = True
        self._is_over.clear()
        try:
            self.join()
            yield
        except Exception as error:
            self._is_over.set()
            if self._thread is not None:
                self._report(error)
            raise
        finally:
            self._is_over.set()
            if self._thread is not None:
                self._thread.join(4 * _POLL_SECONDS)
            self._is_wanted, self._thread = False, None

    def join(self) -> None:
        """Start watching, as soon as it is known where the ranks meet."""
        is_launched = {"WORLD_SIZE", "NODE_RANK", "SLURM_PROCID"} & set(os.environ)
        if self._is_wanted and self._thread is None and is_launched:
            from aug_mae.run.launchers import meeting_point

            if (point := meeting_point()) is not None:
                self._thread = threading.Thread(target=self._watch, args=point, daemon=True)
                self._thread.start()

    def _watch(self, host: str, port: int, is_host: bool) -> None:
        from torch import distributed

        options: Any = {"is_master": is_host, "wait_for_workers": False, "multi_tenant": True}
        try:
            store = distributed.TCPStore(host, port, timeout=timedelta(minutes=30), **options)
            self._store[:] = [store]
            self._has_met.set()
            while not self._is_over.wait(_POLL_SECONDS):
                if store.check([self._key]):
                    self._exit(store.get(self._key).decode())
        except RuntimeError:  # The first rank is gone, which it also is after a stop or at the end.
            if distributed.is_initialized() and not self._is_over.wait(_GRACE_SECONDS):
                self._exit("The first rank of the run has gone. Its own output says why.")

    def _report(self, error: Exception) -> None:
        from torch import distributed

        if self._has_met.wait(_MEETING_SECONDS):
            with suppress(RuntimeError):
                text = f"A rank on {socket.gethostname()} failed: {first_line(error)}"
                self._store[0].compare_set(self._key, "", text)
                time.sleep(4 * _POLL_SECONDS)  # The store may end with this process.
        if distributed.is_initialized():
            timer = threading.Timer(_GRACE_SECONDS, os._exit, [1])
            timer.daemon = True
            timer.start()

    def _exit(self, message: str) -> None:
        """The main thread may be inside a collective, where no exception reaches it."""
        if not self._is_over.wait(2 * _POLL_SECONDS):  # It may have met the same error itself.
            print(f"aug-mae: error: {message}", file=sys.stderr, flush=True)
            self.before_exit()
            os._exit(1)


PEERS = Peers()
