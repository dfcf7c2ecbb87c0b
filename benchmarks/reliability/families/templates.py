"""pyhf workspaces with strong, one-sided and conflicting systematics, and sparse bins."""

import numpy as np
from family import Array, Problem, poisson_nll

RANDOM_STARTS = 8
# Value, slope and curvature of α, α², …, α⁶ at α = 1 and at α = −1.
POWERS = np.arange(1, 7)
ENDS = np.array(
    [row for a in (1.0, -1.0) for row in (a**POWERS, POWERS * a ** (POWERS - 1), POWERS * (POWERS - 1) * a**POWERS)]
)


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    pulls = rng.normal(0, 1, rng.integers(3, 5 if is_small else 13))
    channels = [Channel(rng, f"channel{c}", len(pulls), is_small) for c in range(1 if is_small else rng.integers(1, 4))]
    for channel in channels:
        # Unless the model is to be true, each channel has its own values of the nuisances, so that they conflict.
        new, known = channel.rates(np.array([[signal]]), pulls[None] + rng.normal(0, 0.7, len(pulls)) * (not is_small))
        channel.counts = rng.poisson(np.maximum(new + known * rng.normal(1, channel.errors), 0))[0]
    used = [i for i in range(len(pulls)) if any(i in channel.used for channel in channels)]
    truth = {"mu": signal} | {f"sys{i}": pulls[i] for i in used}
    scattered = np.column_stack([np.ones(RANDOM_STARTS + 1), rng.normal(0, 1.2, (RANDOM_STARTS + 1, len(used)))])
    scattered[0, 1:] = 0

    def nll(mu, *nuisances):
        alphas = np.zeros((len(mu), len(pulls)))
        alphas[:, used] = np.hstack([mu, *nuisances])[:, 1:]
        return 0.5 * (alphas**2).sum(axis=1) + sum(channel.nll(mu, alphas) for channel in channels)

    workspace = {
        "channels": [{"name": channel.name, "samples": channel.samples} for channel in channels],
        "observations": [{"name": channel.name, "data": channel.counts.tolist()} for channel in channels],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": [{"name": "mu", "bounds": [[0, 100]]}]}}],
        "version": "1.0.0",
    }
    bounds = dict.fromkeys(truth, (-5, 5)) | {"mu": (0, 100)}
    return Problem(workspace, truth, nll, lambda: scattered, bounds, "significance")


class Channel:
    """Its samples for the workspace, and HistFactory's likelihood with the interpolation codes 4 and 4p."""

    counts: Array

    def __init__(self, rng: np.random.Generator, name: str, nuisances: int, is_small: bool) -> None:
        bins, size = int(rng.integers(2, 5 if is_small else 9)), 10 ** rng.uniform(0, 3)
        x, count = np.linspace(0, 1, bins), int(rng.integers(2, 5))
        self.name, self.samples, self.used = name, [], set()
        self.nominal = size * rng.uniform(0.2, 1, (count, 1)) * np.exp(-rng.uniform(0, 5, (count, 1)) * x)
        self.nominal[0] = 0.3 * self.nominal[0, ::-1]
        errors = self.nominal * rng.uniform(0.02, 0.3, (count, bins))
        self.errors = np.linalg.norm(errors[1:], axis=0) / self.nominal[1:].sum(axis=0)
        self.logs, self.shifts = np.zeros((2, nuisances, count)), np.zeros((2, nuisances, count, bins))
        for s, nominal in enumerate(self.nominal):
            modifiers = [(f"stat_{name}", "staterror", errors[s].tolist()) if s else ("mu", "normfactor", None)]
            for i in range(nuisances):
                if rng.random() < 0.35:
                    self.logs[:, i, s] = _sides(rng, rng.normal(0, 0.25))
                    up, down = np.exp(self.logs[:, i, s]).tolist()
                    modifiers.append((f"sys{i}", "normsys", {"hi": up, "lo": down}))
                    self.used.add(i)
                if rng.random() < 0.3:
                    up, down = nominal * np.exp(
                        _sides(rng, rng.normal(0, 0.2) * (2 * x - 1) + rng.normal(0, 0.08, bins))
                    )
                    self.shifts[:, i, s] = up - nominal, down - nominal
                    modifiers.append((f"sys{i}", "histosys", {"hi_data": up.tolist(), "lo_data": down.tolist()}))
                    self.used.add(i)
            listed = [dict(zip(("name", "type", "data"), modifier, strict=True)) for modifier in modifiers]
            self.samples.append({"name": f"sample{s}", "data": nominal.tolist(), "modifiers": listed})
        (up, down), (high, low) = self.logs, np.exp(self.logs)
        ends = np.array([high - 1, high * up, high * up**2, low - 1, -low * down, low * down**2])
        self.polynomials = np.tensordot(np.linalg.inv(ENDS), ends, 1)

    def rates(self, mu: Array, alphas: Array) -> tuple[Array, Array]:
        """Of the signal and of the backgrounds."""
        a, (up, down) = alphas[:, :, None], self.shifts
        inside = 1 + np.einsum("pik,kis->pis", a**POWERS, self.polynomials)
        factors = np.where(np.abs(a) < 1, inside, np.exp(np.where(a > 0, a * self.logs[0], -a * self.logs[1])))
        even = np.where(np.abs(alphas) < 1, alphas**2 * (15 - 10 * alphas**2 + 3 * alphas**4) / 8, np.abs(alphas))
        shapes = self.nominal + (np.tensordot(alphas, up - down, 1) + np.tensordot(even, up + down, 1)) / 2
        samples = factors.prod(axis=1)[:, :, None] * shapes
        return mu * samples[:, 0], samples[:, 1:].sum(axis=1)

    def nll(self, mu: Array, alphas: Array) -> Array:
        """With each bin's factor for the size of the simulation at its best value, the root of a quadratic."""
        (new, known), variance = self.rates(mu, alphas), self.errors**2
        half = (new + known - known**2 * variance) / 2
        factors = np.maximum((half + np.sqrt(half**2 + self.counts * known**2 * variance) - new) / known, 1e-10)
        rates, pulls = new + factors * known, (factors - 1) / self.errors
        return poisson_nll(self.counts, np.where(np.abs(rates) < 1e-12, 0, rates)) + 0.5 * (pulls**2).sum(axis=1)


def _sides(rng: np.random.Generator, shift: Array | float) -> Array:
    """Two variations in five have both sides in one direction, or only one side."""
    return np.array([shift, shift * rng.choice([-1, -0.6, -1.5, 0, 0.8])])
