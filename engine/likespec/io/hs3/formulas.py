"""The arguments of distributions: numbers, variables and functions, as expressions of the spec language."""

import math
import re
from collections.abc import Iterable
from typing import Any

from likespec.expressions import Node, constant, evaluate, parse, quoted
from likespec.io.expressions import mentions, translate
from likespec.io.hs3.catalogue import Catalogue, Entry, arguments, type_of
from likespec.io.hs3.variables import Variable, checked_name, number
from likespec.io.json_checks import items
from likespec.problems import mistake, suggest

_FUNCTION_TYPES = ("sum", "product", "polynomial", "generic_function")
_ONE_OPERAND = r"(?:[\w.]+|`[^`]+`)"


def grouped(text: str) -> str:
    """`text`, fit to be a factor."""
    return text if re.fullmatch(rf"{_ONE_OPERAND}(?: \* {_ONE_OPERAND})*", text) else f"({text})"


def operand(text: str) -> str:
    """`text`, fit for any place in an expression."""
    return text if re.fullmatch(_ONE_OPERAND, text) else f"({text})"


def product(factors: Iterable[str]) -> str:
    kept = [factor for factor in factors if factor != "1"] or ["1"]
    return kept[0] if len(kept) == 1 else " * ".join(map(grouped, kept))


def polynomial(x: str, coefficients: Iterable[str]) -> str:
    powers = ("", f" * {operand(x)}")
    return " + ".join(
        operand(c) + (powers[k] if k < 2 else f" * {operand(x)} ** {k}") for k, c in enumerate(coefficients)
    )


def tidy(text: str) -> float | str:
    """A number as a number, so that it is written without quotes."""
    return float(text) if re.fullmatch(r"-?[0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?", text) else text


class Formulas:
    """`text` spells an argument. `use` marks the names in an expression as part of the model."""

    def __init__(self, catalogue: Catalogue, variables: dict[str, Variable]) -> None:
        self.catalogue, self.variables = catalogue, variables
        self.functions = catalogue.objects["function"]
        self.definitions: dict[str, Any] = {}
        self.used: dict[str, None] = {}  # variables, in order
        self._bodies: dict[str, str] = {}
        self._leaves: dict[str, frozenset[str]] = {}
        self._constants: dict[str, Node] = {}
        self._known = {*variables, *self.functions}

    def text(self, argument: Any) -> str:
        if not isinstance(argument, str):
            return repr(number(argument, "an argument that is no name"))
        if argument not in self.variables and argument not in self.functions:
            if not isinstance(value := tidy(argument), str):  # ROOT writes some numbers as names
                return repr(value)
            self._check_declared(argument)
        return quoted(checked_name(argument))

    def texts(self, listed: Any, what: str) -> list[str]:
        return [self.text(argument) for argument in items(listed, what)]

    def translated(self, expression: Any) -> str:
        text = translate(expression, self._known, from_root=self.catalogue.follows_root)
        for name in mentions(text):
            self._check_declared(name)
        return text

    def _check_declared(self, name: str) -> None:
        if name in self.catalogue.objects["distribution"]:
            raise mistake(None, f"the distribution '{name}' is used as a number, which is not supported")
        if name not in self.variables and name not in self.functions:
            message = f"'{name}' is no function, and is in no parameter point or domain"
            raise mistake(None, message, suggest(name, [*self.variables, *self.functions]))

    def declare(self, name: str) -> Variable:
        self._known.add(name)
        return self.variables.setdefault(name, Variable())

    def body(self, name: str) -> str:
        """The expression of a function."""
        self._leaves_of(name)
        return self._bodies[name]

    def inlined(self, argument: Any) -> str:
        return self.body(argument) if isinstance(argument, str) and argument in self.functions else self.text(argument)

    def leaves(self, text: str) -> frozenset[str]:
        """The variables that an expression depends on, directly or through functions."""
        return frozenset().union(*map(self._leaves_of, mentions(text)))

    def _leaves_of(self, name: str) -> frozenset[str]:
        if name not in self.functions:
            return frozenset([name])
        if name not in self._leaves:
            with self.catalogue.reading("function", name) as entry:
                self._bodies[name] = self._read_function(entry)
                self._leaves[name] = self.leaves(self._bodies[name])
        return self._leaves[name]

    def _read_function(self, entry: Entry) -> str:
        match type_of(entry, _FUNCTION_TYPES):
            case "sum":
                return " + ".join(self.texts(arguments(entry, "summands")[0], "'summands'"))
            case "product":
                return product(self.texts(arguments(entry, "factors")[0], "'factors'"))
            case "polynomial":
                x, coefficients = arguments(entry, "x", "coefficients")
                terms = self.texts(coefficients, "'coefficients'")
                if self.catalogue.follows_root and coefficients[0] == "1.0":  # its padding; a true 1 is written "1"
                    terms[0] = "0"
                return polynomial(self.text(x), terms)
        return self.translated(arguments(entry, "expression")[0])

    def constant(self, text: str) -> float | None:
        """The value of an expression of constants alone."""
        if not all(self.variables[name].fixed for name in self.leaves(text)):
            return None
        value = float(evaluate(parse(text, self._constant_node), {}))
        if not math.isfinite(value):
            raise mistake(None, f"the constant '{text[:80]}' is not a finite number")
        return value

    def _constant_node(self, name: str, _: int) -> Node:
        if name not in self.functions:
            return constant(self.value_of(name))
        if name not in self._constants:
            self._constants[name] = parse(self._bodies[name], self._constant_node)
        return self._constants[name]

    def value_of(self, name: str) -> float:
        if (value := self.variables[name].value) is None:
            raise mistake(None, f"the parameter '{name}' has no value", "give it one in the analysis's parameter point")
        return value

    def use(self, text: str) -> float | str:
        for name in mentions(text):
            if name in self.functions and name not in self.definitions:
                self.definitions[name] = self.use(self.body(name))
            elif name not in self.definitions:
                self.used[name] = None
        return tidy(text)

    def define(self, name: str, value: Any) -> str:
        """Add a definition under a name that is free, or find the equal one that is there."""
        name = name.replace("`", "")
        while name in self._known or self.definitions.get(name, value) != value:
            name += "_"
        self.definitions[name] = value
        return quoted(name)
