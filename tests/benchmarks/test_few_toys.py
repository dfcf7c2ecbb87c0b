"""The short cut by which sizes and coverage are measured."""

import importlib
import math
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import likespec


@pytest.fixture
def few_toys(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks" / "reliability")
    return importlib.import_module("few_toys")


@pytest.mark.parametrize(("alpha", "toys"), [(0.05, 19), (0.05, 30), (0.3173, 4)])
def test_data_that_are_like_the_toys_are_rejected_at_the_stated_rate(few_toys, alpha, toys):
    rows = np.random.default_rng(0).normal(size=(10_000, 1 + toys))
    verdicts = [
        few_toys.monte_carlo_test(lambda total, row=row: row[1 : 1 + total] >= row[0], alpha, toys, seed).is_rejected
        for seed, row in enumerate(rows)
    ]
    assert np.mean(verdicts) == pytest.approx(alpha, abs=3 * math.sqrt(alpha * (1 - alpha) / len(rows)))


@pytest.mark.parametrize(
    ("kind", "value", "is_rejected"),
    [("interval", 0.8, False), ("interval", 1.2, True), ("compare", 1.7, False), ("compare", 2.4, True)],
)
def test_a_normal_mean_is_rejected_beyond_its_quantile(few_toys, kind, value, is_rejected):
    channel = {"kind": "gaussian", "measured": [0.0], "model": "mu", "sigma": 1}
    analysis = likespec.load({"likespec": 1, "poi": "mu", "parameters": {"mu": 1}, "channels": {"c": channel}})
    null = {"h0": {"mu": value}} if kind == "compare" else {}
    verdict = few_toys.with_few_toys(partial(analysis.infer, kind, method="toys", **null), value, 2000)
    assert verdict.is_rejected is is_rejected
