"""The parameters that a pattern or a group stands for."""

from collections.abc import Callable, Mapping

from likespec.problems import suggest
from likespec.spec.parameters import find_entry
from likespec.spec.patterns import is_pattern, matching
from likespec.spec.types import Parameter

GROUP = "group:"


def is_selection(text: str, parameters: Mapping[str, Parameter]) -> bool:
    """A parameter's own name wins."""
    return (is_pattern(text) or text.startswith(GROUP)) and not find_entry(text, parameters)


def selection(text: str, parameters: Mapping[str, Parameter]) -> list[str]:
    """Names of parameters and of entries. A pattern takes a whole vector by its name, or some entries by theirs."""
    if text.startswith(GROUP):
        chosen = set(matching(text.removeprefix(GROUP).strip(), _groups(parameters)))
        return [name for name, parameter in parameters.items() if not chosen.isdisjoint(parameter.groups)]
    whole = dict.fromkeys(matching(text, parameters))
    entries = [entry for name, p in parameters.items() if p.is_vector and name not in whole for entry in p.entry_names]
    return [*whole, *matching(text, entries)]


def selected(text: str, parameters: Mapping[str, Parameter], refuse: Callable[..., Exception]) -> list[str]:
    """As `selection`, but it is a mistake if there are none."""
    if found := selection(text, parameters):
        return found
    if text.startswith(GROUP):
        name = text.removeprefix(GROUP).strip()
        raise refuse(f"no nuisance is in the group '{name}'", suggest(name, _groups(parameters)))
    raise refuse(f"no parameter matches '{text}'", suggest(text, parameters))


def _groups(parameters: Mapping[str, Parameter]) -> dict[str, None]:
    return dict.fromkeys(group for parameter in parameters.values() for group in parameter.groups)
