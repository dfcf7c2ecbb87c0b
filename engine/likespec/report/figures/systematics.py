"""What systematics do: the sides of each against the nominal template, and their effects on a channel's total."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from matplotlib.patches import Patch

from likespec.arrays import Floats
from likespec.expressions import evaluate
from likespec.model.channels.binned.terms import PoissonBins
from likespec.model.modifiers.registry import effects_of
from likespec.model.parameters import ParameterTable
from likespec.model.pictures import Stack, Viewpoint, counted_picture
from likespec.numerics.covariance import Covariance, DenseRoot
from likespec.report.figure_files import paged
from likespec.report.figures.canvas import BLUE, RED, Entry, Plot
from likespec.report.figures.channels import Figure
from likespec.report.figures.panels import HATCH, frame_pulls, legend_with_room, two_panels
from likespec.report.figures.rankings import ROWS_ON_A_PAGE, rows_plot
from likespec.report.figures.stacks import bin_centres, label_bins
from likespec.report.labels import Labels, in_words, label_of
from likespec.spec.types import Component, CountedChannel, Norms, Spec

_MOST_SIDES, _MOST_OVERVIEWS = 24, 12  # figures that do not wait
_SIDES = (("+1σ", RED, "^"), ("−1σ", BLUE, "v"))


def systematic_figures(spec: Spec, labels: Labels) -> Iterator[Figure]:
    """Those that `plots.systematics` asks for. No data enter them."""
    table = ParameterTable(spec.parameters.values())
    channels = [_Varied(c, table, spec.poi, labels) for c in spec.channels.values() if isinstance(c, CountedChannel)]
    overviews: list[Figure] = []
    later: list[Figure] = []
    sides: list[Figure] = []
    for varied in channels:
        name = varied.channel.name
        for page in range(-(-len(varied.nuisances) // ROWS_ON_A_PAGE)):
            (later if page else overviews).append((paged(f"systematics {name}", page), partial(varied.overview, page)))
        for row, component in enumerate(varied.channel.components if varied.channel.bin_count > 1 else ()):
            sides += [
                (f"systematic {nuisance} {name} {component.name}", partial(varied.sides, row, nuisance))
                for nuisance in varied.acting_on(component, shapes_only=True)
            ]
    for figures, most in ((overviews + later, _MOST_OVERVIEWS), (sides, _MOST_SIDES)):
        for place, (name, draw) in enumerate(figures):
            yield name, draw() if place < most and callable(draw) else draw


class _Varied:
    """A channel as the likelihood has it at the starting values, with one nuisance at a time at 0 and ±1."""

    def __init__(self, channel: CountedChannel, table: ParameterTable, poi: str | None, labels: Labels) -> None:
        self.channel, self._table, self._labels = replace(channel, fitted=None, extended=True), table, labels
        self._start = table.start.copy()
        if poi in table.index and not self._start[table.index[poi]]:  # or there would be no signal to vary
            self._start[table.index[poi]] = 1
        self.nuisances = list(dict.fromkeys(name for part in channel.components for name in self.acting_on(part)))

    def acting_on(self, component: Component, shapes_only: bool = False) -> list[str]:
        wanted, table = self._labels.plots.systematics, self._table
        effects = [e for e in effects_of(component) if not (shapes_only and isinstance(e.modifier, Norms))]
        names = dict.fromkeys(name for effect in effects for name in effect.systematics)
        return [name for name in names if isinstance(wanted, bool) or table.owners[table.index[name]].name in wanted]

    @cached_property
    def _term(self) -> PoissonBins:
        return PoissonBins([self.channel], self._table)

    def _points(self, nuisance: str) -> list[Floats]:
        """The nominal one, up and down."""
        is_moved = np.arange(len(self._table)) == self._table.index[nuisance]
        return [np.where(is_moved, at, self._start) for at in (0, 1, -1)]

    def _pictures(self, nuisance: str) -> list[Stack]:
        table = self._table
        certain = Covariance(DenseRoot(np.empty((len(table), 0))), np.zeros(len(table)))
        return [
            counted_picture(self.channel, self._term, Viewpoint(table, at, certain)) for at in self._points(nuisance)
        ]

    @cached_property
    def _changes(self) -> Floats:
        """Of the total, in percent, as each nuisance goes up and down."""
        term, points = self._term, map(self._points, self.nuisances)
        totals = np.array([[term.expected(point, term.observed).sum() for point in three] for three in points])
        return np.nan_to_num(100 * (totals[:, 1:] / totals[:, :1] - 1))

    def overview(self, page: int) -> Plot:
        ranked = np.argsort(-np.abs(self._changes).max(axis=1), kind="stable")
        changes = self._changes[rows := ranked[page * ROWS_ON_A_PAGE :][:ROWS_ON_A_PAGE]]
        caption = f"How each systematic changes the total of channel '{in_words(self.channel)}', before the fit."
        plot, axes = rows_plot(caption, [self._labels.short(self.nuisances[row]) for row in rows], extra=1.5)
        for change, shift, (_, colour, _) in zip(changes.T, (-0.19, 0.19), _SIDES, strict=True):
            axes.barh(np.arange(len(rows)) + shift, change, height=0.38, color=colour)
        axes.axvline(0, color="black", linewidth=0.8)
        reach = 1.1 * np.abs(changes).max() or 1
        axes.set(xlim=(-reach, reach), xlabel=f"{label_of(self.channel)}: change of the total [%]")
        keys = [Patch(color=colour) for _, colour, _ in _SIDES]
        plot.legend(keys, [label for label, *_ in _SIDES], loc="outside lower right", ncols=2)
        return plot

    def sides(self, row: int, nuisance: str) -> Plot:
        component, stacks = self.channel.components[row], self._pictures(nuisance)
        nominal, *sides = (stack.prediction.parts[row] for stack in stacks)
        edges, (raw, done) = stacks[0].prediction.edges, self._as_read(component, nuisance)
        caption = f"'{in_words(component)}' in '{in_words(self.channel)}' with '{nuisance}' at ±1, as the fit has it."
        caption += f" The markers are the sides of its shape before they were {done}, without any norm." * bool(done)
        plot, upper, lower = two_panels(caption, ratio=1.7)
        width = label_bins(upper, lower, stacks[0], self._labels)
        scale, base = width / np.diff(edges) if width else 1, np.where(nominal == 0, np.nan, nominal)
        entries: list[Entry] = [(upper.stairs(nominal * scale, edges, baseline=None, color="black", lw=1.4), "Nominal")]
        shown = [100 * (side / base - 1) for side in sides]
        for side, change, (label, colour, _) in zip(sides, shown, _SIDES, strict=True):
            entries.append((upper.stairs(side * scale, edges, baseline=None, color=colour, linewidth=1.4), label))
            lower.stairs(change, edges, baseline=None, color=colour, linewidth=1.6)
        for ratio, (label, colour, marker) in zip(raw, _SIDES, strict=False):
            shown.append(100 * (ratio - 1))
            (points,) = lower.plot(bin_centres(lower, edges), shown[-1], marker, color=colour, mfc="white", ms=6)
            entries.append((points, f"{label} original"))
        if component.errors is not None and component.response is None:
            spread = np.abs(100 * component.errors / self._template(component))
            band = lower.fill_between(edges.repeat(2)[1:-1], -spread.repeat(2), spread.repeat(2), **HATCH, alpha=0.4)
            entries.append((band, "Sim. error"))
        frame_pulls(lower, np.array(shown), "Change [%]", least=0)
        lower.set_xlim(edges[0], edges[-1])
        if self._labels.plots.is_log(self.channel.name) and nominal.max() > 0:
            upper.set_yscale("log")
        else:
            upper.set_ylim(min(0, 1.1 * upper.dataLim.y0), max(upper.dataLim.y1, 0) or 1)
        heading = [self._labels.short(nuisance), label_of(component), label_of(self.channel)]
        legend_with_room(upper, entries, heading=heading)
        return plot

    def _template(self, component: Component) -> Floats:
        """Of one that has errors or steps, which is a constant. An empty bin is NaN."""
        assert component.template is not None
        values = evaluate(component.template)
        return np.where(values == 0, np.nan, values)

    def _as_read(self, component: Component, nuisance: str) -> tuple[list[Floats], str]:
        """The ratios of its sides to the nominal template before any smoothing or symmetrising, and which was done."""
        owner = self._table.owners[self._table.index[nuisance]]
        steps = [step for step in component.steps if step.before and step.systematic in (nuisance, owner.name)]
        if not steps or component.response is not None:
            return [], ""
        row = 0 if steps[0].systematic == nuisance else owner.entry_names.index(nuisance)
        ratios = [side[row] / self._template(component) for side in steps[0].before or ()]
        return ratios, " and ".join(step.action for step in steps)
