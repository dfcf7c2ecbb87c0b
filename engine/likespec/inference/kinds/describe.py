"""Whether a channel's data, or its residuals at the best fit, look normal."""

import math
from collections.abc import Mapping
from dataclasses import field
from typing import ClassVar

import numpy as np

from likespec.arrays import Floats
from likespec.inference.result import Json, Result, result
from likespec.inference.veil import Blindness
from likespec.model.channels.kinds.base import Sample
from likespec.model.channels.kinds.registry import kind_of
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery
from likespec.report.labels import axis_label, literal
from likespec.report.tables import Estimate, Table, facts
from likespec.spec.types import Channel
from likespec.stats.normality import WIDTHS, Comparison, compare_with_normal
from likespec.stats.study import Study
from likespec.stats.summaries import STEPS_IN_A_WIDTH, histogram_quantiles, moments, quantiles

_LEAST_COMPARED = 10  # entries; fewer have no density to speak of
_LEAST_RESOLUTION = 5  # the variance over the part of it that binning adds; below this the bins shape the peak
_MOST_BINS = 1000  # finer ones only slow the smoothing down
_REACH = 6  # widths to either side, beyond which a normal sample has no entries to bin
_DRAWN_FOR_A_ROOT, _FEWEST_DRAWN_BINS, _MOST_DRAWN_BINS = 1.5, 5, 50  # a figure has that many times √entries


@result
class DescribeResult(Result):
    kind: ClassVar[str] = "describe"
    blindness: ClassVar[Blindness] = "profiles"
    fits_in_a_row: ClassVar[bool] = False
    channel: str
    quantity: str  # what is described: an observable, the counts or the residuals
    entries: float  # their number; with weights, the effective number (Σw)²/Σw²
    mean: float
    median: float
    mode: float | None  # of the smoothed density; None, as the last two widths, if entries or bins are too few
    skewness: float
    rms: float
    width_68: float
    width_fit: float | None  # of the normal curve that fits the density best, by least squares
    width_fwhm: float | None
    errors: Mapping[str, float]  # sampling errors of the widths and the skewness in a normal sample of this size
    flags: tuple[str, ...]  # the disagreements that are too large for a normal sample
    edges: Floats = field(repr=False)  # a histogram of what is described
    counts: Floats = field(repr=False)

    def tables(self) -> list[Table]:
        spreads = [
            (name, Estimate(value=value, error=self.errors[name]) if self.errors else value)
            for name in (*WIDTHS, "skewness")
            if (value := getattr(self, name)) is not None
        ]
        subject = ("describes", f"{self.quantity} of '{self.channel}'"), ("entries", f"{self.entries:.0f}")
        return [
            facts(*subject, ("mean", self.mean), ("median", self.median), ("mode", self.mode), *spreads),
            Table(("not normal",), [(flag,) for flag in self.flags]),
        ]

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.distributions import Normal, normal_plot

        filled = np.flatnonzero(self.counts)
        first, last = filled[0], filled[-1] + 1
        bins = int(np.clip(_DRAWN_FOR_A_ROOT * np.sqrt(self.entries), _FEWEST_DRAWN_BINS, _MOST_DRAWN_BINS))
        step = -(-(last - first) // bins)
        starts = np.arange(first, last, step)
        edges = self.edges[np.append(starts, min(starts[-1] + step, len(self.counts)))]
        counts = np.add.reduceat(self.counts, starts)
        observable = self.origin.spec.observables.get(self.quantity) if self.origin else None
        label = axis_label(observable) if observable else literal(self.quantity).capitalize()
        caption = f"The {self.quantity} of '{self.channel}', with the normal curve of the same median and 68% width."
        if counts.sum() > self.entries + 0.5 or (counts % 1).any():
            counts = counts * self.entries / counts.sum()
            caption += " Weights are scaled to effective entries."
        elif outside := round(self.entries - counts.sum()):
            caption += f" Entries far outside the axis: {outside}."
        curve = Normal(self.entries, self.median, self.width_68 or self.rms)
        gallery.add("distribution", normal_plot(caption, edges, counts, curve, label, "Entries"))

    @staticmethod
    def lock_scale(fields: Json, name: str, entry: str | int | None) -> float | None:
        return fields["rms"] / math.sqrt(fields["entries"]) if name in ("mean", "median", "mode") else None


def run(study: Study, channel: str | None = None) -> DescribeResult:
    name = channel or next(iter(study.spec.channels))
    sample = _sample(study, study.spec.channels[name])
    values, weights = sample.values, sample.weights
    size = float(weights.sum() ** 2 / sample.squared_weights.sum()) if weights.sum() > 0 else 0.0
    if size < 2:
        raise InferenceError(f"channel '{name}' has fewer than two entries to describe")
    mean, variance, skewness = map(float, moments(values, weights))
    if not variance > 0 or not np.ptp(values[weights != 0]):
        raise InferenceError(f"there is no spread in the {sample.quantity} of channel '{name}'")
    is_binned = sample.edges is not None
    low, median, high = histogram_quantiles(sample.edges, weights) if is_binned else quantiles(values, weights)  # type: ignore[arg-type]
    edges, counts, blur = _histogram(sample, median, (high - low) / 2 or np.sqrt(variance))
    found: Comparison | None = None
    if size < _LEAST_COMPARED:
        study.notes.append("there are too few entries to find a mode or to compare widths")
    elif variance < _LEAST_RESOLUTION * blur:
        study.notes.append("the bins, or the steps between values, are too coarse to find a mode or to compare widths")
    else:
        found = compare_with_normal(edges, counts, size, mean, np.sqrt(variance - blur), skewness, blur)
    return DescribeResult(
        channel=name,
        quantity=sample.quantity,
        entries=size,
        mean=mean,
        median=float(median),
        mode=found.mode if found else None,
        skewness=skewness,
        rms=float(np.sqrt(variance * size / (size - 1))),
        width_68=float(high - low) / 2,
        width_fit=found.width_fit if found else None,
        width_fwhm=found.width_fwhm if found else None,
        errors=found.errors if found else {},
        flags=found.flags if found else (),
        edges=edges,
        counts=counts,
    )


def _sample(study: Study, channel: Channel) -> Sample:
    if channel.hides_data:
        raise InferenceError(f"channel '{channel.name}' is blind, so its data are not described")
    if study.setting.is_asimov:
        raise InferenceError("Asimov data have no scatter to describe")
    if (sample := kind_of(channel).sample()) is None:
        values = _residuals(study, channel.name)
        return Sample("residuals", values, np.ones(len(values)), np.ones(len(values)))
    study.notes.extend(filter(None, [sample.note]))
    if channel.left_out:
        study.notes.append(f"the {channel.left_out} events that the channel leaves out are not described")
    return sample


def _residuals(study: Study, name: str) -> Floats:
    for position, term in enumerate(study.likelihood.terms):
        if name in term.channels:
            best, _ = study.certified_best()
            if (residuals := term.residuals(best.point, best.objective.data[position])) is not None:
                return residuals[np.isfinite(residuals)]
    raise InferenceError(f"channel '{name}' has no residuals, since 'channels' leaves it out of the fit")


def _histogram(sample: Sample, centre: float, scale: float) -> tuple[Floats, Floats, float]:
    """Edges, counts, and the variance that bins or rounding have added to the values (Sheppard's correction)."""
    if sample.edges is not None and len(sample.values) <= _MOST_BINS:
        blur = np.average(np.diff(sample.edges) ** 2, weights=sample.weights) / 12
        return sample.edges, sample.weights, float(blur)
    distinct = np.unique(sample.values)
    width, step = scale / STEPS_IN_A_WIDTH, 0.0
    if sample.edges is not None or 2 * len(distinct) <= len(sample.values):  # bins then hold whole steps of the lattice
        step = float(np.median(np.diff(distinct)))
        width = step * np.ceil(width / step)
        centre = distinct[np.abs(distinct - centre).argmin()] + step / 2
    reach = int(np.ceil(_REACH * scale / width))
    edges = centre + width * np.arange(-reach, reach + 1)
    return edges, np.histogram(sample.values, edges, weights=sample.weights)[0], step**2 / 12
