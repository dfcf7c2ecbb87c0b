"""The profile likelihood at a row of values of the parameter of interest."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, Self

import numpy as np

from likespec.inference.kinds import fit
from likespec.inference.result import Json, Result, result
from likespec.inference.veil import Blindness, Veil
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery
from likespec.report.labels import Label
from likespec.report.listings import Column, Listing, labelled
from likespec.report.origin import Origin, replayed
from likespec.report.tables import Estimate, Table, facts
from likespec.stats.f_distribution import f_distribution
from likespec.stats.labelling import in_one_labelling
from likespec.stats.profile import Conditional, Profile, profile_of_interest, tested_parameters
from likespec.stats.study import Study

_THREE_SIGMA = 9.0  # in −2Δln L
_TOWARDS_A_BOUND, _WITHOUT_A_BOUND = 10, 2  # times a parabola's reach, where the profile never gets that high


@result
class ScanResult(Result):
    kind: ClassVar[str] = "scan"
    blindness: ClassVar[Blindness] = "shifts"
    fits_in_a_row: ClassVar[bool] = False
    poi: str  # what is scanned
    value: float  # its best value; null if that is infinite
    values: list[float]
    delta: list[float | None]  # −2Δln L from the best fit; None where the data are impossible
    derived: Mapping[str, Estimate] | None = None  # at the best fit

    def veiled(self, veil: Veil) -> Self:
        if self.poi in veil and None in self.delta:
            raise veil.withheld(self.poi)
        value, values = veil.shifted(self.poi, self.value), veil.shifted(self.poi, self.values)
        return veil.only(self, "poi", "delta", value=value, values=values, derived=veil.derived(self.derived))

    def tables(self) -> list[Table]:
        rows = [
            (f"{value:.6g}", "impossible" if delta is None else f"{delta:.4f}")
            for value, delta in zip(self.values, self.delta, strict=True)
        ]
        best = facts((f"best {self.poi}", f"{self.value:.6g}"), *(self.derived or {}).items())
        return [Table((self.poi, "−2Δln L"), rows), best]

    def listings(self, gallery: Gallery) -> Iterator[Listing]:
        axis, delta = labelled(self.poi, self.values, gallery.labels), Column(Label(r"$-2\Delta\ln L$"), self.delta)
        yield Listing("", self.described(), [axis], [delta], is_curve=True)

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.profiles import profile_plot

        caption = f"The likelihood along '{self.poi}', with all else profiled."
        gallery.add("scan", profile_plot(caption, self.values, self.delta, self.value, gallery.labels.axis(self.poi)))
        self.draw_envelopes(gallery, self.origin)

    def draw_envelopes(self, gallery: Gallery, origin: Origin | None) -> None:
        from likespec.report.figures.profiles import envelope_plots

        if gallery.spec and any(parameter.choices for parameter in gallery.spec.parameters.values()):
            with replayed(origin) as study:
                gallery.add_all(envelope_plots(study, self.values, self.value, gallery.labels))

    @staticmethod
    def lock_scale(fields: Json, name: str, entry: str | int | None) -> float | None:
        """A scan usually spans six errors or more, so a tenth of it is at the order of one."""
        return (max(fields["values"]) - min(fields["values"])) / 10


def run(
    study: Study,
    values: Sequence[float] | None = None,
    range: Sequence[float] | None = None,
    points: int = 31,
    derived: Sequence[str] | None = None,
) -> ScanResult:
    f_test = f_distribution(study, "a scan")
    level = f_test.level(math.erf(math.sqrt(_THREE_SIGMA / 2)), 1) if f_test else _THREE_SIGMA

    def scanned() -> tuple[float, list[float], dict[float, Conditional]]:
        profile = profile_of_interest(study)
        if (places := values) is None:
            low, high = range or (_default_end(profile, level, -1), _default_end(profile, level, 1))
            places = np.linspace(low, high, points).tolist()
        # Going outwards gives each fit a neighbour to start from.
        best = profile.centre.at
        return best, list(places), {v: profile.at(v) for v in sorted(places, key=lambda v: abs(v - best))}

    best, values, fits = in_one_labelling(
        study, tested_parameters(study), scanned, lambda found: (fit.point for fit in found[2].values())
    )
    found = {value: fit.delta for value, fit in fits.items()}
    if f_test:
        found = {value: f_test.as_chi_square(delta) for value, delta in found.items()}
        study.notes.append("'delta' is the χ² that has the same p-value, so it is 1 at the ends of the 68.27% interval")
    delta = [found[value] if math.isfinite(found[value]) else None for value in values]
    if None in delta:
        study.notes.append(f"the data are impossible at {delta.count(None)} of the values, which have no 'delta'")
    return ScanResult(
        poi=study.poi_name,
        value=best,
        values=list(values),
        delta=delta,
        derived=fit.run(study, derived).derived if derived else None,
    )


def _default_end(profile: Profile, level: float, side: int) -> float:
    """Where the profile reaches `level` or the bound; where it never gets that high, a parabola's guess."""
    centre = profile.centre.at
    if math.isinf(centre):
        raise InferenceError(f"'{profile.name}' is infinite at the best fit, so the scan needs 'values' or a 'range'")
    guess = profile.width(level, side)
    try:
        distance = abs(profile.end(level, side) - centre)
    except InferenceError:  # only the choice of range is at stake; the scan's fits still have to succeed
        distance = math.inf
    if math.isinf(distance):
        has_bound = math.isfinite(profile.upper if side > 0 else profile.lower)
        distance = (_TOWARDS_A_BOUND if has_bound else _WITHOUT_A_BOUND) * guess
    return min(max(centre + side * distance, profile.lower), profile.upper)
