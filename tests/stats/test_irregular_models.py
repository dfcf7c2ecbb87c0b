"""Models on which the asymptotic formulas fail however many events there are, with the default method."""

import numpy as np
import pytest
from scipy import optimize, stats

import likespec
from likespec.problems import InferenceError
from measurements import counted, measured
from small_specs import one_channel

POSITIVE = {"value": 1, "min": 0}


def test_a_nuisance_on_its_bound():
    """With the nuisance truly 0, q₀ is the fall of χ² from a half line to a wedge."""
    analysis = measured({"mu": 1, "b": POSITIVE}, ("mu - 2 * b", 2, 1), ("b", -1, 1), poi="mu")

    def q0(x, y):
        null, free = np.maximum((y - 2 * x) / 5, 0), np.maximum(y, 0)
        return np.where(x + 2 * free > 0, (x + 2 * null) ** 2 + (y - null) ** 2 - (y - free) ** 2, 0)

    expected = np.mean(q0(*np.random.default_rng(0).normal(size=(2, 10**6))) >= q0(2, -1))
    found = analysis.significance()
    assert expected > 1.5 * stats.norm.sf(2)
    assert found.p_value == pytest.approx(expected, abs=4 * found.p_value_error)


def test_goodness_of_fit_with_a_parameter_on_its_bound():
    found = measured({"a": POSITIVE}, ("a", -1.5, 1), ("0 * a", 1.5, 1)).gof()
    assert found.p_value == pytest.approx(stats.chi2.sf(4.5, [1, 2]).mean(), abs=4 * found.p_value_error)


def test_a_limit_on_an_amplitude_whose_phase_is_free():
    """The measured radius follows Rice's distribution."""
    rows = ("size * cos(phase)", 0.6, 1), ("size * sin(phase)", 0.8, 1)
    found = measured({"size": POSITIVE, "phase": 0.3}, *rows, poi="size").cls(at=2.5, toys=3000)
    expected = stats.rice.cdf(1, 2.5) / stats.rayleigh.cdf(1)
    assert found.observed == pytest.approx(expected, abs=4 * found.observed_error)


@pytest.mark.parametrize(("second", "method"), [("mu", "asymptotic"), ("mu - 2 * sqrt(mu)", "toys")])
def test_a_bent_path_needs_toys(second, method):
    analysis = measured({"mu": POSITIVE}, ("mu", 0.5, 1), (second, 0, 1), poi="mu")
    assert analysis.cls(at=2, toys=200).method == method


def test_an_empty_sideband_gives_no_limit_below_three_events():
    """The background is fitted to 1/2 without a signal and to 0 with one, so no events give e^(1/2 − μ)."""
    analysis = counted({"mu": POSITIVE, "b": POSITIVE}, ("mu + b", 1), ("b", 0), poi="mu")
    spec = {
        "likespec": 1,
        "poi": "mu",
        "parameters": {"mu": POSITIVE},
        "nuisances": {"b": {"poisson": {"count": 1, "observed": 0}}},
        "channels": {"c": {"kind": "counting", "data": 1, "signal": {"s": {"yield": "mu + b"}}}},
    }
    for found in (analysis.limit(), likespec.load(spec).limit(toys=20_000)):
        assert found.expected[:2] == pytest.approx([0.5 - np.log(0.05)] * 2, rel=0.03)


@pytest.mark.parametrize(("total", "unit"), [("a + b", 1), ("3 * (a + b)", 3)])
def test_toys_hold_a_definition_fixed(total, unit):
    """Only the sum of the counts matters, so Table IV of Feldman and Cousins holds for three events."""
    analysis = counted({"a": POSITIVE, "b": POSITIVE}, ("a", 2), ("b", 1), define={"total": total})
    found = analysis.interval(poi="total", cl=0.9)
    assert (found.lower / unit, found.upper / unit) == pytest.approx((1.10, 7.42), abs=0.03)


def test_a_falling_definition_has_the_image_of_its_parameters_interval():
    found = counted({"a": POSITIVE}, ("a", 3), define={"life": "1 / a"}).interval(poi="life", cl=0.9)
    assert (found.lower, found.upper) == pytest.approx((1 / 7.42, 1 / 1.10), rel=0.01)


def test_toys_resolve_separate_pieces():
    """Two values give each rate, and the rates are those of Table IV."""
    found = counted({"c": {"value": 2, "min": -9, "max": 9}}, ("(c - 1)**2", 3), poi="c").interval(cl=0.9)
    inner, outer = np.sqrt([1.10, 7.42])
    assert np.ravel(found.pieces) == pytest.approx(1 + np.array([-outer, -inner, inner, outer]), abs=0.01)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_ratio_whose_denominator_may_be_zero(sign):
    """Fieller's interval."""
    analysis = measured({"a": 1, "b": 1}, ("a", 5, 1), ("b", sign * 1.2, 2), define={"ratio": "a / b"})
    roots = np.sort(np.roots([1.2**2 - 4, -2 * 5 * sign * 1.2, 25 - 1]))
    (start, low), (high, end) = analysis.interval(poi="ratio").pieces
    assert (start, end) == (None, None)
    assert (low, high) == pytest.approx(roots, rel=1e-3)


def test_the_power_of_a_discovery_that_takes_four_events():
    channel = {"kind": "counting", "data": 0, "signal": {"s": {"yield": "mu"}}}
    channel["background"] = {"b": {"yield": 0.0511, "systematics": {"rate": "0.1%"}}}
    spec = {"likespec": 1, "parameters": {"mu": POSITIVE}, "nuisances": {"rate": "normal"}, "channels": {"c": channel}}
    assert stats.poisson.sf(3, 0.0511) < stats.norm.sf(5) < stats.poisson.sf(2, 0.0511)
    found = likespec.load(spec).power(poi="mu", z=5, at=4, power=0.5)
    assert found.power == pytest.approx(stats.poisson.sf(3, 4.0511), abs=0.02)
    assert found.required == pytest.approx(optimize.brentq(lambda s: stats.poisson.sf(3, s + 0.0511) - 0.5, 1, 9), 0.03)


def peak(**inferences):
    x = np.arange(20)
    channel = {"kind": "gaussian", "data": {"columns": {"x": x, "y": 2.0 * (x == 7)}}, "measured": "y", "sigma": 1}
    return likespec.load(
        {
            "likespec": 1,
            "poi": "mu",
            "parameters": {"mu": POSITIVE, "place": {"value": 12, "min": 0, "max": 19}},
            "channels": {"c": channel | {"model": "mu * exp(-(x - place)**2 / 0.1)"}},
            "inferences": inferences,
        }
    )


@pytest.mark.parametrize("options", [{}, {"method": "toys", "toys": 8000}])
def test_the_significance_of_a_peak_of_free_place_is_local_and_says_so(options):
    results = peak(
        excess={"kind": "significance", **options}, both={"kind": "combine", "p_values": ["excess", 0.5]}
    ).run()
    assert results["excess"].p_value == pytest.approx(stats.norm.sf(2), abs=0.006)
    assert results.to_dict()["results"]["excess"]["is_local"] is True
    assert "local p-value" in str(results)
    assert "give it a 'search'" in results["both"].reason


def test_a_deficit_counts_as_a_p_value_of_one():
    rows = {name: {"kind": "gaussian", "measured": [y], "model": "mu", "sigma": 1} for name, y in (("a", 2), ("b", -1))}
    tests = {name: {"kind": "significance", "channels": [name]} for name in rows}
    inferences = tests | {"both": {"kind": "combine", "p_values": list(tests)}}
    found = likespec.load({"likespec": 1, "parameters": {"mu": 1}, "channels": rows, "inferences": inferences}).run()
    assert found["both"].p_value == pytest.approx(stats.chi2.sf(-2 * stats.norm.logsf(2), 4))


def test_toys_that_would_take_hours_are_not_replaced_by_the_formulas(monkeypatch):
    monkeypatch.setattr("likespec.stats.method._UNASKED_WORK", 1.0)
    with pytest.raises(InferenceError, match="write 'method: toys'"):
        counted({"mu": POSITIVE}, ("mu + 1", 1), poi="mu").limit()


@pytest.mark.parametrize("method", ["asymptotic", "auto"])
@pytest.mark.parametrize(("definition", "most"), [("a + b", np.inf), ("a / (a + b + 1e-3)", 1)])
def test_an_interval_stays_within_the_values_of_its_definition(method, definition, most):
    analysis = measured({"a": POSITIVE, "b": POSITIVE}, ("a", 0.3, 1), ("b", 0.2, 1), poi="g", define={"g": definition})
    found = analysis.interval(method=method, toys=300)
    assert found.lower == 0
    assert found.upper <= most


def test_the_end_of_a_definitions_range_is_a_bound():
    """The share b²/(a² + b²) is b²/100 here, so it has the interval of a square."""
    analysis = measured(
        {"a": 10, "b": 1}, ("a", 10, 0.01), ("b", 1.3, 1), poi="g", define={"g": "b**2 / (a**2 + b**2)"}
    )

    def excess(b):
        """The statistic is (|x| − b)², and the data have x = 1.3."""
        inner, outer = sorted([1.3, max(2 * b - 1.3, 0)])
        return 1 - np.diff(stats.foldnorm.cdf([inner, outer], b))[0] - 2 * stats.norm.sf(1)

    found = analysis.interval(toys=3000)
    ends = np.array([optimize.brentq(excess, *bracket) for bracket in ((0.1, 1.2), (1.4, 4))])
    assert 10 * np.sqrt([found.lower, found.upper]) == pytest.approx(ends / np.hypot(1, ends / 10), abs=0.06)


@pytest.mark.parametrize("kind", ["interval", "contour", "compare"])
def test_no_formula_serves_an_end_point(kind):
    channel = {
        "kind": "unbinned",
        "observable": "x",
        "data": np.linspace(0.1, 5, 30).tolist(),
        "signal": {"flat": {"yield": "n", "shape": {"formula": "where(x <= end, 1, 0)"}}},
    }
    analysis = one_channel(channel, {"end": 7, "n": 30}, poi="end", observables={"x": {"range": [0, 10]}})
    options = {"interval": {}, "contour": {"pois": ["end", "n"]}, "compare": {"h0": {"end": 6}}}[kind]
    with pytest.raises(InferenceError, match="no asymptotic formula holds, since 'end' moves a step"):
        getattr(analysis, kind)(method="asymptotic", **options)
    assert analysis.interval(poi="n", method="asymptotic").value == pytest.approx(30, rel=1e-3)


def test_no_expected_significance_from_toys_of_one_place_alone():
    """Those would miss the excesses at all other places, and so give the local significance."""
    x = np.arange(40.0)
    y = 4 * np.exp(-((x - 20) ** 2) / 2)
    channel = {"kind": "gaussian", "data": {"columns": {"x": x, "y": y}}, "measured": "y", "sigma": 1}
    place = {"m": {"normal": {"mean": 20, "sigma": 5}}}
    analysis = one_channel(channel | {"model": "5 * mu * exp(-(x - m)**2 / 2)"}, {"mu": POSITIVE}, nuisances=place)
    assert analysis.significance(toys=100).expected_z is None


def test_goodness_of_fit_with_a_frequency_that_has_caught_noise():
    generator = np.random.default_rng(2)
    t, y = np.arange(16) + generator.uniform(-0.3, 0.3, 16), generator.normal(size=16)
    waves = np.sin(np.outer(np.linspace(0.3, 2.5, 1500), t))
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    best = waves[np.argmax((waves @ y) ** 2)]
    samples = np.vstack([y, best * (best @ y) + generator.normal(size=(5000, 16))])
    observed, *toys = (samples**2).sum(axis=1) - ((samples @ waves.T) ** 2).max(axis=1)
    channel = {"kind": "gaussian", "data": {"columns": {"t": t, "y": y}}, "measured": "y", "sigma": 1}
    parameters = {"a": 1, "w": {"value": 1, "min": 0.3, "max": 2.5}}
    found = one_channel(channel | {"model": "a * sin(w * t)"}, parameters).gof(toys=2000)
    assert found.statistic == pytest.approx(observed, abs=0.01)
    assert found.p_value == pytest.approx(np.mean(np.array(toys) >= observed), abs=0.04)
