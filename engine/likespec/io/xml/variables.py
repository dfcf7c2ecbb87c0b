"""The variables of a model under ROOT's names, and the parameters and nuisances that they become."""

from dataclasses import dataclass, field
from typing import Any

from likespec.expressions import quoted
from likespec.io.histfactory import poisson_keys, range_keys
from likespec.problems import mistake

Entry = dict[str, Any]


@dataclass(slots=True)
class Variable:
    """`stem` is ROOT's name without a bin's index, and `short` pyhf's name for that."""

    stem: str
    short: str
    value: float
    lower: float
    upper: float
    fixed: bool = False
    family: str | None = None  # of its constraint term
    arguments: dict[str, float] = field(default_factory=dict)

    def constrain(self, family: str, **arguments: float) -> None:
        if self.family is None:
            self.family, self.arguments = family, arguments


Variables = dict[str, Variable]

# What stands in for the constraint term of a bin without an error, whose factor is fixed.
_IDLE_TERMS = {"normal": {"mean": 1.0, "sigma": 1.0}, "poisson": {"count": 1.0, "observed": 1.0}}


def merge(variables: Variables, of_channel: Variables) -> None:
    for name, variable in of_channel.items():
        kept = variables.setdefault(name, variable)
        if variable.family:
            kept.constrain(variable.family, **variable.arguments)
        if "poisson" in (kept.family, variable.family) and variable.family and kept.arguments != variable.arguments:
            message = f"two channels give '{name}' different constraints, which ROOT would mix up"
            raise mistake(None, message, "give each <ShapeSys> a name of its own")


class Parameters:
    """The variables of one stem form a vector. It has pyhf's name, unless that is taken."""

    def __init__(self, variables: Variables, reserved: set[str]) -> None:
        self._variables = variables
        self._members: dict[str, list[str]] = {}
        for name, variable in variables.items():
            self._members.setdefault(variable.stem, []).append(name)
        self._names, taken = {}, reserved | set(self._members)
        for stem, members in sorted(self._members.items()):
            short = variables[members[0]].short
            self._names[stem] = stem if short in taken else short
            taken.add(short)

    def name(self, written: str) -> str:
        return self._names[self._variables[written].stem] if written in self._variables else written

    def factor(self, names: list[str]) -> str:
        """A variable, a function, or the variables of a channel's bins."""
        text = quoted(self.name(names[0]))
        members = self._members[self._variables[names[0]].stem] if names[0] in self._variables else names
        if names != members[: len(names)]:
            raise mistake(None, f"'{self.name(names[0])}' is shared by histograms whose axes do not match")
        return text if names == members else f"{text}[0:{len(names)}]"

    def sections(self) -> dict[str, dict[str, Entry]]:
        sections: dict[str, dict[str, Entry]] = {"parameters": {}, "nuisances": {}}
        for stem, names in self._members.items():
            members = [self._variables[name] for name in names]
            section = "nuisances" if any(member.family for member in members) else "parameters"
            sections[section][self._names[stem]] = _entry(members, is_vector=names != [stem])
        return sections


def _entry(members: list[Variable], *, is_vector: bool) -> Entry:
    def shaped(values: list[float]) -> Any:
        return values if is_vector else values[0]

    entry: Entry = {}
    if family := next((member.family for member in members if member.family), None):
        if any(member.family != family and (member.family or not member.fixed) for member in members):
            raise mistake(None, f"the bins of '{members[0].stem}' differ in their type of constraint")
        rows = [member.arguments if member.family else _IDLE_TERMS[family] for member in members]
        keys = {key: shaped([row[key] for row in rows]) for key in rows[0]}
        entry[family] = poisson_keys(**keys) if family == "poisson" else keys
    entry["value"] = shaped([member.value for member in members])
    return entry | range_keys([m.lower for m in members], [m.upper for m in members], [m.fixed for m in members])
