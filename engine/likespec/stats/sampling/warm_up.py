"""From a posterior to tuned chains within it: directly around plain modes, or else after a search from the priors."""

from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.fit.search.landscape import landscape_of
from likespec.model.term import Order
from likespec.problems import InferenceError
from likespec.stats.sampling.chains import Chains, State
from likespec.stats.sampling.coordinates import FAR, LOGARITHMIC, Coordinates
from likespec.stats.sampling.densities import Formula, LogUniform, Normal
from likespec.stats.sampling.mixture import MOST_PARTS, Mixture, log_sum
from likespec.stats.sampling.modes import NEGLIGIBLE, Modes, descend, most_modes, narrowed
from likespec.stats.sampling.posterior import Posterior, Target
from likespec.stats.sampling.tempering import Show, temper
from likespec.stats.sampling.valleys import valleys

CHAINS = 100  # their scatter gives each Monte Carlo error to 7%
_ALWAYS_EXPLORED = 12  # parameters; with so few, a search costs less than the sampling
_OFF_A_BOUND = 0.3  # conditional widths
_SETTLING, _LEARNING, _TRYING = 10, 16, 10  # steps of the chains
_DRAWS_FOR_A_PARAMETER = 8  # from which its whitening is learnt
_FEWEST_PARTICLES, _MOST_PARTICLES, _PARTICLE_WORK = 200, 1500, 4e6  # the last is particles × data
_PARTICLES_FOR_A_START, _MOST_STARTS_AT_ONCE = 25, 2_000_000  # of a descent; the second bounds starts × parameters²
_OTHER_LINES = 3  # of a scan, which pass through particles, beside that through the main mode
_BULK_WIDTHS = 2.2  # of the normal density that stands in for a prior, between the ends of its central 80%
_COVERED = 0.3  # of the posterior's density at a mode: a mixture with less there has missed it
_LOST = 0.01  # of the posterior, which modes beyond the most that are followed may hold
_LEAST_WEIGHT = 0.15  # of an equal share, so that jumps try every component
_SLOW, _LONGEST = 0.6, 64  # the correlation of successive draws from which longer paths are tried; their most steps


class Warm(NamedTuple):
    chains: Chains
    target: Target


def first_modes(posterior: Posterior) -> tuple[Target, Modes]:
    """Those below the likelihood's minima, in coordinates that are softened by the parameters' widths."""
    starts, lower, upper, sizes = posterior.starts, posterior.lower, posterior.upper, posterior.sizes
    _, gradient, hessian = posterior.evaluate(starts[:1], Order.GAUSS_NEWTON)
    on_bound = (starts[0] <= lower) | (starts[0] >= upper)
    widths = (np.abs(hessian[0].diagonal()) + np.where(on_bound, gradient[0], 0) ** 2) ** -0.5
    widths = np.fmin(np.where(widths > 0, widths, np.inf), np.fmin(np.maximum(sizes, np.abs(starts[0])), upper - lower))
    values = np.clip(starts, lower + _OFF_A_BOUND * widths, upper - _OFF_A_BOUND * widths)
    spans_decades = np.array([prior.spans_decades for prior in posterior.priors]) & np.isfinite(lower)
    for _ in range(2):  # conditional widths at the best fit, and then marginal ones at the mode
        is_logarithmic = spans_decades & (values[0] - lower < LOGARITHMIC * widths)
        scale = np.where(is_logarithmic, LOGARITHMIC, 0.5) * widths
        target = Target(posterior, Coordinates.softened(lower, upper, scale))
        points = target.coordinates.points_of(values)
        if not len(valid := np.flatnonzero(np.isfinite(target.energy(points)[0]))):
            points = _wide(target, values[0], widths).draw(_MOST_PARTICLES, np.random.default_rng(0))
            if not len(valid := np.flatnonzero(np.isfinite(target.energy(points)[0]))[:3]):
                raise InferenceError("the likelihood is 0 or undefined wherever it was tried within the priors")
        modes = descend(target, points[valid[: max(len(starts) - 1, 1)]]).distinct()
        values, slopes = target.coordinates.mapped(modes.normals.means).values, target.slopes(modes.normals.means)
        found = np.linalg.norm(modes.normals.roots[0], axis=1) * slopes[0]
        widths = np.clip(np.nan_to_num(found, nan=0), widths / 10, 1e3 * widths)
    return target, modes


def is_plain(posterior: Posterior) -> bool:
    """Whether nothing in the model or its priors can make modes that the fit's own search has not seen."""
    return bool(
        len(posterior.entries) > _ALWAYS_EXPLORED
        and len(posterior.bases) == 1
        and not (posterior.positive or posterior.likelihood.has_moving_breaks)
        and not any(isinstance(prior, Formula | LogUniform) for prior in posterior.priors)
        and posterior.is_linear
        and not landscape_of(posterior.likelihood).suspects[posterior.entries].any()
    )


def around_modes(target: Target, modes: Modes, generator: np.random.Generator, show: Show) -> Warm:
    """Chains start from Laplace's approximation, and learn their coordinates and whitening from their first draws."""
    posterior, mixture, coordinates = target.posterior, modes.mixture(), target.coordinates
    widths = np.linalg.norm(mixture.roots, axis=2)
    is_clear = np.minimum(mixture.means - posterior.lower, posterior.upper - mixture.means) > FAR * widths
    target = Target(posterior, coordinates.walled(is_clear.all(axis=0) & _are_normal(posterior)))
    points = mixture.draw(CHAINS, generator)
    state, centre = State(points, *target(points)), np.tile(mixture.means[0], (CHAINS, 1))
    # A draw far up a steep side would stay stuck there.
    is_lost = ~(state.energy - mixture.energy(points)[0] < modes.energy[0] - mixture.log_volumes[0] + NEGLIGIBLE)
    chains = Chains(target, state.where(is_lost, State(centre, *target(centre))), mixture, generator, is_wary=False)
    show("warming up", 0)
    chains.run(_SETTLING, tuning=1.5)
    draws = _learning_draws(chains, 2 * _LEARNING)
    show("warming up", 0.5)
    if len(mixture) > 1:
        chains.mixture = mixture.refitted(draws, _LEAST_WEIGHT)
        return _tuned(chains, target)
    target, points = _suited(target, draws)
    state = State(points, *target(points))
    chains.energy, chains.state = target, state.take(np.arange(-CHAINS, 0))
    chains.mixture = Mixture.of(points, state.gradient)
    return _tuned(chains, target)


def explored(first: Target, known: Modes, generator: np.random.Generator, show: Show) -> Warm:
    """Tempering from the priors finds what is wide, and scans and descents from many starts what is narrow."""
    posterior, size = first.posterior, len(first.posterior.entries)
    summits, lower, upper = first.coordinates.mapped(known.normals.means).values, posterior.lower, posterior.upper
    widths = np.linalg.norm(known.normals.roots[0], axis=1) * first.slopes(known.normals.means)[0]
    is_loose = ~_are_normal(posterior) & (np.minimum(summits[0] - lower, upper - summits[0]) < LOGARITHMIC * widths)
    reach = LOGARITHMIC * np.maximum(widths, np.abs(summits[0]))
    target = Target(posterior, Coordinates.softened(lower, upper, np.where(is_loose, reach, first.coordinates.scale)))
    work = posterior.study.objective.data.width * len(posterior.bases)
    count = max(int(np.clip(_PARTICLE_WORK / (work + size**2), _FEWEST_PARTICLES, _MOST_PARTICLES)), 4 * size)
    wide = _wide(target, summits[0], widths)
    particles, (log_integral,) = temper(target, wide, (count, 1), generator, show)
    starts = min(count // _PARTICLES_FOR_A_START, _MOST_STARTS_AT_ONCE // size**2)
    scattered = target.coordinates.mapped(np.vstack([wide.draw(starts, generator), particles[:: count // 4]])).values
    for choice in range(len(posterior.bases)):
        chosen, some = Target(posterior, first.coordinates, choice), scattered[choice :: len(posterior.bases)]
        found = descend(chosen, first.coordinates.points_of(np.vstack([summits[:1], some]))).distinct()
        summits = np.vstack([summits, first.coordinates.mapped(found.normals.means).values])
    origins = np.vstack([summits[:1], scattered[starts : starts + _OTHER_LINES]])
    floors, needles = valleys(target, wide, origins, len(origins) * most_modes(size))
    summits = np.vstack([summits, floors])

    target, particles = _suited(target, particles)
    mixture = Mixture.of(particles).matured(particles, generator)
    modes = narrowed(target, descend(target, target.coordinates.points_of(summits))).distinct()
    _check_all_held(modes, needles, log_integral)
    is_missed = log_integral - mixture.energy(modes.normals.means)[0] < np.log(_COVERED) - modes.energy
    is_missed &= modes.converged & (modes.log_masses > log_integral - NEGLIGIBLE)
    if len(missed := np.flatnonzero(is_missed)):
        extra = Modes(modes.normals.only(missed), modes.energy[missed], modes.converged[missed])
        mixture = Mixture.joined([mixture, extra.mixture()], [1, 1])
    mixture, points = mixture.widened(particles), particles[generator.choice(count, CHAINS, replace=False)]
    chains = Chains(target, State(points, *target(points)), mixture, generator, is_wary=True)
    chains.needles = extra.normals if len(missed) else None
    for stage in range(2):
        show("warming up", stage / 2)
        chains.run(_SETTLING // 2 + 2 * min(len(missed), MOST_PARTS), tuning=1.5)
        draws = _learning_draws(chains, _LEARNING)
        if not stage:
            chains.mixture = chains.mixture.refitted(draws, _LEAST_WEIGHT).grown(draws, generator)
        chains.mixture = chains.mixture.refitted(draws, _LEAST_WEIGHT).widened(np.vstack([draws, particles]))
    return _tuned(chains, target)


def _check_all_held(modes: Modes, needles: float, log_integral: float) -> None:
    """The mixture has room for only so many, and no chain comes across a needle that it lacks."""
    (held, size), masses = modes.normals.means.shape, modes.log_masses
    lost = (needles - held) * np.exp(masses.min() - max(log_sum(masses), log_integral))
    if held == most_modes(size) and lost > _LOST:
        raise InferenceError(
            f"the posterior has some {needles:,.0f} separate narrow modes, of which only {held} can be followed, "
            "and the others may hold much of it; narrow the priors"
        )


def _learning_draws(chains: Chains, least: int) -> Floats:
    """As (draws, parameters), with the chains' present points last."""
    size = chains.state.points.shape[1]
    return chains.run(max(least, _DRAWS_FOR_A_PARAMETER * size // CHAINS), tuning=0.7).reshape(-1, size)


def _are_normal(posterior: Posterior) -> Mask:
    return np.array([isinstance(prior, Normal) for prior in posterior.priors])


def _wide(target: Target, centre: Floats, widths: Floats) -> Mixture:
    """A normal density that covers each prior, or for an improper one all that its parameter's size suggests."""
    posterior, ends = target.posterior, []
    reaches = 3 * np.max([posterior.sizes, np.abs(centre), widths], axis=0)
    for prior, here, reach in zip(posterior.priors, centre, reaches, strict=True):
        low, high = max(prior.lower, here - reach), min(prior.upper, here + reach)
        ends.append(prior.bulk if prior.is_proper else [low + (high - low) / 100, high - (high - low) / 100])
    low, high = target.coordinates.points_of(np.array(ends).T)
    return Mixture.independent((low + high) / 2, (high - low) / _BULK_WIDTHS)


def _suited(target: Target, points: Floats) -> tuple[Target, Floats]:
    """In the coordinates that suit these draws."""
    posterior, values = target.posterior, target.coordinates.mapped(points).values
    gaps = np.minimum(values.mean(axis=0) - posterior.lower, posterior.upper - values.mean(axis=0))
    is_tame = (gaps > FAR * values.std(axis=0)) & np.where(
        gaps > 2 * FAR * values.std(axis=0), posterior.is_constrained, _are_normal(posterior)
    )
    coordinates = target.coordinates.walled(is_tame).suited_to(values, np.flatnonzero(~is_tame))
    return Target(posterior, coordinates), coordinates.points_of(values)


def _tuned(chains: Chains, target: Target) -> Warm:
    """Paths are doubled for as long as that gives the slowest parameter more effective samples for each gradient."""
    best = 0.0, chains.path, chains.most_steps, chains.step_size
    while True:
        chains.run(_TRYING // 3, tuning=1.0)
        chains.run(_TRYING // 3, tuning=0.4)
        draws = chains.run(_TRYING)
        centred = draws - draws.mean(axis=(0, 1))
        both = np.concatenate([centred, np.abs(centred)], axis=2)
        memory = float(np.max(1 - np.mean(np.diff(both, axis=0) ** 2, axis=(0, 1)) / (2 * both.var(axis=(0, 1)))))
        gain = (1 - memory) / (1 + memory) / (chains.steps + 2 * chains.is_wary)
        if not gain > best[0]:
            _, chains.path, chains.most_steps, chains.step_size = best
            break
        best = gain, chains.path, chains.most_steps, chains.step_size
        if memory < _SLOW or 2 * chains.steps > _LONGEST:
            break
        chains.path, chains.most_steps = max(chains.path, 2 * chains.steps * chains.step_size), 2 * chains.steps
    return Warm(chains, target)
