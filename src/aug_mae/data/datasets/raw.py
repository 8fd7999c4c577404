"""Finding a set's raw files, fetching them when absent, and opening them where they lie."""

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

import platformdirs
import requests
from tqdm import tqdm

from aug_mae.errors import DAMAGE, AugMAEError, InputError, first_line
from aug_mae.storage.atomic import WriteError, atomic_write, require_writable

TIMEOUT_SECONDS = 30

Parsed = TypeVar("Parsed")


def user_cache() -> Path:
    return platformdirs.user_cache_path("aug-mae", appauthor=False, opinion=False)


def data_root(root: str | None) -> Path:
    return Path(root or os.environ.get("AUG_MAE_DATA") or user_cache() / "raw").expanduser()


@dataclass(frozen=True)
class RawFiles:
    """The files `names` under `folder`, or anywhere inside the zip `archive`.

    `urls` has one address for the archive if there is one, else one for each name.
    """

    folder: Path
    names: tuple[str, ...]
    urls: tuple[str, ...]
    archive: Path | None = None

    @property
    def missing(self) -> list[str]:
        return [name for name in self.names if not (self.folder / name).is_file()]

    @property
    def is_zipped(self) -> bool:
        return self.archive is not None and bool(self.missing)

    @property
    def paths(self) -> list[Path]:
        """The files on disk that hold the set."""
        if self.archive is not None and self.is_zipped:
            return [self.archive]
        return sorted(path for path in self.folder.rglob("*") if path.is_file())

    def fetch(self) -> None:
        wanted = dict(zip((self.folder / name for name in self.names), self.urls, strict=False))
        if self.archive is not None:
            wanted = {self.archive: self.urls[0]} if self.missing else {}
        for path, url in wanted.items():
            try:
                if not path.is_file():
                    download(url, path)
            except AugMAEError as error:
                alternative = f" (or the zip at {self.archive})" if self.archive else ""
                raise InputError(
                    f"Missing {', '.join(self.missing)}. {error} Put the files in {self.folder}"
                    f"{alternative}, or point AUG_MAE_DATA or `root` at the data."
                ) from error

    def has(self, name: str) -> bool:
        if self.archive is None or not self.is_zipped:
            return (self.folder / name).is_file()
        with self.blame(name), zipfile.ZipFile(self.archive) as archive:
            return _member(archive, name) is not None

    def read(self, name: str, parse: Callable[[IO[bytes]], Parsed]) -> Parsed:
        with self.blame(name), ExitStack() as stack:
            if self.archive is None or not self.is_zipped:
                return parse(stack.enter_context((self.folder / name).open("rb")))
            archive = stack.enter_context(zipfile.ZipFile(self.archive))
            return parse(stack.enter_context(archive.open(_member(archive, name) or name)))

    @contextmanager
    def blame(self, name: str | None = None) -> Iterator[None]:
        """Report any failure as a fault of one file, or with no name, of the set's files."""
        try:
            yield
        except (InputError, MemoryError):
            raise
        except DAMAGE as error:
            place = f"{name or 'the files'} in {self.archive if self.is_zipped else self.folder}"
            raise InputError(
                f"Cannot read {place}: cut short or damaged ({first_line(error)}). "
                "Replace the data, or delete it to have it downloaded again."
            ) from error


def _member(archive: zipfile.ZipFile, name: str) -> str | None:
    return next(
        (member for member in archive.namelist() if f"/{member}".endswith(f"/{name}")), None
    )


def download(url: str, path: Path) -> None:
    """Fetch `url` with verified TLS. `path` appears only when all of it has arrived."""
    try:
        require_writable(path)
        with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            if response.headers.get("Content-Type", "").startswith("text/html"):
                raise AugMAEError(f"{url} gave a web page, not the file.")
            size = int(response.headers.get("Content-Length", 0)) or None
            progress = tqdm(desc=path.name, total=size, unit="B", unit_scale=True, leave=False)
            with atomic_write(path) as file, progress:
                for chunk in response.iter_content(2**20):
                    progress.update(file.write(chunk))
                if size and response.raw.tell() < size:  # urllib3 1 says nothing of it.
                    raise requests.ConnectionError
    except (requests.RequestException, WriteError) as error:
        # A broken connection is an OSError too, which atomic_write takes for a fault of the disk.
        cause = error.__cause__ if isinstance(error, WriteError) else error
        if not isinstance(cause, requests.RequestException):
            raise
        reason = type(cause).__name__
        if isinstance(cause, requests.HTTPError) and cause.response is not None:
            reason = f"HTTP {cause.response.status_code}"
        raise AugMAEError(f"The download of {url} failed ({reason}).") from error
