"""How the fit behaves over many pseudo-experiments drawn at a known truth."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from scipy.special import chdtr, chdtri, kolmogorov

from likespec.arrays import Floats
from likespec.fit.covariance import batch_covariance
from likespec.fit.objective import Minimum, Objective
from likespec.inference.kinds.interval import ONE_SIGMA
from likespec.inference.result import Result, result
from likespec.inference.veil import Blindness
from likespec.model.derived import Derived
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery
from likespec.report.tables import About, Estimate, Table, facts, percent
from likespec.stats.coordinates import Coordinate, Function, Parameters
from likespec.stats.interest import function_named
from likespec.stats.profile import typical_change
from likespec.stats.study import Study, asimov_data
from likespec.stats.toys.engine import failed_rows, run_toys
from likespec.stats.toys.rejection import share
from likespec.stats.toys.statistics import nested_fits
from likespec.stats.toys.tails import most_toys
from likespec.stats.toys.weighted import plain_summary

_USUAL_TOYS = 10_000  # which give a bias to 1% of the spread
_FEWEST_TOYS = 10  # fewer give no width worth quoting
_FEWEST_BINS, _MOST_BINS = 5, 40  # of a figure, which between them has √toys


@result
class EnsembleResult(Result):
    kind: ClassVar[str] = "ensemble"
    blindness: ClassVar[Blindness] = "ignores"
    poi: str
    truth: float  # of the parameter of interest
    cl: float
    toys: int  # those that could be fitted
    bias: float
    bias_error: float  # the Monte Carlo error, as are the other errors here
    spread: float  # the standard deviation of the fitted values
    pull_mean: float | None
    pull_mean_error: float | None
    pull_width: float | None
    pull_width_error: float | None
    coverage: float
    coverage_error: float
    wilks_p_value: float  # of the Kolmogorov-Smirnov test of −2Δln L at the truth against χ²(1)
    values: Floats = field(repr=False)
    pulls: Floats = field(repr=False)
    statistics: Floats = field(repr=False)

    def tables(self) -> list[Table]:
        def estimate(name: str) -> Estimate | None:
            value = getattr(self, name)
            return None if value is None else Estimate(value=value, error=getattr(self, f"{name}_error"))

        return [
            facts(
                (About.of(self.poi, "bias of ", f" at {self.truth:g}"), estimate("bias")),
                ("spread", self.spread),
                ("pull mean", estimate("pull_mean")),
                ("pull width", estimate("pull_width")),
                (f"coverage of the {percent(self.cl)} interval", estimate("coverage")),
                ("p-value of Wilks' χ²", self.wilks_p_value),
                ("toys", self.toys),
            )
        ]

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.distributions import Normal, normal_plot, statistic_plot

        for name, values, label, mean, sigma in (
            ("values", self.values, f"Fitted {gallery.labels.axis(self.poi)}", self.truth, self.spread),
            ("pulls", self.pulls, f"Pull of {gallery.labels.short(self.poi)}", 0.0, 1.0),
        ):
            finite = values[np.isfinite(values)]
            if len(finite) and sigma > 0:
                counts, edges = np.histogram(finite, int(np.clip(np.sqrt(len(finite)), _FEWEST_BINS, _MOST_BINS)))
                caption = f"The {name} of '{self.poi}' in {len(finite)} toys, against a normal curve around the truth."
                gallery.add(name, normal_plot(caption, edges, counts, Normal(len(finite), mean, sigma), label, "Toys"))
        found = plain_summary("toys", self.statistics, np.nan)
        plot = statistic_plot(found, {"toys": lambda q: chdtr(1, q)}, "−2Δln L at the truth", "toys")
        gallery.add("statistic", plot)


@dataclass(frozen=True)
class _Fit:
    """For each toy the fitted value, its error (0 if it has none) and −2Δln L at the truth."""

    function: Derived
    coordinate: Coordinate
    start: Floats  # with the values of the parameters that the fit holds

    def __call__(self, toys: Objective, truth: Floats) -> Floats:
        best, (ratios,) = nested_fits(toys, self.coordinate, np.where(toys.free, truth, self.start))
        is_free = toys.free[self.function.parameters]
        entries, slopes = self.function.parameters[is_free], self.function.slopes(best.points)[:, is_free]
        variances = np.einsum(
            "ti,tij,tj->t", slopes, batch_covariance(toys, best.points, entries)[0][..., entries], slopes
        )
        return np.column_stack([self.function.values(best.points), np.sqrt(np.nan_to_num(variances)), ratios])


def run(
    study: Study,
    truth: Mapping[str, float] | None = None,
    toys: int | None = None,
    cl: float = ONE_SIGMA,
    seed: int | None = None,
) -> EnsembleResult:
    study.require_likelihood("an ensemble")
    count = toys or min(_USUAL_TOYS, most_toys(study.objective, fits=3))
    if count < _FEWEST_TOYS:
        raise InferenceError(f"an ensemble needs at least {_FEWEST_TOYS} toys")
    point, function = study.parameters.replaced(study.setting.truth, truth or {}), function_named(study, study.poi_name)
    expected = study.objective.on(asimov_data(study.likelihood, point))  # fails where the model is not defined
    if not math.isfinite(true_value := function.value(point)):
        raise InferenceError(f"'{study.poi_name}' is not finite at the truth")
    coordinate: Coordinate = Parameters(function.parameters.tolist())
    if study.poi_name not in study.parameters.index:
        change = typical_change(Minimum(expected, *expected.at(point)), function)
        coordinate = Function(function, change or 1.0, held_at=true_value)
    study.notes += study.setting.mismatch(study.likelihood, point, study.objective.free)
    outcomes = run_toys(study, _Fit(function, coordinate, study.start), point, count, seed=seed, stream="ensemble")
    values, errors, statistics = outcomes[~failed_rows(outcomes)].T
    pulls = (values - true_value)[errors > 0] / errors[errors > 0]
    if len(pulls) < len(values):
        study.notes.append(
            f"{len(values) - len(pulls)} toys end on a bound or have no parabolic error; only the pulls leave them out"
        )
    offsets = _moments(values - true_value)
    pull = _moments(pulls) if len(pulls) >= _FEWEST_TOYS else (None,) * 4
    coverage = share(statistics <= chdtri(1, 1 - cl))
    return EnsembleResult(
        poi=study.poi_name,
        truth=true_value,
        cl=cl,
        toys=len(values),
        bias=offsets[0],
        bias_error=offsets[1],
        spread=offsets[2],
        pull_mean=pull[0],
        pull_mean_error=pull[1],
        pull_width=pull[2],
        pull_width_error=pull[3],
        coverage=coverage.value,
        coverage_error=coverage.error,
        wilks_p_value=_wilks_p_value(statistics),
        values=values,
        pulls=pulls,
        statistics=statistics,
    )


def _moments(values: Floats) -> tuple[float, float, float, float]:
    """The mean and its error, then the standard deviation and its error, which holds for any distribution."""
    mean, width, root = float(values.mean()), float(values.std(ddof=1)), math.sqrt(len(values))
    return mean, width / root, width, float(np.std((values - mean) ** 2)) / (2 * width * root) if width else 0.0


def _wilks_p_value(statistics: Floats) -> float:
    """With the correction for small samples of Stephens, J. R. Stat. Soc. B 32 (1970) 115."""
    count = len(statistics)
    excess = chdtr(1, np.sort(statistics)) - np.arange(count) / count
    distance = max(excess.max(), 1 / count - excess.min())
    return float(kolmogorov(distance * (math.sqrt(count) + 0.12 + 0.11 / math.sqrt(count))))
