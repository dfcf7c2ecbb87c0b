"""Many Markov chains that move in step, so that each gradient is one batched evaluation.

A step is Hamiltonian (Neal, arXiv:1206.1901), whitened by the component of a mixture that each chain lies in. Where the
posterior is not one plain mode, jumps between the components follow. Both leave the target exactly invariant.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.stats.sampling.mixture import Mixture, log_sum, pick

Energy = Callable[[Floats], tuple[Floats, Floats]]  # −ln p and its gradient; inf and 0 where p vanishes

_PATH, _WARY_PATH = (
    2.1,
    1.65,
)  # a normal density forgets a point after π/2, and wider directions than expected take longer
_FIRST_MOST_STEPS, _LONGEST_STEP = 8, 1.1
_JITTER = 0.3  # of the step size, against resonances
_TIMID_SHARE, _MOST_TIMID = 0.15, 30.0  # of a wary step's chains, which take steps up to so much shorter, for necks
_ACCEPTANCE = 0.78
_DIVERGENT = 1000.0  # an error in the energy that says the integrator has broken down, as in Stan
# What a path counts for, in place of its chance of acceptance, in tuning the step size. Shorter steps cure divergences,
# but a wall only by going nowhere.
_SCORE_DIVERGENT, _SCORE_WALLED = -30.0, 0.55
_NEAR_A_NEEDLE, _NARROWER = 10.0, math.log(10)  # in its standard deviations; in ln of its volume


class State(NamedTuple):
    points: Floats
    energy: Floats
    gradient: Floats

    def where(self, moves: Mask, other: "State") -> "State":
        rows = moves[:, None]
        points, gradient = np.where(rows, other.points, self.points), np.where(rows, other.gradient, self.gradient)
        return State(points, np.where(moves, other.energy, self.energy), gradient)

    def take(self, rows: Indices) -> "State":
        return State(self.points[rows], self.energy[rows], self.gradient[rows])


def _meet(needles: Mixture, paths: Floats, log_volumes: Floats) -> Mask:
    """Whether (steps, chains, parameters) come near a needle that is far narrower than the component they follow."""
    distances = np.linalg.norm(needles.whitened(paths.reshape(-1, paths.shape[2])), axis=2)
    is_near = (distances.reshape(len(needles), *paths.shape[:2]) < _NEAR_A_NEEDLE).any(axis=1)
    return np.asarray((is_near & (needles.log_volumes[:, None] < log_volumes - _NARROWER)).any(axis=0))


class Chains:
    """`is_wary` adds what funnels and separate modes need."""

    def __init__(
        self, energy: Energy, state: State, mixture: Mixture, generator: np.random.Generator, is_wary: bool
    ) -> None:
        self.energy, self.state, self.mixture, self.generator, self.is_wary = energy, state, mixture, generator, is_wary
        self.step_size = state.points.shape[1] ** -0.25
        self.path, self.most_steps = _WARY_PATH if is_wary else _PATH, _FIRST_MOST_STEPS
        self.divergences = 0
        self.needles: Mixture | None = None  # narrow modes that jumps reach, and on which wide paths break

    @property
    def steps(self) -> int:
        return min(math.ceil(self.path / self.step_size - _JITTER), self.most_steps)

    def advance(self, tuning: float = 0.0) -> Floats:
        """Move every chain once, and give the new points. `tuning` is how boldly the step size then adapts."""
        # While it adapts, the step is taken as it is, so that the score does not jump with the number of steps.
        score = self._hamiltonian(self.step_size if tuning else min(self.step_size, self.path / self.steps))
        if tuning:
            self.step_size = min(self.step_size * math.exp(tuning * max(score - _ACCEPTANCE, -1)), _LONGEST_STEP)
        if self.is_wary or len(self.mixture) > 1:
            self._jump()
        return self.state.points

    def run(self, count: int, tuning: float = 0.0) -> Floats:
        """As (draws, chains, parameters)."""
        return np.array([self.advance(tuning) for _ in range(count)])

    def _accept(self, proposal: State, log_ratio: Floats) -> None:
        self.state = self.state.where(-self.generator.standard_exponential(len(log_ratio)) < log_ratio, proposal)

    def _hamiltonian(self, step_size: float) -> float:
        """Each chain draws a component k with its share r_k(x) of the point, so the acceptance has r_k(x′)/r_k(x)."""
        (points, before, gradient), mixture, generator = self.state, self.mixture, self.generator
        count, old = len(points), mixture.log_parts(z := mixture.whitened(points))
        parts = pick(old, generator) if len(mixture) > 1 else np.zeros(count, dtype=int)
        z, (pulled_back, placed) = z[parts, np.arange(count)], mixture.maps(parts)
        sizes = step_size * generator.uniform(1 - _JITTER, 1 + _JITTER, (count, 1))
        if self.is_wary:
            sizes *= _MOST_TIMID ** -np.maximum(1 - generator.random((count, 1)) / _TIMID_SHARE, 0)
        momentum = generator.standard_normal(points.shape)
        before = before + 0.5 * np.vecdot(momentum, momentum)
        # Around a plain mode the normal part of the motion is followed exactly, and only the rest gives kicks.
        normal = 0 if self.is_wary else 1
        along, across = np.cos(normal * sizes), np.sin(sizes) if normal else sizes
        path = [points]
        for step in range(self.steps):
            momentum -= (sizes if step else sizes / 2) * (pulled_back(gradient) - normal * z)
            z, momentum = along * z + across * momentum, along * momentum - normal * across * z
            energy, gradient = self.energy(points := placed(z))
            path.append(points)
        momentum -= sizes / 2 * (pulled_back(gradient) - normal * z)
        log_ratio = before - energy - 0.5 * np.vecdot(momentum, momentum)
        is_walled = np.isinf(energy)
        is_divergent = ~(log_ratio > -_DIVERGENT) & ~is_walled
        if self.needles and len(rows := np.flatnonzero(is_divergent)):
            is_walled[rows] = _meet(self.needles, np.array(path)[:, rows], mixture.log_volumes[parts[rows]])
            is_divergent &= ~is_walled
        self.divergences += int(np.count_nonzero(is_divergent))
        scores = np.where(
            is_walled, _SCORE_WALLED, np.where(is_divergent, _SCORE_DIVERGENT, np.exp(np.fmin(log_ratio, 0)))
        )
        if len(mixture) > 1:
            new = mixture.log_parts(mixture.whitened(points))
            log_ratio += (new - log_sum(new) - old + log_sum(old))[parts, np.arange(count)]
        self._accept(State(points, energy, gradient), log_ratio)
        return float(scores.mean())

    def _jump(self) -> None:
        """To a fresh draw of the mixture q, or to the same z in another component. Either is accepted by p/q."""
        mixture, generator, (points, before, _) = self.mixture, self.generator, self.state
        old, count = mixture.log_parts(z := mixture.whitened(points)), len(points)
        parts, targets = pick(old, generator), generator.choice(len(mixture), count, p=mixture.weights)
        is_fresh = (generator.random(count) < 0.5) | (parts == targets)
        kept = z[parts, np.arange(count)]
        points = mixture.maps(targets)[1](np.where(is_fresh[:, None], generator.standard_normal(kept.shape), kept))
        proposal = State(points, *self.energy(points))
        new = mixture.log_parts(mixture.whitened(points))
        self._accept(proposal, before + log_sum(old) - proposal.energy - log_sum(new))
