"""What a user most likely meant by an option that does not exist."""

import difflib
import inspect
from collections.abc import Iterable, Mapping, Sequence

_USUAL_NAMES = {"epochs": "trainer.max_epochs", "seed": "seed_everything"}


def option_hint(option: str, sections: Mapping[str, Sequence[type]], plain: Iterable[str]) -> str:
    """A sentence with a leading space, or nothing. `plain` are the options outside any section."""
    owners: dict[str, list[str]] = {name: [] for name in plain}
    for section, classes in sections.items():
        for cls in classes:
            for name in inspect.signature(cls).parameters:
                owners.setdefault(f"{section}.{name}", []).append(cls.__name__)
    section, _, name = option.rpartition(".")
    if "." in section:  # An option of a user's own class.
        return ""
    if name in _USUAL_NAMES and section in ("", "trainer"):
        return f" Did you mean --{_USUAL_NAMES[name]}?"
    if owners.get(option):
        return f" It belongs to --{section} {' or '.join(owners[option])}."
    in_section = [flag for flag in owners if flag.startswith(f"{section}.")]
    for flags in (in_section, owners):
        # The first section wins a name that several have.
        by_name = {flag.rpartition(".")[2]: flag for flag in reversed(list(flags))}
        if close := difflib.get_close_matches(name, by_name, n=1):
            return f" Did you mean --{by_name[close[0]]}?"
    return ""
