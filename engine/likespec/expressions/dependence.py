"""How an expression depends on a symbol, read from its form alone."""

import enum
import math
from collections.abc import Sequence

from likespec.expressions import functions as fn
from likespec.expressions.derivatives import Differentiator
from likespec.expressions.graph import ADD, DIVIDE, INTEGRAL, MULTIPLY, POWER, SUBTRACT, Node, topological
from likespec.expressions.interpolation import curve_of
from likespec.expressions.rewriting import parts_along, polynomial_degree

_PERIODIC = (fn.sin, fn.cos, fn.tan)
_EDGES = (fn.minimum, fn.maximum, fn.ramp, fn.atan, fn.tanh, fn.erf, fn.erfc, fn.normal_cdf)
_MONOTONE = {
    *(DIVIDE, INTEGRAL, fn.minimum, fn.maximum, fn.ramp, fn.exp, fn.log, fn.log1p, fn.log10, fn.sqrt),
    *(fn.asin, fn.acos, fn.atan, fn.sinh, fn.tanh, fn.asinh, fn.acosh, fn.atanh, fn.erf, fn.erfc, fn.normal_cdf),
}
_MOST_TURNS = 12  # of the slowest harmonic in one period; a longer period is too long for a scan to cover


class Dependence(enum.IntEnum):
    NONE = 0
    LINEAR = 1
    MONOTONE = 2  # each entry only rises or only falls, as in exp(−b x)
    TURNING = 3  # entries may rise and then fall, each at a place of its own, as under a peak that moves
    RECURRENT = 4  # all entries together may come back to the same values, as with a square or a sine


def dependence(node: Node, x: Node) -> Dependence:
    """It errs on the high side."""
    found = {x: Dependence.LINEAR}
    for part in parts_along(node, x):
        if part is not x and x in part.symbols:
            found[part] = _of_operation(part, [found.get(argument, Dependence.NONE) for argument in part.arguments])
    if found.get(node) is Dependence.TURNING and (not node.is_bulk or polynomial_degree(node, x, True) < math.inf):
        return Dependence.RECURRENT
    if found.get(node) is Dependence.MONOTONE and _makes_edge(node, x):
        return Dependence.TURNING
    return found.get(node, Dependence.NONE)


def _makes_edge(node: Node, x: Node) -> bool:
    """Whether two bends in a row make an edge or a knee of a monotone expression, as in 1 / (1 + exp(t − x)).

    A power or a logarithm of a bent part makes none, unless something is added to that part first.
    """
    is_bent = is_shifted = False
    for part in parts_along(node, x):
        operation = part.operation
        if part is x or x not in part.symbols or not part.is_bulk or operation in (MULTIPLY, INTEGRAL, fn.where):
            continue
        if operation in (ADD, SUBTRACT):
            is_shifted = is_bent
        elif operation is not DIVIDE or x in part.arguments[1].symbols:
            if is_shifted or (is_bent and operation in (fn.exp, fn.log1p)):
                return True
            is_bent = True
    return False


def _of_operation(node: Node, arguments: list[Dependence]) -> Dependence:
    operation, highest = node.operation, max(arguments)
    is_single = sum(map(bool, arguments)) == 1
    if operation in _PERIODIC:
        return Dependence.RECURRENT
    if operation in (ADD, SUBTRACT) and (is_single or highest is Dependence.LINEAR):
        return highest
    if is_single and (operation is MULTIPLY or (operation is DIVIDE and arguments[0])):
        return highest
    if operation is fn.where and not arguments[0]:
        return highest
    if (curve := curve_of(node)) and curve.is_monotone and not node.is_bulk:
        return max(highest, Dependence.MONOTONE)
    if operation in _EDGES and node.is_bulk:  # a knee or an edge passes the entries one by one, as a peak does
        return max(highest, Dependence.TURNING)
    exponent = node.arguments[-1]
    is_monotone = operation in _MONOTONE or (
        operation is POWER and not (exponent.is_number and exponent.value % 2 == 0)
    )
    return max(highest, Dependence.MONOTONE if is_single and is_monotone else Dependence.TURNING)


def bend_separate_summands(nodes: Sequence[Node], x: Node, y: Node) -> bool:
    """Whether x and y share no expression, or each bend a part of one sum, as in a exp(−x t) + b exp(−y t)."""
    shared = [node for node in nodes if {x, y} <= node.symbols]
    sums = (part for part in topological(shared) if part.operation in (ADD, SUBTRACT))
    return not shared or any(
        min(dependence(first, x), dependence(second, y)) > Dependence.LINEAR and first.is_bulk and second.is_bulk
        for part in sums
        for first, second in (part.arguments, part.arguments[::-1])
    )


def period(nodes: Sequence[Node], x: Node) -> float:
    """A shift of x that leaves the expressions as they are, if x is only a phase in them; otherwise inf."""
    differentiate, slopes = Differentiator(), list[float]()
    for part in topological(nodes, lambda part: () if part.operation in _PERIODIC else part.arguments):
        if part is x:
            return math.inf
        if part.operation in _PERIODIC and x in part.symbols:
            slope = differentiate(part.arguments[0], x)
            slopes.append(abs(float(slope.value)) if slope.is_number else 0.0)
    slowest = min(slopes, default=0.0)
    for turns in range(1, _MOST_TURNS + 1) if slowest else ():
        if all(math.isclose(count := turns * slope / slowest, round(count)) for slope in slopes):
            return 2 * math.pi * turns / slowest
    return math.inf
