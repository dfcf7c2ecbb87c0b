"""The expected Fisher matrix: the Hessian of −ln L on Asimov data, or at a kink the variance of the score."""

from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.breaks import moves_breaks
from likespec.fit.covariance import SINGULAR
from likespec.fit.fisher import moving_steps
from likespec.inference.result import Json, NamedMatrix, Result, result
from likespec.inference.veil import Blindness, Veil
from likespec.model.choices import alternatives_of
from likespec.model.likelihood import Likelihood
from likespec.model.term import Order
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery
from likespec.report.tables import About, Table, abridged
from likespec.stats.study import Study, asimov_data

_STATIONARY = 0.02  # the gradient on Asimov data, in standard deviations; quadrature keeps it from being exactly 0
_PAIRS_SHOWN = 10  # the JSON has all
_LEAST_SHARE = 1e-3  # of the largest share in the flat directions; a parameter with less is not to blame


@result
class InformationResult(Result):
    kind: ClassVar[str] = "information"
    blindness: ClassVar[Blindness] = "shifts"
    at: Mapping[str, float]  # where the matrix is taken
    names: list[str]
    matrix: list[list[float]]
    errors: Mapping[str, float]
    conditional_errors: Mapping[str, float]
    correlation: NamedMatrix  # with all other parameters free
    conditional_correlation: NamedMatrix  # of each pair, with all other parameters known

    def veiled(self, veil: Veil) -> Self:
        if "at" in veil.options:  # then all values are the spec's own
            return self
        matrices = ("names", "matrix", "errors", "conditional_errors", "correlation", "conditional_correlation")
        return veil.only(self, *matrices, at={name: veil.shifted(name, value) for name, value in self.at.items()})

    def tables(self) -> list[Table]:
        names, marginal, conditional = self.names, self.correlation.array, self.conditional_correlation.array
        errors = [
            (About.of(n), f"{self.at[n]:.6g}", f"{self.errors[n]:.3g}", f"{self.conditional_errors[n]:.3g}")
            for n in names
        ]
        rows, columns = np.triu_indices(len(names), 1)
        strongest = np.argsort(-np.abs(conditional[rows, columns]), kind="stable")[:_PAIRS_SHOWN]
        pairs = [
            (f"{names[i]}, {names[j]}", f"{marginal[i, j]:+.3f}", f"{conditional[i, j]:+.3f}")
            for i, j in zip(rows[strongest], columns[strongest], strict=True)
        ]
        return [
            *abridged(Table(("parameter", "at", "error", "conditional error"), errors), "first", "--json has all"),
            Table(("strongest pairs", "correlation", "conditional correlation"), pairs),
        ]

    def draw(self, gallery: Gallery) -> None:
        self.correlation.draw_correlations(gallery)

    @staticmethod
    def lock_scale(fields: Json, name: str, entry: str | int | None) -> float | None:
        """By default the matrix is taken at the best fit, which is known only to a share of its errors."""
        return fields["errors"].get(entry) if name in ("at", "tested_at") else None


def run(study: Study, at: Mapping[str, float] | None = None) -> InformationResult:
    study.require_likelihood("the Fisher information")
    table = study.parameters
    point = study.best().point if at is None else table.replaced(study.start, at)
    if len(choices := study.objective.open_choices):
        study.notes.append(f"the matrix is that of {alternatives_of(study.likelihood).described(point, choices)}")
    study = study.chosen_at(point)
    free = np.flatnonzero(study.objective.free)
    names = [table.names[entry] for entry in free]
    if at is not None and (unnamed := [table.index[name] for name in names if name not in at]):
        study.notes.append(f"not named in 'at', and so at the spec's values: {table.listed(np.array(unnamed))}")
    matrix = _fisher_matrix(study, point, free)
    scale = np.sqrt(matrix.diagonal())
    scaled = matrix / np.outer(scale, scale)
    inverse = _inverse(study, scaled, free)
    inflation = np.sqrt(inverse.diagonal())
    return InformationResult(
        at=dict(zip(names, point[free].tolist(), strict=True)),
        names=names,
        matrix=matrix.tolist(),
        errors=dict(zip(names, (inflation / scale).tolist(), strict=True)),
        conditional_errors=dict(zip(names, (1 / scale).tolist(), strict=True)),
        correlation=NamedMatrix(names, np.clip(inverse / np.outer(inflation, inflation), -1, 1)),
        conditional_correlation=NamedMatrix(names, np.clip(2 * np.eye(len(names)) - scaled, -1, 1)),
    )


def _fisher_matrix(study: Study, point: Floats, free: Indices) -> Floats:
    """The matrix among the free parameters, with a positive diagonal."""
    expected = study.objective.on(asimov_data(study.likelihood, point))
    if (steps := moving_steps(expected, point)).any():
        raise InferenceError(
            f"the information on {study.parameters.listed(steps)} is infinite, since a step or an end point of the "
            "model moves with it; fix that, or ask for an interval"
        )
    local = expected.at(point, Order.GAUSS_NEWTON if moves_breaks(expected) else Order.HESSIAN)
    matrix = local.curvature.among(free)
    diagonal, listed = matrix.diagonal(), study.parameters.listed
    # Asimov data leave a slope only where an expectation is 0, and there the term (∂ν)²/ν is missing from the Hessian.
    pulls = Likelihood(study.parameters, study.likelihood.penalties)
    slopes = local.gradient - pulls.evaluate(point[None], pulls.observed, Order.GRADIENT).gradient[0]
    is_infinite = ~np.isfinite(diagonal) | ~(slopes[free] ** 2 <= _STATIONARY**2 * np.abs(diagonal))
    if is_infinite.any():
        raise InferenceError(
            f"the information on {listed(free[is_infinite])} is not finite at this point, where an expected count or "
            "a probability is at its limit; choose another point with 'at'"
        )
    if (diagonal <= 0).any():
        raise InferenceError(
            f"the Fisher matrix is singular: at this point the data say nothing of {listed(free[diagonal <= 0])}; "
            "fix that, or choose another point with 'at'"
        )
    return (matrix + matrix.T) / 2


def _inverse(study: Study, scaled: Floats, free: Indices) -> Floats:
    levels, directions = np.linalg.eigh(scaled)
    shares = (directions[:, levels < SINGULAR] ** 2).sum(axis=1)
    if shares.any():
        names = study.parameters.listed(free[shares > _LEAST_SHARE * shares.max()])
        raise InferenceError(
            f"the Fisher matrix is singular: the data do not tell {names} apart; fix one or give it a constraint term"
        )
    return directions / levels @ directions.T
