"""The formulas of rateParam lines, from ROOT's notation to that of the spec language."""

import re
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np

from likespec.expressions import ExpressionError, Node, evaluate, parse, quoted, symbol
from likespec.formats.datacard.card import Formula
from likespec.problems import Problems, suggest

_WORD = 4  # the formula's position in its line
_TOKEN = re.compile(
    r"@[0-9]{1,4}|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|TMath::Pi\(\)"
    r"|(?:TMath::|std::)?[A-Za-z_]\w*\(?|\*\*|&&|\|\||[<>=!]=|."
)
_SIGNS = {"^": "**", "&&": "and", "||": "or", "TMath::Pi()": "pi"}
_FUNCTIONS = {"fabs": "abs", "power": "pow"}
_SPACED = re.compile(r"[-+*/<>]|[<>=!]=|and|or")


def translated(formula: Formula) -> str:
    tokens = _TOKEN.findall(formula.line.words[_WORD])
    parts: list[str] = []
    is_power: list[bool] = []  # for each open bracket
    is_whole = True  # the product so far holds only whole numbers
    for token, following in zip(tokens, [*tokens[1:], ""], strict=True):
        if token == "/" and is_whole and following.isdigit():
            hint = "write a decimal point, as in 1./2"
            raise formula.line.mistake(_WORD, "ROOT drops the remainder of this division of whole numbers", hint)
        is_whole = token[-1] in "(,+-" or (is_whole and (token.isdigit() or token == "*"))
        if token.endswith("("):
            name = token[:-1].rpartition("::")[2].lower()
            is_power.append(_FUNCTIONS.get(name, name) == "pow")
            parts.append("((" if is_power[-1] else f"{_FUNCTIONS.get(name, name)}(")
        elif token == ",":
            parts.append(")**(" if is_power[-1:] == [True] else ", ")
        elif token == ")":
            parts.append("))" if is_power and is_power.pop() else ")")
        else:
            part = _SIGNS.get(token) or _operand(token, formula)
            is_binary = _SPACED.fullmatch(part) and parts and parts[-1][-1] not in "(* "
            parts.append(f" {part} " if is_binary else part)
    return "".join(parts)


def _operand(token: str, formula: Formula) -> str:
    line, arguments = formula.line, formula.arguments
    if token[0] == "@" and len(token) > 1:
        if int(token[1:]) >= len(arguments):
            raise line.mistake(_WORD, f"the formula uses {token}, but its parameters end at @{len(arguments) - 1}")
        return quoted(arguments[int(token[1:])])
    if token in (written := line.words[_WORD + 1].split(",")):
        return quoted(arguments[written.index(token)])
    if token[0].isalpha() or token[0] == "_":
        raise line.mistake(_WORD, f"'{token}' is not among the formula's parameters", suggest(token, written))
    if token in set("?:[]'\"`%!$"):
        raise line.mistake(_WORD, f"'{token}' is not supported in a formula")
    return token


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
        order = list(TopologicalSorter({name: own.arguments for name, own in formulas.items()}).static_order())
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
            raise ExpressionError(offset, f"'{name}' is not among its parameters")
        return symbol(name)

    try:
        return parse(translated(formula), resolve)
    except ExpressionError as error:
        _, message, hint = error.problems[0]
        raise formula.line.mistake(_WORD, f"this formula cannot be read: {message}", hint) from None
