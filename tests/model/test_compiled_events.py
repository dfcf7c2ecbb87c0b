"""Sums over events by machine code must be those of NumPy."""

import pickle

import numpy as np
import pytest

import likespec
from finite_differences import hessians
from likespec.model.channels.unbinned import event_sum
from likespec.model.term import Order, Relaxation

pytest.importorskip("llvmlite")

PEAKS = {
    "normal": {"normal": {"mean": "m", "sigma": "w"}},
    "with branches": {"crystal_ball": {"mean": "m", "sigma": "w", "alpha": "2 * w", "n": 3}},
    "partly in NumPy": {"voigt": {"mean": "m", "sigma": "w", "width": 0.2}},
    "with stored parts": {"formula": "x**w * exp(-m * sin(x / 4))"},
}


def peak_on_slope(peak, events=200):
    signal, rest = {"yield": "s", "shape": peak}, {"yield": "b", "shape": {"exponential": {"slope": "k"}}}
    channel = {"kind": "unbinned", "observable": "x", "signal": {"peak": signal}, "background": {"rest": rest}}
    return {
        "likespec": 1,
        "poi": "s",
        "observables": {"x": {"range": [0, 10]}},
        "parameters": {"s": 20, "b": events, "m": 5, "w": 0.6, "k": -0.1},
        "channels": {"c": channel | {"data": np.random.default_rng(1).uniform(0, 10, events)}},
    }


@pytest.mark.parametrize("peak", PEAKS)
def test_values_derivatives_and_invalid_points_agree(peak, monkeypatch):
    likelihood = likespec.load(peak_on_slope(PEAKS[peak])).likelihood()
    start, index = likelihood.parameters.start, likelihood.parameters.index
    theta = start * np.random.default_rng(2).normal(1, 0.05, (5, len(start)))
    theta[1:3, index["s"]], theta[3, index["w"]] = (-1, -4000), np.nan  # a dip, and a density below zero
    toys = likelihood.sample(start, len(theta), np.random.default_rng(3))
    cases = [(theta, likelihood.observed, 0), (theta[:1], likelihood.observed, 0), (theta, toys, 0), (theta, toys, 0.1)]

    def evaluations(likelihood):
        with np.errstate(all="ignore"):
            return [likelihood.evaluate(*case, order, Relaxation(bar)) for *case, bar in cases for order in Order]

    plain = evaluations(likelihood)
    monkeypatch.setattr(event_sum, "_HUGE_SAMPLE", 0)
    monkeypatch.setattr(event_sum, "_LARGE_BATCH", 0)
    monkeypatch.setattr(event_sum, "_COMPILED_CHUNK", 150 if peak == "normal" else 1000)
    with monkeypatch.context() as patch, np.errstate(all="ignore"):
        patch.delattr(event_sum.EventSum, "_sums")
        likelihood.evaluate(theta, toys, Order.HESSIAN)
    for found, expected in zip(evaluations(pickle.loads(pickle.dumps(likelihood))), plain, strict=True):
        np.testing.assert_allclose(found.value, expected.value, rtol=1e-13)
        valid = np.isfinite(expected.value)
        assert valid.tolist() == [True, True, False, False, True][: len(valid)]
        np.testing.assert_allclose(found.gradient[valid], expected.gradient[valid], rtol=1e-9, atol=1e-9)
        np.testing.assert_allclose(hessians(found)[valid], hessians(expected)[valid], rtol=1e-9, atol=1e-9)


def test_a_small_fit_compiles_nothing(monkeypatch):
    monkeypatch.delattr(event_sum, "CompiledSums")
    document = peak_on_slope(PEAKS["normal"], 5000)
    document["parameters"]["w"] = {"value": 0.6, "fixed": True}
    best = likespec.load(document).fit().parameters
    assert best["s"].value + best["b"].value == pytest.approx(5000, abs=0.1)
