"""The option `priors` of a Bayesian inference."""

from collections.abc import Callable
from typing import Any

from likespec.expressions import Node
from likespec.expressions.graph import topological
from likespec.problems import Place, listed
from likespec.spec.items import Item, attempt_each, require
from likespec.spec.scope import Scope
from likespec.spec.types import Parameter

_BAYESIAN_ONLY, _FREQUENTIST_ONLY = ("priors", "samples"), ("method", "toys", "power_constraint")


class PriorFormula(str):
    """The text as written, which is what locks and `diff` compare, with its meaning beside it."""

    node: Node
    place: Place


def read_priors(
    item: Item, scope: Scope, named: Callable[[Item], list[tuple[Parameter, int | None]]]
) -> dict[str, Any]:
    """By the names of entries. `named` gives what a key stands for."""

    def read(entry: Item) -> tuple[bool, dict[str, Any]]:
        found, priors = named(entry), dict[str, Any]()
        for parameter, index in found:
            prior = _prior(entry, parameter, index, scope)
            priors |= dict.fromkeys(parameter.entry_names if index is None else [parameter.entry_names[index]], prior)
        return entry.key == found[0][0].name or entry.key in priors, priors

    # A name overrides a pattern, and an entry its whole vector, in whichever order they are written.
    parts = sorted(attempt_each(read, item), key=lambda part: (part[0], -len(part[1])))
    return {name: prior for _, part in parts for name, prior in part.items()}


def _prior(entry: Item, parameter: Parameter, index: int | None, scope: Scope) -> dict[str, Any]:
    name = parameter.name
    if parameter.term:
        hint = "remove this prior, or declare it under 'parameters'"
        raise entry.key_mistake(f"'{name}' is a nuisance, whose constraint term already gives its prior", hint)
    if parameter.choices:
        raise entry.key_mistake(f"'{name}' is discrete, and its choices have equal prior weights")
    (given,) = entry
    if given.key == "formula":
        return {"formula": _formula(given, parameter, scope)}
    numbers = {part.key: scope.number(part, f"'{part.key}' of a prior") for part in given}
    if given.key == "normal":
        require(given["sigma"], numbers["sigma"], numbers["sigma"] > 0, "'sigma' must be above 0")
        return {"normal": numbers}
    which = slice(None) if index is None else slice(index, index + 1)
    lower, upper = numbers.get("min", -float("inf")), numbers.get("max", float("inf"))
    if given.key == "log_uniform":
        require(given["min"], lower, lower > 0, "'min' of a log-uniform prior must be above 0")
    require(given["max"], upper, upper > lower, "'max' must be above 'min'")
    if (parameter.lower[which] >= upper).any() or (parameter.upper[which] <= lower).any():
        raise given.mistake(f"this prior lies wholly outside the bounds of '{name}'")
    return {given.key: numbers}


def _formula(item: Item, parameter: Parameter, scope: Scope) -> PriorFormula:
    node, own = scope.expression(item), scope.names.nodes[parameter.name]
    if others := sorted({symbol.name for symbol in node.symbols} - {parameter.name}):
        hint = "a prior that links parameters is a constraint term, or a channel"
        raise item.mistake(
            f"the prior of '{parameter.name}' may use no other parameter, but has {listed(others)}", hint
        )
    if node.symbols - {own} or (node.size is not None and not (node.symbols and _acts_alike(node))):
        raise item.mistake(f"the prior of '{parameter.name}' must be one formula, which holds for each entry alone")
    formula = PriorFormula(item.value)
    formula.node, formula.place = node, item.place
    return formula


def _acts_alike(node: Node) -> bool:
    """Whether the only vector in it is the parameter."""
    parts = topological([node])
    return all(part.symbols or part.size is None for part in parts)


def check_criterion(item: Item) -> None:
    """A limit takes the options of its own school only."""
    is_bayesian = item["criterion"].value == "bayesian"
    for key in _FREQUENTIST_ONLY if is_bayesian else _BAYESIAN_ONLY:
        if item[key] and item["kind"].value == "limit":
            whose = (
                "a Bayesian limit draws no toys and has no expected band, so it takes no"
                if is_bayesian
                else "only a limit with 'criterion: bayesian' takes"
            )
            raise item[key].key_mistake(f"{whose} '{key}'")
