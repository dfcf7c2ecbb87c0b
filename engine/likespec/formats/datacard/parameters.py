"""The parameters, nuisances and definitions of a datacard."""

from collections.abc import Collection, Mapping
from typing import Any

from likespec.documents import LocatedDict
from likespec.formats.datacard.card import Card, Declared, Systematic, nuisance_name
from likespec.problems import Problems, suggest

_UNIT_NORMAL = {"mean": 0, "sigma": 1}


def declared_parameters(card: Card, strengths: Collection[str], problems: Problems) -> dict[str, Declared]:
    """Everything with a value, in the card's order. The keys of a nuisance hold a pull term."""
    declared = {name: Declared({"value": 1, "min": 0}, card.names) for name in strengths}
    systematics: dict[str, Declared] = {}
    for systematic in card.systematics:
        if systematic.effects:
            with problems.collecting():
                _join(systematics, systematic.name, Declared(_keys(systematic), systematic.line))
    for name, own in card.constrained.items():
        with problems.collecting():
            _join(systematics, name, own)
    for name, own in card.free.items():
        if name in systematics and name not in card.constrained:
            problems.add(own.line.place(), f"'{name}' is also the nuisance of line {systematics[name].line.number}")
    for name, own in (card.free | systematics).items():
        if name in strengths:
            problems.add(own.line.place(), f"'{name}' is the name of the signal strength", "rename it")
        declared[name] = Declared(own.keys | ({"fixed": True} if name in card.frozen else {}), own.line)
    for name, line in [*((n, f.line) for n, f in card.formulas.items()), *((n, d.line) for n, d in declared.items())]:
        if name in card.formulas and name in declared:
            problems.add(line.place(), f"'{name}' is both a formula and a parameter", "rename one of them")
        if "`" in name or "$(" in name:
            problems.add(line.place(), "a name cannot hold a backquote or '$('")
    return declared


def _keys(systematic: Systematic) -> dict[str, Any]:
    if systematic.kind == "lnU":
        return {"uniform": {"min": -1, "max": 1}}
    if systematic.kind == "gmN":
        return {"poisson": {"count": 1, "observed": systematic.count}, "value": systematic.count + 1}
    reach = 4 if systematic.kind == "shape" else 7
    return {"normal": _UNIT_NORMAL, "min": -reach, "max": reach}


def _join(found: dict[str, Declared], name: str, new: Declared) -> None:
    """Lines with one name share one constraint, and the narrowest of their ranges."""
    old = found.setdefault(name, new)
    if any(old.keys.get(pull) != new.keys.get(pull) for pull in ("normal", "poisson", "uniform")):
        raise new.line.mistake(0, f"line {old.line.number} gives '{name}' another constraint", "rename one of them")
    if "normal" in old.keys:
        bounds = {"min": max(old.keys["min"], new.keys["min"]), "max": min(old.keys["max"], new.keys["max"])}
        found[name] = Declared(old.keys | bounds, old.line)


def starting_value(declared: Declared) -> float:
    return declared.keys.get("value", declared.keys.get("normal", _UNIT_NORMAL)["mean"])


def groups_by_nuisance(card: Card, declared: Collection[str], problems: Problems) -> dict[str, list[str]]:
    known = {*declared, *card.formulas, *(systematic.name for systematic in card.systematics)}
    groups: dict[str, list[str]] = {}
    for group, written in card.groups.items():
        members = {name if name in known else nuisance_name(name): where for name, where in written.items()}
        for name, (line, word) in members.items():
            if name not in known:
                problems.add(line.place(word), f"unknown nuisance '{name}'", suggest(name, sorted(known)))
                break
            groups.setdefault(name, []).append(group)
    return groups


def sections(card: Card, declared: Mapping[str, Declared], groups: Mapping[str, list[str]]) -> dict[str, LocatedDict]:
    parameters, nuisances = LocatedDict(card.place), LocatedDict(card.place)
    for name, (keys, line) in declared.items():
        has_pull = not keys.keys().isdisjoint(("normal", "poisson", "uniform"))
        if not has_pull and (name in card.flat or name in groups):
            keys, has_pull = {"uniform": {}, **keys}, True
        if name in groups:
            keys = {**keys, "group": groups[name] if len(groups[name]) > 1 else groups[name][0]}
        (nuisances if has_pull else parameters).put(name, keys, line.spot())
    return {"parameters": parameters, "nuisances": nuisances}
