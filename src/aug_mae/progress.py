"""A progress bar for work outside the Trainer."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], title: str) -> Iterable[Item]:
    """It appears after a few seconds, and only where the package's notes are shown."""
    is_quiet = not logging.getLogger("aug_mae").isEnabledFor(logging.INFO)
    interval = 0.2 if sys.stderr.isatty() else 30  # A log file keeps every update.
    return tqdm(items, title, delay=5, mininterval=interval, disable=is_quiet)
