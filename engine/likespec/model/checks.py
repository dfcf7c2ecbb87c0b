"""Mistakes that show only when the model is evaluated."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.expressions import evaluate, stream
from likespec.expressions.interpolation import Curve
from likespec.model.channels.kinds.registry import kind_of
from likespec.model.choices import combinations, discrete_in
from likespec.model.likelihood import Likelihood
from likespec.model.shapes.numeric import NumericDensity, Values
from likespec.model.starts import valid_starts
from likespec.model.term import Order
from likespec.numerics.quadrature import gauss_rule
from likespec.problems import Problem, Problems
from likespec.spec.choices import with_chosen_shapes
from likespec.spec.functions import beyond_ends
from likespec.spec.limits import MAX_COMBINATIONS
from likespec.spec.types import Channel, Spec

_PANELS, _POINTS_IN_A_PANEL = 128, 4  # where the sign of a shape is tested: cheap enough for every load


def check_model(spec: Spec, likelihood: Likelihood) -> None:
    """Raise InputError if a shape is no density at the starting values, or if the data are impossible."""
    problems = Problems()
    table = likelihood.parameters
    with np.errstate(all="ignore"):
        start = table.by_name(table.start)
        for channel in spec.channels.values():
            choices = combinations(table, discrete_in(channel, table))
            flaws = (flaw for chosen in choices for flaw in _flaws(with_chosen_shapes(channel, chosen), start | chosen))
            problems.found += dict.fromkeys(flaws)
    problems.found += _unfitted_sigmas(likelihood)
    problems.raise_any()
    free = ~table.fixed & likelihood.used

    def values(rows: Indices, points: Floats) -> Floats:
        return likelihood.evaluate(points, likelihood.observed, Order.VALUE).value

    def is_possible(chosen: Mapping[str, float]) -> bool:
        start = table.replaced(table.start, chosen)[None]
        return not np.isinf(valid_starts(table, values, start, free, table.lower, table.upper)[1][0])

    if not any(map(is_possible, itertools.islice(combinations(table, table.choices), MAX_COMBINATIONS))):
        hint = "check the model, and the starting values" if free.any() else None
        for fault in likelihood.faults(table.start, likelihood.observed):
            problems.found.append(Problem(fault.place, fault.message, hint))
    problems.found += likelihood.objections(table.start, likelihood.observed, free)
    problems.raise_any()


def check_tables(spec: Spec, likelihood: Likelihood, misses: Mapping[Curve, float]) -> None:
    """Raise InputError if an interpolated table ends too soon for the starting values. `misses` is being filled."""
    if any(function.table for function in spec.functions.values()):
        with np.errstate(all="ignore"):
            value = likelihood.value(likelihood.parameters.start, likelihood.observed)
        if misses and not np.isfinite(value):  # a miss alone may lie in the unused branch of a `where`
            problems = Problems()
            problems.found += beyond_ends(misses, spec.functions)
            with problems.collecting():
                check_model(spec, likelihood)
            problems.raise_any()


def _unfitted_sigmas(likelihood: Likelihood) -> Iterator[Problem]:
    """IRLS holds σ during each fit, so it cannot measure a parameter that appears nowhere else."""
    table = likelihood.parameters
    is_known = table.fixed.copy()
    for term in likelihood.terms if likelihood.is_reweighted else ():
        is_known[np.setdiff1d(term.parameters, term.only_in_weights)] = True
    for term in likelihood.terms:
        unknown = term.only_in_weights[~is_known[term.only_in_weights]]
        if len(unknown) and term.place:
            names = table.listed(unknown)
            message = f"only the sigma of channel '{term.channels[0]}' depends on {names}, which IRLS cannot fit"
            yield Problem(term.place, message, "give the channel 'method: likelihood' with the squared loss")


def _flaws(channel: Channel, start: Values) -> Iterator[Problem]:
    for component in channel.components:
        flaws = itertools.starmap(_flaw, kind_of(channel).pdfs(component, start))
        flaw = next(filter(None, flaws), None) or kind_of(channel).flaw(component, start)
        if flaw and (shape := component.shape):
            yield Problem(shape.place, f"the shape of '{component.name}' {flaw} at the starting values")


def _flaw(pdf: NumericDensity, values: Values) -> str | None:
    density, observable = pdf.density, pdf.density.observable
    for requirement, condition in density.requirements().items():
        if not np.all(evaluate(condition, values)):
            return f"is not valid, since {requirement},"
    if density.may_be_negative and np.isfinite(observable.upper - observable.lower):
        edges = np.linspace(observable.lower, observable.upper, _PANELS + 1)
        x = gauss_rule(edges[:-1], edges[1:], _POINTS_IN_A_PANEL)[0].ravel()
        unnormalised_pdf = density.unnormalised_pdf(stream(observable.name))
        heights = np.broadcast_to(evaluate(unnormalised_pdf, {**values, observable.name: x}), x.shape)
        for position in np.flatnonzero(~(heights >= 0))[:1]:
            state = "negative" if heights[position] < 0 else "not a number"
            return f"is {state} at {observable.name} = {x[position]:.4g}"
    if not np.isfinite(evaluate(density.norm, values)):
        return f"cannot be normalised over [{observable.lower:g}, {observable.upper:g}]"
    return None
