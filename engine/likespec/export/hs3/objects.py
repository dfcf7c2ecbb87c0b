"""The named objects of an HS3 file: variables, functions and distributions."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from likespec.export.findings import Findings
from likespec.export.samples import entry_name
from likespec.expressions import Node
from likespec.expressions.graph import topological
from likespec.expressions.interpolation import curve_of
from likespec.expressions.rewriting import rewrite
from likespec.problems import Place
from likespec.spec.types import Spec

Entry = dict[str, Any]

_CALLS = "exp log log10 sqrt abs erf erfc sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_PATTERNS = {
    **{name: f"{name}({{}})" for name in _CALLS.split()},
    **{name: f"{name}({{}}, {{}})" for name in ("min", "max", "atan2")},
    **{sign: f"({{}} {sign} {{}})" for sign in ("+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!=")},
    "**": "pow({}, {})",
    "log1p": "log(1.0 + {})",
    "gamma": "TMath::Gamma({})",
    "and": "({} && {})",
    "or": "({} || {})",
    "not": "({} == 0)",
    "where": "({} ? {} : {})",
    "as_number": "({} ? 1.0 : 0.0)",
}
_BLIND_SPOT = 5  # characters after a word, within which ROOT overlooks a name
_MOST_KNOTS = 500  # of a table that is written as a formula; ROOT compiles each part
_LONGEST_TEXT = 400  # a longer part of a formula becomes a function, so that shared parts are not multiplied out


class Objects:
    """ROOT keeps all objects under one set of names, which must be identifiers."""

    def __init__(self, spec: Spec, findings: Findings) -> None:
        self.findings = findings
        self.entries = {name: (p, i) for p in spec.parameters.values() for i, name in enumerate(p.entry_names)}
        self.variables: dict[str, Entry] = {}  # each with its value, and with min, max and const where they apply
        self.auxiliary: list[str] = []
        self.functions: list[Entry] = []
        self.distributions: list[Entry] = []
        self._taken = {*_CALLS.split(), "min", "max", "atan2", "pow", "TMath", "Gamma"}
        self._functions: dict[str, str] = {}  # by expression
        self._defined = {node: name for name, node in reversed(list(spec.definitions.items())) if node.arguments}
        self.names = self._named([*spec.observables, *self.entries])
        self.mentioned: list[str] = []  # the spec's name of a variable, each time that it is written

    def _named(self, wanted: Sequence[str]) -> dict[str, str]:
        """Names that are valid stay as they are."""
        names = {name: self.fresh(name) for name in sorted(wanted, key=lambda name: _identifier(name) != name)}
        changed = [name for name in wanted if names[name] != name]
        if changed:
            change = f"names become identifiers, such as '{names[changed[0]]}'"
            self.findings.note(change, changed)
        return names

    def fresh(self, wanted: str) -> str:
        return claim(wanted, self._taken)

    def variable(self, name: str) -> str:
        self.mentioned.append(name)
        return self.names[name]

    @contextmanager
    def separate_variable(self, observable: str, channel: str) -> Iterator[None]:
        """In ROOT the bins belong to the variable, so a binned channel cannot share its observable."""
        shared = self.names[observable]
        self.names[observable] = self.fresh(f"{shared}_{channel}")
        yield
        self.names[observable] = shared

    def declare(self, name: str, value: float, lower: float, upper: float, *, fixed: bool = False) -> str:
        bounds = {key: float(end) for key, end in (("min", lower), ("max", upper)) if math.isfinite(end)}
        self.variables[name] = {"name": name, "value": float(value), **bounds} | ({"const": True} if fixed else {})
        return name

    def auxiliary_datum(self, parameter: str, value: float, lower: float = -math.inf) -> str:
        self.auxiliary.append(self.declare(self.fresh(f"nom_{parameter}"), value, lower, math.inf, fixed=True))
        return self.auxiliary[-1]

    def function(self, wanted: str, kind: str, **keys: Any) -> str:
        self.functions.append(self._entry(wanted, kind, keys))
        return self.functions[-1]["name"]

    def distribution(self, wanted: str, kind: str, **keys: Any) -> str:
        self.distributions.append(self._entry(wanted, kind, keys))
        return self.distributions[-1]["name"]

    def _entry(self, wanted: str, kind: str, keys: Entry) -> Entry:
        spaced = {"expression": _spaced(keys["expression"])} if "expression" in keys else {}
        return {"name": self.fresh(wanted), "type": kind, **keys, **spaced}

    def argument(self, node: Node | tuple[Node, ...], wanted: str, place: Place) -> Any:
        """A scalar as a number, or as the name of a variable or a function; several as a list."""
        if isinstance(node, tuple):
            return [self.argument(item, f"{wanted}_{i}", place) for i, item in enumerate(node)]
        return float(node.value) if node.is_number else self.named(node, wanted, place)

    def named(self, node: Node, wanted: str, place: Place) -> str:
        if node.is_number:
            return self.declare(self.fresh(wanted), node.value, -math.inf, math.inf, fixed=True)
        text = self.expression(node, wanted, place)
        return text if text in self._taken else self._formula(text, wanted)

    def _formula(self, text: str, wanted: str) -> str:
        if text not in self._functions:
            self._functions[text] = self.function(wanted, "generic_function", expression=text)
        return self._functions[text]

    def _without_tables(self, root: Node) -> Node:
        def written_out(node: Node) -> Node | None:
            if not (curve := curve_of(node)) or len(curve.x) > _MOST_KNOTS:
                return None
            if not curve.clamp:
                self.findings.note("interpolated tables keep their end values, where the spec is invalid", [curve.name])
            return curve.written_out(self._without_tables(node.arguments[0]))

        return rewrite([root], written_out)[0]

    def expression(self, root: Node, wanted: str, place: Place) -> str:
        """A scalar in the syntax of C. The spec's definitions keep their names."""
        texts: dict[Node, str] = {}
        root = self._without_tables(root)
        for node in topological([root], lambda node: node.arguments if node.operation.name in _PATTERNS else ()):
            if node.is_number and math.isfinite(node.value):
                number = np.format_float_positional(node.value, trim="0")  # ROOT takes an exponent's e for a name
                text = f"({number})" if node.value < 0 else number
            elif node.is_symbol:
                text = self.variable(entry_name(node))
            elif node.operation.name in _PATTERNS:
                text = _PATTERNS[node.operation.name].format(*(texts[argument] for argument in node.arguments))
                if node in self._defined or len(text) > _LONGEST_TEXT:
                    text = self._formula(text, self._defined.get(node, f"{wanted}_part"))
            else:
                self.findings.refuse(place, f"'{node.operation.name if node.arguments else node.value}' in a formula")
                text = "1.0"
            texts[node] = text
        return texts[root]


def _spaced(expression: str) -> str:
    """ROOT 6.40 overlooks a name that follows closely on a word that contains it, such as the last x of exp(x)."""

    def apart(name: re.Match[str]) -> str:
        is_hidden = name[0] in expression[max(0, name.start() - _BLIND_SPOT) : name.start()]
        return " " * _BLIND_SPOT * is_hidden + name[0]

    return re.sub(r"[A-Za-z]\w*", apart, expression)


def _identifier(name: str) -> str:
    word = re.sub(r"\W", "_", name.removesuffix("]"), flags=re.ASCII)
    return word if word[:1].isalpha() else f"x_{word}"


def claim(wanted: str, taken: set[str]) -> str:
    """An identifier like `wanted` that was not yet taken."""
    name = _identifier(wanted)
    while name in taken:
        name += "_"
    taken.add(name)
    return name
