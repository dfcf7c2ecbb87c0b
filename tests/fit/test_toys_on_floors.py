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
