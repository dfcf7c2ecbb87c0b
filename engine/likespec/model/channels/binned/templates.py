"""The components of counting and binned channels, flattened into the rows of one BinRates."""

import enum
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.expressions import Node, constant, evaluate
from likespec.expressions.graph import ONE
from likespec.expressions.rewriting import factors
from likespec.model.breaks import Breaks
from likespec.model.channels.binned.grids import cell_shares
from likespec.model.channels.binned.morphing import Template, morphed_templates
from likespec.model.channels.binned.rates import BinRates
from likespec.model.fields.algebra import Folded, Grouped, Scaled, Sum, stack
from likespec.model.fields.field import Field
from likespec.model.fields.formulas import Vector
from likespec.model.fields.interpolation import Morph
from likespec.model.fields.transforms import Elementwise, Gathered, Normalised, floor, rounded_floor, square
from likespec.model.modifiers.effect import OnBins, OnResponse, OnYield
from likespec.model.modifiers.registry import effects_of, modified_yields
from likespec.model.parameters import Columns, ParameterTable
from likespec.model.shapes.registry import density_of
from likespec.numerics.grouping import spans
from likespec.spec.types import Component, CountedChannel


class _Stage(enum.IntEnum):
    """The templates of each stage but the last go into one field."""

    PLAIN = 0
    RESHAPED = 1
    TIMES_VECTOR = 2
    GENERAL = 3


@dataclass
class Rows:
    """One component's rows: scalar × Π effects on the yield × Π per_bin × vector × (response @ (base + shifts)).

    There is a row for each bin, and then one for each bin that an error nuisance adds to, so `bins` may repeat.
    """

    channel: CountedChannel
    component: Component
    template: Template
    on_bins: list[OnBins]
    bins: Indices  # the term's bin of each row; −1 outside the fitted ranges
    size: int  # the channel's bins
    scalar: Node
    per_bin: list[Node]
    vector: Node
    base: Node

    def formulas(self) -> list[Node]:
        observable, shape = self.channel.observable, self.component.shape
        if shape and self.channel.grid:
            return [self.scalar, self.vector, *cell_shares(self.channel, shape).formulas()]
        bases = density_of(shape, observable).formulas() if shape and observable else [self.base]
        return [self.scalar, self.vector, *bases]

    def breaks(self, table: ParameterTable) -> list[Breaks]:
        channel, shape, found = self.channel, self.component.shape, Breaks.of_rows(self.vector, table)
        if shape is None or not self.base.symbols:
            return found + Breaks.of_rows(self.base, table)
        if channel.grid:
            return found + cell_shares(channel, shape).breaks(table)
        assert channel.observable is not None and channel.edges is not None
        return found + Breaks.of_bins(density_of(shape, channel.observable).normalised, channel.edges, table)

    @property
    def stage(self) -> _Stage:
        if self.base.symbols or self.component.response is not None:
            return _Stage.GENERAL
        if self.vector is not ONE:
            return _Stage.GENERAL if self.component.template is None else _Stage.TIMES_VECTOR
        return _Stage.RESHAPED if self.template.is_reshaped else _Stage.PLAIN


class _ErrorRows(NamedTuple):
    """The rows that `error_nuisances` add to bins, with one item for each."""

    rows: Indices  # among all rows of the term
    components: Indices
    bins: Indices
    parameters: Indices
    errors: Floats


def component_rows(channels: Sequence[CountedChannel]) -> list[Rows]:
    """In the order of the rows of `bin_rates`."""
    blocks, offset = [], 0
    for channel in channels:
        fitted = channel.fitted_bins
        bins = np.where(fitted, offset + np.cumsum(fitted) - 1, -1)
        offset += int(fitted.sum())
        for component in channel.components:
            parts = [*factors(component.scale), component.events or ONE]
            scalar = math.prod((part for part in parts if part.size is None), start=ONE)
            per_bin = [part for part in parts if part.size is not None and part.is_symbol]
            vector = math.prod((part for part in parts if part.size is not None and not part.is_symbol), start=ONE)
            template, base = Template(component), _base(channel, component)
            on_bins = OnBins.among(effects_of(component))
            row_bins = np.concatenate([bins, *(bins[effect.added()] for effect in on_bins)])
            blocks.append(
                Rows(channel, component, template, on_bins, row_bins, len(bins), scalar, per_bin, vector, base)
            )
    return sorted(blocks, key=lambda rows: rows.stage)


def _base(channel: CountedChannel, component: Component) -> Node:
    if component.shape is None:
        return component.template or ONE
    if channel.grid:
        return cell_shares(channel, component.shape).shares
    assert channel.observable is not None and channel.edges is not None
    density = density_of(component.shape, channel.observable)
    return density.fraction(constant(channel.edges[:-1]), constant(channel.edges[1:]))


def systematics_of(blocks: Sequence[Rows]) -> set[str]:
    return set().union(*(effect.systematics for rows in blocks for effect in effects_of(rows.component)))


def columns_of(blocks: Sequence[Rows], table: ParameterTable) -> Columns:
    nodes = [node for rows in blocks for node in (rows.scalar, rows.vector, rows.base)]
    return Columns(table, nodes, systematics_of(blocks))


def bin_rates(blocks: Sequence[Rows], size: int, table: ParameterTable, rounding: float = 0.0) -> BinRates:
    columns = columns_of(blocks, table)
    on_yields = [OnYield.among(effects_of(rows.component)) for rows in blocks]
    scales = modified_yields([rows.scalar for rows in blocks], on_yields, columns)
    field = _scaled_rows(blocks, scales, columns, rounding)
    slots, error_rows = _per_bin(blocks, table)
    if error_rows:
        field = _with_error_rows(field, scales, error_rows)
    return BinRates(field, columns, np.concatenate([rows.bins for rows in blocks]), size, slots)


def _scaled_rows(blocks: Sequence[Rows], scales: Field, columns: Columns, rounding: float) -> Field:
    """Each component's rows times its scale."""
    owners = np.repeat(np.arange(len(blocks)), [rows.size for rows in blocks])
    if not any(rows.template.shifts or rows.stage >= _Stage.TIMES_VECTOR for rows in blocks):
        return Gathered(scales, owners, np.concatenate([rows.template.start(_nominal(rows)) for rows in blocks]))
    bases: list[Field] = []
    for stage, alike in itertools.groupby(blocks, key=lambda rows: rows.stage):
        if stage is _Stage.GENERAL:
            bases += [_times_vectors(_computed_rows(rows, columns, rounding), [rows], columns) for rows in alike]
        else:
            some = list(alike)
            bases.append(_times_vectors(_constant_templates(some, columns, rounding), some, columns))
    return Scaled(stack(bases), scales, owners)


def _per_bin(blocks: Sequence[Rows], table: ParameterTable) -> tuple[Indices, list[_ErrorRows]]:
    """The per-bin parameters that multiply each row, as (slots, rows), and the rows that error nuisances add."""
    lengths, error_rows = [len(rows.bins) for rows in blocks], []
    slots = np.full((max(len(rows.per_bin) + len(rows.on_bins) for rows in blocks), sum(lengths)), -1)
    for position, (rows, span) in enumerate(zip(blocks, spans(lengths), strict=True)):
        for slot, symbol in enumerate(rows.per_bin):
            slots[slot, span] = table.positions(symbol)
        end = span.start + rows.size
        for slot, effect in enumerate(rows.on_bins, len(rows.per_bin)):
            entries = np.array([-1 if name is None else table.index[name] for name in effect.modifier.nuisances])
            multiplied, added = effect.multiplied(), effect.added()
            extra, end = np.arange(end, end + len(added)), end + len(added)
            slots[slot, span.start + multiplied], slots[slot, extra] = entries[multiplied], entries[added]
            if len(added):
                owners = np.full(len(added), position)
                error_rows.append(_ErrorRows(extra, owners, rows.bins[added], entries[added], effect.errors[added]))
    return slots, error_rows


def _constant_templates(blocks: Sequence[Rows], columns: Columns, rounding: float) -> Field:
    return morphed_templates([rows.template for rows in blocks], list(map(_nominal, blocks)), columns, rounding)


def _nominal(rows: Rows) -> Floats:
    return np.broadcast_to(evaluate(rows.base), rows.size)


def _times_vectors(field: Field, blocks: Sequence[Rows], columns: Columns) -> Field:
    """Components with the same vector share its evaluation."""
    if all(rows.vector is ONE for rows in blocks):
        return field
    vectors = list(dict.fromkeys((rows.vector, rows.size) for rows in blocks))
    places = dict(zip(vectors, spans([size for _, size in vectors]), strict=True))
    entries = np.r_[tuple(places[rows.vector, rows.size] for rows in blocks)]
    return Scaled(field, stack([Vector(*vector, columns) for vector in vectors]), entries)


def _computed_rows(rows: Rows, columns: Columns, rounding: float) -> Field:
    component, response = rows.component, rows.component.response
    size = rows.size if response is None else response.shape[1]
    field: Field = Vector(rows.base, size, columns)
    if rows.template.shifts:
        # Variations of a template that depends on parameters are shifts from its form at the starting values.
        morph = Morph(np.zeros(size), len(columns))
        nominal = evaluate(rows.base, columns.table.by_name(columns.table.start))
        for effect in rows.template.shifts:
            effect.vary(morph, slice(None), nominal, columns)
        field = Sum(field, morph)
    if rounding and rows.template.has_kinks:
        widths = rounding * rows.template.largest_shifts(np.broadcast_to(nominal, size))
        field = Elementwise(field, rounded_floor, np.full(size, component.floor), widths)
    elif component.floor is not None:
        field = Elementwise(field, floor, np.full(size, component.floor))
    if response is not None and (on_response := OnResponse.among(effects_of(component))):
        morph = Morph(response.ravel(), len(columns))
        for shift in on_response:
            shift.vary(morph, slice(None), response, columns)
        reconstructed, true = np.divmod(np.arange(response.size), size)
        field = Grouped(Scaled(morph, field, true), reconstructed, len(response))
    elif response is not None:
        field = Folded(response, field)
    return field


def _with_error_rows(main: Field, factors: Field, parts: Sequence[_ErrorRows]) -> Field:
    """A normal nuisance x adds x W to its bin, where W² = Σ (cᵢeᵢ)² as in Combine's autoMCStats.

    Each component that names x there has a row for its share (cᵢeᵢ)²/W, which x multiplies, so that the yields still
    add up. `factors` holds each component's cᵢ, and `main` fills the rows that `parts` leave.
    """
    rows, components, bins, parameters, errors = map(np.concatenate, zip(*parts, strict=True))
    _, pools, members = np.unique(bins * (parameters.max() + 1) + parameters, return_inverse=True, return_counts=True)
    alone = members[pools] == 1
    fields = [main]
    if alone.any():  # c e, which unlike its absolute value is smooth where c passes through zero
        fields.append(Gathered(factors, components[alone], errors[alone]))
    if not alone.all():
        shared, groups = np.unique(pools[~alone], return_inverse=True)
        variances = Gathered(Elementwise(factors, square), components[~alone], errors[~alone] ** 2)
        fields.append(Normalised(variances, groups, np.ones(len(shared)), 0.5))
    main_rows = np.setdiff1d(np.arange(main.size + len(rows)), rows)
    return Gathered(stack(fields), np.argsort(np.concatenate([main_rows, rows[alone], rows[~alone]])))
