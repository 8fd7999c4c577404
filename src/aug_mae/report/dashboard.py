"""A W&B workspace for aug-mae's runs: `python -m aug_mae.report.dashboard ENTITY PROJECT`."""

import argparse
from typing import Any

from aug_mae.report.gallery import GALLERY
from aug_mae.report.wandb_run import FIGURE_PREFIX

CURVES = {
    "Training": ["train/loss", "train/reconstruction", "train/uniformity", "train/lr"],
    "Masks": ["mask/alpha", "mask/rate", "mask/spread", "mask/hardness", "train/generator_loss"],
    "Geometry": [
        "embed/uniformity",
        "embed/neighbor_alignment",
        "embed/label_alignment",
        "embed/context_alignment",
        "embed/effective_rank",
    ],
}
TEST_SCORES = ["test/accuracy", "test/untrained_accuracy", "test/raw_accuracy"]


def build_workspace(entity: str, project: str) -> Any:
    """Builds it without contacting W&B. Its `save` method uploads it."""
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as workspaces

    def line(*keys: str) -> Any:
        return panels.LinePlot(title=" and ".join(keys), x="epoch", y=list(keys))

    sections = {
        "Scores": [line("val/accuracy"), panels.BarPlot(title="Test", metrics=list(TEST_SCORES))],
        **{name: [line(key) for key in keys] for name, keys in CURVES.items()},
        "Theorem": [line("embed/reconstruction", "embed/bound")],
        "Figures": [panels.MediaBrowser(media_keys=[FIGURE_PREFIX + name]) for name in GALLERY],
    }
    return workspaces.Workspace(
        name="aug-mae",
        entity=entity,
        project=project,
        sections=[workspaces.Section(name=k, panels=v, is_open=True) for k, v in sections.items()],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entity")
    parser.add_argument("project")
    try:
        print(build_workspace(**vars(parser.parse_args())).save().url)
    except ModuleNotFoundError:
        parser.exit(1, "The dashboard needs one more package: pip install wandb-workspaces\n")
