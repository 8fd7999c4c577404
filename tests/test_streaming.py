"""A large Parquet table of edges is read batch by batch, and gives what a small one does."""

import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aug_mae import AugMAEError, FileDataModule, memory
from aug_mae.io import frames
from test_reading_files import assert_same

IDS = {
    "numbers": lambda ends: ends.astype(np.int32),
    "padded text": lambda ends: [f"n{end:<2}" for end in ends],
    "categories": lambda ends: pd.Categorical([f"n{end}" for end in ends]),
}


def edges(ids="numbers", rows=300):
    rng = np.random.default_rng(0)
    ends = {name: IDS[ids](rng.integers(40, size=rows)) for name in ("source", "target")}
    return pd.DataFrame(ends | {"cost": rng.random(rows), "year": rng.integers(3, size=rows)})


@pytest.fixture
def stream(monkeypatch, tmp_path):
    def from_now_on():
        (scratch := tmp_path / "scratch").mkdir()
        monkeypatch.setattr(memory, "MAX_TABLE_BYTES", 1000)
        monkeypatch.setattr(frames, "_BATCH_ROWS", 64)
        monkeypatch.setattr(tempfile, "tempdir", str(scratch))
        return scratch

    return from_now_on


@pytest.mark.parametrize("layout", [{"row_group_size": 100}, {"partition_cols": ["year"]}])
@pytest.mark.parametrize("ids", IDS)
def test_streamed_edges_give_the_same_graph_and_leave_no_file(stream, ids, layout):
    edges(ids).to_parquet("edges.parquet", **layout)
    options = {"weight": "cost", "edge_features": ["year"]}
    whole = FileDataModule("edges.parquet", **options).graph
    scratch = stream()
    streamed = FileDataModule("edges.parquet", **options).graph
    assert_same(streamed, whole)
    np.testing.assert_array_equal(streamed.edge_attr, whole.edge_attr)
    np.testing.assert_array_equal(streamed.output_order, whole.output_order)
    assert not list(scratch.iterdir())


def test_streamed_edges_take_none_of_arrow_s_memory(stream):
    edges("padded text", rows=5000).to_parquet("edges.parquet")
    stream()
    before = pa.total_allocated_bytes()
    table = frames.read_parquet(Path("edges.parquet"), "edges", is_edges=True)
    assert len(table) == 5000
    assert pa.total_allocated_bytes() - before < 1000


def test_too_little_disk_for_the_stream_is_refused(stream, monkeypatch):
    edges().to_parquet("edges.parquet")
    stream()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(AugMAEError, match=r"Reading edges\.parquet needs .* set TMPDIR"):
        FileDataModule("edges.parquet").load()


def test_damage_late_in_the_stream_names_the_file(stream):
    edges().to_parquet(path := Path("edges.parquet"), row_group_size=100)
    start = pa.parquet.read_metadata(path).row_group(2).column(0).data_page_offset
    content = path.read_bytes()
    path.write_bytes(content[:start] + b"\xff" * 20 + content[start + 20 :])
    stream()
    with pytest.raises(AugMAEError, match=r"Cannot read edges\.parquet as Parquet"):
        FileDataModule(path).load()
