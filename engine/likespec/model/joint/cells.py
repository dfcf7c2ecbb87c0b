"""A joint shape in a binned channel: its share in each cell of a grid, with the last observable running fastest."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from likespec.expressions import Node, constant, stream, substitute
from likespec.expressions.areas import area_under
from likespec.expressions.graph import ONE, ZERO, InternalName
from likespec.model.breaks import Breaks, Sampling, Variable
from likespec.model.joint.densities import DensityBuilder
from likespec.model.joint.flaws import flaw_of
from likespec.model.joint.integrals import Factor, Landmarks, factor_integrals, factorised, separated
from likespec.model.joint.space import Space
from likespec.model.parameters import ParameterTable
from likespec.model.shapes.numeric import Values
from likespec.model.shapes.registry import density_of, factors_of, is_plain_product
from likespec.problems import mistake
from likespec.spec.types import CountedChannel, Shape


class CellShares:
    def __init__(self, shape: Shape, channel: CountedChannel) -> None:
        self._shape, self._observables = shape, channel.observables
        self._density = DensityBuilder(Space(channel.observables))(shape)
        axes = list(zip(channel.grid.items(), channel.cells, strict=True))
        self._lows, self._highs = ({name: along[bins + side] for (name, along), bins in axes} for side in (0, 1))

    def formulas(self) -> list[Node]:
        return list(self._density.formulas)

    def flaw(self, values: Values) -> str | None:
        return flaw_of(self._density, values)

    def breaks(self, table: ParameterTable) -> list[Breaks]:
        starts = ((x, np.maximum(self._lows[x.name], -np.finfo(float).max)) for x in self._observables)
        variables = [Variable(stream(x.name), lows, x.lower, x.upper) for x, lows in starts]
        return Breaks([self._density.pdf], variables, table, Sampling.BINS).if_any()

    @cached_property
    def shares(self) -> Node:
        """A vector over the cells."""
        shape = self._shape
        if is_plain_product(shape) and not any(factor.given for factor in factors_of(shape)):
            ends = ((x, constant(self._lows[x.name]), constant(self._highs[x.name])) for x in self._observables)
            return math.prod((density_of(shape, x).fraction(low, high) for x, low, high in ends), start=ONE)
        volumes = np.prod([self._highs[name] - self._lows[name] for name in self._lows], axis=0)
        if not np.isfinite(volumes).all():
            raise mistake(shape.place, "a joint shape cannot be integrated over a bin without an end", "close the bin")
        unit = [replace(x, lower=0.0, upper=1.0) for x in self._observables]
        terms = separated(self._density.pdf, unit).items()
        means = sum((coefficient * factorised(basis, unit, self._mean) for basis, coefficient in terms), ZERO)
        return means * constant(volumes) / self._density.norm

    def _mean(self, factor: Factor) -> Node:
        """Over each cell, which is mapped onto the unit cube."""
        (node, unit), landmarks = factor, self._density.landmarks
        if len(unit) == 1 and (name := unit[0].name) not in landmarks.knots:
            low, high = constant(self._lows[name]), constant(self._highs[name])
            return area_under(node, stream(name), low, high, landmarks.peaks_in(node, name)) / (high - low)
        columns, places, peaks = dict[Node, Node](), {}, {}
        for name in (x.name for x in unit):
            low, width = (stream(InternalName(f"#{part} {name}")) for part in ("low", "width"))
            columns |= {low: constant(self._lows[name]), width: constant(self._highs[name] - self._lows[name])}
            places[stream(name)] = low + width * stream(name)
            marks = [*landmarks.peaks.get(name, ()), *map(constant, landmarks.knots.get(name, ()))]
            peaks[name] = [(mark - low) / width for mark in marks if not mark.is_bulk]
        mapped = substitute(node, places), unit
        return substitute(factor_integrals([mapped], Landmarks({}, peaks))[mapped], columns)
