"""The components of counting and binned channels, flattened into the rows of one BinRates."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.expressions import Node, constant, evaluate
from likespec.expressions.graph import ONE
from likespec.expressions.rewriting import factors
from likespec.model.channels.rates import BinRates
from likespec.model.fields.algebra import Folded, Grouped, Scaled, Sum, product, stack
from likespec.model.fields.field import Field
from likespec.model.fields.formulas import Scalars, Vector
from likespec.model.fields.interpolation import Morph, NormFactors
from likespec.model.parameters import Columns, ParameterTable
from likespec.model.shapes.registry import density_of
from likespec.spec.types import BinnedChannel, Component, CountingChannel, Variations

CountedChannel = BinnedChannel | CountingChannel


def fitted_bins(channel: CountedChannel) -> Mask:
    """A counting channel has a bin for each repeat."""
    if isinstance(channel, CountingChannel):
        return np.ones(1 if channel.counts is None else len(channel.counts), dtype=bool)
    return np.ones(channel.bins, dtype=bool) if channel.fitted is None else channel.fitted


@dataclass
class Rows:
    """One component's rows: scalar × Π norms × Π per_bin × vector × (response @ (base + shifts))."""

    channel: CountedChannel
    component: Component
    bins: Indices  # the term's bin of each row; −1 outside the fitted ranges
    scalar: Node
    per_bin: list[Node]
    vector: Node
    base: Node

    @property
    def is_plain(self) -> bool:
        return not self.base.symbols and self.vector is ONE and self.component.response is None


def component_rows(channels: Sequence[CountedChannel]) -> list[Rows]:
    """Plain templates come first, since they all go into one field."""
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
            blocks.append(Rows(channel, component, bins, scalar, per_bin, vector, _base(channel, component)))
    return sorted(blocks, key=lambda rows: not rows.is_plain)


def _base(channel: CountedChannel, component: Component) -> Node:
    if component.shape is None or not isinstance(channel, BinnedChannel):
        return component.template or ONE
    assert channel.observable is not None and channel.edges is not None
    density = density_of(component.shape, channel.observable)
    return density.fraction(constant(channel.edges[:-1]), constant(channel.edges[1:]))


def bin_rates(blocks: Sequence[Rows], size: int, table: ParameterTable) -> BinRates:
    components = [rows.component for rows in blocks]
    variations = [own for c in components for own in (c.norms, c.shifts, c.response_shifts) if own]
    columns = Columns(
        table,
        [node for rows in blocks for node in (rows.scalar, rows.vector, rows.base)],
        set(itertools.chain.from_iterable(own.nuisances for own in variations)),
    )
    plain = [rows for rows in blocks if rows.is_plain]
    bases = [_plain_templates(plain, columns)] if plain else []
    bases += [_general_rows(rows, columns) for rows in blocks if not rows.is_plain]
    lengths = [len(rows.bins) for rows in blocks]
    scales = component_factors([rows.scalar for rows in blocks], [c.norms for c in components], columns)
    field = Scaled(stack(bases), scales, np.repeat(np.arange(len(blocks)), lengths))
    slots = np.full((max(len(rows.per_bin) for rows in blocks), sum(lengths)), -1)
    for rows, span in zip(blocks, _spans(lengths), strict=True):
        for slot, symbol in enumerate(rows.per_bin):
            slots[slot, span] = table.positions(symbol)
    return BinRates(field, columns, np.concatenate([rows.bins for rows in blocks]), size, slots)


def component_factors(scalars: Sequence[Node], norms: Sequence[Variations | None], columns: Columns) -> Field:
    """Each scalar times its normalisation systematics."""
    if not any(norms):
        return Scalars(scalars, columns)
    distinct = {node: position for position, node in enumerate(dict.fromkeys(scalars))}
    groups = np.array([distinct[node] for node in scalars])
    return Scaled(NormFactors(norms, columns), Scalars(list(distinct), columns), groups)


def _spans(lengths: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(lengths, initial=0))]


def _vary(morph: Morph, rows: slice, variations: Variations | None, nominal: Floats, columns: Columns) -> None:
    if variations:
        up, down = ((side - nominal).reshape(len(side), -1) for side in (variations.up, variations.down))
        morph.vary_by_name(rows, columns.of_entries(variations.nuisances), up, down, variations.interpolations)


def _plain_templates(blocks: Sequence[Rows], columns: Columns) -> Field:
    nominals = [np.broadcast_to(evaluate(rows.base), rows.bins.shape) for rows in blocks]
    morph = Morph(np.concatenate(nominals), len(columns))
    for rows, nominal, span in zip(blocks, nominals, _spans([len(nominal) for nominal in nominals]), strict=True):
        _vary(morph, span, rows.component.shifts, nominal, columns)
    return morph


def _general_rows(rows: Rows, columns: Columns) -> Field:
    component, response = rows.component, rows.component.response
    size = len(rows.bins) if response is None else response.shape[1]
    field: Field = Vector(rows.base, size, columns)
    if component.shifts:
        # Variations of a template that depends on parameters are shifts from its form at the starting values.
        morph = Morph(np.zeros(size), len(columns))
        nominal = evaluate(rows.base, columns.table.by_name(columns.table.start))
        _vary(morph, slice(None), component.shifts, nominal, columns)
        field = Sum(field, morph)
    if response is not None and component.response_shifts:
        morph = Morph(response.ravel(), len(columns))
        _vary(morph, slice(None), component.response_shifts, response, columns)
        reconstructed, true = np.divmod(np.arange(response.size), size)
        field = Grouped(Scaled(morph, field, true), reconstructed, len(response))
    elif response is not None:
        field = Folded(response, field)
    return field if rows.vector is ONE else product(field, Vector(rows.vector, field.size, columns))
