"""The report's map in Chromium. Needs `pip install playwright`, and chromium on the path."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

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
    joined = {
        f"map_{k}": np.concatenate([getattr(snapshot, f"map_{k}"), v]) for k, v in more.items()
    }
    folder.write_snapshot(replace(snapshot, **joined))


@pytest.mark.parametrize("size", [30, 50_000])
def test_the_map_can_be_explored_offline_and_text_stays_text(cli, size):
    for name in ("edges.csv", "nodes.csv"):
        Path(name).write_text((EXAMPLES / name).read_text().replace("kettle", TRAP))
    options = ["--label=workshop", "--type=electric", "--dim=8", "--epochs=3", "--run_dir=run"]
    cli("embed", "--edges=edges.csv", "--nodes=nodes.csv", "--out=z.csv", *options)
    enlarge(RunFolder(Path("run")), size)
    cli("report", "run")

    with api.sync_playwright() as playwright:
        flags = ["--enable-unsafe-swiftshader", "--use-angle=swiftshader"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page, events = browser.new_context(offline=True).new_page(), []
        for event in ("pageerror", "dialog"):
            page.on(event, lambda happened: events.append(happened))
        page.goto(Path("run/report.html").absolute().as_uri())
        plot = page.locator(".plot")
        plot.scroll_into_view_if_needed()
        api.expect(page.locator(".legendtext")).to_have_count(4)
        assert plot.evaluate("p => p.data.reduce((n, trace) => n + trace.x.length, 0)") == size

        page.fill("input", "onerror")
        page.locator(".side button").click()
        api.expect(page.locator(".side b")).to_contain_text(f"Nearest to {TRAP}")
        neighbours = page.locator(".side button").all_inner_texts()
        assert len(neighbours) == (5 if size < 100 else 10)  # Of its own kind.

        # Zoom in on the ring around that node, then hover over it and click it.
        extent = "p => p.layout.xaxis.range[1] - p.layout.xaxis.range[0]"
        wide = plot.evaluate(extent)
        for _ in range(1 if size < 100 else 6):
            box = page.locator(".shapelayer path").first.bounding_box()
            page.mouse.move(
                *(centre := (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2))
            )
            page.mouse.wheel(0, -500)
            page.wait_for_timeout(400)
        assert plot.evaluate(extent) < wide
        page.fill("input", "")
        page.mouse.move(centre[0] + 0.2, centre[1])
        api.expect(page.locator(".hovertext")).to_contain_text(TRAP if size < 100 else "·")
        page.mouse.click(*centre)
        api.expect(page.locator(".side b")).to_contain_text("Nearest to")
        assert size > 100 or page.locator(".side button").all_inner_texts() == neighbours

        page.select_option("select", "kind")
        api.expect(page.locator(".legendtext")).to_have_text(["no", "yes"])
        assert not events
