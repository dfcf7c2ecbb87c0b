"""The components of counting and binned channels, flattened into the rows of one BinRates."""

import enum
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likespec.arrays import Indices, Mask
from likespec.expressions import Node, constant, evaluate
from likespec.expressions.graph import ONE
from likespec.expressions.rewriting import factors
from likespec.model.channels.binned.bin_errors import ErrorRows, with_error_rows
from likespec.model.channels.binned.morphing import is_reshaped, morphed_templates, spans, vary
from likespec.model.channels.binned.rates import BinRates
from likespec.model.fields.algebra import Folded, Grouped, Scaled, Sum, product, stack
from likespec.model.fields.field import Field
from likespec.model.fields.formulas import Scalars, Vector
from likespec.model.fields.interpolation import Morph, NormFactors
from likespec.model.fields.transforms import Floored
from likespec.model.parameters import Columns, ParameterTable
from likespec.model.shapes.registry import density_of
from likespec.spec.types import BinErrors, BinnedChannel, Component, CountingChannel, Variations

CountedChannel = BinnedChannel | CountingChannel


def fitted_bins(channel: CountedChannel) -> Mask:
    """A counting channel has a bin for each repeat."""
    if isinstance(channel, CountingChannel):
        return np.ones(1 if channel.counts is None else len(channel.counts), dtype=bool)
    return np.ones(channel.bins, dtype=bool) if channel.fitted is None else channel.fitted


class _Stage(enum.IntEnum):
    """All plain templates go into one field, and all reshaped ones into another."""

    PLAIN = 0
    RESHAPED = 1
    GENERAL = 2


@dataclass
class Rows:
    """One component's rows: scalar × Π norms × Π per_bin × vector × (response @ (base + shifts)).

    There is a row for each bin, and then one for each bin that an error nuisance adds to, so `bins` may repeat.
    """

    channel: CountedChannel
    component: Component
    bins: Indices  # the term's bin of each row; −1 outside the fitted ranges
    size: int  # the channel's bins
    scalar: Node
    per_bin: list[Node]
    vector: Node
    base: Node

    def formulas(self) -> list[Node]:
        observable, shape = getattr(self.channel, "observable", None), self.component.shape
        return [
            self.scalar,
            self.vector,
            *(density_of(shape, observable).formulas() if shape and observable else [self.base]),
        ]

    @property
    def stage(self) -> _Stage:
        if self.base.symbols or self.vector is not ONE or self.component.response is not None:
            return _Stage.GENERAL
        return _Stage.RESHAPED if is_reshaped(self.component) else _Stage.PLAIN


def component_rows(channels: Sequence[CountedChannel]) -> list[Rows]:
    """In the order of the rows of `bin_rates`."""
    blocks, offset = [], 0
    for channel in channels:
        fitted = fitted_bins(channel)
        bins = np.where(fitted, offset + np.cumsum(fitted) - 1, -1)
        offset += int(fitted.sum())
        for component in channel.components:
            parts = [*factors(component.scale), component.events or ONE]
            scalar = math.prod((part for part in parts if part.size is None), start=ONE)
            per_bin = [part for part in parts if part.size is not None and part.is_symbol]
            vector = math.prod((part for part in parts if part.size is not None and not part.is_symbol), start=ONE)
            own = np.concatenate([bins, bins[_additive(component.bin_errors)]])
            blocks.append(Rows(channel, component, own, len(bins), scalar, per_bin, vector, _base(channel, component)))
    return sorted(blocks, key=lambda rows: rows.stage)


def _base(channel: CountedChannel, component: Component) -> Node:
    if component.shape is None or not isinstance(channel, BinnedChannel):
        return component.template or ONE
    assert channel.observable is not None and channel.edges is not None
    density = density_of(component.shape, channel.observable)
    return density.fraction(constant(channel.edges[:-1]), constant(channel.edges[1:]))


def bin_rates(blocks: Sequence[Rows], size: int, table: ParameterTable, rounding: float = 0.0) -> BinRates:
    components = [rows.component for rows in blocks]
    variations = [own for c in components for own in (c.norms, c.shifts, c.response_shifts) if own]
    columns = Columns(
        table,
        [node for rows in blocks for node in (rows.scalar, rows.vector, rows.base)],
        set(itertools.chain.from_iterable(own.nuisances for own in variations)),
    )
    bases: list[Field] = []
    for stage, alike in itertools.groupby(blocks, key=lambda rows: rows.stage):
        if stage is _Stage.GENERAL:
            bases += [_general_rows(rows, columns) for rows in alike]
        else:
            bases.append(_constant_templates(list(alike), columns, rounding))
    scales = component_factors([rows.scalar for rows in blocks], [c.norms for c in components], columns)
    field: Field = Scaled(stack(bases), scales, np.repeat(np.arange(len(blocks)), [rows.size for rows in blocks]))
    slots = _slots(blocks, table)
    if error_rows := _error_rows(blocks, slots):
        field = with_error_rows(field, scales, error_rows)
    return BinRates(field, columns, np.concatenate([rows.bins for rows in blocks]), size, slots)


def component_factors(scalars: Sequence[Node], norms: Sequence[Variations | None], columns: Columns) -> Field:
    """Each scalar times its normalisation systematics."""
    if not any(norms):
        return Scalars(scalars, columns)
    distinct = {node: position for position, node in enumerate(dict.fromkeys(scalars))}
    groups = np.array([distinct[node] for node in scalars])
    return Scaled(NormFactors(norms, columns), Scalars(list(distinct), columns), groups)


def _slots(blocks: Sequence[Rows], table: ParameterTable) -> Indices:
    """The per-bin parameters of each row. A component with error nuisances has no others."""
    lengths = [len(rows.bins) for rows in blocks]
    depth = max(1 if rows.component.bin_errors else len(rows.per_bin) for rows in blocks)
    slots = np.full((depth, sum(lengths)), -1)
    for rows, span in zip(blocks, spans(lengths), strict=True):
        for slot, symbol in enumerate(rows.per_bin):
            slots[slot, span] = table.positions(symbol)
        if errors := rows.component.bin_errors:
            entries = np.array([-1 if name is None else table.index[name] for name in errors.nuisances])
            slots[0, span] = np.concatenate([np.where(errors.is_factor, entries, -1), entries[_additive(errors)]])
    return slots


def _additive(errors: BinErrors | None) -> Indices:
    """The bins in which a normal nuisance adds to the component."""
    if errors is None:
        return np.empty(0, dtype=int)
    is_named = np.array([name is not None for name in errors.nuisances])
    return np.flatnonzero(is_named & ~errors.is_factor & (errors.errors > 0))


def _error_rows(blocks: Sequence[Rows], slots: Indices) -> list[ErrorRows]:
    parts = []
    for position, (rows, span) in enumerate(zip(blocks, spans([len(rows.bins) for rows in blocks]), strict=True)):
        if (errors := rows.component.bin_errors) and len(rows.bins) > rows.size:
            own = np.arange(span.start + rows.size, span.stop)
            sizes = errors.errors[_additive(errors)]
            parts.append(ErrorRows(own, np.full(len(own), position), rows.bins[rows.size :], slots[0, own], sizes))
    return parts


def _constant_templates(blocks: Sequence[Rows], columns: Columns, rounding: float = 0.0) -> Field:
    nominals = [np.broadcast_to(evaluate(rows.base), rows.size) for rows in blocks]
    return morphed_templates([rows.component for rows in blocks], nominals, columns, rounding)


def _general_rows(rows: Rows, columns: Columns) -> Field:
    component = rows.component
    is_constant = component.template is not None and not rows.base.symbols and component.response is None
    field = _constant_templates([rows], columns) if is_constant else _computed_rows(rows, columns)
    return field if rows.vector is ONE else product(field, Vector(rows.vector, field.size, columns))


def _computed_rows(rows: Rows, columns: Columns) -> Field:
    component, response = rows.component, rows.component.response
    size = rows.size if response is None else response.shape[1]
    field: Field = Vector(rows.base, size, columns)
    if component.shifts:
        # Variations of a template that depends on parameters are shifts from its form at the starting values.
        morph = Morph(np.zeros(size), len(columns))
        nominal = evaluate(rows.base, columns.table.by_name(columns.table.start))
        vary(morph, slice(None), component.shifts, nominal, columns)
        field = Sum(field, morph)
    if component.floor is not None:
        field = Floored(field, np.full(size, component.floor))
    if response is not None and component.response_shifts:
        morph = Morph(response.ravel(), len(columns))
        vary(morph, slice(None), component.response_shifts, response, columns)
        reconstructed, true = np.divmod(np.arange(response.size), size)
        field = Grouped(Scaled(morph, field, true), reconstructed, len(response))
    elif response is not None:
        field = Folded(response, field)
    return field
