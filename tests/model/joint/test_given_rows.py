"""Asimov data and projections that average over given columns, against sums over all rows."""

import numpy as np
import pytest
from scipy import stats

from likespec.model.channels.unbinned.events import Events
from small_specs import one_channel

RANDOM = np.random.default_rng(4)
ROWS = {"t": RANDOM.uniform(0, 3650, 3000), "e": RANDOM.lognormal(-1.5, 0.4, 3000), "w": RANDOM.uniform(0, 0.5, 3000)}
T, E, W = ROWS.values()


def conditional(mean, sigma, given):
    shape = {"normal": {"mean": mean, "sigma": sigma}}
    channel = {"kind": "unbinned", "observable": "x", "given": list(given), "signal": {"s": {"shape": shape}}}
    channel |= {"extended": False, "data": {"columns": {**ROWS, "x": np.zeros(len(T))}}}
    return one_channel(channel, {"a": 0.5, "b": 0.1}, observables={"x": {"range": [-12, 12]}})


@pytest.mark.parametrize(
    ("mean", "sigma", "given", "slopes"),
    [
        ("a * cos(2 * pi * (t - b))", 1, "t", [np.cos(2 * np.pi * (T - 0.1)), np.pi * np.sin(2 * np.pi * (T - 0.1))]),
        ("a + where(1000 < t < 1010, b, 0)", 1, "t", [T**0, abs(T - 1005) < 5]),
        ("a * (1 - 2 * w) + b * t / 1000", "e", "tew", [(1 - 2 * W) / E, T / 1000 / E]),
    ],
)
def test_information_is_that_of_all_rows(mean, sigma, given, slopes):
    jacobian = np.array(slopes, dtype=float)
    expected = np.sqrt(np.diag(np.linalg.inv(jacobian @ jacobian.T)))
    errors = conditional(mean, sigma, given).information(at={"a": 0.5}).errors
    assert [errors["a"], errors["b"]] == pytest.approx(expected, rel=2e-3)


def projection(analysis, edges):
    channel, table = analysis.spec.channels["sample"], analysis.likelihood().parameters
    values = table.by_name(table.start)
    return Events(channel, table).integrated[0].shares(channel.observables[0], edges, values)(values)


def test_projection_of_a_peak_that_moves_from_row_to_row():
    edges = np.linspace(-1, 5, 31)
    expected = np.diff(stats.norm.cdf(edges[:, None], T / 1000, 0.1), axis=0).mean(axis=1)
    found = projection(conditional("2 * a * t / 1000", "b", "t"), edges)
    assert found == pytest.approx(expected, abs=0.01 * expected.max())


def test_narrow_conditional_factor():
    factors = {"x": {"normal": {"mean": "slope * y", "sigma": "width"}, "given": ["y"]}, "y": "uniform"}
    channel = {"kind": "unbinned", "observable": ["x", "y"], "data": [[0.5, 0.5]]}
    channel["signal"] = {"s": {"yield": 100, "shape": {"product": factors}}}
    observables = {"x": {"range": [-1, 2]}, "y": {"range": [0, 1]}}
    analysis = one_channel(channel, {"slope": 1, "width": 0.004}, observables=observables)
    errors = analysis.information(at={"slope": 1}).errors
    assert [errors["slope"], errors["width"]] == pytest.approx([0.004 * np.sqrt(3 / 100), 0.004 / np.sqrt(200)], 1e-4)
    assert projection(analysis, np.linspace(0.1, 0.9, 81)) == pytest.approx(0.01, rel=1e-3)
