"""A run's data under a checkpoint's encoding or a new one, and the model options that follow."""

import logging
from typing import Any

from jsonargparse import Namespace

from aug_mae.data.base_module import BaseDataModule
from aug_mae.errors import OtherInputs
from aug_mae.nn.hops import most_bypassed
from aug_mae.run import resume
from aug_mae.run.handover import Handover
from aug_mae.storage.checkpoint import KEY
from aug_mae.storage.plain import is_same

log = logging.getLogger(__name__)


def read(
    data: BaseDataModule,
    config: Namespace,
    source: dict[str, Any] | None,
    handover: Handover | None,
    may_transfer: bool,
    is_warm_start: bool,
) -> bool:
    """Load `data`. Returns whether its inputs are others than those of the checkpoint `source`."""

    def load() -> int:
        if "out" in config:
            data.read_no_labels()
        if handover is not None:
            handover.read(data)
        return data.num_features

    if source is None:
        load()
        return False
    state, expected = source[KEY]["data"], source["hyper_parameters"]["in_features"]
    try:
        if is_warm_start:
            data.take_encoding(state)
        elif state:
            data.load_state_dict(state)
            if resume.has_same_files(source, config):
                data.take_as_read()
        if load() != expected:
            raise OtherInputs(
                f"The checkpoint takes {expected} features a node, and the data has "
                f"{data.num_features}. Give the data that it was trained on."
            )
    except OtherInputs as error:
        if not (may_transfer or is_warm_start):
            raise
        log.info("%s.", str(error).partition(". ")[0])
        data.forget_encoding()
        load()
        return True
    # Another rank, or an estimator, may have met that error and encoded the data anew.
    is_free = may_transfer or is_warm_start
    if (
        is_free
        and state.get("schema")
        and data.schema
        and not is_same(data.schema.state(), state["schema"])
    ):
        return True
    if is_free:
        coding = getattr(data, "coding", None)
        log.info("The data is encoded as the checkpoint's was%s.", f": {coding}" if coding else "")
    return False


def model_options(
    model: Namespace,
    data: BaseDataModule,
    source: dict[str, Any] | None,
    is_new: bool,
    may_transfer: bool,
) -> Namespace:
    """An option that is not set is the checkpoint's or, for other inputs, measured in the data."""
    options, measured = model.clone(), data.model_options
    options.init_args = options.get("init_args", Namespace())
    options.init_args["in_features"] = measured["in_features"]
    stored = {} if source is None or is_new else source["hyper_parameters"]
    for name in resume.MEASURED:
        if options.get(f"init_args.{name}", 0) is not None:
            continue
        value = stored.get(name) if stored else measured.get(name)
        if name == "edge_dim" and may_transfer and value:
            value = measured.get(name)
        width = options.get("init_args.hidden_dim")
        if (
            name == "bypass_features"
            and not stored
            and width
            and (value or 0) > most_bypassed(width)
        ):
            log.info("The layers are too narrow for %d inputs to go past them.", value)
            value = 0
        options.init_args[name] = value
    return options
