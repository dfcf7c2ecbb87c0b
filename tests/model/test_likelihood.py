"""Each kind of term: its value against SciPy, and its derivatives against finite differences."""

import numpy as np
import pytest
from scipy import stats

import likespec
from finite_differences import all_yields, assert_derivatives, hessians
from likespec.model.term import Order

RNG = np.random.default_rng(5)
EVENTS = np.concatenate([RNG.normal(5, 0.6, 40), RNG.uniform(0, 10, 60)])


def shape(up, down, **more):
    return {"shape": {"up": up, "down": down, **more}}


def norm(up, down, **more):
    return {"norm": {"up": up, "down": down, **more}}


PEAK = {"yield": "30 * mu", "shape": {"normal": {"mean": "5 + 0.1 * a", "sigma": "0.6 * ratio"}}}
SLOPE = {"yield": "50 * k", "shape": {"exponential": {"slope": "0.05 * b"}}, "systematics": {"a": norm(1.2, 0.9)}}
TEMPLATES = {
    "signal": {
        "new": {"template": [4, 6, 1], "scale": "mu * per_bin", "systematics": {"a": "10%", "c": norm(1.1, 0.8)}}
    },
    "background": {
        "top": {
            "template": [20, 15, 9],
            "errors": [2, 1, 1],
            "scale": "k ** 2 * per_bin * side",
            "systematics": {"a": shape([23, 15, 8], [19, 14, 9.5]) | norm(1.2, 0.7), "b": norm(0.9, 1.3)},
        },
        "fakes": {
            "template": [3, 3, 5],
            "errors": [1, 0.5, 1],
            "scale": "1 + 0.1 * per_bin * c",
            "systematics": {
                "a": norm(1.3, 0.9, interpolation="combine"),
                "b": shape([4, 3, 4], [2.5, 3.2, 5], interpolation="code2") | norm(1.3, 0.9, interpolation="code1"),
                "c": shape([4, 3, 4], [2.5, 3.2, 5], interpolation="code0"),
            },
        },
    },
}
RESPONSE = np.array([[0.8, 0.1], [0.15, 0.3], [0.0, 0.5]])
FOLDED = {
    "template": "flux * exp(0.1 * a * flux / 10) * mu",
    "response": RESPONSE.tolist(),
    "systematics": {"b": {"response": {"up": (RESPONSE * 1.1).tolist(), "down": (RESPONSE**1.2).tolist()}}},
}
SHAPES = {"observable": "x", "signal": {"peak": PEAK}, "background": {"slope": SLOPE}}
CHANNELS = {
    "templates": {"kind": "binned", "data": [31, 0, 12], **TEMPLATES},
    "multinomial": {"kind": "binned", "data": [31, 0, 12], "extended": False, **TEMPLATES},
    "folded": {"kind": "binned", "data": [9, 8, 11], "signal": {"folded": FOLDED}},
    "repeats": {
        "kind": "counting",
        "data": [5, 9],
        "signal": {"s": {"yield": "5 * mu * side", "systematics": {"a": "5%"}}},
    },
    "binned shapes": {"kind": "binned", "bins": 4, "data": [14, 30, 41, 15], **SHAPES},
    "sidebands": {"kind": "binned", "bins": 5, "fit_ranges": [[0, 4], [6, 10]], "data": [9, 14, 45, 15, 8], **SHAPES},
    "events": {"kind": "unbinned", "data": EVENTS, **SHAPES},
    "shape only": {"kind": "unbinned", "data": EVENTS, "extended": False, "fit_ranges": [[0, 4], [5, 9]], **SHAPES},
    "weighted": {
        "kind": "unbinned",
        "data": {"columns": {"x": EVENTS, "w": RNG.normal(1, 0.7, 100)}, "weight": "w"},
        **SHAPES,
    },
}


def model(*channels):
    return likespec.load(
        {
            "likespec": 1,
            "observables": {"x": {"range": [0, 10]}},
            "parameters": {"mu": 1, "k": 1, "per_bin": {"value": [1, 1, 1]}},
            "define": {"flux": [10, 20]},
            "nuisances": {
                **dict.fromkeys("abc", "normal"),
                "ratio": {"lognormal": {"median": 1, "kappa": 1.2}},
                "side": {"poisson": {"count": 12.5}},
            },
            "correlations": [{"between": ["b", "c"], "rho": 0.4}],
            "channels": {f"channel{i}": channel for i, channel in enumerate(channels)},
        }
    )


def random_point(likelihood, seed):
    start = likelihood.parameters.start
    return start + np.where(start == 0, 1.7, 0.2) * np.random.default_rng(seed).uniform(-1, 1, len(start))


@pytest.mark.parametrize(
    "channels", [*([channel] for channel in CHANNELS.values()), list(CHANNELS.values())], ids=[*CHANNELS, "all"]
)
@pytest.mark.parametrize("seed", range(3))
def test_derivatives_match_finite_differences(channels, seed):
    likelihood = model(*channels).likelihood()
    assert_derivatives(likelihood, random_point(likelihood, seed))


@pytest.mark.parametrize("name", sorted(set(CHANNELS) - {"weighted"}))
def test_asimov_data_make_their_point_stationary_with_a_positive_hessian(name):
    likelihood = model(CHANNELS[name]).likelihood()
    point = random_point(likelihood, 1)
    data = likelihood.asimov(point)
    exact, positive = (likelihood.evaluate(point[None], data, order) for order in (Order.HESSIAN, Order.GAUSS_NEWTON))
    np.testing.assert_allclose(exact.gradient, 0, atol=1e-6)
    np.testing.assert_allclose(hessians(exact), hessians(positive), rtol=1e-6, atol=1e-5)


def test_many_bins_take_the_sparse_path_to_the_same_derivatives():
    template = RNG.uniform(20, 50, 250)
    component = {
        "template": template,
        "errors": template / 10,
        "scale": "mu",
        "systematics": {"a": shape(template * 1.1, template - 1)},
    }
    likelihood = model(
        {"kind": "binned", "data": template.round(), "background": {"one": component, "two": component}}
    ).likelihood()
    assert likelihood.separable.sum() >= 250
    assert_derivatives(likelihood, random_point(likelihood, 0), step=1e-4, tolerance=1e-5)


def test_nll_keeps_every_constant():
    values = {"mu": 1.3, "k": 0.9, "a": 0.0, "b": -0.5, "c": 0.3, "ratio": 1.1, "side": 0.8}
    pulls = (
        stats.norm.logpdf(0)
        + stats.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]]).logpdf([-0.5, 0.3])
        + stats.norm.logpdf(np.log(1.1), 0, np.log(1.2))
        + stats.gamma.logpdf(12.5 * 0.8, 12.5 + 1)
    )
    peak, slope = stats.truncnorm(-5 / 0.66, 5 / 0.66, 5, 0.66), stats.truncexpon(0.25, scale=40)
    density = 39 * peak.pdf(EVENTS) + 45 * slope.pdf(EVENTS)
    edges = np.linspace(0, 10, 5)
    rates = 39 * np.diff(peak.cdf(edges)) + 45 * np.diff(slope.cdf(edges))
    counts = CHANNELS["binned shapes"]["data"]
    expected = [
        (CHANNELS["events"], stats.poisson.logpmf(100, 84) + np.log(density / 84).sum()),
        (CHANNELS["events"] | {"extended": False}, np.log(density / 84).sum()),
        (CHANNELS["binned shapes"], stats.poisson.logpmf(counts, rates).sum()),
        (CHANNELS["binned shapes"] | {"extended": False}, stats.multinomial.logpmf(counts, 100, rates / rates.sum())),
        (CHANNELS["repeats"], stats.poisson.logpmf([5, 9], 5 * 1.3 * 0.8).sum()),
    ]
    for channel, log_likelihood in expected:
        assert model(channel).nll(values) == pytest.approx(-log_likelihood - pulls, rel=1e-11)


# A count of 100 that goes to 120 and 70, at θ = −2, −0.5, 0.25, 0.5 and 2, from each scheme's defining formula.
@pytest.mark.parametrize(
    ("systematic", "expected"),
    [
        (shape([120], [70], interpolation="code0"), [40, 85, 105, 110, 140]),
        (norm(1.2, 0.7, interpolation="code1"), [49, 83.666003, 104.663514, 109.544512, 144]),
        (shape([120], [70], interpolation="code2"), [35, 86.25, 105.9375, 111.25, 135]),
        (norm(1.2, 0.7), [49, 84.627598, 105.759654, 110.378833, 144]),
        (shape([120], [70]), [40, 85.517578, 105.688019, 110.517578, 140]),
        (norm(1.2, 0.7, interpolation="combine"), [49, 83.666003, 105.136831, 109.544512, 144]),
        ("20%", 100 * 1.2 ** np.array([-2, -0.5, 0.25, 0.5, 2])),
    ],
)
def test_interpolation(systematic, expected):
    channel = {
        "kind": "binned",
        "data": [100],
        "background": {"b": {"template": [100], "systematics": {"a": systematic}}},
    }
    likelihood = model(channel).likelihood()
    table = likelihood.parameters
    points = [table.replaced(table.start, {"a": theta}) for theta in (-2, -0.5, 0.25, 0.5, 2)]
    assert [all_yields(likelihood, point).values[0] for point in points] == pytest.approx(expected, abs=1e-6)


def test_the_errors_of_yields_follow_their_derivatives():
    likelihood = model(*CHANNELS.values()).likelihood()
    point = random_point(likelihood, 2)
    moves = 1e-6 * np.eye(len(point))
    above, below = ([all_yields(likelihood, point + side * move).values for move in moves] for side in (1, -1))
    slopes = (np.array(above) - below).T / 2e-6
    np.testing.assert_allclose(all_yields(likelihood, point).jacobian, slopes, atol=1e-6)


def test_threads_do_not_change_the_sum_over_a_large_sample(monkeypatch):
    events = np.random.default_rng(1).uniform(0, 10, 400_000)
    analysis = model({"kind": "unbinned", "observable": "x", "data": events, "background": {"slope": SLOPE}})
    likelihood, totals = analysis.likelihood(), []
    for threads in (1, 3):
        monkeypatch.setattr("likespec.model.channels.unbinned.event_sum._THREADS", threads)
        totals.append(likelihood.evaluate(random_point(likelihood, 0)[None], likelihood.observed, Order.HESSIAN))
    np.testing.assert_array_equal(hessians(totals[0]), hessians(totals[1]))
    density = stats.truncexpon(0.25, scale=40).logpdf(events).sum() - len(events) * np.log(0.1)
    pull = 0.5 * 0.5**2 / (1 - 0.4**2)
    assert analysis.nll({"b": -0.5}) - analysis.nll({"b": 0}) == pytest.approx(pull - density, rel=1e-9)
