"""Expression graphs back to what a physicist would write, in the spec's language and in LaTeX."""

import enum
import math as maths
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from likespec.expressions import Node, quoted
from likespec.expressions.graph import ADD, AS_NUMBER, DIVIDE, INTEGRAL, MULTIPLY, POWER, SUBTRACT, topological
from likespec.report.sections import Formula
from likespec.review.words import joined, math, name_in_math, number_in_math, shown
from likespec.spec.types import Spec

_LONGEST = 1500  # a graph that shares its parts can stand for a text of exponential length
_RELATIONS = {"<": "<", ">": ">", "<=": r"\le ", ">=": r"\ge ", "==": "=", "!=": r"\ne "}
_CONNECTIVES = {"and": r"\land ", "or": r"\lor "}


class _Binding(enum.IntEnum):
    CONDITION = 0
    SUM = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class _Written(NamedTuple):
    formula: Formula
    binding: _Binding

    def within(self, binding: int) -> Formula:
        return self.formula if self.binding >= binding else math("(@)", self.formula)


class Writer:
    """Uses the name of a definition wherever its graph appears. Plain numbers stay numbers: their origin is lost."""

    def __init__(self, spec: Spec, definitions: Mapping[str, Node] | None = None) -> None:
        named = spec.definitions if definitions is None else definitions
        self._names = {node: name for name, node in reversed(list(named.items())) if node.arguments or _is_list(node)}
        self._sizes = {name: len(parameter.value) for name, parameter in spec.parameters.items()}
        self._known: dict[Node, _Written] = {node: _name(name) for node, name in self._names.items()}

    def __call__(self, node: Node) -> Formula:
        return self._written(node).formula

    def factor(self, node: Node) -> Formula:
        return self._written(node).within(_Binding.PRODUCT)

    def body(self, node: Node) -> Formula:
        """What a definition stands for."""
        for part in self._parts(node):
            self._written(part)
        return self._write(node).formula

    def _written(self, root: Node) -> _Written:
        for node in topological([root], lambda node: () if node in self._known else self._parts(node)):
            if node not in self._known:
                self._known[node] = self._write(node)
        return self._known[root]

    def _parts(self, node: Node) -> list[Node]:
        """The arguments, or all the factors of a product."""
        if node.operation is not MULTIPLY:
            return list(node.arguments)
        found: list[Node] = []
        pending = list(node.arguments[::-1])
        while pending and len(found) + len(pending) < _LONGEST:
            part = pending.pop()
            if part.operation is MULTIPLY and part not in self._names:
                pending += part.arguments[::-1]
            else:
                found.append(part)
        return found + pending[::-1]

    def _write(self, node: Node) -> _Written:
        if not node.arguments:
            return self._symbol(node) if node.is_symbol else _constant(node)
        written = self._product(node) if node.operation is MULTIPLY else self._operation(node)
        if len(written.formula) > _LONGEST:
            return _Written(math("[… too long to show …]"), _Binding.ATOM)
        return written

    def _symbol(self, node: Node) -> _Written:
        name, which = _name(node.name.lstrip("#") or node.name), node.entries
        if isinstance(which, int):
            return name._replace(formula=math(f"@[{which}]", name.formula))
        if isinstance(which, range) and (which.start or len(which) != self._sizes.get(node.name, len(which))):
            return name._replace(formula=math(f"@[{which.start}:{which.stop}]", name.formula))
        return name

    def _product(self, node: Node) -> _Written:
        powers = Counter(self._parts(node))
        first = next(iter(powers))
        is_negated = first.is_number and float(first.value) == -1 and powers[first] == 1
        factors = [
            self._known[part]._replace(formula=self._known[part].within(_Binding.PRODUCT), binding=_Binding.PRODUCT)
            if power == 1
            else _power(self._known[part], _Written(number_in_math(power), _Binding.ATOM))
            for part, power in list(powers.items())[is_negated:]
        ]
        if len(factors) == 1 and not is_negated:
            return factors[0]
        sign, times = "-" * is_negated, Formula(" * ", r"\cdot ")
        parts = [
            math("(@)", f.formula) if (i or sign) and f.formula[0] == "-" else f.formula for i, f in enumerate(factors)
        ]
        product = Formula(sign + times.join(parts), sign + times.latex.join(part.latex for part in parts))
        return _Written(product, _Binding.PRODUCT)

    def _operation(self, node: Node) -> _Written:
        operation, name = node.operation, node.operation.name
        parts = [self._known[argument] for argument in node.arguments]
        first, last = parts[0], parts[-1]
        if operation is AS_NUMBER:
            return first
        if operation is POWER:
            return _power(first, last)
        if operation is ADD or operation is SUBTRACT:
            right = last.within(_Binding.SUM + (operation is SUBTRACT))
            right = math("(@)", right) if right[0] == "-" else right
            return _Written(math(f"@ {name} @", first.within(_Binding.SUM), right), _Binding.SUM)
        if operation is DIVIDE:
            text = f"{first.within(_Binding.PRODUCT)} / {last.within(_Binding.POWER)}"
            return _Written(Formula(text, rf"\frac{{{first.formula.latex}}}{{{last.formula.latex}}}"), _Binding.PRODUCT)
        if sign := _RELATIONS.get(name) or _CONNECTIVES.get(name):
            sides = first.within(_Binding.SUM), Formula(f" {name} ", sign), last.within(_Binding.SUM)
            return _Written(joined("", sides), _Binding.CONDITION)
        arguments = joined(", ", (part.formula for part in parts))
        call = math("@(@)", Formula(name, rf"\operatorname{{{name_in_math(name).latex}}}"), arguments)
        if operation is INTEGRAL:
            body, variable, start, end = (part.formula.latex for part in parts)
            call = Formula(call, rf"\Bigl(\int_{{{start}}}^{{{end}}} ({body})\,\mathrm{{d}}{variable}\Bigr)")
        elif name == "sqrt":
            call = Formula(call, rf"\sqrt{{{arguments.latex}}}")
        return _Written(call, _Binding.CONDITION if name == "not" else _Binding.ATOM)


def _is_list(node: Node) -> bool:
    return node.size is not None and not node.is_symbol


def _name(name: str) -> _Written:
    return _Written(name_in_math(name, quoted(name)), _Binding.ATOM)


def _constant(node: Node) -> _Written:
    if not node.is_number:
        return _Written(name_in_math(shown(node.value)), _Binding.ATOM)
    if node.value == maths.pi:
        return _Written(Formula("pi", r"\pi "), _Binding.ATOM)
    number = number_in_math(node.value)
    is_plain = node.value >= 0 and "e" not in number
    return _Written(Formula(number.replace("inf", ".inf"), number.latex), _Binding.ATOM if is_plain else _Binding.POWER)


def _power(base: _Written, exponent: _Written) -> _Written:
    below = base.within(_Binding.ATOM)
    text = f"{below}**{exponent.within(_Binding.ATOM)}"
    return _Written(Formula(text, f"{{{below.latex}}}^{{{exponent.formula.latex}}}"), _Binding.POWER)
