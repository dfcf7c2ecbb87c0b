"""A weight for each event and component, with which the other components cancel."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import field
from functools import partial
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.covariance import FitCovariance
from likespec.fit.objective import Minimum
from likespec.inference.provenance import holds_hidden_data
from likespec.inference.result import Json, Result, result
from likespec.inference.veil import Blindness, Veil
from likespec.model.sweights import component_pdfs, log_rates, share_slopes, slopes, solved_shares, weights_of
from likespec.model.term import Evaluation, Order, Term
from likespec.problems import InferenceError, listed
from likespec.report.tables import Table
from likespec.spec.earlier_records import SWeights
from likespec.spec.types import UnbinnedChannel
from likespec.stats.study import Study

_MOVED = 0.01  # of its error; a yield that the fit left free moves by far less


@result
class WeightSums:
    sum: float
    sum_of_squares: float


@result
class SWeightsResult(Result):
    kind: ClassVar[str] = "sweights"
    blindness: ClassVar[Blindness] = "profiles"
    channel: str
    components: Mapping[str, WeightSums]
    for_fits: Callable[[], SWeights] = field(repr=False, compare=False)

    def veiled(self, veil: Veil) -> Self:
        for name in veil.in_yields_of(self.channel):
            raise InferenceError(f"'{name}' is blind, and the sums of the weights would reveal it")
        return veil.only(self, "channel", "components", "for_fits", "arrays")

    def tables(self) -> list[Table]:
        rows = [(name, sums.sum, sums.sum_of_squares) for name, sums in self.components.items()]
        return [Table(("component", "sum of weights", "sum of squares"), rows)]

    draw = Result.draw

    @staticmethod
    def lock_scale(fields: Json, name: str, entry: str | int | None) -> float | None:
        return min(sums["sum_of_squares"] for sums in fields["components"].values()) ** 0.5


class _Here(partial[SWeights]):
    """It holds the whole study, so a pickle has None in its place."""

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        return type(None), ()


def run(study: Study, channel: str | None = None) -> SWeightsResult:
    chosen = study.spec.channels[channel or next(iter(study.spec.channels))]
    assert isinstance(chosen, UnbinnedChannel)
    if chosen.validation:
        raise InferenceError(f"channel '{chosen.name}' is for validation, so no fit gives its events weights")
    if chosen.hides_data:
        raise InferenceError(f"channel '{chosen.name}' is blind, so its events get no weights")
    if study.setting.is_asimov:
        raise InferenceError("Asimov data have no events to weight")
    if reason := study.likelihood.not_a_likelihood:
        raise InferenceError(f"sWeights need a true likelihood, but {reason}")
    best, covariance = study.certified_best()
    term = next(part for term in study.likelihood.terms for part in term.members() if chosen.name in part.channels)
    pdfs_at = component_pdfs(chosen, study.parameters)
    pdfs = pdfs_at(best.point)
    fitted = np.linalg.lstsq(pdfs, np.exp(log_rates(chosen, term, study.parameters)(best.point)))[
        0
    ]  # the yields in the fit ranges
    shares = solved_shares(pdfs, fitted)
    weights, names = weights_of(shares), [component.name for component in chosen.components]
    sums, squares = weights.sum(axis=0), (weights**2).sum(axis=0)
    if moved := [
        name for name, move in zip(names, (sums - fitted) / np.sqrt(squares), strict=True) if abs(move) > _MOVED
    ]:
        study.notes.append(
            f"sWeights need free yields, so they were refitted without any constraint, which moved {listed(moved)}"
        )
    return SWeightsResult(
        channel=chosen.name,
        components={
            name: WeightSums(sum=total, sum_of_squares=square)
            for name, total, square in zip(names, sums.tolist(), squares.tolist(), strict=True)
        },
        arrays={
            **_rows(study, chosen),
            **{f"weight.{name}": column for name, column in zip(names, weights.T.copy(), strict=True)},
            **{f"event.{name}": values for name, values in chosen.events.items()},
        },
        for_fits=_Here(_for_fits, study, chosen, term, best, covariance, pdfs_at, shares),
    )


def _rows(study: Study, channel: UnbinnedChannel) -> dict[str, Indices]:
    if not channel.rows:
        return {"row": np.arange(len(channel.events[channel.column_names[0]]))}
    files = (Path(source.file) for source in channel.rows.sources if source.line is None)
    if any(holds_hidden_data(study.spec, path) for path in files):
        study.notes.append("the array 'row' is left out, since it would count the hidden rows of the file")
        return {}
    return {"row": channel.rows.numbers}


@np.errstate(all="ignore")
def _for_fits(
    study: Study,
    channel: UnbinnedChannel,
    term: Term,
    best: Minimum,
    covariance: FitCovariance,
    pdfs_at: Callable[[Floats], Floats],
    shares: Floats,
) -> SWeights:
    table, point = study.parameters, best.point
    if (irregular := best.interior & study.likelihood.moving_steps).any():
        raise InferenceError(f"a step of the model moves with {table.listed(irregular)}, so the weights have no errors")
    free = np.flatnonzero(best.interior & (covariance.errors > 0))
    entries = np.intersect1d(term.parameters, free)
    errors = 1 / best.curvature.scale[entries]
    scores = slopes(log_rates(channel, term, table), point, entries, errors, table).T
    moves = share_slopes(pdfs_at(point), slopes(pdfs_at, point, entries, errors, table), shares)
    if not (np.isfinite(moves).all() and np.isfinite(scores).all()):
        raise InferenceError("the model is not defined all around the best fit")
    term.add(point[None], term.observed, own := Evaluation(point[None], Order.HESSIAN))
    return SWeights(
        fit=hashlib.sha256(point.tobytes() + free.tobytes()).hexdigest(),
        channel=channel.name,
        components=tuple(component.name for component in channel.components),
        rows=channel.rows,
        weights=weights_of(shares),
        shares=shares,
        entries=np.searchsorted(free, entries),
        share_slopes=moves,
        scores=scores,
        # Where a kink moves, the Hessian misses its part and the fit's errors come from the scores.
        information=scores.T @ scores if study.likelihood.has_moving_breaks else own.hessian.among(entries)[0],
        covariance=covariance.among(free),
    )
