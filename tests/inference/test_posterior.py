"""Posteriors, evidences and Bayesian limits, against closed forms and quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

import likespec
from likespec.inference import draws
from likespec.review.explanation import explain
from likespec.stats.sampling import sampler

POSITIVE = {"value": 1, "min": 0}


def between(low, high):
    return {"value": (low + 3 * high) / 4, "min": low, "max": high}


def normal(mean, sigma):
    return {"normal": {"mean": mean, "sigma": sigma}}


def measured(values, model, sigma, **more):
    return {"kind": "gaussian", "measured": values, "model": model, "sigma": sigma, **more}


def counted(count, signal, background=0):
    return {"kind": "counting", "data": count, "signal": {"s": {"yield": f"{signal} + {background}"}}}


def model(parameters, *channels, **more):
    named = {f"c{number}": channel for number, channel in enumerate(channels)}
    return likespec.load({"likespec": 1, "parameters": parameters, "channels": named, **more})


def near(value, error):
    return pytest.approx(value, abs=4 * error + 1e-9)


def assert_follows(marginal, law):
    truths = law.mean(), law.std(), *law.ppf([0.5, 0.15865, 0.84135])
    for name, true in zip(("mean", "std", "median", "lower", "upper"), truths, strict=True):
        assert getattr(marginal, name) == near(true, error := getattr(marginal, f"{name}_error"))
        assert error <= 0.02 * marginal.std or name == "std"
    assert marginal.r_hat <= 1.01


def assert_evidence(found, true):
    assert found.log_evidence == near(true, found.log_evidence_error)
    assert found.log_evidence_error <= 0.05


def test_a_count_with_a_flat_prior():
    found = model({"s": POSITIVE}, counted(2, "s")).posterior()
    assert_follows(found.parameters["s"], stats.gamma(3))
    assert "flat" in found.notes[0]


def test_an_efficiency_with_jeffreys_prior():
    trigger = {"kind": "binomial", "passed": [9], "trials": [10], "model": "p"}
    found = model({"p": between(0, 1)}, trigger).posterior(
        priors={"p": {"formula": "(p * (1 - p))**-0.5"}}, evidence=True
    )
    assert_follows(found.parameters["p"], stats.beta(9.5, 1.5))
    assert_evidence(found, stats.betabinom.logpmf(9, 10, 0.5, 0.5))


def test_a_linear_model_of_many_parameters():
    y = np.random.default_rng(0).normal(size=16)
    analysis = model({"v": {"value": [0] * 16}, "shift": 0}, measured(y.tolist(), "v + shift", 0.5))
    found = analysis.posterior(priors={"v": normal(0, 1), "v[0]": normal(0, 3), "shift": normal(0, 2)}, evidence=True)
    design, prior = np.c_[np.eye(16), np.ones(16)], np.array([9, *[1] * 15, 4])
    covariance = np.linalg.inv(design.T @ design / 0.25 + np.diag(1 / prior))
    mean, std = covariance @ design.T @ y / 0.25, np.sqrt(np.diag(covariance))
    assert_follows(found.parameters["v[0]"], stats.norm(mean[0], std[0]))
    assert found.correlation["v[0]"]["shift"] == pytest.approx(covariance[0, 16] / std[0] / std[16], abs=0.04)
    assert_evidence(found, stats.multivariate_normal.logpdf(y, cov=design * prior @ design.T + 0.25 * np.eye(16)))


@pytest.mark.parametrize(
    ("nuisance", "law"),
    [
        ({"lognormal": {"median": 2, "kappa": 1.5}}, stats.lognorm(np.log(1.5), scale=2)),
        ({"poisson": {"count": 4, "observed": 2}}, stats.gamma(3, scale=1 / 4)),
        (normal(1, 2) | {"min": 0}, stats.truncnorm(-0.5, np.inf, 1, 2)),
    ],
)
def test_a_constraint_term_is_a_normalised_prior(nuisance, law):
    found = model({"s": 1}, measured([3], "s", 2), nuisances={"k": nuisance}).posterior(fix={"s": 1}, evidence=True)
    assert_follows(found.parameters["k"], law)
    assert_evidence(found, stats.norm.logpdf(3, 1, 2))


def test_a_fixed_nuisance_conditions_the_correlated_one():
    nuisances = {"k": {"normal": {"mean": [0, 1], "covariance": [[1, 1.2], [1.2, 4]]}}}
    found = model({"s": 0}, measured([2], "k[1] + s", 1), nuisances=nuisances).posterior(
        fix={"k[0]": 1, "s": 0}, evidence=True
    )
    assert_evidence(found, stats.norm.logpdf(2, 2.2, np.sqrt(1 + 4 - 1.44)))


def test_events_and_a_log_uniform_prior():
    times = [0.5, 1.5, 4.0, 2.0, 0.2, 3.3, 0.9, 1.1]
    shape = {"isotope": {"shape": {"exponential": {"slope": "-rate"}}}}
    decays = {"kind": "unbinned", "observable": "t", "extended": False, "data": times, "signal": shape}
    analysis = model({"rate": POSITIVE}, decays, observables={"t": {"range": [0, np.inf]}})
    found = analysis.posterior(priors={"rate": {"log_uniform": {"min": 1e-6, "max": 1e6}}}, evidence=True)
    assert_follows(found.parameters["rate"], stats.gamma(8, scale=1 / sum(times)))
    assert_evidence(found, gammaln(8) - 8 * np.log(sum(times)) - np.log(np.log(1e12)))


def test_separate_modes_get_their_weights():
    analysis = model({"g": 1}, measured([9], "g**2", 0.01), define={"is_positive": "where(g > 0, 1, 0)"})
    found = analysis.posterior(priors={"g": normal(-1, 2)}, derived=["is_positive"], evidence=True)
    above, below = stats.norm.pdf([3, -3], -1, 2)
    assert found.derived["is_positive"].mean == near(above / (above + below), found.derived["is_positive"].mean_error)
    assert_evidence(found, np.log((above + below) / 6))


def test_a_needle_over_a_plateau_is_found_from_anywhere():
    x = np.union1d(np.linspace(0, 10, 101), 3.3 + 1e-5 * np.linspace(-8, 8, 801))
    density = stats.norm.pdf(5, 5 * np.exp(-0.5 * ((x - 3.3) / 1e-5) ** 2)) / 10
    found = model({"a": between(0, 10)}, measured([5], "5 * exp(-0.5 * ((a - 3.3) / 1e-5)**2)", 1))
    found = found.posterior(evidence=True)
    assert_evidence(found, np.log(area := np.trapezoid(density, x)))
    assert found.parameters["a"].mean == near(np.trapezoid(x * density, x) / area, found.parameters["a"].mean_error)


@pytest.mark.parametrize("seed", [2, 3])
def test_a_needle_may_be_narrow_in_two_parameters(seed):
    r = np.linspace(0, 0.2, 2001)
    excess = np.trapezoid(2 * np.pi * r * (stats.norm.pdf(5, 5 * np.exp(-r * r / 2e-4)) - stats.norm.pdf(5)), r)
    channel = measured([5], "5 * exp(-((a - 3)**2 + (b - 4)**2) / 2e-4)", 1)
    found = model({"a": between(0, 10), "b": between(0, 10)}, channel).posterior(evidence=True, samples=400, seed=seed)
    assert_evidence(found, np.log(stats.norm.pdf(5) + excess / 100))


@pytest.mark.parametrize(
    ("formula", "shape"),
    [
        ("10 * exp(-0.5 * u**2)", lambda u: 10 * np.exp(-0.5 * u**2)),
        ("20 / (1 + u**2)", lambda u: 20 / (1 + u**2)),
        ("where(abs(u) < 1, 10, 0)", lambda u: 10.0 * (abs(u) < 1)),
    ],
)
def test_a_needle_may_be_far_narrower_than_any_scan(formula, shape):
    u = np.linspace(-10, 10, 20001)
    found = model({"a": between(0, 10)}, measured([10], formula, 1), define={"u": "(a - 3.3) / 1e-8"})
    assert_evidence(found.posterior(evidence=True), np.log(1e-9 * np.trapezoid(stats.norm.pdf(10, shape(u)), u)))


def sharp_line(events):
    line = {"yield": 4, "shape": {"normal": {"mean": "a", "sigma": 1e-7}}}
    channel = {"kind": "unbinned", "observable": "x", "data": events, "signal": {"s": line}}
    channel["background"] = {"b": {"yield": len(events), "shape": "uniform"}}
    return model({"a": between(0, 10)}, channel, observables={"x": {"range": [0, 10]}})


def test_each_event_gives_the_mass_of_a_sharp_line_a_mode():
    """Beside the plateau, each holds the line's yield over that of the background."""
    events = np.linspace(1, 2, 8)
    found = sharp_line(events).posterior().parameters["a"]
    assert found.mean == near((5 + 4 * events.mean()) / 5, found.mean_error)


def test_more_needles_than_can_be_followed_are_a_failure():
    with pytest.raises(likespec.InferenceError, match="separate narrow modes"):
        sharp_line(np.linspace(1, 2, 400)).posterior()


def test_a_needle_may_have_a_flat_top():
    found = model({"a": between(0, 10)}, measured([4.5], "where(abs(a - 6.6) < 1e-4, 4.5, 0)", 1))
    assert_evidence(found.posterior(evidence=True), np.log(2e-5 * stats.norm.pdf(0) + stats.norm.pdf(4.5)))


def test_a_posterior_may_lie_far_out_in_the_tail_of_its_prior():
    x, priors = 1e-4 * np.sinh(np.linspace(-13, 13, 5001)), {"s": {"formula": "1 / (1 + (s / 1e-4)**2)"}}
    density = stats.norm.pdf(4, x) * stats.cauchy.pdf(x, scale=1e-4)
    found = model({"s": 0}, measured([4], "s", 1)).posterior(priors=priors).parameters["s"]
    assert found.mean == near(np.trapezoid(x * density, x) / np.trapezoid(density, x), found.mean_error)
    # Here the variance lies in one draw of ten thousand.
    assert model({"s": 0}, measured([2.5], "s", 1)).posterior(priors=priors).parameters["s"].std is None


def test_a_sharp_line_may_sit_on_any_of_dozens_of_events():
    """The events are far apart, so the line explains one of them or none."""
    events, width = np.arange(10, 1000, 30), 0.1
    line = {"yield": 2, "shape": {"normal": {"mean": "m", "sigma": width}}}
    parts = {"signal": {"line": line}, "background": {"flat": {"yield": 40, "shape": "uniform"}}}
    channel = {"kind": "unbinned", "observable": "x", "data": events.tolist(), **parts}
    found = model({"m": between(1, 999)}, channel, observables={"x": {"range": [0, 1000]}})
    found = found.posterior(evidence=True, samples=4000)
    on_events = len(events) * 2 / 0.04
    assert_evidence(found, -42 + len(events) * np.log(0.04) - gammaln(len(events) + 1) + np.log(1 + on_events / 998))


TABLE = {"f(e)": {"interpolate": {"x": [0, 1, 3], "y": [0, 1, 3]}}}


@pytest.mark.parametrize(
    ("parameters", "channels"),
    [
        ({"a": 2}, [measured([2.7], "f(a)", 0.5)]),
        ({"a": 1, "b": 1}, [measured([2.99], "f(a + b)", 0.01), measured([0], "a - b", 5)]),
        ({"a": between(0.1, 1), "k": {"choices": [1, 50]}}, [measured([0.5], "f(a * k)", 0.1)]),
    ],
)
def test_the_end_of_a_table_does_not_pass_for_that_of_the_posterior(parameters, channels):
    with pytest.raises(likespec.InferenceError, match="end of a table"):
        model(parameters, *channels, define=TABLE).posterior()


def test_a_table_serves_where_the_data_or_the_priors_keep_within_it():
    with pytest.raises(likespec.InferenceError, match="end of a table"):
        model({"a": POSITIVE}, counted(0, "f(a)"), define=TABLE).limit(criterion="bayesian")
    found = model({"a": between(0, 3)}, counted(0, "f(a)"), define=TABLE).limit(criterion="bayesian")
    assert found.observed == near(stats.truncexpon(3).ppf(0.95), found.observed_error)
    found = model({"a": 2}, measured([1.96], "(f(a) - 1.5)**2", 0.01), define=TABLE).posterior(samples=2000)
    assert found.parameters["a"].mean == near(1.5, found.parameters["a"].mean_error)  # modes at 0.1 and 2.9


def test_a_parameter_that_only_a_derived_quantity_uses_follows_its_prior():
    analysis = model({"a": POSITIVE, "u": between(0, 2)}, counted(3, "a"), define={"d": "a * u"})
    found = analysis.posterior(derived=["d"]).derived["d"]
    assert found.std == near(np.sqrt(20 * 4 / 3 - 16), found.std_error)
    with pytest.raises(likespec.InferenceError, match="improper"):
        model({"a": POSITIVE, "u": 1}, counted(3, "a"), define={"d": "a * u"}).posterior(derived=["d"])


@pytest.mark.parametrize("formula", ["a", "a + 1e-9 * k"])
def test_a_definition_is_kept_positive_under_each_choice(formula):
    parameters = {"a": between(-8, 8), "k": {"choices": [1, -1]}}
    found = model(parameters, measured([-1], formula, 1), define={"d": "k * a"}, poi="d").limit(criterion="bayesian")
    assert found.observed == near(stats.foldnorm(1).ppf(0.95), found.observed_error)


def test_a_pole_among_the_draws_leaves_no_variance():
    define = {"ratio": "a / b", "angle": "atan(a / b)", "across_a_void": "1 / c"}
    channels = measured([1], "a", 1), measured([3.4], "b", 1), measured([100], "c * c", 1)
    found = model({"a": 1, "b": 1, "c": 1}, *channels, define=define).posterior(derived=list(define), samples=20_000)
    assert found.derived["ratio"].mean is None
    assert found.derived["angle"].std < np.pi / 2
    assert found.derived["across_a_void"].std == pytest.approx(0.1, rel=0.01)


def test_a_standard_deviation_that_draws_cannot_measure_is_left_out():
    """The mean of five values of unknown scatter has Student's distribution with three degrees of freedom."""
    channel = measured([1, 2, 4, 3, 0], "m", "s", method="likelihood")
    found = model({"m": 0, "s": POSITIVE}, channel).posterior().parameters["m"]
    assert found.std is None
    assert found.mean == near(2, found.mean_error)


def test_a_bottomless_funnel_is_not_called_improper():
    channels = measured([1, -1, 0.5, 0], "v", 1), measured([0] * 4, "v - m", "tau", method="likelihood")
    analysis = model({"tau": {"value": 1, "min": 0, "max": 10}, "m": 0, "v": {"value": [0] * 4}}, *channels)
    with pytest.raises(likespec.InferenceError, match="centre \\+ spread"):
        analysis.posterior()


def test_a_thin_ridge_between_bounds_keeps_its_tails():
    x = np.linspace(100, 101, 9)
    curve = measured("y", "a + b * x + c * x**2", 0.001, data={"columns": {"x": x.tolist(), "y": (0 * x).tolist()}})
    width = 0.001 * np.linalg.norm(np.linalg.pinv(np.vander(x, 3))[2])
    found = model({"a": between(-3 * width, 3 * width), "b": between(-50, 50), "c": between(-9, 9)}, curve).posterior()
    assert_follows(found.parameters["a"], stats.truncnorm(-3, 3, scale=width))


def test_choices_have_equal_weights_and_no_penalty():
    parameters = {"sign": {"choices": [1, -1], "penalty": 9}, "x": 0}
    analysis = model(parameters, measured([3], "x + 2 * sign", 0.1), define={"twice": "2 * sign"})
    found = analysis.posterior(priors={"x": normal(0, 3)}, derived=["twice"], evidence=True)
    each, odds = stats.norm.pdf(3, [2, -2], np.hypot(3, 0.1)), found.choices["sign"]
    assert odds.probability["1"] == near(each[0] / each.sum(), odds.probability_error["1"])
    assert_evidence(found, np.log(each.mean()))
    assert np.array_equal(found.arrays["twice"], 2 * found.arrays["sign"])
    exact = analysis.posterior(fix={"x": 1.001}, evidence=True, samples=400)
    assert exact.log_evidence == pytest.approx(stats.norm.logpdf(3, 3.001, 0.1) - np.log(2))


@pytest.mark.parametrize(
    ("parameters", "channel", "more"),
    [
        ({"a": 1, "b": 1}, measured([4], "a + b", 0.1), {}),
        ({"a": POSITIVE, "b": POSITIVE}, counted(30, "a * b"), {}),
        ({"a": 1}, measured([0.5], "sin(a)", 0.01), {}),
        ({"a": POSITIVE}, measured([0.5], "a / (1 + a)", 0.001), {}),
        ({"a": 1, "s": POSITIVE}, measured([1, 2], "a", "s", method="likelihood"), {}),
        ({"a": POSITIVE}, counted(5, "a * k", 2), {"nuisances": {"k": normal(1, 0.3)}}),
        (
            {"a": POSITIVE},
            counted(15, "a", 2),
            {"inferences": {"p": {"kind": "posterior", "priors": {"a": {"formula": "1 / a"}}}}},
        ),
    ],
)
def test_an_improper_posterior_fails(parameters, channel, more):
    assert (
        "improper"
        in model(parameters, channel, **{"inferences": {"p": {"kind": "posterior"}}, **more}).run()["p"].reason
    )


def test_infinite_moments_are_left_out():
    """Four measurements of unknown scatter give Student's t with two degrees of freedom."""
    analysis = model({"m": 1, "s": POSITIVE}, measured([1, 2, 4, 1], "m", "s", method="likelihood"))
    mean = analysis.posterior(samples=4000).parameters["m"]
    assert (mean.mean, mean.std) == (None, None)
    assert mean.upper == near(stats.t.ppf(0.84135, 2, 2, np.sqrt(6 / 8)), mean.upper_error)
    ratio = model({"a": 1}, measured([1], "a", 1), define={"inverse": "1 / a", "square": "a**2"})
    derived = ratio.posterior(derived=["inverse", "square"], samples=10_000).derived
    assert derived["inverse"].mean is None
    assert derived["square"].mean == near(2, derived["square"].mean_error)


def test_chains_that_disagree_fail(monkeypatch):
    monkeypatch.setattr(sampler, "_MOST_GRADIENTS", 2000)
    monkeypatch.setattr("likespec.stats.sampling.chains.Chains._jump", lambda self: None)
    with pytest.raises(likespec.InferenceError, match="chains disagree on 'g'"):
        model({"g": between(-5, 5)}, measured([9], "g**2", 0.01)).posterior()


def test_limits_keep_the_parameter_of_interest_positive():
    analysis = model({"s": 1}, counted(0, "s", 3), poi="s", define={"inverse": "1 / s", "double": "2 * s"})
    found = analysis.limit(criterion="bayesian", cl=0.9, derived=["inverse"])
    assert found.observed == near(np.log(10), found.observed_error)
    assert found.observed_error <= 0.01 * found.observed
    assert (found.derived["inverse"].side, found.derived["inverse"].observed) == ("lower", 1 / found.observed)
    doubled = analysis.limit(criterion="bayesian", cl=0.9, poi="double", samples=4000)
    assert doubled.observed == near(2 * np.log(10), doubled.observed_error)


def test_asimov_data_and_penalties():
    analysis = model({"x": 0}, measured([9], "x", 1), penalties={"ridge": "x**2"})
    assert_follows(analysis.posterior(data={"asimov": {"x": 3}}).parameters["x"], stats.norm(1.5, np.sqrt(0.5)))
    with pytest.raises(likespec.InputError, match="penalties"):
        analysis.posterior(priors={"x": normal(0, 1)}, evidence=True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"priors": {"t": normal(0, 1)}}, "unknown parameter 't'"),
        ({"priors": {"k": normal(0, 1)}}, "already gives its prior"),
        ({"priors": {"s": normal(0, "1 - 2")}}, "above 0"),
        ({"priors": {"s": {"uniform": {"min": -3, "max": -1}}}}, "outside the bounds"),
        ({"priors": {"s": {"log_uniform": {"min": 0, "max": 1}}}}, "above 0"),
        ({"priors": {"s": {"formula": "k * s"}}}, "no other parameter"),
        ({"priors": {"s": {"formula": "2 - s"}}}, "negative at"),
        ({"priors": {"s": {"formula": "1 / s"}}, "evidence": True}, "improper"),
        ({"evidence": True}, "improper"),
        ({"kind": "limit", "priors": {"s": normal(0, 1)}}, "criterion: bayesian"),
        ({"kind": "limit", "criterion": "bayesian", "toys": 100}, "takes no 'toys'"),
    ],
)
def test_mistakes_show_as_the_spec_is_read(options, words):
    inferences = {"p": {"kind": "posterior", **options}}
    with pytest.raises(likespec.InputError, match=words):
        model({"s": POSITIVE}, counted(3, "s", "k"), nuisances={"k": normal(2, 0.1)}, poi="s", inferences=inferences)


def test_a_robust_fit_refuses():
    with pytest.raises(likespec.InferenceError, match="true likelihood"):
        model({"x": 0}, measured([1, 2, 4], "x", 1, loss="huber")).posterior()


def test_a_seed_fixes_the_draws_and_figures_are_drawn():
    analysis = model({"a": 0, "s": POSITIVE}, measured([1], "a", 1), counted(4, "s"))
    first, again, other = (analysis.posterior(samples=1000, seed=seed) for seed in (3, 3, 4))
    assert (first.samples, first.draws["a"].shape, len(first.arrays["chain"])) == (1000, (100, 10), 1000)
    assert first.parameters == again.parameters != other.parameters
    assert list(first.plot()) == ["corner", "marginals", "channel-c0", "regions"]


def swept_counts(**options):
    inferences = {"post": {"kind": "posterior"}, "upper": {"kind": "limit", "criterion": "bayesian"}}
    spec = {"likespec": 1, "poi": "s", "parameters": {"s": POSITIVE}, "sweep": {"n": [0, 6]}}
    return likespec.load(spec | {"channels": {"c": counted("n", "s")}, "inferences": inferences}, **options).run()


def test_a_sweep_is_the_same_for_any_number_of_workers(tmp_path):
    import pyarrow.parquet as pq

    alone, shared = swept_counts(jobs=1), swept_counts(jobs=2)
    for name in alone:
        for one, other in zip(alone[name].points, shared[name].points, strict=True):
            assert one.result == other.result
            assert np.array_equal(one.result.draws["s"], other.result.draws["s"])
    for count, post, upper in zip((0, 6), shared["post"].points, shared["upper"].points, strict=True):
        assert_follows(post.result.parameters["s"], law := stats.gamma(count + 1))
        assert upper.result.observed == near(law.ppf(0.95), upper.result.observed_error)
    shared.save_arrays(tmp_path)
    table, last = pq.read_table(tmp_path / "post.parquet", filters=[("at.n", "=", 6)]), post.result.draws["s"]
    assert np.array_equal(table["s"], last[table["chain"].to_numpy(), table["draw"].to_numpy()])
    assert len(table) == last.size


def test_a_sweep_keeps_a_bounded_number_of_samples(monkeypatch):
    whole = swept_counts(jobs=1)
    monkeypatch.setattr(draws, "_MOST_IN_A_SWEEP", 1000)
    for name, found in swept_counts(jobs=1).items():
        for point, before in zip(found.points, whole[name].points, strict=True):
            assert (point.result.draws["s"].shape, len(point.result.arrays["s"])) == ((100, 5), 500)
            assert np.isin(point.result.draws["s"], before.result.draws["s"]).all()
            assert replace(point.result, notes=point.result.notes[:-1]) == before.result
            assert "only 500 samples" in point.result.notes[-1]


def test_a_blind_parameter_is_shifted_as_in_a_fit():
    parameters = {"x": {"value": 0, "blind": {"phrase": "some words", "scale": 50}}, "y": 0}
    analysis = model(parameters, measured([1], "x", 1), measured([2], "y", 1), define={"both": "x + y"})
    found = analysis.posterior(derived=["both"], samples=2000)
    assert found.parameters["x"].mean == near(analysis.fit().parameters["x"].value, found.parameters["x"].mean_error)
    assert (found.derived, set(found.arrays), set(found.draws)) == (None, {"y", "chain", "draw"}, {"y"})
    with pytest.raises(likespec.InferenceError, match="withheld"):
        analysis.posterior(priors={"x": normal(0, 0.01)}, samples=400)


def test_explain_states_the_priors_and_flags_a_flat_one_that_matters():
    inferences = {"p": {"kind": "posterior", "priors": {"g": normal(0, 2)}}}
    parameters = {"few": POSITIVE, "many": {"value": 900, "min": 0}, "g": 0}
    text = str(explain(model(parameters, counted(1, "few"), counted(900, "many + g"), inferences=inferences)))
    assert "normal(0, 2)" in text
    assert [line.split()[2] for line in text.splitlines() if line.strip().startswith("flat prior")] == ["few"]
