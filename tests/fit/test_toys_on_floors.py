"""Toys whose minima rest on a template's floor are fitted together, and end as low as a dense scan does."""

import numpy as np
import pytest

import likespec
from likespec.fit import local
from likespec.stats.study import Setting


@pytest.mark.parametrize("more", [{}, {"scale": "1 + (one - 1) * sizes"}, {"template": "sizes * one"}])
def test_a_batch_goes_on_along_a_floor(monkeypatch, more):
    """The first bin of `rare` reaches its floor at shift = −0.5, which is where a deficit there pushes it."""
    rare = {"template": [4, 10], "floor": 0, "systematics": {"shift": {"shape": {"up": [12, 9], "down": [-4, 11]}}}}
    channel = {
        "kind": "binned",
        "data": [3, 20],
        "background": {"rare": rare | more, "flat": {"template": [9, 9], "scale": "k"}},
    }
    analysis = likespec.load(
        {
            "likespec": 1,
            "define": {"sizes": [4, 10]},
            "parameters": {"k": 1, "one": {"value": 1, "fixed": True}},
            "nuisances": {"shift": "normal"},
            "channels": {"c": channel},
        }
    )
    likelihood = analysis.likelihood()
    setting = Setting(analysis.spec, likelihood, {})
    toys = likelihood.sample(np.array([1, 1, -0.5]), 60, np.random.default_rng(0))
    monkeypatch.setattr(local, "_finish_singly", lambda *_: None)
    fits = local.local_minima(setting.objective.on(toys), setting.start)
    is_on_floor = np.abs(fits.points[:, 2] + 0.5) < 1e-4
    assert fits.converged.all() and is_on_floor.sum() > 5

    k = np.linspace(0.05, 2.5, 20001)[:, None]
    rates = 9 * k + [0, 10.5]
    (counts,), (auxiliary,) = (part.arrays()[:1] for part in toys)
    for n, a, value in zip(counts[is_on_floor], auxiliary[is_on_floor, 0], fits.values[is_on_floor], strict=True):
        deviance = (rates - n + n * np.log(np.maximum(n, 1e-300) / rates)).sum(axis=1).min()
        assert value == pytest.approx(deviance + (a + 0.5) ** 2 / 2, abs=1e-5)


def test_a_batch_rests_on_a_floor_and_an_edge_at_once(monkeypatch):
    """The last bin is empty, and `drift` alone can take it to zero, so its part of −ln L has a closed form."""
    shifted = {"shift": {"shape": {"up": [12, 9, 0], "down": [-4, 11, 0]}}}
    drifting = {"drift": {"shape": {"up": [9, 9, 1.2], "down": [9, 9, -0.8]}}}
    parts = {
        "rare": {"template": [4, 10, 0], "floor": 0, "systematics": shifted},
        "flat": {"template": [9, 9, 0.2], "systematics": drifting},
    }
    channel = {"kind": "binned", "data": [3, 20, 0], "background": parts}
    nuisances = {"shift": "normal", "drift": "normal"}
    analysis = likespec.load({"likespec": 1, "nuisances": nuisances, "channels": {"c": channel}})
    likelihood = analysis.likelihood()
    toys = likelihood.sample(np.array([-0.5, -0.2]), 60, np.random.default_rng(0))
    for remedy in ("_finish_singly", "_under_log_barrier"):
        monkeypatch.setattr(local, remedy, lambda *_: (None, 0))
    fits = local.local_minima(Setting(analysis.spec, likelihood, {}).objective.on(toys), np.zeros(2))
    is_on_both = (np.abs(fits.points - [-0.5, -0.2]) < 1e-3).all(axis=1)
    assert fits.converged.all() and is_on_both.sum() > 5

    (counts,), (auxiliary,) = (part.arrays()[:1] for part in toys)
    n, rates = counts[is_on_both, :2], np.array([9, 19.5])
    deviances = (rates - n + n * np.log(n / rates)).sum(axis=1)
    pulls = ((auxiliary[is_on_both] - [-0.5, -0.2]) ** 2).sum(axis=1) / 2
    assert fits.values[is_on_both] == pytest.approx(deviances + pulls, abs=1e-5)
