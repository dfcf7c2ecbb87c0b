"""A correlation matrix: its strongest part at a glance, and the rest in tiles."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.report.figures.canvas import Plot, name_columns, name_rows, widest
from likespec.report.labels import Labels

_AT_A_GLANCE, _ON_A_TILE = 16, 24  # parameters; more cannot be read on one page
_MOST_TILES = 3  # that do not wait
_SMALL_MATRIX, _WEAK = 8, 0.1  # a larger matrix leaves weaker correlations without their number
_DARK_CELL = 0.6  # a stronger correlation needs white text


def correlation_figures(
    name: str, parameters: Sequence[str], matrix: Floats, poi: str | None, simulation: Collection[str], labels: Labels
) -> Iterator[tuple[str, Plot | Callable[[], Plot]]]:
    """Every correlation that is not weak is on one of them. Those of `simulation` factors have their own."""
    sizes = np.abs(matrix - np.eye(len(matrix)))
    is_factor = np.array([parameter in simulation for parameter in parameters])
    is_poi = np.array(parameters) == poi
    main = np.flatnonzero(~is_factor)
    main = main[np.lexsort((-sizes[np.ix_(main, main)].max(axis=1, initial=0), ~is_poi[main]))]

    def draw(caption: str, rows: Indices, columns: Indices) -> Plot:
        names = ([labels.short(parameters[at]) for at in side] for side in (rows, columns))
        return _matrix_plot(caption, matrix[np.ix_(rows, columns)], *names)

    if len(kept := np.sort(main[:_AT_A_GLANCE])) > 1:
        caption = "Correlations" + ", without those of simulation factors" * bool(is_factor.any()) + "."
        if len(kept) < len(main):
            caption += f" Of {len(main)} parameters, these are that of interest and the most correlated ones."
        yield name, draw(caption, kept, kept)
    is_notable = sizes.max(axis=1) >= _WEAK
    blocks, factors = (_blocks(part[is_notable[part]]) for part in (main, np.flatnonzero(is_factor)))
    sizes[np.ix_(kept, kept)] = 0  # they are shown
    for title, pairs in (
        ("page", [(rows, columns) for columns, rows in itertools.combinations_with_replacement(blocks, 2)]),
        ("simulation", [(rows, c) for at, rows in enumerate(factors) for c in (*blocks, *factors[: at + 1])]),
    ):
        tiles = [tile for tile in pairs if sizes[np.ix_(*tile)].max() >= _WEAK]
        for page, tile in enumerate(tiles, 1):
            caption = f"Correlations{' of simulation factors' * (title != 'page')}, page {page} of {len(tiles)}. "
            figure = partial(draw, caption + f"Parameters and pages with none of {_WEAK} or more are left out.", *tile)
            yield f"{name} {title} {page}", figure if len(tiles) > _MOST_TILES else figure()


def _blocks(entries: Indices) -> list[Indices]:
    return [np.sort(part) for part in np.array_split(entries, -(-len(entries) // _ON_A_TILE))] if len(entries) else []


def _matrix_plot(caption: str, values: Floats, rows: Sequence[str], columns: Sequence[str]) -> Plot:
    height, width = (max(3.0, 0.42 * count) for count in values.shape)
    plot = Plot(caption, (max(width + widest(rows) / 72 + 1.3, 6.4), height + 0.5 + 0.7 * widest(columns) / 72))
    axes, count = plot.subplots(), max(values.shape)
    cells = (np.arange(size + 1) - 0.5 for size in values.shape[::-1])
    mesh = axes.pcolormesh(*cells, values, cmap="RdBu_r", vmin=-1, vmax=1, edgecolor="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(values):
        if abs(value) >= _WEAK or count <= _SMALL_MATRIX:
            text, colour = f"{value:z.2f}".replace("-", "−"), "white" if abs(value) > _DARK_CELL else "black"
            size = 11 if count <= 6 else 8.5
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=size, in_layout=False)
    name_rows(axes, rows)
    name_columns(axes, columns)
    axes.tick_params(length=0)
    plot.colorbar(mesh, aspect=30, pad=0.02).set_label("Correlation", loc="center")
    return plot
