"""Expression graphs back to what a physicist would write, in the spec's language and in LaTeX."""

import enum
import re
from collections import Counter
from collections.abc import Mapping
from functools import reduce
from math import pi
from typing import NamedTuple

from likespec.expressions import Node, quoted
from likespec.expressions.calls import Call
from likespec.expressions.graph import ADD, AS_NUMBER, DIVIDE, INTEGRAL, MULTIPLY, ONE, POWER, SUBTRACT, topological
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
    """Uses the name of a definition wherever its graph appears. Plain numbers stay numbers: their origin is lost.

    Calls and complex numbers are shown as they were written, unless they are to be `spelled_out`.
    """

    def __init__(self, spec: Spec, definitions: Mapping[str, Node] | None = None, spelled_out: bool = False) -> None:
        named = spec.definitions if definitions is None else definitions
        self._names = {node: name for name, node in reversed(list(named.items())) if node.arguments or _is_list(node)}
        self._sizes = {name: len(parameter.value) for name, parameter in spec.parameters.items()}
        self._known: dict[Node, _Written] = {node: _name(name) for node, name in self._names.items()}
        self._forms = {} if spelled_out else spec.written
        for node, form in self._forms.items():
            self._known.setdefault(node, self._written(form))

    def __call__(self, node: Node) -> Formula:
        return self._written(node).formula

    def factor(self, node: Node) -> Formula:
        return self._written(node).within(_Binding.PRODUCT)

    def body(self, node: Node) -> Formula:
        """What a definition stands for."""
        node = self._forms.get(node, node)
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
            if part.operation is MULTIPLY and part not in self._names and part not in self._forms:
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
        name, which = _name(written_name(node)), node.entries
        if isinstance(which, int):
            return name._replace(formula=math(f"@[{which}]", name.formula))
        if isinstance(which, range) and (which.start or len(which) != self._sizes.get(node.name, len(which))):
            return name._replace(formula=math(f"@[{which.start}:{which.stop}]", name.formula))
        return name

    def _product(self, node: Node) -> _Written:
        powers = Counter(self._parts(node))
        first = next(iter(powers))
        is_negated = first.is_number and float(first.value) == -1 and powers[first] == 1
        above: list[_Written] = []
        below: list[_Written] = []
        for part, power in list(powers.items())[is_negated:]:
            is_inverse = part.operation is DIVIDE and part.arguments[0] is ONE and part not in self._names
            written = self._written(part.arguments[1] if is_inverse else part)
            if power > 1:
                written = _power(written, _Written(number_in_math(power), _Binding.ATOM))
            (below if is_inverse else above).append(written)
        if len(above) == 1 and not below and not is_negated:
            return above[0]
        product = _times(above) if above else _constant(ONE)
        if is_negated:
            product = _Written(math("-@", _unsigned(product.formula)), _Binding.PRODUCT)
        return reduce(_quotient, below, product)

    def _operation(self, node: Node) -> _Written:
        operation = node.operation
        name = operation.title if isinstance(operation, Call) else operation.name
        parts = [self._known[argument] for argument in node.arguments]
        first, last = parts[0], parts[-1]
        if operation is AS_NUMBER:
            return first
        if operation is POWER:
            return _power(first, last)
        if operation is ADD or operation is SUBTRACT:
            right = _unsigned(last.within(_Binding.SUM + (operation is SUBTRACT)))
            return _Written(math(f"@ {name} @", first.within(_Binding.SUM), right), _Binding.SUM)
        if operation is DIVIDE:
            return _quotient(first, last)
        if sign := _RELATIONS.get(name) or _CONNECTIVES.get(name):
            sides = first.within(_Binding.SUM), Formula(f" {name} ", sign), last.within(_Binding.SUM)
            return _Written(joined("", sides), _Binding.CONDITION)
        arguments = joined(", ", (part.formula for part in parts))
        call = math("@(@)", Formula(name, rf"\operatorname{{{name_in_math(name).latex}}}"), arguments)
        if operation is INTEGRAL:
            body, variable, start, end = (part.formula.latex for part in parts)
            call = Formula(call, rf"\Bigl(\int_{{{start}}}^{{{end}}} ({body})\,\mathrm{{d}}{variable}\Bigr)")
        elif operation.name == "sqrt":
            call = Formula(call, rf"\sqrt{{{arguments.latex}}}")
        return _Written(call, _Binding.CONDITION if name == "not" else _Binding.ATOM)


def written_name(symbol: Node) -> str:
    """Without the number that sets a variable of integration apart from all others."""
    return re.sub(r"#\d+$", "", symbol.name) if isinstance(symbol.entries, str) else symbol.name


def _is_list(node: Node) -> bool:
    return node.size is not None and not node.is_symbol


def _name(name: str) -> _Written:
    return _Written(name_in_math(name, quoted(name)), _Binding.ATOM)


def _constant(node: Node) -> _Written:
    if not node.is_number:
        return _Written(name_in_math(shown(node.value)), _Binding.ATOM)
    if node.value == pi:
        return _Written(Formula("pi", r"\pi "), _Binding.ATOM)
    number = number_in_math(node.value)
    is_plain = node.value >= 0 and "e" not in number
    return _Written(Formula(number.replace("inf", ".inf"), number.latex), _Binding.ATOM if is_plain else _Binding.POWER)


def _power(base: _Written, exponent: _Written) -> _Written:
    below = base.within(_Binding.ATOM)
    text = f"{below}**{exponent.within(_Binding.ATOM)}"
    return _Written(Formula(text, f"{{{below.latex}}}^{{{exponent.formula.latex}}}"), _Binding.POWER)


def _unsigned(formula: Formula) -> Formula:
    """Fit to follow an operator."""
    return math("(@)", formula) if formula.startswith("-") else formula


def _times(factors: list[_Written]) -> _Written:
    first, *others = (factor.within(_Binding.PRODUCT) for factor in factors)
    parts = [first, *map(_unsigned, others)]
    return _Written(Formula(" * ".join(parts), r"\cdot ".join(part.latex for part in parts)), _Binding.PRODUCT)


def _quotient(above: _Written, below: _Written) -> _Written:
    text = f"{above.within(_Binding.PRODUCT)} / {below.within(_Binding.POWER)}"
    return _Written(Formula(text, rf"\frac{{{above.formula.latex}}}{{{below.formula.latex}}}"), _Binding.PRODUCT)
