"""Groups must give what their members give as separate terms."""

import pickle

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import likespec
from finite_differences import all_yields, hessians
from likespec.export.data_tables import data_tables
from likespec.model.channels.unbinned.group import EventGroup
from likespec.model.likelihood import Likelihood
from likespec.model.term import Order, Relaxation
from likespec.stats.toys import engine

PEAKS = [
    lambda i: {"normal": {"mean": "m", "sigma": f"width[{i}]"}},
    lambda i: {"normal": {"mean": 4.1 + 0.3 * i, "sigma": 0.7 + 0.13 * i}},
    lambda i: {"crystal_ball": {"mean": f"m + {0.1 + 0.1 * i}", "sigma": "width[0]", "alpha": 1.1 + i, "n": 3}},
]
CONTINUA = ["uniform", {"exponential": {"slope": "slope"}}, {"chebyshev": {"coefficients": ["slope"]}}]
SYSTEMATICS = [
    lambda i: {},
    lambda i: {"systematics": {f"eff[{i}]": f"{3 + i}%", "lumi": "2%"}},
    lambda i: {"systematics": {f"eff[{3 - i}]": {"norm": {"up": 1.2, "down": 0.9}}}},
]


def partitions(sizes, peak=0, continuum=1, systematics=1, **more):
    generator = np.random.default_rng(sum(sizes))
    channels = {
        f"part{i}": {
            "kind": "unbinned",
            "observable": "x",
            "data": np.append(generator.uniform(0, 10, size - size // 3), generator.normal(5, 0.7, size // 3)).tolist(),
            "signal": {"peak": {"yield": f"{1.5 + i} * s", "shape": PEAKS[peak](i), **SYSTEMATICS[systematics](i)}},
            "background": {"rest": {"yield": f"{2.5 + i} * b", "shape": CONTINUA[continuum]}},
            **more,
        }
        for i, size in enumerate(sizes)
    }
    return {
        "likespec": 1,
        "poi": "s",
        "observables": {"x": {"range": [0, 10]}},
        "parameters": {"s": 2, "b": 4, "m": 5, "slope": -0.1},
        "nuisances": {
            "lumi": "normal",
            "width": {"normal": {"mean": [0.6, 0.7, 0.8, 0.9], "sigma": 0.1}},
            "eff": {"normal": {"mean": [0, 0, 0, 0], "sigma": 1}},
        },
        "channels": channels,
    }


def both(document):
    """The parameters that a variant leaves unused are held by a channel of their own."""
    holder = {
        "kind": "counting",
        "data": 9,
        "background": {"all": {"yield": "m + b + slope + lumi + eff[0] + width[0]"}},
    }
    joined = likespec.load({**document, "channels": {**document["channels"], "holder": holder}}).model.whole
    assert [len(term.members()) for term in joined.terms if isinstance(term, EventGroup)] == [4]
    members = [member for term in joined.terms for member in term.members()]
    for member in members:
        if member.channels and document["channels"].get(member.channels[0], {}).get("blind"):
            member.observed = member.asimov(joined.parameters.start)
    return joined, Likelihood(joined.parameters, members)


@settings(max_examples=30, deadline=None, derandomize=True, phases=[Phase.generate])
@given(
    sizes=st.lists(st.sampled_from([0, 1, 7, 20]), min_size=4, max_size=4),
    variant=st.tuples(st.integers(0, 1), st.integers(0, 2), st.integers(0, 2)),
    more=st.sampled_from([{}, {"extended": False}, {"blind": True}, {"fit_ranges": [[0, 4], [4.5, 10]]}]),
)
def test_values_and_derivatives_are_those_of_the_members(sizes, variant, more):
    compare(*both(partitions([size + ("extended" in more) for size in sizes], *variant, **more)))


def test_shapes_with_branches():
    document = partitions([5, 9, 0, 3], peak=2)
    compare(*(pickle.loads(pickle.dumps(likelihood)) for likelihood in both(document)))


def compare(joined, apart):
    start = joined.parameters.start
    theta = start + 0.05 * np.random.default_rng(1).normal(size=(3, len(start)))
    theta[1:, joined.parameters.index["s"]] = -0.05, -40  # a dip, and a density below zero
    for data_of, barrier in (
        (lambda likelihood: likelihood.observed, 0),
        (lambda likelihood: likelihood.asimov(start), 0),
        (lambda likelihood: likelihood.sample(start, 3, np.random.default_rng(2)), 0),
        (lambda likelihood: likelihood.observed, 0.1),
    ):
        data, separate, relaxed = data_of(joined), data_of(apart), Relaxation(barrier)
        assert joined.constant(start, data) == pytest.approx(apart.constant(start, separate))
        for order in Order:
            found, expected = (
                joined.evaluate(theta, data, order, relaxed),
                apart.evaluate(theta, separate, order, relaxed),
            )
            assert found.value == pytest.approx(expected.value, rel=1e-11)
            valid = np.isfinite(expected.value)
            assert valid[0]
            np.testing.assert_allclose(found.gradient[valid], expected.gradient[valid], rtol=1e-9, atol=1e-9)
            np.testing.assert_allclose(hessians(found)[valid], hessians(expected)[valid], rtol=1e-9, atol=1e-9)
    found, expected = all_yields(joined, theta[0]), all_yields(apart, theta[0])
    assert found.labels == expected.labels
    np.testing.assert_allclose(found.values, expected.values, rtol=1e-12)
    np.testing.assert_allclose(found.jacobian, expected.jacobian, atol=1e-10)
    assert joined.faults(theta[2], joined.observed)[:1] == apart.faults(theta[2], apart.observed)[:1]


def test_inferences_and_generated_data_do_not_change(monkeypatch):
    def answers():
        document = partitions([30, 0, 21, 40])
        document["parameters"]["m"] = {"value": 5, "min": 0, "max": 10}  # each toy searches the range for the peak
        analysis = likespec.load(document)
        best, test = analysis.fit(), analysis.cls(at=3, method="toys", toys=100)
        likelihood = analysis.likelihood()
        toy = likelihood.sample(likelihood.parameters.start, 1, np.random.default_rng(3))
        numbers = [best.nll, best.parameters["m"].value, best.parameters["s"].error, test.observed]
        return numbers, data_tables(analysis.spec, likelihood, toy)

    monkeypatch.setattr(engine, "chunk_size", lambda *_: 128)  # which decides the random numbers
    numbers, tables = answers()
    monkeypatch.setattr("likespec.model.channels.kinds.unbinned.grouped", list)
    expected_numbers, expected_tables = answers()
    assert numbers == pytest.approx(expected_numbers, rel=1e-6)
    np.testing.assert_equal(tables, expected_tables)


def test_channels_of_another_form_stay_apart():
    document = partitions([5, 5, 5, 5])
    document["channels"]["part3"]["background"]["rest"]["shape"] = "uniform"
    terms = likespec.load(document).likelihood().terms
    assert [term.channels for term in terms if term.channels] == [("part0", "part1", "part2"), ("part3",)]


def test_a_peak_is_found_in_the_events_of_all_members():
    document = partitions([30, 30, 21, 40], continuum=0, systematics=0)
    document["parameters"] |= {"m": {"value": 0.5, "min": 0, "max": 10}, "s": {"value": 2, "min": 0}}
    assert likespec.load(document).fit().parameters["m"].value == pytest.approx(5, abs=0.4)
