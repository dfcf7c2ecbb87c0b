"""Toys that end where an empty bin expects nothing are fitted together, as low as a constrained minimiser gets."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import xlogy

import likespec
from likespec.fit import local
from likespec.stats.study import Setting


@pytest.mark.parametrize(("size", "scale"), [(3, 1.0), (12, 1.0), (3, 0.02)])
def test_a_batch_rests_on_curved_edges(monkeypatch, size, scale):
    generator = np.random.default_rng(size)
    nominal = scale * np.array([0.4, 0.8, 30])
    shifts = nominal * generator.normal(0, 0.9 / np.sqrt(size), (size, 3)) * [1, 1, 0.1]
    names = [f"a{i}" for i in range(size)]
    systematics = {
        name: {"shape": {"up": (nominal + shift).tolist(), "down": (nominal - shift).tolist()}}
        for name, shift in zip(names, shifts, strict=True)
    }
    parts = {
        "shifted": {"template": nominal.tolist(), "systematics": systematics},
        "bent": {"template": [0.1 * scale] * 3, "scale": "exp(a0 / 2)"},
    }
    channel = {"kind": "binned", "data": [0, 1, 30], "background": parts}
    analysis = likespec.load({"likespec": 1, "nuisances": dict.fromkeys(names, "normal"), "channels": {"c": channel}})
    likelihood = analysis.likelihood()
    setting = Setting(analysis.spec, likelihood, {})
    toys = likelihood.sample(setting.start, 60, generator)
    for remedy in ("_finish_singly", "_under_log_barrier"):
        monkeypatch.setattr(local, remedy, lambda *_: (None, 0))
    fits = local.local_minima(setting.objective.on(toys), setting.start)

    def rates(a):
        return nominal + a @ shifts + 0.1 * scale * np.exp(a[0] / 2)

    def nll(a, counts, auxiliary):
        return (rates(a) - counts + xlogy(counts, counts / np.abs(rates(a)).clip(1e-99))).sum() + (
            (a - auxiliary) ** 2
        ).sum() / 2

    least = np.array([rates(point).min() for point in fits.points]) / scale
    assert fits.converged.all() and least.min() >= 0 and (least < 1e-3).sum() > 3
    (counts,), (auxiliary,) = (part.arrays()[:1] for part in toys)
    edges = {"type": "ineq", "fun": lambda a: rates(a) / scale}
    for row in np.flatnonzero(least < 1e-3):
        lowest = minimize(nll, fits.points[row] / 2, (counts[row], auxiliary[row]), constraints=edges, tol=1e-12)
        assert fits.values[row] == pytest.approx(lowest.fun, abs=3e-6)
