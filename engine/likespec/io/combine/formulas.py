"""The formulas of rateParam lines, from ROOT's notation to that of the spec language."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np

from likespec.expressions import ExpressionError, Node, evaluate, parse, symbol
from likespec.io.combine.card import Formula
from likespec.io.expressions import translate
from likespec.problems import Problems, placed, suggest

_WORD = 4  # the formula's position in its line


def translated(formula: Formula) -> str:
    with placed(formula.line.place(_WORD)):
        return translate(formula.line.words[_WORD], formula.arguments, from_root=True, numbered=formula.arguments)


def starting_values(formulas: Mapping[str, Formula], known: Mapping[str, float]) -> dict[str, float]:
    """`known`, and the value that each formula has there."""
    problems, values = Problems(), dict(known)
    for formula in formulas.values():
        for name in formula.arguments:
            if name not in known and name not in formulas:
                hint = "give the include the option 'mass'" if name == "MH" else suggest(name, [*known, *formulas])
                problems.add(formula.line.place(_WORD + 1), f"unknown parameter '{name}'", hint)
    problems.raise_any()
    try:
        order = list(TopologicalSorter({name: f.arguments for name, f in formulas.items()}).static_order())
    except CycleError as error:
        circle = error.args[1]
        raise formulas[circle[0]].line.mistake(0, f"the formulas go round in a circle: {', '.join(circle)}") from None
    for name in order:
        if name in formulas:
            values[name] = 1.0
            with problems.collecting(), np.errstate(all="ignore"):
                arguments = {argument: np.float64(values[argument]) for argument in formulas[name].arguments}
                values[name] = float(evaluate(_parsed(formulas[name]), arguments))
    problems.raise_any()
    return values


def _parsed(formula: Formula) -> Node:
    def resolve(name: str, offset: int) -> Node:
        if name not in formula.arguments:
            raise ExpressionError(offset, f"'{name}' is not among its parameters", suggest(name, formula.arguments))
        return symbol(name)

    try:
        return parse(translated(formula), resolve)
    except ExpressionError as error:
        _, message, hint = error.problems[0]
        raise formula.line.mistake(_WORD, f"this formula cannot be read: {message}", hint) from None
