import gc
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

# Before torch loads: the tests run in several processes, and start more.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
sys.modules["outdated"] = None  # Else importing ogb asks the network for its latest version.
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts out ignoring it.

import pytest  # noqa: E402
import requests  # noqa: E402
import torch  # noqa: E402

from aug_mae.cli.main import main  # noqa: E402
from aug_mae.run.training import quieten_lightning  # noqa: E402

REAL_DATA = os.environ.get("AUG_MAE_DATA") and Path(os.environ["AUG_MAE_DATA"]).absolute()


def pytest_collection_finish():
    gc.set_threshold(50_000)
    gc.freeze()  # Each collection of garbage would search all that was imported.


def pytest_unconfigure():
    gc.unfreeze()  # Or Triton, if it is there, reports leaks.


def pytest_make_parametrize_id(val, argname):
    """Bytes can hold a timestamp, and parallel workers must agree on the tests' names."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own folder, caches and environment, and reaches no other machine."""
    environment = os.environ.copy()
    monkeypatch.chdir(tmp_path)
    os.environ.update(AUG_MAE_DATA=str(tmp_path / "data"), AUG_MAE_CACHE=str(tmp_path / "cache"))
    os.environ.update({f"WANDB_{k}_DIR": str(tmp_path / k) for k in ("CONFIG", "CACHE", "DATA")})
    os.environ["NO_PROXY"] = "127.0.0.1"
    os.environ.pop("PL_GLOBAL_SEED", None)
    get = requests.get

    def loopback_only(url, **options):
        if "://127.0.0.1:" not in url:
            raise requests.ConnectionError(url)
        return get(url, **options)

    monkeypatch.setattr(requests, "get", loopback_only)
    quieten_lightning()
    torch.manual_seed(0)
    yield
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture(autouse=True)
def visible_devices(monkeypatch):
    """Hides any GPU, whose sums differ from run to run. `test_gpu` overrides this."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)


@pytest.fixture
def real_data():
    """Returns the path of a real dataset's file or folder, or skips."""

    def find(relative):
        if not REAL_DATA or not (REAL_DATA / relative).exists():
            pytest.skip(f"needs {relative} under AUG_MAE_DATA")
        os.environ["AUG_MAE_DATA"] = str(REAL_DATA)
        return REAL_DATA / relative

    return find


@dataclass
class CommandLine:
    capsys: pytest.CaptureFixture

    def __call__(self, *args):
        """Run a command that must succeed, and return its standard output."""
        self.capsys.readouterr()
        main([str(arg) for arg in args])
        return self.capsys.readouterr().out

    def error(self, *args):
        """Run a command that must fail, and return its one line of error."""
        with pytest.raises(SystemExit) as stop:
            self(*args)
        assert stop.value.code == 1
        text = self.capsys.readouterr().err
        assert "Traceback" not in text
        (line,) = (line for line in text.splitlines() if "aug-mae: error: " in line)
        assert text.endswith(f"{line}\n")
        return line


@pytest.fixture
def cli(capsys):
    return CommandLine(capsys)
