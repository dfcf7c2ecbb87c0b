"""Norm systematics as formulas, for the places where HS3 has no modifier for them."""

import math

from likespec.export.samples import Norm
from likespec.expressions import Node, constant, symbol
from likespec.expressions import functions as fn
from likespec.io.histfactory import code4_coefficients


def norm_factor(norm: Norm) -> Node:
    """The interpolations are those of CERN-OPEN-2012-016, section 4.1, and Combine's asymmetric lnN."""
    theta, log_up, log_down = symbol(norm.nuisance), math.log(norm.up), math.log(norm.down)
    if norm.interpolation == "code1" and norm.down == 1 / norm.up:
        return constant(norm.up) ** theta
    outside = fn.where(fn.less(theta, 0), constant(norm.down) ** -theta, constant(norm.up) ** theta)
    if norm.interpolation == "code1":
        return outside
    if norm.interpolation == "code4":
        inside = _series(theta, code4_coefficients(norm.up, norm.down).tolist())
        return fn.where(fn.less(fn.absolute(theta), 1), inside, outside)
    step = _series(2 * theta, [0, 15 / 8, 0, -10 / 8, 0, 3 / 8])
    inside = fn.exp(theta * ((log_up - log_down) / 2 + step * ((log_up + log_down) / 2)))
    return fn.where(fn.less(fn.absolute(theta), 0.5), inside, outside)


def _series(x: Node, coefficients: list[float]) -> Node:
    total = constant(0)
    for coefficient in reversed(coefficients):
        total = coefficient + x * total
    return total
