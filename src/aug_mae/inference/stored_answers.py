"""The predictor and the link scorers, as a checkpoint keeps them beside the model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aug_mae.answers.links import Scorer
from aug_mae.inference.predictions import Predictor
from aug_mae.storage.checkpoint import KEY, read_checkpoint, write_checkpoint
from aug_mae.storage.plain import from_plain, to_plain


@dataclass(eq=False)
class Answers:
    predictor: Predictor | None = None
    scorers: list[Scorer] = field(default_factory=list)

    @classmethod
    def of(cls, saved: dict[str, Any]) -> "Answers":
        """Training writes its checkpoints with none, since they would not fit other weights."""
        return from_plain(cls, saved[KEY]["answers"]) if "answers" in saved[KEY] else cls()

    def add_to(self, saved: dict[str, Any]) -> dict[str, Any]:
        if self.predictor or self.scorers:
            saved[KEY]["answers"] = to_plain(self)
        return saved

    def store(self, path: Path) -> None:
        if (self.predictor or self.scorers) and path.exists():
            write_checkpoint(self.add_to(read_checkpoint(path)), path)
