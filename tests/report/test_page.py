import base64
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

from aug_mae.report import figures
from aug_mae.report.gallery import GALLERY
from aug_mae.report.projection import circle_density, to_plane
from support import EXAMPLES, miniatures, results

SHORT = ["--trainer.max_epochs=3", "--geometry.every_n_epochs=1", "--probe.epochs=3"]
TOOLS = ["--config=embed/node", f"--data.edges={EXAMPLES / 'edges.csv'}", *SHORT]
TOOLS.append("--model.adversarial=true")
TITLES = {name: title for name, (title, *_) in GALLERY.items()}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.images = set(), "", {}
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        assert "href" not in attributes
        if "src" in attributes:
            encoded = attributes["src"].removeprefix("data:image/svg+xml;base64,")
            drawing = ElementTree.fromstring(base64.b64decode(encoded, validate=True))
            self.images[attributes["alt"]] = " ".join(drawing.itertext())

    def handle_data(self, data):
        self.text += data


def test_a_report_has_scores_every_figure_and_the_config_and_users_text_stays_text(cli):
    names = {"wood": "<script>x</script>", "kitchen": r"$\frac{a}$", "garden": "_東京"}
    nodes = (EXAMPLES / "nodes.csv").read_text()
    Path("<i>.csv").write_text(re.sub("|".join(names), lambda m: names[m[0]], nodes), "utf-8")
    cli("fit", *TOOLS, "--data.nodes=<i>.csv", "--data.label=workshop", "--run_dir=<u>run")
    cli("report", "<u>run", "--figures", "figures")

    page = Page("<u>run/report.html")
    assert list(page.images) == list(TITLES.values())
    assert {path.stem for path in Path("figures").iterdir()} == set(GALLERY)
    assert not page.tags & {"i", "u", "link"}
    assert "<script>x" not in Path("<u>run/report.html").read_text("utf-8")
    assert all(name in page.images[TITLES["map"]] for name in names.values())
    for phrase in (
        "<i>.csv",
        "model.mask_rate",
        f"{100 * results('<u>run')['test/raw_accuracy']:.1f}",
    ):
        assert phrase in page.text


def test_runs_with_no_labels_and_of_whole_graphs_are_compared(cli):
    miniatures.write(Path("data"), "MUTAG")
    cli("fit", *TOOLS, "--run_dir=a/run")
    cli(
        "fit",
        "--config=baselines/graphcl/mutag",
        *SHORT,
        "--probe.baselines=false",
        "--run_dir=b/run",
    )
    cli("report", "a/run", "b/run")
    page = Page("a/run/comparison.html")
    alignment = page.images[TITLES["alignment"]]
    assert all(text in alignment for text in ("a/run", "b/run", "neighbours", "same-label pairs"))
    assert "b/run" not in page.images[TITLES["generator"]]

    assert "Give the folder of a finished run" in cli.error("report", "absent")
    Path("b/run/snapshot.npz").write_text("damaged")
    assert "snapshot.npz" in cli.error("report", "b/run")
    Path("a/run/results.json").unlink()
    assert "is not finished" in cli.error("report", "a/run")


def test_the_ring_is_even_for_even_angles_and_peaks_where_the_points_are():
    angles = np.linspace(0, 2 * np.pi, 500, endpoint=False)
    np.testing.assert_allclose(circle_density(np.stack([np.cos(angles), np.sin(angles)], 1)), 1)
    assert circle_density(np.array([[0.0, -3.0]])).argmax() in (269, 270)


def test_the_histogram_marks_the_means():
    ax = figures.alignment_histogram(Figure().subplots(), np.array([0.1, 0.3]), np.array([1.0]))
    assert [line.get_xdata()[0] for line in ax.lines] == pytest.approx([0.2, 1])


@pytest.mark.parametrize("z", [np.ones((1, 1)), np.zeros((20, 4)), np.eye(3), np.eye(9)[:, :1]])
def test_degenerate_embeddings_can_be_mapped(z):
    points = to_plane(z)
    assert points.shape == (len(z), 2)
    assert np.isfinite(points).all()


def test_a_report_names_the_data_and_the_epochs_that_were_really_run(cli):
    karate = "--data.dataset=torch_geometric.datasets.KarateClub"
    cli("fit", karate, "--model.hidden_dim=8", *SHORT, "--trainer.max_steps=2", "--run_dir=run")
    cli("report", "run")
    assert "AugMAE on KarateClub, 2 epochs in" in Page("run/report.html").text
