"""The report's map in Chromium. It needs chromium on the path."""

import io
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from aug_mae.report import figures, gallery
from aug_mae.storage.run_folder import RunFolder
from support import EXAMPLES

api = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")

TRAP = "</script><img src=x onerror=alert(1)><b>%{x}</b>"


def enlarge(folder, size):
    snapshot, rng = folder.read_snapshot(), np.random.default_rng(0)
    rows = rng.integers(len(snapshot.ids), size=size - len(snapshot.ids))
    z = snapshot.map_embeddings
    more = {"embeddings": z[rows] + rng.normal(0, 0.1, z[rows].shape).astype(z.dtype)}
    more |= {"ids": [f"n{i}" for i in range(len(rows))]}
    more |= {name: getattr(snapshot, f"map_{name}")[rows] for name in ("labels", "kinds")}
    more["names"] = [""] * len(rows)
    joined = {
        f"map_{k}": np.concatenate([getattr(snapshot, f"map_{k}"), v]) for k, v in more.items()
    }
    folder.write_snapshot(
        replace(snapshot, **joined, num_examples=np.array(9000 if len(rows) else size))
    )


@pytest.fixture(scope="module")
def browser():
    with api.sync_playwright() as playwright:
        flags = ["--enable-unsafe-swiftshader", "--use-angle=swiftshader"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def visit(browser):
    """Opens a page offline. Any error or dialog on it fails the test."""
    context, events = browser.new_context(offline=True), []

    def open_page(path, width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        for event in ("pageerror", "dialog"):
            page.on(event, lambda happened: events.append(happened))
        page.goto(Path(path).absolute().as_uri())
        page.locator(".plot").scroll_into_view_if_needed()
        api.expect(page.locator(".side")).to_contain_text("arrow keys")
        return page

    yield open_page
    context.close()
    assert not events


@pytest.fixture
def run(cli):
    nodes = pd.read_csv(EXAMPLES / "nodes.csv")
    nodes["title"] = ("Old " + nodes["tool"].str.upper()).replace("Old KETTLE", f"Théière {TRAP}")
    nodes.to_csv("nodes.csv", index=False)
    options = ["--label=workshop", "--type=electric", "--dim=8", "--epochs=3", "--run_dir=run"]
    cli("embed", f"--edges={EXAMPLES}/edges.csv", "--nodes=nodes.csv", "--out=z.csv", *options)
    return RunFolder(Path("run"))


def view(page):
    return np.array(
        page.locator(".plot").evaluate("p => [p.layout.xaxis.range, p.layout.yaxis.range]")
    )


def rings(page):
    """Their places on the map, the chosen dot's first."""
    return np.transpose(page.locator(".plot").evaluate("p => [p.data.at(-1).x, p.data.at(-1).y]"))


def on_screen(page, point):
    box = page.locator(".nsewdrag").bounding_box()
    across, up = (point - view(page)[:, 0]) / np.ptp(view(page), axis=1)
    return box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]


@pytest.mark.parametrize("size", [30, 4000])
@pytest.mark.slow
def test_the_map_can_be_explored_offline_and_text_stays_text(cli, run, visit, size):
    enlarge(run, size)
    cli("report", "run")
    page = visit("run/report.html")
    api.expect(page.locator("h1 + ul")).to_contain_text(
        re.compile(r"'workshop'.*reference is '\w+'.* on \d+ test rows")
    )
    api.expect(page.locator(".legendtext")).to_have_count(4)
    whole = view(page)

    page.fill("input", "theiere")
    api.expect(page.locator(".side b")).to_contain_text(f"Nearest to Théière {TRAP} · kettle")
    np.testing.assert_allclose(view(page).mean(1), rings(page)[0], atol=1e-3)
    assert (np.ptp(view(page), axis=1) < np.ptp(whole, axis=1) / 3).all()
    cosines = list(map(float, page.locator(".side li small").all_inner_texts()))
    assert cosines == sorted(cosines, reverse=True)
    assert len(cosines) == len(rings(page)) - 1 == (5 if size < 100 else 10)  # Of its own kind.
    page.mouse.move(*on_screen(page, rings(page)[0]))
    api.expect(page.locator(".hovertext")).to_contain_text(TRAP)

    page.get_by_label("Autoscale").or_(page.locator("[data-title=Autoscale]")).first.click()
    page.select_option(".colour", "kind")
    api.expect(page.locator(".legendtext")).to_have_text(["no", "yes"])
    np.testing.assert_allclose(view(page), whole, atol=0.2 * np.ptp(whole))
    assert len(rings(page)) == len(cosines) + 1

    wanted = page.locator(".side button").last.inner_text()
    page.mouse.click(*on_screen(page, rings(page)[-1]), delay=50)
    api.expect(page.locator(".side b")).to_contain_text(f"Nearest to {wanted}")

    page.fill("input", "no such thing")
    assert ("4,000 of 9,000 rows" in page.locator(".side").inner_text()) == (size == 4000)


@pytest.mark.slow
def test_the_keyboard_pans_and_the_wheel_scrolls_the_page_also_on_a_phone(cli, run, visit):
    cli("report", "run")
    page = visit("run/report.html", width=390)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".nsewdrag").bounding_box()["width"] > 300
    before, top = view(page), page.evaluate("scrollY")
    page.locator(".plot").press("ArrowRight")
    np.testing.assert_allclose(
        (view(page) - before) / np.ptp(before[0]), [[0.15] * 2, [0] * 2], atol=1e-6
    )
    page.locator(".plot").press("0")
    page.mouse.move(*on_screen(page, before.mean(1)))
    page.mouse.wheel(0, 50)
    page.wait_for_function(f"scrollY > {top}")
    np.testing.assert_allclose(view(page), before)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -200)
    page.wait_for_function(
        f"document.querySelector('.plot').layout.xaxis.range[0] > {before[0, 0]}"
    )


@pytest.mark.slow
def test_each_of_ten_runs_gets_its_map(cli, run, visit, monkeypatch):
    monkeypatch.setattr(gallery, "GALLERY", {"map": gallery.GALLERY["map"]})
    enlarge(run, 3001)
    cli("report", *["run"] * 10, "--names", *"abcdefghij", "--out=all.html")
    page = visit("all.html")
    for name in "bcdefghij":
        page.select_option(".run", name)
    page.fill("input", "")
    picture = imread(io.BytesIO(page.locator(".nsewdrag").screenshot()))[..., :3]
    assert (np.ptp(picture, axis=2) > 0.3).mean() > 0.01  # Coloured dots.


@pytest.mark.slow
def test_long_names_are_cut_to_different_texts():
    for names in (
        ["x" * 50 + end for end in "ab"],
        ["a" * 50 + own + "z" * 50 for own in "ab"] + ["c"],
    ):
        short = figures.short_names(names, 36)
        assert len(set(short)) == len(names)
        assert max(map(len, short)) < 40
