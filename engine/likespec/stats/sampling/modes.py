"""Modes of a posterior in the chains' coordinates, and the normal densities that touch it there.

The best fit does not serve: it ignores priors and volumes, may lie on a bound, and in a funnel does not exist.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.stats.sampling.mixture import MOST_PARTS, Mixture, log_sum
from likespec.stats.sampling.posterior import Target

NEGLIGIBLE = 12.0  # in ln of a mode's mass, below the largest
_MOST_MODES, _FLOATS_OF_MODES = 256, 10_000  # the second is modes × parameters², which each step of a chain costs
_MOST_STEPS, _MOST_CUTS = 40, 25
_EDM_GOAL, _ROUNDING = 1e-3, 1e-10  # the second is a share of the energy
_FLAT = 1e-13  # an eigenvalue of a Hessian with a unit diagonal, below which there is only rounding
_STEEP = 2.0  # the rise of the energy at one standard deviation to either side, where a normal density has ½
_SAME_WITHIN = 1.0  # standard deviations between two ends of a descent that are one mode


def most_modes(size: int) -> int:
    return min(max(_FLOATS_OF_MODES // size**2, MOST_PARTS), _MOST_MODES)


class Modes(NamedTuple):
    normals: Mixture  # of equal weights
    energy: Floats
    converged: Mask

    @property
    def log_masses(self) -> Floats:
        """By Laplace's approximation."""
        return self.normals.log_volumes - self.energy

    def distinct(self) -> "Modes":
        """The heaviest first, each once, and without those of no account."""
        masses = np.nan_to_num(self.log_masses, nan=-np.inf)
        is_near = np.linalg.norm(self.normals.whitened(self.normals.means), axis=2) < _SAME_WITHIN
        kept: list[int] = []
        for mode in np.lexsort((-masses, ~self.converged)).tolist():
            if not kept or (
                self.converged[mode]
                and masses[mode] > masses[kept[0]] - NEGLIGIBLE
                and not (is_near[kept, mode] & is_near[mode, kept]).any()
            ):
                kept.append(mode)
        kept = kept[: most_modes(self.normals.means.shape[1])]
        return Modes(self.normals.only(kept), self.energy[kept], self.converged[kept])

    def mixture(self) -> Mixture:
        """Half of the weight goes by mass and half equally, since the masses are rough."""
        masses = np.exp(self.log_masses - log_sum(self.log_masses))
        parts = [self.normals.only([mode]) for mode in range(len(masses))]
        return Mixture.joined(parts, (masses + 1 / len(masses)).tolist())


def _roots(hessian: Floats, is_held: Mask, sizes: Floats) -> tuple[Floats, Floats]:
    """R with RRᵀ = |H|⁻¹, and R⁻¹. A held parameter has 1 on the diagonal, and one without curvature its size."""
    hessian = np.where(is_held[:, None] | is_held[:, :, None], 0, np.nan_to_num(hessian, posinf=0, neginf=0))
    diagonal = np.einsum("tii->ti", hessian)
    diagonal[...] = np.where(is_held, 1, np.where(diagonal == 0, sizes**-2.0, diagonal))
    scale = np.sqrt(np.abs(diagonal))[:, :, None]
    levels, axes = np.linalg.eigh(np.nan_to_num(hessian / scale / scale.mT))
    widths = np.maximum(np.abs(levels), _FLAT)[:, None] ** -0.5
    return axes * widths / scale, (axes / widths * scale).mT


def narrowed(target: Target, modes: Modes) -> Modes:
    """Along the axes where the posterior falls much sooner than its curvature says, as beside a flat top or a kink."""
    normals = modes.normals
    factors = np.ones(normals.means.shape)
    mode, axis = np.indices(factors.shape).reshape(2, -1)
    for _ in range(_MOST_CUTS):
        steps = normals.roots[mode, :, axis] * factors[mode, axis, None]
        sides = np.minimum(*(target.energy(normals.means[mode] + sign * steps)[0] for sign in (-1, 1)))
        is_wide = sides > modes.energy[mode] + _STEEP
        if not len(mode := mode[is_wide]):
            break
        factors[mode, axis := axis[is_wide]] /= 3
    roots, inverses = normals.roots * factors[:, None], normals.inverses / factors[:, :, None]
    return modes._replace(normals=replace(normals, roots=roots, inverses=inverses))


def descend(target: Target, starts: Floats, is_held: Mask | None = None) -> Modes:
    """Newton's method from all starts at once, going downhill at saddles too. `is_held` is (starts, parameters)."""
    points, (count, size) = starts.copy(), starts.shape
    is_held = np.zeros(points.shape, dtype=bool) if is_held is None else is_held
    energy, converged = target.energy(points)[0], np.zeros(count, dtype=bool)
    roots, inverses = np.tile(np.eye(size), (2, count, 1, 1))
    rows = np.flatnonzero(np.isfinite(energy))
    for _ in range(_MOST_STEPS):
        if not len(rows):
            break
        gradient, hessian = target.derivatives(points[rows])
        roots[rows], inverses[rows] = _roots(hessian, is_held[rows], target.posterior.sizes)
        slopes = (np.where(is_held[rows], 0, gradient)[:, None] @ roots[rows])[:, 0]
        converged[rows] = np.vecdot(slopes, slopes) / 2 < _EDM_GOAL + _ROUNDING * np.abs(energy[rows])
        steps = np.where(is_held[rows], 0, -(roots[rows] @ slopes[:, :, None])[:, :, 0])[~converged[rows]]
        trying = rows = rows[~converged[rows]]
        for _ in range(_MOST_CUTS):
            if not len(trying):
                break
            found = target.energy(trials := points[trying] + steps)[0]
            is_lower = found < energy[trying]
            points[trying[is_lower]], energy[trying[is_lower]] = trials[is_lower], found[is_lower]
            trying, steps = trying[~is_lower], steps[~is_lower] / 3
        converged[trying] = True  # in a kink or on a wall
        rows = np.setdiff1d(rows, trying)
    return Modes(Mixture(np.full(count, 1 / count), points, roots, inverses), energy, converged)
