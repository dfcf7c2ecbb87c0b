"""What must hold for any model, tried on seeded random ones of every kind of channel."""

from functools import cache

import numpy as np
import pytest

import likespec
from likespec.fit.minimize import minimize
from likespec.fit.objective import Objective
from small_specs import search

KINDS = ("counting", "templates", "histogram", "unbinned", "gaussian", "binomial")
SEEDS = (0, 1)
TRUTH = {"mu": 1.3, "level": 1.1, "tilt": 0.4}
ROWS = 8

every_model = pytest.mark.parametrize(("kind", "seed"), [(kind, seed) for kind in KINDS for seed in SEEDS])


def counting(rng, parts, x_unit):
    signal, background = rng.uniform(5, 20), rng.uniform(30, 200)
    counts = rng.poisson(background + signal, ROWS)
    channels = [
        {
            "kind": "counting",
            "data": counts[part].tolist(),
            "signal": {"new": {"yield": f"{signal} * MU", "systematics": {"eff": "10%"}}},
            "background": {"a": {"yield": f"{background / 2} * LEVEL"}, "b": {"yield": f"{background / 2} * LEVEL"}},
        }
        for part in parts
    ]
    for count, rate in zip(rng.poisson([400, 600]).tolist(), ("400 * LEVEL", "600 * exp(TILT) * LEVEL"), strict=True):
        channels.append({"kind": "counting", "data": count, "background": {"a": {"yield": rate}}})
    return channels


def templates(rng, parts, x_unit):
    signal, first, second = rng.exponential([[4], [60], [30]], (3, ROWS)) + 1
    counts, shift = rng.poisson(signal + first + second), rng.normal(0, 0.06, ROWS)
    return [
        {
            "kind": "binned",
            "data": counts[part].tolist(),
            "signal": {"new": {"template": signal[part].tolist(), "scale": "MU"}},
            "background": {
                "a": {"template": first[part].tolist(), "scale": "LEVEL", "errors": (0.03 * first[part]).tolist()},
                "b": {
                    "template": second[part].tolist(),
                    "scale": "exp(TILT)",
                    "systematics": {
                        "eff": {
                            "norm": {"up": 1.1, "down": 0.93},
                            "shape": {
                                "up": (second * (1 + shift))[part].tolist(),
                                "down": (second * (1 - 0.8 * shift))[part].tolist(),
                            },
                        }
                    },
                },
            },
        }
        for part in parts
    ]


def spectrum(rng, x_unit, share=1.0):
    events = np.concatenate([rng.normal(4, 0.5, 12), rng.uniform(0, 10, 250)]) * x_unit
    peak = {"normal": {"mean": 4 * x_unit, "sigma": f"{0.5 * x_unit} * 1.1**eff"}}
    fall = {"exponential": {"slope": f"TILT / {10 * x_unit}"}}
    return events, {
        "observable": "x",
        "signal": {"new": {"yield": f"{12 * share} * MU", "shape": peak}},
        "background": {
            "a": {"yield": f"{200 * share} * LEVEL", "shape": fall},
            "b": {"yield": 50 * share, "shape": "uniform"},
        },
    }


def histogram(rng, parts, x_unit):
    events, model = spectrum(rng, x_unit)
    edges = np.linspace(0, 10, ROWS + 1) * x_unit
    counts = np.histogram(events, edges)[0].tolist()
    ranges = [{"fit_ranges": [edges[[part[0], part[-1] + 1]].tolist()]} for part in parts]
    return [{"kind": "binned", "bins": edges.tolist(), "data": counts, **model, **own} for own in ranges]


def unbinned(rng, parts, x_unit):
    events, model = spectrum(rng, x_unit, 1 / len(parts))
    return [{"kind": "unbinned", "data": own.tolist(), **model} for own in np.array_split(events, len(parts))]


def gaussian(rng, parts, x_unit):
    x, sigma = np.linspace(0, 1, ROWS), rng.uniform(0.05, 0.1, ROWS)
    table = {"t": x * x_unit, "y": rng.normal(1 + 0.1 * np.sin(9 * x), sigma) * x_unit, "s": sigma * x_unit}
    model = f"{x_unit} * (LEVEL * exp(TILT * t / {x_unit}) + 0.1 * MU * 1.1**eff * sin(9 * t / {x_unit}))"
    return [
        {"kind": "gaussian", "data": rows(table, part), "measured": "y", "sigma": "s", "model": model} for part in parts
    ]


def binomial(rng, parts, x_unit):
    x, trials = np.linspace(-1, 1, ROWS), rng.integers(200, 600, ROWS)
    table = {"t": x * x_unit, "n": trials, "k": rng.binomial(trials, 1 / (1 + np.exp(1 - 0.2 * np.cos(5 * x))))}
    model = f"1 / (1 + exp(LEVEL + TILT * t / {x_unit} - 0.2 * MU * 1.1**eff * cos(5 * t / {x_unit})))"
    return [
        {"kind": "binomial", "data": rows(table, part), "passed": "k", "trials": "n", "model": model} for part in parts
    ]


def rows(table, part):
    return {"columns": {name: column[part].tolist() for name, column in table.items()}}


def reversed_order(mapping):
    return {key: reversed_order(own) if isinstance(own, dict) else own for key, own in reversed(mapping.items())}


def model(kind, seed, pieces=1, unit=1.0, x_unit=1.0, signal=1.0, start=1.0, **more):
    """`unit` scales the parameters, `x_unit` what is measured and `signal` the signal. `start` is that of 'mu'."""
    channels = globals()[kind](np.random.default_rng([5, seed]), np.array_split(np.arange(ROWS), pieces), x_unit)
    return {
        "likespec": 1,
        "poi": "mu",
        "observables": {"x": {"range": [0, 10 * x_unit]}},
        "parameters": {"mu": start * unit, "level": unit, "tilt": 0},
        "nuisances": {"eff": "normal"},
        "define": {"MU": f"{signal} * mu / {unit}", "LEVEL": f"level / {unit}", "TILT": f"tilt / {unit}"},
        "channels": {f"part{number}": channel for number, channel in enumerate(channels)},
        **more,
    }


def answers(spec):
    """The best value and its error, an interval, and the observed and expected limits."""
    inferences = {"fit": {"kind": "fit"}} | {k: {"kind": k, "method": "asymptotic"} for k in ("interval", "limit")}
    results = likespec.load({**spec, "inferences": inferences}).run()
    assert [getattr(results[name], "reason", None) for name in inferences] == [None] * 3
    best, interval, limit = results["fit"].parameters["mu"], results["interval"], results["limit"]
    return np.array([best.value, best.error, interval.lower, interval.upper, limit.observed, *limit.expected])


@cache
def plain(kind, seed):
    return answers(model(kind, seed))


def assert_same(found, kind, seed, tolerance=5e-4):
    expected = plain(kind, seed)
    assert found == pytest.approx(expected, abs=tolerance * expected[1])


@every_model
def test_order_does_not_matter(kind, seed):
    assert_same(answers(reversed_order(model(kind, seed, pieces=2))), kind, seed)


@every_model
def test_splitting_a_channel_does_not_matter(kind, seed):
    assert_same(answers(model(kind, seed, pieces=4)), kind, seed)


@every_model
@pytest.mark.parametrize(("unit", "start"), [(1e-9, 0), (1e9, 0), (1e-9, 1), (1e9, 1)])
def test_units_of_parameters_do_not_matter(kind, seed, unit, start):
    assert_same(answers(model(kind, seed, unit=unit, start=start)) / unit, kind, seed)


@pytest.mark.parametrize("kind", KINDS[2:])
@pytest.mark.parametrize("x_unit", [1e-9, 1e9])
def test_units_of_observables_do_not_matter(kind, x_unit):
    assert_same(answers(model(kind, 0, x_unit=x_unit)), kind, 0)


@every_model
def test_asimov_data_return_the_truth(kind, seed):
    analysis = likespec.load(model(kind, seed))
    likelihood = analysis.likelihood()
    table = likelihood.parameters
    truth = table.replaced(table.start, TRUTH)
    # An analysis starts such a fit at the truth, which would prove little.
    objective = Objective(likelihood, likelihood.asimov(truth), ~table.fixed, table.lower, table.upper)
    assert minimize(objective, table.start).best.point == pytest.approx(truth, abs=1e-4)
    assert analysis.fit(data={"asimov": TRUTH}).parameters["mu"].value == pytest.approx(TRUTH["mu"], abs=1e-4)


@every_model
def test_newton_and_minuit_agree(kind, seed):
    assert_same(answers(model(kind, seed, minimizer="minuit")), kind, seed, 3e-3)


@every_model
@pytest.mark.parametrize("signal", [1e-6, 1e6])
def test_limits_scale_inversely_with_the_signal(kind, seed, signal):
    assert_same(answers(model(kind, seed, signal=signal)) * signal, kind, seed)


@pytest.mark.parametrize("background", [{"template": [0.5, 2]}, {"template": [3, 2], "systematics": {"eff": "20%"}}])
def test_default_limits_at_low_counts_scale_inversely_with_the_signal(background):
    limits = []
    for signal in (1, 1e-6, 1e6):
        analysis = search([2 * signal, signal], background, [1, 3], nuisances={"eff": "normal"})
        found = analysis.limit(toys=1000)
        assert found.method != "asymptotic"
        limits.append(signal * np.array([found.observed, *found.expected]))
    assert limits[1:] == [pytest.approx(limits[0], rel=0.01)] * 2
