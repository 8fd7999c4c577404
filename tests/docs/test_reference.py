"""The Python reference shows the signatures that the code has."""

import inspect
import re

import pytest

import aug_mae
from aug_mae import methods
from support import REPOSITORY

PAGE = (REPOSITORY / "docs/api.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("owner", "name", "shown"), re.findall(r"`([A-Z]\w+)\.(\w+)(\(.*?\))`", PAGE)
)
def test_a_method_has_the_signature_that_is_shown(owner, name, shown):
    cls = getattr(aug_mae, owner, None) or getattr(methods, owner)
    parameters = inspect.signature(getattr(cls, name)).parameters.values()
    bare = [own.replace(annotation=own.empty) for own in parameters if own.name != "self"]
    assert str(inspect.Signature(bare)) == shown


def test_every_exported_name_is_there():
    for name in {*aug_mae.__all__, *methods.__all__} - {"__version__"}:
        assert re.search(rf"\b{name}\b", PAGE), name
