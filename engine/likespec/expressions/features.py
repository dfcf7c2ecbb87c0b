"""Where an integrand has steps, kinks or narrow peaks, as expressions of the other symbols."""

import itertools
import math
from collections.abc import Callable

from likespec.expressions import functions as fn
from likespec.expressions.derivatives import Differentiator
from likespec.expressions.graph import (
    ADD,
    DIVIDE,
    INTEGRAL,
    MULTIPLY,
    ONE,
    POWER,
    SUBTRACT,
    UNIT_INTEGRAL,
    ZERO,
    Node,
    Operand,
    Operation,
    topological,
)
from likespec.expressions.interpolation import curve_of
from likespec.expressions.rewriting import parts_along, polynomial_degrees, substitute
from likespec.expressions.roots import is_searched, likely_roots, searched_roots

SWITCHES = (fn.less, fn.less_equal, fn.greater, fn.greater_equal, fn.minimum, fn.maximum, fn.absolute)
# Its first argument, an integral, which has kinks where one of the others is 0.
KINKED = Operation("kinked", lambda value, *_: value, lambda _, value, *others: (1, *[0] * len(others)))
_PEAKED = (fn.erf, fn.erfc, fn.normal_cdf, fn.tanh, fn.cosh, fn.atan, fn.atan2)
_INVERSES: dict[Operation, Callable[[Node], Node]] = {
    fn.exp: fn.log,
    fn.log: fn.exp,
    fn.log10: lambda y: 10**y,
    fn.sqrt: lambda y: y * y,
}
_MOST_TURNS = 2  # of an exponent: a peak, and a dip that may come before it
_MOST_SOLUTIONS = 4  # nested squares double them; past this a search is cheaper


def features(
    integrand: Node, variable: Node, low: Operand = -math.inf, high: Operand = math.inf
) -> tuple[list[Node], list[Node]]:
    """The places of steps and kinks, and of possible peaks. Some may be false, which does no harm.

    Every step that moves is found, since the integral's derivatives need it; it is NaN if there are too many.
    """
    solver = _Solver(variable)
    steps, peaks = [], []
    for node in parts_along(integrand, variable):
        operation, arguments = node.operation, node.arguments
        varying = [argument for argument in arguments if variable in argument.symbols]
        if not varying or variable not in node.symbols or any(part.symbols - integrand.symbols for part in varying):
            continue
        if variable in deciding_symbols(node):
            if not node.symbols <= integrand.symbols:  # it moves with an inner integral's variable, which smooths it
                continue
            if _is_guard(node):
                continue
            difference = _switched_by(node)
            found = solver.zeros(difference)
            if found is None and difference.symbols != {variable} and solver.is_plain(difference):
                found = searched_roots(difference, variable, low, high)
            steps += found or []
        elif (curve := curve_of(node)) and curve.clamp:
            steps += [place for end in curve.x[[0, -1]] for place in solutions(arguments[0], end, variable) or ()]
        elif _may_peak(node, varying):
            peaks += solver.zeros(varying[0]) or []
        elif operation is fn.exp or (operation is DIVIDE and varying[-1] is arguments[1]):
            peaks += solver.vertex(varying[-1])
    return list(dict.fromkeys(steps)), list(dict.fromkeys(peaks))


def buried_steps(integrand: Node, variable: Node, low: Operand, high: Operand) -> list[Node] | None:
    """The moving steps whose conditions hold a `where`, which `features` skips. None if one holds an integral."""

    def written_parts(node: Node) -> tuple[Node, ...]:
        """The workings of an inner integral, and its checks, have conditions of their own."""
        if node.operation is KINKED:
            return node.arguments[:1]
        is_check = node.operation is fn.where and node.arguments[2].is_number and math.isnan(node.arguments[2].value)
        return () if is_check or node.operation is UNIT_INTEGRAL or variable not in node.symbols else node.arguments

    solver, steps = _Solver(variable), []
    for node in topological([integrand], written_parts):
        if node.operation is KINKED:
            for difference in (part for part in node.arguments[1:] if variable in part.symbols):
                found = solver.zeros(difference)
                steps += searched_roots(difference, variable, low, high) if found is None else found
        elif {variable} < deciding_symbols(node) and not _is_guard(node):
            difference = _switched_by(node)
            if solver.is_plain(difference) or solver.zeros(difference) is not None:
                continue
            if any(part.operation is UNIT_INTEGRAL and variable in part.symbols for part in topological([difference])):
                return None
            steps += searched_roots(difference, variable, low, high)
    return steps


def corners(integrand: Node, variable: Node, low: Node, high: Node) -> list[Node]:
    """What is 0 where a step meets an end or another step, or turns back, as it moves with an outer variable.

    The integral has a kink there, and the second derivatives of an outer integral need a cut that moves with it.
    """

    def is_moving(node: Node) -> bool:
        return any(free.is_bulk and free is not variable for free in node.symbols)

    def at_any(difference: Node, places: list[Node]) -> Node:
        inside = (fn.both(fn.not_equal(x, 0), fn.both(fn.less(low, x), fn.less(x, high))) for x in places)
        heights = (substitute(difference, {variable: x}) for x in places)
        return math.prod(map(fn.where, inside, heights, itertools.repeat(1)), start=ONE)

    switches = (node for node in parts_along(integrand, variable) if node.symbols <= integrand.symbols)
    switches = (node for node in switches if variable in deciding_symbols(node) and not _is_guard(node))
    differences = list(map(_switched_by, switches))
    if not any(map(is_moving, differences)):
        return []
    solver, found = _Solver(variable), list[Node]()
    roots = {difference: solver.zeros(difference) for difference in differences if solver.is_plain(difference)}
    ends = [end for end in (low, high) if not (end.is_number and math.isinf(end.value))]
    for difference in filter(is_moving, roots):
        found += [substitute(difference, {variable: end}) for end in ends]
        if (solved := roots[difference]) is not None:
            found += [part.arguments[0] for part in topological(solved) if part.operation is fn.sqrt]
        elif (turns := solver.zeros(slope := Differentiator()(difference, variable))) is not None:
            found += [substitute(difference, {variable: turn}) for turn in turns]
        else:
            found.append(at_any(difference, searched_roots(slope, variable, low, high)))
    for first, second in itertools.combinations(sorted(roots, key=lambda node: roots[node] is None), 2):
        if not (is_moving(first) or is_moving(second)):
            continue
        if (solved := roots[first]) is None:
            found.append(at_any(second, searched_roots(first, variable, low, high)))
        found += [substitute(second, {variable: root}) for root in solved or ()]
    return [node for node in dict.fromkeys(found) if is_moving(node)]


def searched_features(integrand: Node, variable: Node, low: Operand, high: Operand) -> list[Node]:
    """What `features` cannot solve for and no derivative needs: steps that stay put, and the peaks of exponentials."""
    solver, places = _Solver(variable), []

    def is_unsolved(node: Node) -> bool:
        return solver.is_plain(node) and solver.zeros(node) is None

    for node in parts_along(integrand, variable):
        if variable not in node.symbols or not node.symbols <= integrand.symbols:
            continue
        if deciding_symbols(node) == {variable} and is_unsolved(_switched_by(node)):
            places += likely_roots(_switched_by(node), variable, low, high)
        elif node.operation is fn.exp and is_unsolved(exponent := node.arguments[0]) and not solver.vertex(exponent):
            places += likely_roots(Differentiator()(exponent, variable), variable, low, high, _MOST_TURNS)
    return places


def solutions(node: Node, value: Operand, variable: Node) -> list[Node] | None:
    """Where the node has this value, and perhaps other places. None if they cannot all be written down."""
    if variable not in node.symbols:
        return []
    if node.operation in (fn.minimum, fn.maximum, fn.where):
        first, second = (solutions(branch, value, variable) for branch in node.arguments[-2:])
        return None if first is None or second is None else first + second
    return _Solver(variable).zeros(node - value)


def deciding_symbols(node: Node) -> frozenset[Node]:
    """Those on which the place of the node's own step or kink depends. There are none if it is smooth."""
    if node.operation is fn.atan2:
        return _switched_by(node).symbols
    return node.symbols if node.operation in SWITCHES else frozenset()


def _switched_by(switch: Node) -> Node:
    """What is 0 at the step or kink. An angle jumps across the negative axis, or along the axis at the origin."""
    first, last = switch.arguments[0], switch.arguments[-1]
    if switch.operation is fn.atan2:
        return last if first is ZERO else first
    return first if switch.operation is fn.absolute else first - last


def _is_guard(switch: Node) -> bool:
    """Whether it only tests that a root of an inner integral is finite or sound."""
    return is_searched(switch) or any(part.is_number and math.isinf(part.value) for part in switch.arguments)


def _may_peak(node: Node, varying: list[Node]) -> bool:
    if node.operation is POWER:
        return node.arguments[1].is_number
    return node.operation in _PEAKED or (node.operation is MULTIPLY and varying[1:] == varying[:1])


class _Solver:
    """Solves equations by undoing one operation after another, until a line is left."""

    def __init__(self, variable: Node) -> None:
        self._x = variable
        self._slope_of = Differentiator()

    def is_plain(self, node: Node) -> bool:
        """Not part of the workings of an inner integral."""
        return not any(
            (part.is_number and math.isinf(abs(part.value)))
            or (self._x in part.symbols and part.operation in (fn.where, INTEGRAL, UNIT_INTEGRAL))
            for part in parts_along(node, self._x)
        )

    def zeros(self, node: Node) -> list[Node] | None:
        """None if they cannot all be written down."""
        degrees = polynomial_degrees(node, self._x)
        is_line, targets = degrees[node] == 1, [ZERO]
        while degrees[node] != 1:
            undone = self._undo(node) if self._x in node.symbols else None
            if undone is None or len(targets) > _MOST_SOLUTIONS:
                return None
            node, inverse = undone
            targets = list(dict.fromkeys(value for target in targets for value in inverse(target)))
        slope = self._slope_of(node, self._x)
        if slope is ZERO:
            return []
        roots = [(target - substitute(node, {self._x: ZERO})) / slope for target in targets]
        return roots if is_line else [fn.where(fn.less(fn.absolute(root), math.inf), root, 0) for root in roots]

    def vertex(self, node: Node) -> list[Node]:
        """Of a parabola that is written out in powers."""
        if polynomial_degrees(node, self._x)[node] != 2 or self.zeros(node) is not None:
            return []
        return self.zeros(self._slope_of(node, self._x)) or []

    def _undo(self, node: Node) -> tuple[Node, Callable[[Node], list[Node]]] | None:
        """The argument that varies, and the values of it that give a value of the node."""
        operation, a, b = node.operation, node.arguments[0], node.arguments[-1]
        if operation in _INVERSES:
            return a, lambda y: [_INVERSES[operation](y)]
        if operation is fn.absolute:
            return a, lambda y: [y, -y]
        if operation is MULTIPLY and a is b:
            return a, lambda y: [fn.sqrt(y), -fn.sqrt(y)]
        if len(node.arguments) != 2 or (self._x in a.symbols) == (self._x in b.symbols):
            return None
        is_first = self._x in a.symbols
        other = b if is_first else a
        inverses: dict[Operation, Callable[[Node], list[Node]]] = {
            ADD: lambda y: [y - other],
            SUBTRACT: lambda y: [y + b if is_first else a - y],
            MULTIPLY: lambda y: [y / other],
            DIVIDE: lambda y: [y * b] if is_first else [a / y, ZERO],  # the sign changes at a pole too
        }
        return ((a if is_first else b), inverses[operation]) if operation in inverses else None
