"""Goodness of fit of events: uniform p-values for a right model, and small ones for each way of being wrong."""

import numpy as np
import pytest
from scipy import stats

import likespec
from likespec.problems import InferenceError

DECAY = {"exponential": {"slope": "-1 / tau"}}
PLANE = {"product": {"x": DECAY, "y": DECAY}}


def analysis(columns, shape=DECAY, events=None, copies=1, **others):
    component = {"shape": shape} | ({} if events is None else {"yield": events})
    channel = {"kind": "unbinned", "observable": list(columns), "data": {"columns": columns}}
    channel |= {"extended": events is not None, "signal": {"all": component}}
    return likespec.load(
        {
            "likespec": 1,
            "observables": {name: {"range": [0, 60]} for name in columns},
            "parameters": {"tau": {"value": 1.5, "min": 0.1}},
            "channels": {f"c{i}": channel for i in range(copies)} | others,
        }
    )


def decays(count, seed=1):
    return np.random.default_rng(seed).exponential(2, count)


def test_p_values_of_the_right_model_are_uniform():
    p_values = [analysis({"x": decays(100, seed)}).gof(toys=100, seed=seed).p_value for seed in range(25)]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("columns", "where"),
    [
        ({"x": np.random.default_rng(2).gamma(1.5, 1.3, 500)}, "slices of 'x'"),
        ({"x": np.append(decays(1000), np.linspace(2.97, 3.03, 40))}, "slices of 'x'"),
        ({"x": np.append(decays(1000), [25, 28, 30, 33, 35, 40])}, "slices of 'x'"),
        ({"x": decays(500), "y": np.where(np.arange(500) % 3, decays(500, 2), decays(500))}, "boxes"),
    ],
    ids=["shape", "narrow peak", "outliers", "correlation with right margins"],
)
def test_a_wrong_model(columns, where):
    found = analysis(columns, PLANE if "y" in columns else DECAY).gof(toys=300)
    assert (found.p_value < 0.02, found.method, found.dof) == (True, "toys", None)
    assert any(where in note for note in found.notes)


def test_a_right_model_in_two_observables():
    found = analysis({"x": decays(500), "y": decays(500, 2)}, PLANE).gof(toys=200)
    assert found.p_value > 0.05
    assert "toys" in found.plot()


@pytest.mark.parametrize(("events", "is_right"), [(200, True), (280, False)])
@pytest.mark.parametrize("copies", [1, 3])
def test_the_number_of_events_counts(events, is_right, copies):
    assert (analysis({"x": decays(200, 3)}, events=events, copies=copies).gof(toys=200).p_value > 0.02) == is_right


@pytest.mark.parametrize(("count", "is_right"), [(103, True), (150, False)])
def test_other_channels_count(count, is_right):
    other = {"kind": "counting", "data": count, "background": {"b": {"yield": 100}}}
    assert (analysis({"x": decays(200)}, other=other).gof(toys=200).p_value > 0.02) == is_right


@pytest.mark.parametrize(
    ("options", "words"), [({"method": "asymptotic"}, "toys"), ({"data": {"asimov": {}}}, "Asimov")]
)
def test_refusals(options, words):
    with pytest.raises(InferenceError, match=words):
        analysis({"x": decays(50)}).gof(**options)


def test_the_noise_of_simulated_events_is_no_misfit(tmp_path):
    """There are only twice as many simulated events as observed ones."""

    def p_value(seed):
        generator = np.random.default_rng(seed)
        np.savetxt(file := tmp_path / f"{seed}.csv", generator.random(800), header="x", comments="")
        channel = {"kind": "unbinned", "observable": "x", "extended": False, "normalise_on": {"file": str(file)}}
        channel |= {"data": generator.random(400), "signal": {"all": {"shape": {"formula": "exp(slope * x)"}}}}
        spec = {"likespec": 1, "observables": {"x": {"range": [0, 1]}}, "parameters": {"slope": 0.1}}
        return likespec.load(spec | {"channels": {"c": channel}}).gof(toys=100).p_value

    assert np.mean([p_value(seed) for seed in range(10)]) == pytest.approx(0.5, abs=0.27)
