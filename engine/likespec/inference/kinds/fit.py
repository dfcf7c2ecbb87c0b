"""Best values, with errors from the curvature of the likelihood."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from typing import ClassVar, Self

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.expressions.graph import INTEGRAL, topological
from likespec.expressions.interpolation import curve_of
from likespec.fit.covariance import FitCovariance
from likespec.fit.objective import Minimum
from likespec.inference.chosen import Chosen, choices_table, chosen_in
from likespec.inference.expectations import ChannelExpectations, ChannelTotals, ComponentYield, Stages, known
from likespec.inference.result import Deferred, NamedMatrix, Result, Rows, result
from likespec.inference.veil import Blindness, Veil
from likespec.inference.yield_listings import yield_listings
from likespec.model.constraints import priors
from likespec.model.derived import Derived
from likespec.numerics.covariance import Covariance
from likespec.numerics.curvature import check_cells
from likespec.problems import InferenceError, suggest
from likespec.report.gallery import Gallery, Headline
from likespec.report.listings import Listing, listings_of, matrix_listing
from likespec.report.numbers import count_text, surprise
from likespec.report.tables import About, Cell, Estimate, Table, abridged, facts
from likespec.stats.interest import estimate_of
from likespec.stats.study import Study

_LARGEST_CORRELATION = 1000  # parameters, whose matrix is already a million numbers of JSON
_SUMMARY_CORRELATION = 100  # parameters that stand for a larger model
_MOST_IN_A_ROW = 6  # parameters that fit across a terminal


@result
class FittedParameter(Estimate):
    fixed: bool = False
    at_bound: bool = False
    blind: bool | None = None  # its value is shifted by a secret amount
    pull: float | None = None  # (value − centre) / width of its constraint term
    constraint: float | None = None  # error / width of its constraint term


@result
class Scatter:
    sigma: float  # the standard deviation of the rows, estimated from their residuals
    dof: float  # rows less the parameters that they measure; a parameter shared with other terms counts in part


@result
class FitResult(Result):
    kind: ClassVar[str] = "fit"
    blindness: ClassVar[Blindness] = "shifts"
    draws_channels: ClassVar[bool] = True
    parameters: Mapping[str, FittedParameter]
    nll: float | None
    deviance: float | None
    correlation: NamedMatrix
    yields: Mapping[str, Mapping[str, ComponentYield]]
    totals: Mapping[str, ChannelTotals] | None = None
    choices: Mapping[str, Chosen] | None = None  # the discrete parameters, which are not among `parameters`
    channels: Mapping[str, ChannelExpectations] | None = None
    derived: Mapping[str, Estimate] | None = None
    derived_correlation: NamedMatrix | None = None
    residuals: Mapping[str, Scatter] | None = None  # for each channel that is fitted by ordinary least squares
    _covariance: Covariance = field(repr=False, compare=False)
    _point: Mapping[str, float] = field(repr=False, compare=False)  # every entry, in the order of the covariance

    @property
    def values(self) -> dict[str, float]:
        """Every entry of the model at this fit, with the choices as numbers."""
        return dict(self._point)

    def chosen_values(self) -> dict[str, float]:
        """The entries of the discrete parameters in a point of this fit's model."""
        return {name: self._point[name] for name in self.choices or ()}

    def covariance(self, names: Iterable[str] | None = None) -> NamedMatrix:
        """Among these parameters, or among all that have an error, however many they are."""
        measured = {name for name, fitted in self.parameters.items() if fitted.error is not None}
        places = {name: at for at, name in enumerate(self._point) if name in measured}
        chosen = list(places if names is None else dict.fromkeys(names))
        for name in chosen:
            if name not in places:
                hint = None if name in self.parameters else suggest(name, places)
                raise InferenceError(f"this fit has no error for '{name}'" + (f"; {hint}" if hint else ""))
        check_cells(len(chosen) ** 2)
        return NamedMatrix(chosen, self._covariance.among(np.array([places[name] for name in chosen], dtype=int)))

    def veiled(self, veil: Veil) -> Self:
        shifted = {
            name: replace(fitted, value=veil.shifted(name, fitted.value), blind=True)
            for name, fitted in self.parameters.items()
            if name in veil and not fitted.fixed  # one that the best choices do not use has the spec's value
        }
        derived = veil.derived(self.derived)
        return veil.only(
            self,
            *("nll", "deviance", "correlation", "residuals", "choices", "_covariance"),
            _point={**self._point, **{name: fitted.value for name, fitted in shifted.items()}},
            parameters={**self.parameters, **shifted},
            yields=Deferred(veil.by_channel(self.yields)),
            totals=None if self.totals is None else Deferred(veil.by_channel(self.totals)),
            channels=None if self.channels is None else Deferred(veil.by_channel(self.channels)),
            derived=derived,
            derived_correlation=self.derived_correlation.among(derived or ()) if self.derived_correlation else None,
        )

    def tables(self) -> list[Table]:
        parameters = self.parameters.items()
        free = [(name, fitted, _remark(fitted)) for name, fitted in parameters if fitted.pull is None]
        free += [(name, fitted, "derived") for name, fitted in (self.derived or {}).items()]  # type: ignore[misc]
        constrained = [
            (name, fitted, f"{fitted.pull:+.2f}", fitted.constraint and f"{fitted.constraint:.2f}")
            for name, fitted in parameters
            if fitted.pull is not None
        ]
        surprises = [surprise(fitted.pull, fitted.constraint) for _, fitted in parameters if fitted.pull is not None]
        yields = [
            (c, name, part.prefit, part.postfit) for c, parts in self.yields.items() for name, part in parts.items()
        ]
        moves = [abs(after.value - before.value) / (before.error or math.inf) for *_, before, after in yields]
        poi = self.origin and self.origin.poi
        ranks = [2 if name == poi or remark == "derived" else not name.endswith("]") for name, _, remark in free]
        rest = "--json and --csv have all"
        return [
            *abridged(Table(("parameter", "value", ""), free), "first parameters", rest, ranks),
            choices_table(self.choices or {}),
            *abridged(
                Table(("nuisance", "value", "pull", "constraint"), constrained),
                "most pulled or constrained nuisances",
                rest,
                surprises,
            ),
            *abridged(
                Table(("channel", "component", "yield before", "yield after"), yields),
                "yields that the fit moved by the most errors",
                rest,
                moves,
            ),
            *_totals_tables(self.totals or {}),
            Table(
                ("channel", "residual σ", "degrees of freedom"),
                [(name, scatter.sigma, f"{scatter.dof:g}") for name, scatter in (self.residuals or {}).items()],
            ),
            facts(("−ln L", self.nll and f"{self.nll:.3f}"), ("deviance", self.deviance and f"{self.deviance:.3f}")),
        ]

    def listings(self, gallery: Gallery) -> Iterator[Listing]:
        from likespec.report.channel_listings import channel_listings

        labels = gallery.labels
        free = {name: fitted for name, fitted in self.parameters.items() if fitted.pull is None}
        constrained = {name: fitted for name, fitted in self.parameters.items() if name not in free}
        rows: list[Sequence[Cell]] = [(name, fitted, _remark(fitted)) for name, fitted in free.items()]
        rows += [(name, estimate, "derived") for name, estimate in (self.derived or {}).items()]
        rows += [(name, made.label, "choice") for name, made in (self.choices or {}).items()]
        pulls = [(name, fitted, fitted.pull, fitted.constraint) for name, fitted in constrained.items()]
        for name, table in (
            ("parameters", Table(("parameter", "value", ""), rows)),
            ("nuisances", Table(("nuisance", "value", "pull", "constraint"), pulls)),
        ):
            words = self.described(f"{name} of the fit")
            named = table._replace(rows=[(About.of(str(first)), *cells) for first, *cells in table.rows])
            yield from (listing._replace(name=name) for listing in listings_of([named], words, labels))
        in_order = sorted((*free, *constrained), key=gallery.simulation_factors.__contains__)
        for name, correlation, estimates in (
            ("", self.correlation.among(in_order), self.parameters),
            ("derived ", self.derived_correlation, self.derived or {}),
        ):
            if correlation and len(correlation) > 1:
                errors = np.array([estimates[entry].error for entry in correlation], dtype=float)
                names, whole = correlation.names, sum(bool(estimate.error) for estimate in estimates.values())
                for entries, scale in (("correlation", 1), ("covariance", np.outer(errors, errors))):
                    yield matrix_listing(name + entries, entries, names, correlation.array * scale, whole, labels)
        if self.origin:
            yield from yield_listings(list(self.origin.spec.channels.values()), self.yields, self.totals or {})
            yield from channel_listings(self.origin, (np.array(list(self._point.values())), self._covariance))

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.measurements import fit_figures
        from likespec.report.figures.rankings import Pull, pull_figures

        parameters = self.parameters.items()
        gallery.add_channels(self.origin, (np.array(list(self._point.values())), self._covariance))
        if gallery.spec:
            free = {name: fitted for name, fitted in parameters if not fitted.fixed}
            gallery.add_all(fit_figures(gallery.spec, free, self.derived or {}, gallery.labels))
        pulls = {name: Pull(fitted.pull, fitted.constraint) for name, fitted in parameters if fitted.pull is not None}
        gallery.add_all(pull_figures(pulls, gallery.simulation_factors, gallery.labels))
        self.correlation.draw_correlations(gallery)
        if self.derived_correlation:
            self.derived_correlation.draw_correlations(gallery, "derived_correlations")

    def headline(self, gallery: Gallery) -> Headline | None:
        if gallery.poi is None or (best := {**self.parameters, **(self.derived or {})}.get(gallery.poi)) is None:
            return None
        ends = (None, None) if best.error is None else (best.value - best.error, best.value + best.error)
        return Headline(f"Fitted {gallery.labels.axis(gallery.poi)}", best.value, ends=ends)

    def sweep_rows(self) -> Rows:
        free = [(name, fitted) for name, fitted in self.parameters.items() if fitted.pull is None and not fitted.fixed]
        caption = f"the first {_MOST_IN_A_ROW} of the free parameters" if len(free) > _MOST_IN_A_ROW else ""
        chosen = {name: made.label for name, made in (self.choices or {}).items()}
        nll = self.nll and f"{self.nll:.3f}"
        cells: dict[str, Cell] = {**dict(free[:_MOST_IN_A_ROW]), **chosen, **(self.derived or {})}
        return {caption: {**{About.of(name): cell for name, cell in cells.items()}, "−ln L": nll}}


def _remark(fitted: FittedParameter) -> str:
    return "blind" if fitted.blind else "fixed" if fitted.fixed else "at bound" * fitted.at_bound


def _totals_tables(totals: Mapping[str, ChannelTotals]) -> list[Table]:
    has_signal = any(sums.background != sums.total for sums in totals.values())
    rows, misfits = list[tuple[Cell, ...]](), []
    for name, sums in totals.items():
        background = (
            (sums.background.prefit, sums.background.postfit) if has_signal and sums.background else (None,) * 2
        )
        data, after = sums.data, sums.total.postfit
        rows.append((name, *background, sums.total.prefit, after, None if data is None else count_text(data)))
        misfits.append(0.0 if data is None else abs(data - after.value) / math.sqrt(abs(after.value) + 1))
    header = ("channel", "background before", "background after", "total before", "total after", "data")
    return abridged(Table(header, rows), "totals that are farthest from their data", "--json has all", misfits)


def run(study: Study, derived: Sequence[str] | None = None) -> FitResult:
    best, covariance = study.certified_best()
    likelihood, data = study.likelihood, best.objective.data
    for term in likelihood.terms:
        if term.has_sandwich:
            study.notes.append(f"the errors are sandwich errors, since {term.not_a_likelihood}")
    choices, value = chosen_in(study, best), best.value - float(best.objective.penalty_of_choices(best.point))
    if (is_unused := study.objective.free & ~study.objective.free_at(best.point)).any():
        study.notes.append(f"the choices of this fit do not use {study.parameters.listed(is_unused)}")
        best = replace(best, point=np.where(is_unused, study.parameters.start, best.point))
    nll = value + float(likelihood.constant(best.point, data)[0])
    scatter = {}
    for term, part in likelihood.pairs(data):
        if found := term.scatter(best.point, part, covariance.leverages.get(term, 0)):
            scatter[term.channels[0]] = Scatter(sigma=found.sigma, dof=round(found.dof, 3))
            if found.is_rounding:
                study.notes.append(f"the model fits channel '{term.channels[0]}' exactly, to seven digits or more")
                nll = math.nan
    stages = Stages(study, best, covariance)
    estimates = {name: derived_estimate(study, name, best, covariance) for name in derived or ()}
    return FitResult(
        _covariance=Covariance(covariance.root, covariance.lone),
        _point=dict(zip(study.parameters.names, best.point.tolist(), strict=True)),
        choices=choices or None,
        residuals=scatter or None,
        parameters=_parameters(study, best, covariance),
        nll=nll if math.isfinite(nll) else None,
        deviance=max(2 * float(value - likelihood.penalty(best.point[None])[0]), 0.0)
        if likelihood.has_deviance
        else None,
        correlation=_correlation(study, covariance),
        yields=Deferred(stages.yields),
        totals=Deferred(stages.totals),
        channels=Deferred(stages.channels),
        derived=estimates or None,
        derived_correlation=_derived_correlation(study, estimates, best.point, covariance),
    )


def _parameters(study: Study, best: Minimum, covariance: FitCovariance) -> dict[str, FittedParameter]:
    table, free = study.parameters, study.objective.free_at(best.point)
    columns = (best.point, covariance.errors, covariance.meaningful, free, best.at_bound, *priors(table))
    return {
        name: FittedParameter(
            value=value,
            error=known(error) if has_error else None,
            fixed=not is_free,
            at_bound=at_bound,
            pull=known((value - centre) / width) if is_free else None,
            constraint=known(error / width) if has_error else None,
        )
        for name, value, error, has_error, is_free, at_bound, centre, width in zip(
            table.names, *(c.tolist() for c in columns), strict=True
        )
        if table.index[name] not in table.choices
    }


def _correlation(study: Study, covariance: FitCovariance) -> NamedMatrix:
    table = study.parameters
    shown = covariance.meaningful & (covariance.errors > 0)
    if np.count_nonzero(shown) > _LARGEST_CORRELATION:
        singles = shown & ~np.array([owner.is_vector for owner in table.owners])
        singles &= np.count_nonzero(singles) <= _LARGEST_CORRELATION
        is_poi = np.array(table.names) == study.poi_name
        shown = singles | (shown & is_poi) | _most_correlated(covariance, shown, ~table.is_constrained | is_poi)
        study.notes.append(
            f"the correlation matrix holds only {np.count_nonzero(shown)} parameters, among them the "
            f"{_SUMMARY_CORRELATION} that are most correlated with the free ones"
        )
    entries = shown.nonzero()[0]
    errors = covariance.errors[entries]
    matrix = np.minimum(np.maximum(covariance.among(entries) / (errors * errors[:, None]), -1), 1)
    matrix.flat[:: len(matrix) + 1] = 1
    return NamedMatrix([table.names[entry] for entry in entries.tolist()], matrix)


def _most_correlated(covariance: Covariance, among: Mask, is_free: Mask) -> Mask:
    """The first few that have no constraint term, and those that they are most correlated with."""
    errors = np.where(among, covariance.errors, np.inf)
    free = np.flatnonzero(among & is_free)[: _SUMMARY_CORRELATION // 2]
    strengths = np.abs(covariance.rows(free) / errors[free, None] / errors).max(axis=0, initial=0)
    return np.isin(np.arange(len(among)), np.lexsort((-strengths, ~among))[:_SUMMARY_CORRELATION])


def derived_estimate(study: Study, name: str, best: Minimum, covariance: FitCovariance) -> Estimate:
    value, error = estimate_of(Derived(node := study.spec.definitions[name], study.parameters), best, covariance)
    if math.isnan(value):
        if any(part.operation is INTEGRAL or curve_of(part) for part in topological([node])):
            raise InferenceError(
                f"'{name}' has no value at the best fit: an integral diverges or misses its accuracy, or a point lies "
                "outside a table"
            )
        study.notes.append(f"'{name}' is not defined at the best fit")
    return Estimate(value=value, error=error)


def _derived_correlation(
    study: Study, derived: Mapping[str, Estimate], point: Floats, covariance: Covariance
) -> NamedMatrix | None:
    """Among those that have an error, by linear propagation."""
    names = [name for name, estimate in derived.items() if estimate.error]
    if len(names) > _LARGEST_CORRELATION:
        study.notes.append(f"there is no correlation matrix of more than {_LARGEST_CORRELATION:,} derived values")
    if not 0 < len(names) <= _LARGEST_CORRELATION:
        return None
    gradients = np.array([Derived(study.spec.definitions[name], study.parameters).gradient(point) for name in names])
    scaled = np.where(covariance.errors > 0, gradients, 0) / np.array([[derived[name].error] for name in names])
    matrix = covariance.times(scaled) @ scaled.T
    np.fill_diagonal(matrix, 1)
    return NamedMatrix(names, np.clip((matrix + matrix.T) / 2, -1, 1))
