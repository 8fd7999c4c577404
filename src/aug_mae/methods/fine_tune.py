"""Training a pretrained encoder further, on labels."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from torch_geometric.data import Data
from torchmetrics import MeanAbsoluteError, MetricCollection, R2Score
from torchmetrics.classification import MulticlassAccuracy, MulticlassAUROC, MultilabelF1Score

from aug_mae.errors import InputError, require_choice, require_count, require_range
from aug_mae.methods.base import Method
from aug_mae.methods.column_scores import MeanOverColumns
from aug_mae.methods.learner import Learner
from aug_mae.methods.restoring import restore_method
from aug_mae.nn.stack import Stack
from aug_mae.ops.dense import BatchNorm
from aug_mae.storage import checkpoint

Task = Literal["multiclass", "multilabel", "regression"]


class FineTune(Learner):
    """An encoder and a linear head, trained together on the `y` of each batch.

    A batch's `train_mask`, `val_mask` and `test_mask` choose the rows, if it has them.

    Args:
        backbone: A pretrained method, or a bare encoder. It is trained in place.
        num_outputs: The number of classes, of labels, or of a regression's targets.
        task: One class for each example, several 0/1 labels, or numbers. Among several labels or
            numbers, -1 or NaN marks a gap.
        lr: The encoder's learning rate.
        head_lr: The head's.
        weight_decay: AdamW's weight decay.
        dropout: Dropout before the head.
        cosine_schedule: Lower both rates to zero along a cosine.
        gradient_clip: Largest gradient norm of an update, if any.
        target_center: A typical value of a regression's target.
        target_spread: Its typical deviation.

    Attributes:
        class_names: In a model that `load` gave, each output's class, if the labels had names.
        labelled_kinds: In such a model, the kinds of node that had labels, if there are several.
    """

    reads_labels = True
    class_names: list[str] | None = None
    labelled_kinds: list[str] | None = None

    def __init__(
        self,
        backbone: nn.Module,
        num_outputs: int,
        *,
        task: Task = "multiclass",
        lr: float = 1e-3,
        head_lr: float = 1e-2,
        weight_decay: float = 1e-2,
        dropout: float = 0.2,
        cosine_schedule: bool = False,
        gradient_clip: float | None = None,
        target_center: float | list[float] = 0.0,
        target_spread: float | list[float] = 1.0,
    ) -> None:
        super().__init__()
        require_count("num_outputs", num_outputs)
        require_choice("task", task, Task)
        require_range("lr", lr, 0)
        require_range("head_lr", head_lr, 0, ends="(]")
        require_range("dropout", dropout, 0, 1, ends="[)")
        self.save_hyperparameters(ignore="backbone", logger=False)
        self.backbone = backbone if isinstance(backbone, Method) else _as_method(backbone)
        self.task, width = task, self.backbone.out_features
        self.head = nn.Sequential(
            BatchNorm(width), nn.Dropout(dropout), nn.Linear(width, num_outputs)
        )
        self.val_scores, self.test_scores = (self._metrics(part) for part in ("val", "test"))
        self.seed = int(torch.randint(2**31, ()))
        self.train()

    @classmethod
    def load(cls, path: str | Path, **modules: nn.Module) -> "FineTune":
        """The model that `aug-mae finetune` left in a checkpoint. `modules` are the user's own."""
        saved = checkpoint.read_checkpoint(Path(path).expanduser())
        return with_stored_head(cls, restore_method(saved, **modules), saved)

    def _metrics(self, part: str) -> MetricCollection:
        outputs, metrics = self.hparams["num_outputs"], dict[str, Any]()
        if self.task == "regression" and outputs == 1:
            metrics = {"r2": R2Score(), "mean_error": MeanAbsoluteError()}
        elif self.task == "regression":
            metrics = {"r2": MeanOverColumns("r2")}
        elif self.task == "multilabel":
            metrics = {"micro_f1": MultilabelF1Score(outputs, average="micro", ignore_index=-1)}
            metrics |= {"roc_auc": MeanOverColumns("roc_auc")}
        else:
            metrics = {"accuracy": MulticlassAccuracy(outputs, average="micro")}
            metrics |= {"roc_auc": MulticlassAUROC(2)} if outputs == 2 else {}
        return MetricCollection(metrics, prefix=f"{part}/", compute_groups=False)

    def configure_optimizers(self) -> Any:
        return [
            self.scheduled_optimizer([*self.backbone.encoder.parameters(), *self.head.parameters()])
        ]

    def adam(self, parameters: Iterable[nn.Parameter], lr: float, weight_decay: float) -> Optimizer:
        head = {"params": self.head.parameters(), "lr": self.hparams["head_lr"]}
        groups: Any = [{"params": self.backbone.encoder.parameters()}, head]
        return AdamW(groups, lr, weight_decay=weight_decay, fused=True)

    def forward(self, batch: Data) -> Tensor:
        """Logits, or a regression's standardised values."""
        z = self.backbone(batch) if self.training else self.backbone.embed(batch)
        return self.head(z.to(self.device)).float()

    def predict_step(self, batch: Data, *args: Any) -> Tensor:
        """Probabilities, or a regression's values."""
        out = self(batch)
        if self.task == "regression":
            center, spread = self._target_scale(out)
            return (out * spread + center).squeeze(1)
        return out.softmax(1) if self.task == "multiclass" else out.sigmoid()

    def on_train_start(self) -> None:
        super().on_train_start()
        self.backbone.settle_level()

    def training_step(self, batch: Data, batch_idx: int) -> Tensor | None:
        out, y = self._labelled(self(batch), batch, "train")
        if self.task == "multiclass":
            total = F.cross_entropy(out, y, reduction="sum")
            return self.minimise({"train/loss": total / max(len(y), 1)})
        y = y.to(out.dtype).view_as(out)
        if self.task == "regression":
            center, spread = self._target_scale(out)
            errors = (out - ((y - center) / spread).nan_to_num()).square()
        else:
            y = y.where(y >= 0, torch.nan)
            errors = F.binary_cross_entropy_with_logits(out, y.nan_to_num(), reduction="none")
        is_known = ~y.isnan()
        return self.minimise(
            {"train/loss": (errors * is_known).sum() / is_known.sum().clamp(min=1)}
        )

    def _target_scale(self, like: Tensor) -> list[Tensor]:
        return [like.new_tensor(self.hparams[f"target_{name}"]) for name in ("center", "spread")]

    def validation_step(self, batch: Data, *args: Any) -> None:
        self._score(self.val_scores, batch, "val")

    def test_step(self, batch: Data, *args: Any) -> None:
        self._score(self.test_scores, batch, "test")

    def _score(self, metrics: MetricCollection, batch: Data, part: str) -> None:
        out, y = self._labelled(self.predict_step(batch), batch, part)
        if len(y):
            metrics.update(
                out, y.to(out.dtype) if self.task == "regression" else y.nan_to_num(-1).long()
            )
        self.log_dict(metrics, batch_size=1)

    def _labelled(self, out: Tensor, batch: Data, part: str) -> tuple[Tensor, Tensor]:
        if batch.y is None:
            raise InputError("Fine-tuning needs labels, and the batch has no y.")
        y = batch.y[: len(out)].to(out.device)
        y = y.flatten() if self.task != "multilabel" and y.shape[1:] == (1,) else y
        if (mask := batch.get(f"{part}_mask")) is None:
            return out, y
        mask = mask[: len(out)].to(out.device)
        return out[mask], y[mask]


def with_stored_head(cls: type[FineTune], backbone: Method, saved: dict[str, Any]) -> FineTune:
    if "head" not in (ours := saved[checkpoint.KEY]):
        raise InputError(
            "The checkpoint holds no head to predict labels with. Add one with aug-mae finetune."
        )
    model = cls(backbone, **ours["head_options"])
    model.head.load_state_dict(ours["head"])
    model.class_names = ours["class_names"]
    model.labelled_kinds = ours["labelled_kinds"]
    return model.eval()


def _as_method(encoder: nn.Module) -> Method:
    width = (
        encoder.in_features if isinstance(encoder, Stack) else getattr(encoder, "in_channels", 0)
    )
    if not isinstance(width, int) or width < 1:
        raise InputError("The encoder has no in_channels. Pass Method(in_features, encoder=it).")
    return Method(width, encoder=encoder)
