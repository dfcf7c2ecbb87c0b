"""Sequential Monte Carlo from a mixture q to the posterior p, along q^(1 − β) p^β.

Del Moral, Doucet and Jasra, J. R. Stat. Soc. B 68 (2006) 411. The product of the mean weights estimates ∫ p.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.problems import InferenceError
from likespec.stats.sampling.chains import Chains, Energy, State
from likespec.stats.sampling.mixture import Mixture, log_sum

EVIDENCE_GOAL = 0.05
_KEPT_EXPLORING, _KEPT_MEASURING = 0.5, 0.8  # the effective share of the particles after each rise of β
_MOST_TEMPERATURES = 400
_MOVES = 2  # at each temperature
_LEAST_VALID = 20  # particles
_GROUPS, _GROUP_SIZE = 32, 64  # in one round of the evidence. The groups' scatter gives its error to 13%
_MOST_ROUNDS = 40
_LEAST_TEMPERATURES = 3  # for the evidence, so that chains reach the tails that q lacks

Show = Callable[[str, float], None]  # what is under way, and how much of it is done


class Tempered(NamedTuple):
    points: Floats
    log_integrals: Floats  # one estimate from each group


def _next_rise(excess: Floats, most: float, kept: float) -> float:
    """The rise of β, up to `most`, at which weights exp(−rise × excess) keep that share effective."""
    excess = excess[np.isfinite(excess)]
    excess = excess - excess.min()

    def keeps(rise: float) -> bool:
        weights = np.exp(-rise * excess)
        return bool(weights.sum() ** 2 >= kept * len(weights) * (weights @ weights))

    if keeps(most):
        return most
    low, high = np.log(np.finfo(float).tiny), np.log(most)
    for _ in range(16):  # which leaves 1% of the rise
        low, high = ((low + high) / 2, high) if keeps(np.exp((low + high) / 2)) else (low, (low + high) / 2)
    return float(np.exp(low))


def _resampled(log_weights: Floats, generator: np.random.Generator) -> Indices:
    """Systematically, within each column of (particles, groups)."""
    size, groups = log_weights.shape
    below = np.cumsum(np.exp(log_weights - log_sum(log_weights)), axis=0)
    places = (np.arange(size)[:, None] + generator.random(groups)) / size * below[-1]
    rows = np.column_stack([np.searchsorted(below[:, group], places[:, group]) for group in range(groups)])
    return np.asarray((rows * groups + np.arange(groups)).ravel())


def _between(posterior: Energy, reference: Mixture, beta: float, points: Floats) -> tuple[Floats, Floats]:
    (energy, gradient), (base, slope) = posterior(points), reference.energy(points)
    return beta * energy + (1 - beta) * base, beta * gradient + (1 - beta) * slope


def temper(
    posterior: Energy, reference: Mixture, shape: tuple[int, int], generator: np.random.Generator, show: Show
) -> Tempered:
    """`shape` is (particles, groups). One group explores, and adapts the chains' guide as it goes. Several measure."""
    explores, beta, log_integrals = shape[1] == 1, 0.0, np.zeros(shape[1])
    points = reference.draw(shape[0] * shape[1], generator)
    chains = Chains(posterior, State(points, *reference.energy(points)), reference, generator, is_wary=True)
    for _ in range(_MOST_TEMPERATURES):
        (energy, gradient), (base, slope) = posterior(points), reference.energy(points)
        is_valid = np.isfinite(energy).reshape(shape)
        if is_valid.sum() < _LEAST_VALID or not is_valid.any(axis=0).all():
            raise InferenceError("the likelihood is 0 or undefined nearly everywhere within the priors; narrow them")
        if explores:
            rise = _next_rise(energy - base, 1 - beta, _KEPT_EXPLORING)
        else:
            rise = _next_rise(energy - base, min(1 - beta, 1.01 / _LEAST_TEMPERATURES), _KEPT_MEASURING)
        log_weights = (rise * (base - energy)).reshape(shape)
        log_integrals += log_sum(log_weights) - np.log(shape[0])
        beta = 1.0 if rise == 1 - beta else beta + rise
        state = State(points, beta * energy + (1 - beta) * base, beta * gradient + (1 - beta) * slope)
        chains.energy = partial(_between, posterior, reference, beta)
        chains.state = state.take(_resampled(log_weights, generator))
        if beta == 1 and not explores:
            return Tempered(chains.state.points, log_integrals)
        if explores:
            chains.mixture = chains.mixture.refitted(chains.state.points).grown(chains.state.points, generator)
        points = chains.run(_MOVES if explores else 1, tuning=1.5)[-1]
        show("exploring" if explores else "evidence", beta)
        if beta == 1:
            return Tempered(points, log_integrals)
    raise InferenceError("tempering does not reach the posterior, which is too narrow within the priors; narrow them")


def log_integral(
    posterior: Energy, reference: Mixture, generator: np.random.Generator, show: Show
) -> tuple[float, float]:
    """ln ∫ p and its Monte Carlo error, from independent groups of particles."""
    found = np.empty(0)
    for rounds in range(1, _MOST_ROUNDS + 1):
        found = np.append(found, temper(posterior, reference, (_GROUP_SIZE, _GROUPS), generator, show).log_integrals)
        estimate = float(log_sum(found) - np.log(len(found)))
        error = float(np.exp(found - estimate).std(ddof=1) / np.sqrt(len(found)))
        if error <= EVIDENCE_GOAL:
            return estimate, error
        if rounds > 2 and rounds * (error / EVIDENCE_GOAL) ** 2 > 2 * _MOST_ROUNDS:
            break
    raise InferenceError(f"the error of the log evidence stays at {error:.2g}, above {EVIDENCE_GOAL}")
