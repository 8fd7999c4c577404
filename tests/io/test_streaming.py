"""A large table of edges is read batch by batch, and gives what a small one does."""

import csv
import gzip
import os
import shutil
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aug_mae import AugMAEError, FileDataModule, memory
from aug_mae.io import content, parquet, readers
from aug_mae.io.header import apply_header
from aug_mae.io.reading import Reading
from support.files import assert_same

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
    def from_now_on(block_bytes=500):
        (scratch := tmp_path / "scratch").mkdir(exist_ok=True)
        monkeypatch.setattr(content, "_BLOCK_BYTES", block_bytes)
        monkeypatch.setattr(memory, "MAX_TABLE_BYTES", 1000)
        monkeypatch.setattr(parquet, "_BATCH_ROWS", 64)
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
    table = parquet.read_file(Path("edges.parquet"), "edges", is_edges=True)
    assert len(table) == 5000
    assert pa.total_allocated_bytes() - before < 1000


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_too_little_disk_for_the_stream_is_refused(stream, monkeypatch, form):
    getattr(edges(), f"to_{form}")(f"edges.{form}", index=False)
    stream()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(AugMAEError, match=rf"Reading edges\.{form} needs .* set TMPDIR"):
        FileDataModule(f"edges.{form}").load()


def test_damage_late_in_the_stream_names_the_file(stream):
    edges().to_parquet(path := Path("edges.parquet"), row_group_size=100)
    start = pa.parquet.read_metadata(path).row_group(2).column(0).data_page_offset
    content = path.read_bytes()
    path.write_bytes(content[:start] + b"\xff" * 20 + content[start + 20 :])
    stream()
    with pytest.raises(AugMAEError, match=r"Cannot read edges\.parquet as Parquet"):
        FileDataModule(path).load()


def as_csv(frame=None, **options):
    return (edges("categories") if frame is None else frame).to_csv(index=False, **options)


def with_late_lines(*lines, **options):
    """They come after 250 of the 300 edges, many blocks in."""
    rows = as_csv(**options).splitlines()
    return "\n".join([*rows[:251], *lines, *rows[251:], ""])


NOTES = ["plain", "two\nlines", 'say "hi", twice', "three\n\nlines,"] * 75
TEXTS = {
    "commas": as_csv().encode(),
    "tabs and no header": as_csv(sep="\t", header=False).encode(),
    "two colons": as_csv(edges(), sep=":", header=False).replace(":", "::").encode(),
    "spaces": with_late_lines("# more", "n1   n2\t0.5 1  # by hand", sep=" ").encode(),
    "gzip": gzip.compress(as_csv().encode(), mtime=0),
    "Excel": ("sep=;\n" + as_csv(sep=";", decimal=",")).replace("\n", "\r\n").encode("utf-8-sig"),
    "no last line feed": as_csv().rstrip().encode(),
    "all in quotes": as_csv(quoting=csv.QUOTE_ALL).encode(),
    "cells of several lines": as_csv(edges("categories").assign(note=NOTES)).encode(),
    "an inch mark": with_late_lines('12" disc,n1,0.5,1').encode(),
    "a late accent": with_late_lines("Zoë,René,0.5,1").encode(),
    "a late accent from Windows": with_late_lines("Zoë,René,0.5,1").encode("cp1252"),
    "blocks of comments": with_late_lines(*['# a "remark"'] * 200).encode(),
    "blocks of blanks": with_late_lines(*[""] * 2000, *[",,,"] * 500).encode(),
    "the header again": with_late_lines("source,target,cost,year").encode(),
    "from a database's shell": (
        as_csv().replace("\n", "\n---,--,--,--\n", 1) + "(300 rows)"
    ).encode(),
    "tags as ids": with_late_lines("#python,#rust,0.5,1").encode(),
}


@pytest.mark.parametrize("name", TEXTS)
def test_streamed_text_gives_the_same_graph_wherever_it_is_cut(stream, monkeypatch, name):
    (path := Path("edges.txt")).write_bytes(TEXTS[name])
    whole = FileDataModule(path, weight=2).graph
    monkeypatch.delattr(content.Content, "whole")
    for block_bytes in np.random.default_rng(0).integers(150, 900, size=4):
        scratch = stream(block_bytes)
        streamed = FileDataModule(path, weight=2).graph
        assert_same(streamed, whole)
        np.testing.assert_array_equal(streamed.output_order, whole.output_order)
    assert not list(scratch.iterdir())


UNCUT = {
    "utf-16.csv": as_csv().encode("utf-16"),
    "old-mac.csv": as_csv(lineterminator="\r").encode(),
    "ring.adjlist": "".join(f"{i} {i + 1} {i + 2}\n" for i in range(300)).encode(),
    "ring.txt": b"%%MatrixMarket matrix coordinate pattern general\n301 301 300\n"
    + "".join(f"{i + 1} {i + 2}\n" for i in range(300)).encode(),
}


@pytest.mark.parametrize("name", UNCUT)
def test_long_text_that_cannot_be_cut_into_rows_is_read_whole(stream, name):
    Path(name).write_bytes(UNCUT[name])
    whole = FileDataModule(name).graph
    stream()
    assert_same(FileDataModule(name).graph, whole)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_loses_none_of_its_blocks(stream):
    Path("edges.csv").write_text(as_csv())
    whole = FileDataModule("edges.csv").graph
    os.mkfifo(pipe := Path("pipe"))
    threading.Thread(target=pipe.write_text, args=[as_csv()], daemon=True).start()
    stream(block_bytes=50)
    assert_same(FileDataModule(pipe).graph, whole)


FAULTS = {
    "near line 252: 'n1,n2'": with_late_lines("n1,n2").encode(),
    "'#n7' may be an id or a comment": with_late_lines("#n7,n2,0.5,1").encode(),
    "never closes": with_late_lines('n1,n2,0.5,"1').encode(),
    "is not valid utf_8": with_late_lines("Zoë,n1,0.5,1").encode() + as_csv().encode() + b"\xe9\n",
    "is not text": with_late_lines("n1,\0\0,0.5,1").encode(),
    "Cannot read": gzip.compress(as_csv().encode(), mtime=0)[:-20],
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_late_in_streamed_text_is_named(stream, message):
    Path("edges.csv").write_bytes(FAULTS[message])
    stream()
    with pytest.raises(AugMAEError, match=message) as caught:
        FileDataModule("edges.csv").load()
    assert "edges.csv" in str(caught.value)


def test_streamed_text_takes_none_of_arrow_s_memory(stream):
    (path := Path("edges.csv")).write_text(as_csv(edges("categories", rows=5000)))
    stream()
    before = pa.total_allocated_bytes()
    cells = readers.read_edges(path, Reading(), both_ways=True)
    assert len(cells.table) == 5001
    assert pa.total_allocated_bytes() - before < 1000


def test_text_with_too_many_edges_is_refused_before_its_end(stream, monkeypatch):
    Path("edges.csv").write_text(as_csv(edges("categories", rows=5000)) + "a,short row\n")
    stream()
    monkeypatch.setattr(memory, "total_bytes", lambda: 100_000)
    with pytest.raises(AugMAEError, match=r"Reading edges\.csv needs .* Use part of the graph"):
        FileDataModule("edges.csv").load()


def test_parts_joined_end_to_end_lose_their_headers_and_take_none_of_arrow_s_memory(stream):
    part = edges("categories", rows=2000)
    (path := Path("edges.csv")).write_text(as_csv(part) * 3 + as_csv(part[:0]))
    stream()
    before = pa.total_allocated_bytes()
    table = apply_header(readers.read_edges(path, Reading(), both_ways=True), all, [], told=True)
    assert pa.total_allocated_bytes() - before < 1000
    assert table.columns[0].to_pylist() == part["source"].tolist() * 3
