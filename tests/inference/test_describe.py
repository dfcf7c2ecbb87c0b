import numpy as np
import pytest
from scipy import stats

import likespec
from likespec.problems import InferenceError


def describe(channel, **parameters):
    spec = {"likespec": 1, "parameters": parameters or {"n": 100}, "channels": {"sample": channel}}
    if "observable" in channel:
        spec["observables"] = {"x": {"range": [-50, 50]}}
    return likespec.load(spec).describe()


def events(x, kind="unbinned", weights=None, **options):
    data = {"columns": {"x": x}} if weights is None else {"columns": {"x": x, "w": weights}, "weight": "w"}
    component = {"all": {"yield": "n", "shape": "uniform"}}
    return {"kind": kind, "observable": "x", "data": data, "signal": component} | options


def test_a_skewed_sample_is_summarised_and_flagged():
    x = np.random.default_rng(0).gamma(3, 1, 20000)
    found = describe(events(x))
    low, high = np.percentile(x, [16, 84])
    assert (found.mean, found.median, found.rms) == pytest.approx((x.mean(), np.median(x), x.std(ddof=1)))
    assert (found.skewness, found.width_68) == pytest.approx((stats.skew(x), (high - low) / 2))
    assert (found.mode, found.width_fwhm) == pytest.approx((2, 3.395 / 2.355), rel=0.08)  # of x² exp(−x)
    assert any(flag.startswith("rms is above width_fwhm") for flag in found.flags)


@pytest.mark.parametrize("options", [{}, {"kind": "binned", "bins": 100}, {"kind": "binned", "bins": 45}])
def test_the_widths_of_a_normal_sample_agree(options):
    found = describe(events(np.random.default_rng(1).normal(3, 4, 50000), **options))
    assert (found.rms, found.width_68, found.width_fit, found.width_fwhm) == pytest.approx([4] * 4, rel=0.03)
    assert found.errors["rms"] == pytest.approx(4 / np.sqrt(1e5), rel=0.1)
    assert not found.flags


def test_normal_samples_are_seldom_flagged():
    generator = np.random.default_rng(2)
    assert sum(bool(describe(events(generator.normal(0, 1, size))).flags) for size in [30, 300, 3000] * 8) <= 2


def test_weights_count():
    generator = np.random.default_rng(3)
    x = generator.uniform(-5, 7, 20000)
    weights = stats.norm.pdf(x, 1)
    found = describe(events(x, weights=weights))
    assert (found.mean, found.median, found.rms, found.width_68) == pytest.approx([1] * 4, abs=0.04)
    assert found.entries == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert not found.flags


def test_a_few_repeats_get_moments_alone():
    found = describe({"kind": "counting", "data": [3, 5, 10], "signal": {"s": {"yield": "n"}}})
    assert (found.mean, found.median, found.rms, found.mode) == (6, 5, pytest.approx(np.sqrt(13)), None)


def test_residuals_are_those_of_the_best_fit():
    y = np.random.default_rng(4).normal(7, 2, 200)
    channel = {"kind": "gaussian", "data": {"columns": {"y": y}}, "measured": "y", "model": "m", "sigma": 0.5}
    found = describe(channel, m=0)
    assert (found.mean, found.rms) == pytest.approx((0, y.std(ddof=1) / 0.5), abs=1e-8)


@pytest.mark.parametrize(
    ("channel", "reason"),
    [(events([1.0, 2.0], blind=True), "blind"), (events([1.0]), "fewer than two"), (events([0.1] * 3), "no spread")],
)
def test_refusals(channel, reason):
    with pytest.raises(InferenceError, match=reason):
        describe(channel)
