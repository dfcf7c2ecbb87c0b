"""Tiles and sparse Hessians must give what one dense tile gives, and large models what linear algebra does."""

import numpy as np
import pytest

import likespec
from finite_differences import all_yields, hessians
from likespec.model.channels.binned import tiles
from likespec.model.term import Order, Relaxation
from likespec.numerics import sparse_curvature

MORPHINGS = [{}, {"logarithmic": True}, {"keep_sum": True}, {"separate_norm": True}]


def random_component(random, bins, index):
    template = random.uniform(5, 60, bins) * (random.random(bins) > 0.1)

    def side():
        first = random.integers(bins)
        inside = (first <= np.arange(bins)) & (np.arange(bins) < first + random.integers(1, bins + 1))
        return 1 + inside * random.uniform(-0.3, 0.3, bins)

    has_strength = random.random() < 0.2
    systematics = {f"near[{index + 1}]": {"norm": {"up": 1.1, "down": 0.93}}}
    for name in random.choice(["wide", f"near[{index}]", f"near[{index + 2}]"], random.integers(3), replace=False):
        shape = {"up": template * side(), "down": template * side()}
        systematics[str(name)] = {"shape": shape | ({"strength": random.uniform(0.3, 2)} if has_strength else {})}
    if random.random() < 0.5:
        systematics["vector"] = {"shape": {"up": [side() for _ in range(3)], "relative": True}}
    scale = random.choice(["mu", "k", f"k * each[0:{bins}]", "1"])
    component = {"template": template + (template.sum() == 0), "scale": str(scale), "systematics": systematics}
    component |= {"errors": template / 9} if random.random() < 0.5 else {}
    component |= {"floor": 3} if random.random() < 0.3 else {}
    morphing = MORPHINGS[random.choice(4, p=[0.5, 0.3, 0.1, 0.1])]
    return component | ({"morphing": morphing} if morphing else {})


def random_spec(seed):
    random, channels = np.random.default_rng(seed), {}
    for index in random.permutation(4).tolist():
        bins = int(random.integers(2, 10))
        components = {f"c{i}": random_component(random, bins, index) for i in range(random.integers(1, 3))}
        components["flat"] = {"template": np.full(bins, 8.0), "scale": "k"}
        channel = {"kind": "binned", "data": random.poisson(40, bins), "background": components}
        if bins > 4 and random.random() < 0.4:
            channel |= {"observable": "x", "bins": np.arange(bins + 1), "fit_ranges": [[0, 1], [3, bins]]}
        channels[f"region{index}"] = channel
    channels["count"] = {"kind": "counting", "data": [3, 6], "background": {"b": {"yield": "4 * k * mu"}}}
    return {
        "likespec": 1,
        "poi": "mu",
        "observables": {"x": {"range": [0, 10]}},
        "parameters": {"mu": 1, "k": 1},
        "nuisances": {
            "wide": "normal",
            "near": {"normal": {}, "size": 6},
            "vector": {"normal": {}, "size": 3},
            "each": {"lognormal": {"kappa": 1.1}, "size": 9},
        },
        "correlations": [{"between": ["near[0]", "near[5]"], "rho": 0.4}],
        "channels": channels,
    }


def cut_small(monkeypatch):
    monkeypatch.setattr(tiles, "_WORTH_CUTTING", 0)
    monkeypatch.setattr(tiles, "_LARGEST_TILE", 40)
    monkeypatch.setattr(sparse_curvature, "_LEAST_SIZE", 0)
    monkeypatch.setattr(sparse_curvature, "_MOST_STORED", 10)


@pytest.mark.parametrize("seed", range(15))
def test_tiles_give_the_values_and_derivatives_of_the_whole(seed, monkeypatch):
    whole = likespec.load(random_spec(seed)).likelihood()
    assert whole.sparsity is None
    cut_small(monkeypatch)
    cut = likespec.load(random_spec(seed)).likelihood()
    assert len(cut.terms[0].tiles) > 3
    assert cut.sparsity
    start = whole.parameters.start
    theta = start + np.where(start == 0, 1.4, 0.1) * np.random.default_rng(seed).uniform(-1, 1, (2, len(start)))
    for order, share in [(Order.GAUSS_NEWTON, 0), (Order.HESSIAN, 0), (Order.HESSIAN, 0.1)]:
        found, expected = (
            some.evaluate(theta, some.observed, order, Relaxation(0, some.kink_widths(start, some.observed, share)))
            for some in (cut, whole)
        )
        assert np.isfinite(expected.value).all()
        np.testing.assert_allclose(found.value, expected.value, rtol=1e-12)
        np.testing.assert_allclose(found.gradient, expected.gradient, rtol=1e-9, atol=1e-9)
        np.testing.assert_allclose(hessians(found), hessians(expected), rtol=1e-9, atol=1e-9)
    found, expected = all_yields(cut, theta[0]), all_yields(whole, theta[0])
    rows = [found.labels.index(label) for label in expected.labels]
    np.testing.assert_allclose(found.values[rows], expected.values, rtol=1e-12)
    np.testing.assert_allclose(found.jacobian[rows], expected.jacobian, atol=1e-9)


def linear_model(channels=85, bins=10):
    """Counts so large that the fit is the generalised least-squares one, with 6 nuisances for each channel."""
    random, size = np.random.default_rng(3), 4 + 6 * channels
    signal, background = random.uniform(0, 2e5, (channels, bins)), np.full(bins, 1e8)
    slopes, written = np.zeros((channels, bins, size)), {}
    truth = random.normal(size=size)
    for index in random.permutation(channels).tolist():
        used = np.unique([*range(4), *np.minimum(4 + 6 * index + np.arange(9), size - 1)])
        slopes[index][:, used] = random.normal(0, 2e4, (bins, len(used)))
        systematics = {f"t{k}": {"shape": {"up": background + slopes[index, :, k]}} for k in used}
        written[f"c{index}"] = {
            "kind": "binned",
            "data": background + signal[index] + slopes[index] @ truth,
            "signal": {"s": {"template": signal[index], "scale": "mu"}},
            "background": {"b": {"template": background, "systematics": systematics}},
        }
    spec = {"likespec": 1, "poi": "mu", "parameters": {"mu": 1}, "channels": written}
    spec["nuisances"] = {f"t{k}": "normal" for k in range(size)}
    design = np.column_stack([signal.ravel(), slopes.reshape(-1, size)])
    counts = 1e8 + design @ np.append(1, truth)
    covariance = np.linalg.inv(design.T @ (design / counts[:, None]) + np.diag(np.arange(size + 1) > 0))
    return spec, covariance @ design.T @ (1 - 1e8 / counts), covariance, design.reshape(channels, bins, -1)


@pytest.fixture(scope="module")
def large():
    spec, *rest = linear_model()
    return likespec.load(spec), *rest


def test_a_large_fit_is_that_of_linear_algebra(large):
    analysis, values, covariance, design = large
    assert analysis.likelihood().sparsity
    fit, errors = analysis.fit(), np.sqrt(covariance.diagonal())
    np.testing.assert_allclose([fitted.value for fitted in fit.parameters.values()], values, atol=1e-3)
    np.testing.assert_allclose([fitted.error for fitted in fit.parameters.values()], errors, rtol=1e-3)
    np.testing.assert_allclose(fit.covariance().array, covariance, atol=1e-3)
    assert fit.covariance(["t7", "mu"])["mu"]["t7"] == pytest.approx(covariance[0, 8], rel=1e-2)
    slope = np.append(0, design[17, :, 1:].sum(axis=0))
    assert fit.yields["c17"]["b"].postfit.error == pytest.approx(np.sqrt(slope @ covariance @ slope), rel=1e-3)
    assert fit.yields["c17"]["b"].prefit.error == pytest.approx(np.linalg.norm(slope), rel=1e-6)


def test_a_large_model_has_its_interval_and_its_largest_impacts(large):
    analysis, values, covariance, _ = large
    errors = np.sqrt(covariance.diagonal())
    assert analysis.interval().upper == pytest.approx(values[0] + errors[0], abs=1e-3 * errors[0])
    shifts = (covariance[0] / errors)[1:]
    expected = {f"t{k}": shifts[k] for k in np.argsort(-np.abs(shifts))[:5]}
    found = analysis.impacts(largest=5).impacts
    assert list(found) == list(expected)
    assert {name: impact.up for name, impact in found.items()} == pytest.approx(expected, rel=2e-3)


def test_toys_of_a_large_model_follow_the_normal_distribution(large):
    analysis, _, covariance, _ = large
    study = analysis.ensemble(toys=100, seed=2)
    assert study.bias == pytest.approx(0, abs=0.35 * covariance[0, 0] ** 0.5)
    assert study.pull_width == pytest.approx(study.spread / covariance[0, 0] ** 0.5, rel=0.01)
    assert study.spread == pytest.approx(covariance[0, 0] ** 0.5, rel=0.25)


def test_a_degenerate_pair_in_a_large_model_is_named():
    spec = linear_model()[0]
    spec["parameters"]["twin"] = 1
    for channel in spec["channels"].values():
        channel["signal"]["s"]["scale"] = "mu * twin"
    with pytest.raises(likespec.InferenceError, match="'mu', 'twin' are degenerate"):
        likespec.load(spec).fit()


def test_the_correlations_of_over_a_thousand_parameters_are_those_that_matter():
    spec, _, covariance, _ = linear_model(channels=170, bins=2)
    fit = likespec.load(spec).fit()
    strengths = np.abs(covariance[0] / np.sqrt(covariance.diagonal()))[1:]
    assert set(fit.correlation) == {"mu", *(f"t{k}" for k in np.argsort(-strengths)[:99])}
    assert any("holds only 100 parameters" in note for note in fit.notes)
    with pytest.raises(likespec.InferenceError, match="no error for 'mo'"):
        fit.covariance(["mo"])


def test_many_small_unbinned_channels_have_a_sparse_hessian():
    """Each channel's background is its number of events less the signal's, so only μ's own channel measures it."""
    events = np.random.default_rng(0).uniform(0, 1, (510, 5))

    def channel(values, total):
        return {
            "kind": "unbinned",
            "observable": "x",
            "data": values,
            "signal": {"s": {"yield": total, "shape": "uniform"}},
        }

    channels = {f"c{i}": channel(values, f"mu + rest[{i}]") for i, values in enumerate(events)}
    parameters = {"mu": 2, "rest": {"value": 1, "size": len(events)}}
    spec = {"likespec": 1, "observables": {"x": {"range": [0, 1]}}, "parameters": parameters}
    analysis = likespec.load(spec | {"channels": channels | {"alone": channel(events[0, :4], "mu")}})
    assert analysis.likelihood().sparsity
    fit = analysis.fit()
    assert (fit.parameters["rest[200]"].value, fit.parameters["rest[200]"].error) == pytest.approx((1, 3))
    assert fit.yields["c250"]["s"].postfit.error == pytest.approx(5**0.5)


def test_what_is_too_large_is_refused_with_its_reason():
    channel = {"kind": "binned", "data": np.ones(13_000), "signal": {"s": {"template": np.ones(13_000), "scale": "v"}}}
    spec = {"likespec": 1, "parameters": {"v": {"value": 2, "size": 13_000}}, "channels": {"c": channel}}
    assert likespec.load(spec).fit().parameters["v[7]"].error == pytest.approx(1)
    with pytest.raises(likespec.InferenceError, match="limit of 2,000 for 'minimizer: minuit'"):
        likespec.load(spec | {"minimizer": "minuit"}).fit()
    channel["signal"]["s"]["scale"] = "exp(v)"
    with pytest.raises(likespec.InputError, match="ties 13,000 bins of components to 13,000 parameters"):
        likespec.load(spec)


def test_two_factors_in_each_bin_keep_the_hessian_sparse():
    """Each bin measures μ with the variance (n + (b δ)² + b²/n_control)/s² = (120 + 100 + 25)/400."""
    bins = 1500

    def channel(count, template, **keys):
        background = {"b": {"template": np.full(bins, template), "scale": "f", **keys}}
        return {"kind": "binned", "data": np.full(bins, count), "background": background}

    search = channel(120, 100, errors=np.full(bins, 10)) | {
        "signal": {"s": {"template": np.full(bins, 20), "scale": "mu"}}
    }
    parameters = {"mu": 0.5, "f": {"value": 1.1, "size": bins}}
    analysis = likespec.load(
        {"likespec": 1, "parameters": parameters, "channels": {"sr": search, "cr": channel(400, 400)}}
    )
    assert analysis.likelihood().sparsity.starts[-1] < 500 * 2 * bins
    fitted = analysis.fit().parameters["mu"]
    assert (fitted.value, fitted.error) == pytest.approx((1, (245 / 400 / bins) ** 0.5))
