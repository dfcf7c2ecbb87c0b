"""The parameters, nuisances and definitions of a datacard."""

from collections.abc import Collection, Mapping
from itertools import chain

from likespec.documents import LocatedDict
from likespec.io.combine.card import Card, Declared, Formula, Systematic, nuisance_name
from likespec.problems import Problems, suggest

_FAMILIES = ("normal", "poisson", "uniform")


def definitions(
    card: Card, strengths: Collection[str], constants: Collection[str], problems: Problems
) -> tuple[dict[str, Declared], dict[str, Formula]]:
    """The parameters, whose keys may hold a constraint term, and the formulas.

    A name means what Combine defines first: a strength or the mass, a constrained nuisance, an extArg, a rateParam with
    a value, a formula. Among rateParams the order is that in which each pair of channel and process first has one.
    """
    constrained: dict[str, Declared] = {}
    for systematic in card.systematics:
        if systematic.effects or systematic.stated:
            with problems.collecting():
                if systematic.name in strengths and not systematic.stated:
                    raise systematic.line.mistake(0, f"'{systematic.name}' is the name of the signal strength")
                constrained[systematic.name] = _joined(constrained.get(systematic.name), systematic)
    declared = {name: Declared({"value": 1, "min": 0}, card.names) for name in strengths}
    formulas: dict[str, Formula] = {}
    written = [*card.ext_args.items(), *chain.from_iterable(card.rate_params.values())]
    for name, definition in written:
        if isinstance(definition, Declared) and name not in constants and name not in card.renamed:
            declared.setdefault(name, definition)
    declared |= constrained
    taken = {*declared, *constants, *card.renamed}
    for name, definition in written:
        if isinstance(definition, Formula) and name not in taken:
            first = formulas.setdefault(name, definition)
            # Combine puts off a formula until those that it uses exist, and may then find the other one first.
            if first.line.words[4:] != definition.line.words[4:] and not taken.issuperset(first.arguments):
                problems.add(definition.line.place(4), f"line {first.line.number} gives '{name}' another formula")
    for name, formula in formulas.items():
        for old in card.renamed.keys() & formula.arguments:
            problems.add(formula.line.place(5), f"'{old}' is renamed, but not here", f"write '{card.renamed[old]}'")
        if name in card.frozen:
            problems.add(card.frozen[name].place(3), f"'{name}' is a formula, so 'freeze' does not apply to it")
    for name, (_, line) in chain(formulas.items(), declared.items()):
        if "`" in name or "$(" in name:
            problems.add(line.place(), "a name cannot hold a backquote or '$('")
    for name in card.frozen.keys() & declared.keys():
        declared[name] = Declared(declared[name].keys | {"fixed": True}, declared[name].line)
    return declared, formulas


def _joined(old: Declared | None, systematic: Systematic) -> Declared:
    """Of lines with one name the first gives the constraint, the last the start, and a param the range."""
    keys, line = systematic.keys, systematic.line
    if old is None or old.keys == keys:
        return old or Declared(keys, line)
    if "normal" not in old.keys or "normal" not in keys:
        raise line.mistake(0, f"line {old.line.number} gives '{systematic.name}' another constraint", "rename one")
    bounds = {key: end for key, end in (systematic.stated or old.keys).items() if key in ("min", "max")}
    normal, start = old.keys["normal"], keys["normal"]["mean"]
    return Declared({"normal": normal, **bounds} | ({} if start == normal["mean"] else {"value": start}), old.line)


def starting_value(declared: Declared) -> float:
    return declared.keys.get("value", declared.keys.get("normal", {}).get("mean", 0))


def groups_by_nuisance(card: Card, defined: Collection[str], problems: Problems) -> dict[str, list[str]]:
    known = {*defined, *card.flat, *(systematic.name for systematic in card.systematics)}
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
        is_nuisance = not keys.keys().isdisjoint(_FAMILIES)
        if not is_nuisance and (name in card.flat or name in groups):
            keys, is_nuisance = {"uniform": {}, **keys}, True
        if name in groups:
            keys = {**keys, "group": groups[name] if len(groups[name]) > 1 else groups[name][0]}
        (nuisances if is_nuisance else parameters).put(name, keys, line.spot())
    return {"parameters": parameters, "nuisances": nuisances}
