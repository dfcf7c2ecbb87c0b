"""A large model's bins, cut into tiles that each depend on few of its parameters.

Within a tile everything is dense, so storage and work follow rows × columns of each tile and not of the whole model.
A tile holds neighbouring channels, or a window of the bins of a large one.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.expressions import Node, constant, evaluate, symbol
from likespec.expressions.graph import ONE
from likespec.expressions.rewriting import factors
from likespec.model.channels.binned.rates import BinRates
from likespec.model.channels.binned.templates import Rows, bin_rates, columns_of, component_rows
from likespec.model.modifiers.registry import effects_of
from likespec.model.parameters import ParameterTable
from likespec.numerics.cells import selector
from likespec.numerics.curvature import MAX_CELLS
from likespec.numerics.fronts import neighbourly_order
from likespec.numerics.grouping import Grouping
from likespec.problems import mistake
from likespec.spec.types import Component, CountedChannel

_WORTH_CUTTING = 250_000  # rows × columns; a smaller Jacobian stays in cache
_LARGEST_TILE = 1_000_000  # rows × columns; it bounds the memory of an evaluation
_MOST_WINDOWS = 4096  # among which the cuts of one channel are chosen
# The nanoseconds that a Hessian takes for each tile, entry of its Jacobian, product of two, and cell of its block.
_PER_TILE, _PER_SLOPE, _PER_PRODUCT, _PER_CELL = 400_000, 10, 0.03, 6
_GIVES_UP_AT = 1.5  # times the best cost for each row: a longer run will not come back down


class Piece(NamedTuple):
    """A channel, or a window of its bins as a channel of its own."""

    channel: CountedChannel
    bins: Indices  # of the term, one for each fitted bin


class Tile:
    def __init__(self, pieces: Sequence[Piece], table: ParameterTable, blocks: list[Rows] | None = None) -> None:
        self.blocks = blocks or component_rows([piece.channel for piece in pieces])
        self.labels = [(rows.channel.name, rows.component.name) for rows in self.blocks]
        bins, lengths = np.concatenate([piece.bins for piece in pieces]), [len(rows.bins) for rows in self.blocks]
        self.bins, self._table = selector(bins), table
        self.by_component = Grouping(np.repeat(np.arange(len(lengths)), lengths), len(lengths))
        _check_size(self.blocks, table)
        self.rates = bin_rates(self.blocks, len(bins), table)
        self._by_rounding = {0.0: self.rates}

    def rounded(self, share: float) -> BinRates:
        """The rates with their floors rounded off."""
        if share not in self._by_rounding:
            self._by_rounding[share] = bin_rates(self.blocks, self.rates.size, self._table, share)
        return self._by_rounding[share]


def _check_size(blocks: Sequence[Rows], table: ParameterTable) -> None:
    rows = sum(len(some.bins) for some in blocks)
    if rows * len(table) > MAX_CELLS and rows * (columns := len(columns_of(blocks, table))) > MAX_CELLS:
        channel = blocks[0].channel
        message = f"the channel '{channel.name}' ties {rows:,} bins of components to {columns:,} parameters at once"
        raise mistake(channel.place, f"{message}, more than the limit of {MAX_CELLS:,} pairs", "split the channel")


def tiles_of(
    channels: Sequence[CountedChannel], blocks: list[Rows], table: ParameterTable, may_cut: bool
) -> list[Tile]:
    """`blocks` are the rows of all these channels. The windows of a channel stay next to each other."""
    sizes = [np.count_nonzero(channel.fitted_bins) for channel in channels]
    pieces = list(map(Piece, channels, np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])))
    rows = sum(rows.size for rows in blocks)
    if not may_cut or rows * len(table) < _WORTH_CUTTING:
        return [Tile(pieces, table, blocks)]
    by_channel: dict[str, list[Rows]] = {channel.name: [] for channel in channels}
    for some in blocks:
        by_channel[some.channel.name].append(some)
    per_bin = [_per_bin_entries(some, table) for some in by_channel.values()]
    is_coupled = _coupled(per_bin, len(table))
    if rows * (len(columns_of(blocks, table)) + np.count_nonzero(is_coupled)) < _WORTH_CUTTING:
        return [Tile(pieces, table, blocks)]
    per_bin = [np.where(is_coupled[entries], entries, -1) for entries in per_bin]
    columns = [
        np.union1d(columns_of(some, table).indices, entries[entries >= 0])
        for some, entries in zip(by_channel.values(), per_bin, strict=True)
    ]
    tiles, whole = [], []
    for at in neighbourly_order(columns, len(table)):
        if _rows(channels[at]) * len(columns[at]) >= _WORTH_CUTTING and _is_binwise(channels[at]):
            tiles += [Tile([window], table) for window in _windows(pieces[at], per_bin[at], table)]
        else:
            whole.append(at)
    runs = _runs([columns[at] for at in whole], [_rows(channels[at]) for at in whole], len(table))
    return tiles + [Tile([pieces[at] for at in sorted(whole[run])], table) for run in runs]


def _per_bin_entries(blocks: Sequence[Rows], table: ParameterTable) -> Indices:
    """The parameters that touch single bins of one channel, as (any, bins), with −1 for none."""
    names = dict.fromkeys(effect.modifier.nuisances for rows in blocks for effect in rows.on_bins)
    vectors = [table.positions(vector) for vector in dict.fromkeys(v for rows in blocks for v in rows.per_bin)]
    singles = [[-1 if name is None else table.index[name] for name in some] for some in names]
    return np.array([*vectors, *singles], dtype=int).reshape(-1, blocks[0].size)


def _coupled(per_bin: Sequence[Indices], size: int) -> Mask:
    """Those that meet another in a bin. The rest cost next to nothing, since their part of the Hessian is diagonal."""
    is_coupled = np.zeros(size + 1, dtype=bool)
    for entries in per_bin:
        is_crowded = ((entries >= 0) & (entries != entries.max(axis=0, initial=-1))).any(axis=0)
        is_coupled[entries[:, is_crowded]] = True
    is_coupled[-1] = False
    return is_coupled


def _rows(channel: CountedChannel) -> int:
    return len(channel.components) * len(channel.fitted_bins)


def _runs(columns: Sequence[Indices], rows: Sequence[int], size: int) -> Iterator[slice]:
    """Cut a sequence of parts, each with so many rows and these columns, where the cost for each row is least."""
    first, seen_from = 0, np.full(size, -1)
    while first < len(rows):
        height, width, least, end = 0, 0, math.inf, first + 1
        for at in range(first, len(rows)):
            height, width = height + rows[at], width + int(np.count_nonzero(seen_from[columns[at]] != first))
            seen_from[columns[at]] = first
            cost = (_PER_TILE + _PER_CELL * width**2) / max(height, 1) + _PER_SLOPE * width + _PER_PRODUCT * width**2
            if cost > _GIVES_UP_AT * least or height * width > _LARGEST_TILE:
                break
            if cost <= least:
                least, end = cost, at + 1
        yield slice(first, end)
        first = end


def _is_binwise(channel: CountedChannel) -> bool:
    """Whether each bin's expectation can be stated without the other bins."""
    return not channel.has_repeats and all(
        component.template is not None
        and not (component.template.symbols or component.keep_sum)
        and component.response is None
        and all(part.size is None or part.is_symbol or not part.symbols for part in factors(component.scale))
        and all(effect.is_binwise for effect in effects_of(component))
        for component in channel.components
    )


def _windows(piece: Piece, per_bin: Indices, table: ParameterTable) -> Iterator[Piece]:
    channel, fitted = piece.channel, piece.channel.fitted_bins
    starts = np.arange(0, len(fitted), math.ceil(len(fitted) / _MOST_WINDOWS))
    nominals = [np.broadcast_to(evaluate(component.template or ONE), len(fitted)) for component in channel.components]
    names = (
        name for component in channel.components for effect in effects_of(component) for name in effect.systematics
    )
    shared = np.unique(table.entries(dict.fromkeys(names)))
    acts = np.zeros((len(shared), len(starts)), dtype=bool)
    for component, nominal in zip(channel.components, nominals, strict=True):
        for effect in effects_of(component):
            reach = effect.reach(nominal)
            reach = np.logical_or.reduceat(reach, starts, axis=1) if len(starts) < len(fitted) else reach
            acts[np.searchsorted(shared, table.entries(effect.systematics))] |= reach
    ends = np.append(starts, len(fitted))
    rows = (len(channel.components) * np.diff(ends)).tolist()
    columns = [shared[column] for column in np.ascontiguousarray(acts.T)]
    if (per_bin >= 0).any():
        parts = zip(columns, np.split(per_bin, starts[1:], axis=1), strict=True)
        columns = [np.union1d(column, entries[entries >= 0]) for column, entries in parts]
    for run in _runs(columns, rows, len(table)):
        window = slice(int(ends[run.start]), int(ends[run.stop]))
        components = tuple(_within(c, nominal, window) for c, nominal in zip(channel.components, nominals, strict=True))
        first, inside = np.count_nonzero(fitted[: window.start]), fitted[window]
        part = replace(channel, components=components, counts=np.zeros(len(inside)), fitted=inside)
        yield Piece(part, piece.bins[first : first + np.count_nonzero(inside)])


def _within(component: Component, nominal: Floats, window: slice) -> Component:
    def cut(factor: Node) -> Node:
        if factor.size is None:
            return factor
        if factor.symbols:
            assert isinstance(factor.entries, range)
            return symbol(factor.name, factor.entries[window])
        return constant(evaluate(factor)[window])

    return replace(
        component,
        template=constant(nominal[window]),
        scale=math.prod(map(cut, factors(component.scale)), start=ONE),
        modifiers=tuple(effect.within(nominal, window) for effect in effects_of(component)),
    )
