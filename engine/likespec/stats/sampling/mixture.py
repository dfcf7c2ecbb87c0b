"""A mixture of normal densities that approximates a posterior. It guides the chains, and never enters their target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from likespec.arrays import Floats, Indices

MOST_PARTS = 24
_EM_STEPS = 3
_BROAD_SHARE = 0.2
_GATHERED = 4000  # floats that cost as much as the NumPy calls for one more component
_MOST_AXES = 8  # along which a split is tried
_SHRINKAGE = 2.0  # points' worth of a component's old covariance in its new one, so that it never collapses
_COST_OF_A_NUMBER = 1.5  # in ln L. Chance gives 0.5 to independent points, and those of chains are not independent
_RIDGE = 1e-12  # of a variance, against points that lie in a plane


def log_sum(logs: Floats) -> Floats:
    """ln Σ exp over the first axis."""
    top = np.maximum(logs.max(axis=0), np.finfo(float).min)
    return np.asarray(top + np.log(np.exp(logs - top).sum(axis=0)))


def pick(logs: Floats, generator: np.random.Generator) -> Indices:
    """For each column a row, with a probability in proportion to exp(logs)."""
    below = np.cumsum(np.exp(logs - logs.max(axis=0)), axis=0)
    return np.asarray((below < generator.random(logs.shape[1]) * below[-1]).sum(axis=0))


@dataclass(frozen=True, eq=False)
class Mixture:
    """Component k is the law of means[k] + roots[k] z for a standard normal z."""

    weights: Floats
    means: Floats
    roots: Floats
    inverses: Floats  # of the roots, kept beside them since a thin ridge leaves too few digits to invert one

    @classmethod
    def independent(cls, mean: Floats, widths: Floats) -> "Mixture":
        return cls(np.ones(1), mean[None], np.diag(widths)[None], np.diag(1 / widths)[None])

    @classmethod
    def of(cls, points: Floats, gradients: Floats | None = None) -> "Mixture":
        """One component with the points' covariance C, or with the geometric mean of C and the inverse of the
        gradients' covariance. The two are equal for a normal density, and their sampling errors cancel."""
        whole = cls.independent(points.mean(axis=0), points.std(axis=0))
        z = whole.whitened(points)[0]
        variances, axes = np.linalg.eigh(z.T @ z / len(z))
        whole = whole._turned(axes, np.sqrt(np.maximum(variances, _RIDGE)))
        if gradients is None:
            return whole
        slopes = (gradients - gradients.mean(axis=0)) @ whole.roots[0]
        precisions, axes = np.linalg.eigh(slopes.T @ slopes / len(z))
        # Beyond what chance gives (Marchenko and Pastur) they have seen ripples or missed a wall, and C is the guide.
        chance = (1 + np.array([-1, 1]) * min(np.sqrt(z.shape[1] / len(z)), 0.9)) ** 4
        return whole._turned(axes, np.clip(precisions, *chance) ** -0.25)

    def _turned(self, axes: Floats, widths: Floats) -> "Mixture":
        return replace(self, roots=self.roots @ axes * widths, inverses=(axes / widths).T @ self.inverses)

    @classmethod
    def joined(cls, parts: Sequence["Mixture"], shares: Sequence[float]) -> "Mixture":
        weights = np.concatenate([share * part.weights for part, share in zip(parts, shares, strict=True)])
        arrays = zip(*((part.means, part.roots, part.inverses) for part in parts), strict=True)
        return cls(weights / weights.sum(), *map(np.concatenate, arrays))

    def only(self, which: Indices | list[int]) -> "Mixture":
        weights = self.weights[which]
        return Mixture(weights / weights.sum(), self.means[which], self.roots[which], self.inverses[which])

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def log_volumes(self) -> Floats:
        """−ln of each component's density at its mean."""
        scale = np.linalg.norm(self.roots, axis=2)
        logs = np.linalg.slogdet(self.roots / scale[:, :, None])[1] + np.log(scale).sum(axis=1)
        return np.asarray(logs + 0.5 * self.means.shape[1] * np.log(2 * np.pi))

    def whitened(self, points: Floats) -> Floats:
        """z, as (components, points, parameters)."""
        return (points - self.means[:, None]) @ self.inverses.mT

    def log_parts(self, z: Floats) -> Floats:
        """ln of each component's weight times its density, as (components, points)."""
        return np.asarray((np.log(self.weights) - self.log_volumes)[:, None] - 0.5 * np.einsum("kni,kni->kn", z, z))

    def energy(self, points: Floats) -> tuple[Floats, Floats]:
        """−ln of the density, and its gradient."""
        total = log_sum(logs := self.log_parts(z := self.whitened(points)))
        return -total, ((z * np.exp(logs - total)[:, :, None]) @ self.inverses).sum(axis=0)

    def maps(self, parts: Indices) -> tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]:
        """For rows that belong to these components: from gradients to those by z, and from z to points."""
        if len(self) == 1:
            return (lambda gradient: gradient @ self.roots[0]), lambda z: z @ self.roots[0].T + self.means[0]
        means = self.means[parts]
        if len(parts) * self.roots[0].size < _GATHERED * len(self):
            roots = self.roots[parts]
            return (lambda gradient: np.vecmat(gradient, roots)), lambda z: np.matvec(roots, z) + means
        groups = [np.flatnonzero(parts == part) for part in range(len(self))]

        def times(rows: Floats, matrices: Floats) -> Floats:
            product = np.empty_like(rows)
            for members, matrix in zip(groups, matrices, strict=True):
                product[members] = rows[members] @ matrix
            return product

        return (lambda gradient: times(gradient, self.roots)), lambda z: times(z, self.roots.mT) + means

    def draw(self, count: int, generator: np.random.Generator) -> Floats:
        parts = generator.choice(len(self), count, p=self.weights)
        return self.maps(parts)[1](generator.standard_normal((count, self.means.shape[1])))

    def refitted(self, points: Floats, least: float = 0.0) -> "Mixture":
        """By steps of expectation and maximisation. Each keeps `least` of an equal share; with 0, empty ones go."""
        mixture = self
        for _ in range(_EM_STEPS if len(self) > 1 else 1):
            logs = mixture.log_parts(z := mixture.whitened(points))
            mixture = mixture._maximised(z, np.exp(logs - log_sum(logs)))
        if least:
            return replace(mixture, weights=(1 - least) * mixture.weights + least / len(self))
        return mixture.only(np.flatnonzero(mixture.weights * len(points) > 2 * _SHRINKAGE))

    def _maximised(self, z: Floats, shares: Floats) -> "Mixture":
        """From each component's share of each point, as (components, points)."""
        size, counts = z.shape[2], shares.sum(axis=1) + _SHRINKAGE
        shift = shares[:, None] @ z / counts[:, None, None]
        centred = z - shift
        scatter = (centred * shares[:, :, None]).mT @ centred
        # The old covariance stands in for the directions that too few points leave unmeasured.
        old = np.maximum(_SHRINKAGE, 2 * size - counts)[:, None, None]
        variances, axes = np.linalg.eigh((scatter + old * np.eye(size)) / (counts[:, None, None] - _SHRINKAGE + old))
        widths = np.sqrt(np.maximum(variances, _RIDGE * variances[:, -1:]))[:, None]
        means = self.means + (shift @ self.roots.mT)[:, 0]
        return Mixture(counts / counts.sum(), means, self.roots @ axes * widths, (axes / widths).mT @ self.inverses)

    def grown(self, points: Floats, generator: np.random.Generator) -> "Mixture":
        """With each component split in two, where that describes its points better than chance would."""
        owners = pick(self.log_parts(self.whitened(points)), generator)
        parts, room = [], MOST_PARTS - len(self)
        for part in range(len(self)):
            whole = self.only([part])
            halves = whole._split(points[owners == part]) if room > 0 else None
            parts.append(halves or whole)
            room -= halves is not None
        return self if len(self) + room == MOST_PARTS else Mixture.joined(parts, self.weights.tolist())

    def _split(self, points: Floats) -> "Mixture | None":
        """Of one component: along a parameter, or into a core and a halo."""
        count, size = points.shape
        if count < 10 * (size + 2):
            return None
        whole = self.refitted(points)
        z, centred = whole.whitened(points), points - points.mean(axis=0)
        radii, x = (z[0] ** 2).sum(axis=1), centred / centred.std(axis=0)
        squares = x * x
        oddity = np.abs(x.T @ radii / radii.std() / count) + np.abs((squares * squares).mean(axis=0) / 3 - 1)
        sides = np.vstack([x.T[np.argsort(-oddity)[:_MOST_AXES]] > 0, radii > radii.mean()])
        pair = whole.only([0, 0])
        trials = [pair._maximised(z, np.array([side, ~side], dtype=float)) for side in sides]
        halves = min(trials, key=lambda trial: trial.weights @ (trial.log_volumes - np.log(trial.weights)))
        halves = halves.refitted(points)
        gain = log_sum(halves.log_parts(halves.whitened(points))).sum() - whole.log_parts(z).sum()
        return halves if len(halves) == 2 and gain > _COST_OF_A_NUMBER * (size + 2) * (size + 3) / 2 + 10 else None

    def widened(self, points: Floats) -> "Mixture":
        """With a component that is broader than all the points, through which small modes are reached."""
        if len(self) == 1:
            return self
        whole, size = Mixture.of(points), points.shape[1]
        broad = whole._turned(np.eye(size), np.full(size, 1 + size**-0.5))
        return Mixture.joined([self, broad], [1 - _BROAD_SHARE, _BROAD_SHARE])

    def matured(self, points: Floats, generator: np.random.Generator) -> "Mixture":
        """Grown until no split helps."""
        mixture = self
        for _ in range(MOST_PARTS):
            if (larger := mixture.grown(points, generator)) is mixture:
                break
            mixture = larger.refitted(points)
        return mixture
