"""Weighted bins may be negative, and made-up data keep the size of a channel's weights."""

import json
import math

import numpy as np
import pytest
import uproot
from uproot.writing.identify import to_TAxis, to_TH1x

import likespec
from likespec.cli.main import main
from likespec.problems import InferenceError, InputError
from small_specs import one_channel

X = {"x": {"range": [0, 2]}}
KINDS = [{"kind": "binned", "bins": 2}, {"kind": "unbinned"}]
HALVES = {
    "low": {"yield": "a", "shape": {"histogram": {"contents": [1, 0], "edges": [0, 1, 2]}}},
    "high": {"yield": "b", "shape": {"histogram": {"contents": [0, 1], "edges": [0, 1, 2]}}},
}


def written(folder, kind, weights, **more):
    """Two yields, each measured by the 500 events of one half of the range."""
    x = np.r_[np.linspace(0.001, 0.999, 500), np.linspace(1.001, 1.999, 500)]
    np.savetxt(folder / "x.csv", np.c_[x, np.repeat(weights, 500)], delimiter=",", header="x,w", comments="")
    channel = {**kind, "observable": "x", "data": {"file": "x.csv", "weight": "w"}, "signal": HALVES, **more}
    spec = {"likespec": 1, "observables": X, "parameters": {"a": 4000, "b": 9000}, "channels": {"c": channel}}
    (folder / "spec.yaml").write_text(json.dumps(spec))
    return folder / "spec.yaml"


def errors(fit):
    return [fit.parameters[name].error for name in "ab"]


def two_bins(weights, signal, parameters, **more):
    data = {"columns": {"x": [0.5, 0.5, 1.5], "w": weights}, "weight": "w"}
    channel = {"kind": "binned", "observable": "x", "bins": 2, "data": data, "signal": signal, **more}
    return one_channel(channel, parameters, observables=X)


def test_a_bin_may_sum_to_less_than_zero():
    fit = two_bins([4, 6, -2], {"s": {"template": [0.9, 0.1], "scale": "n"}}, {"n": 5}).fit()
    assert (fit.parameters["n"].value, fit.parameters["n"].error) == pytest.approx((8, math.sqrt(56)))
    assert fit.nll == pytest.approx(8 - 10 * math.log(7.2) + 2 * math.log(0.8) + math.lgamma(11))


def test_a_negative_bin_with_a_yield_of_its_own_has_no_best_fit():
    signal = {"s": {"template": [1, 0], "scale": "a"}, "t": {"template": [0, 1], "scale": "b"}}
    with pytest.raises(InferenceError):
        two_bins([4, 6, -2], signal, {"a": 5, "b": 1}).fit()


@pytest.mark.parametrize("kind", KINDS)
def test_asimov_data_keep_weights_that_vary_along_the_observable(tmp_path, kind):
    fit = likespec.load(written(tmp_path, kind, [2, 10])).fit(data={"asimov": {}})
    assert errors(fit) == pytest.approx(np.sqrt([2 * 4000, 10 * 9000]), rel=2e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_blind_channel_takes_the_size_of_its_weights_from_the_spec(tmp_path, kind):
    analysis = likespec.load(written(tmp_path, kind, [3, 7], blind=True, data={"file": "x.csv", "weight": 10}))
    assert errors(analysis.fit()) == pytest.approx(np.sqrt([10 * 4000, 10 * 9000]), rel=1e-3)
    assert analysis.spec.blind_files == (tmp_path / "x.csv",)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weight", ["w", "2 * w", 0, -1])
def test_the_weights_of_blind_events_are_not_read(tmp_path, kind, weight):
    with pytest.raises(InputError, match=r"spec.yaml:1:\d+: .* weights are not read; .* Σw²/Σw as a number"):
        likespec.load(written(tmp_path, kind, [3, 7], blind=True, data={"file": "x.csv", "weight": weight}))


def stored(folder, contents, variances, channel=None, **source):
    """A flat model of a ROOT histogram in single precision, whose Sumw2 holds `variances`."""
    axis, size = to_TAxis("xaxis", "", len(contents), 0, 2), len(contents)
    with uproot.recreate(folder / "h.root") as file:
        file["h"] = to_TH1x(None, "", np.float32([0, *contents, 0]), 1, 1, 1, 1, 1, np.r_[0.0, variances, 0], axis)
    data = {"file": str(folder / "h.root"), "name": "h", **source}
    channel = channel or {"kind": "binned", "signal": {"s": {"template": [1 / size] * size, "scale": "n"}}}
    return one_channel({**channel, "data": data}, {"n": 50}, observables=X)


@pytest.mark.parametrize(
    ("contents", "variances", "source", "variance"),
    [
        ([30, 50], [90, 110], {}, 200),
        ([30, -5], [90, 110], {}, 200),
        ([30, 50], [90, 110], {"weight": 1}, None),
        ([30.1, 50.7], [30.1, 50.7], {}, None),
        ([30.1, 50.7], [0, 0], {}, None),
    ],
)
def test_a_root_histogram_is_weighted_if_its_variances_say_so(tmp_path, contents, variances, source, variance):
    fit = stored(tmp_path, contents, variances, **source).fit()
    total = sum(contents)
    assert (fit.parameters["n"].value, fit.parameters["n"].error ** 2) == pytest.approx(
        (total, variance or total), rel=1e-4
    )
    assert any("weighted" in note for note in fit.notes) == bool(variance)


def test_hidden_bins_do_not_make_a_histogram_weighted(tmp_path):
    signal = {"s": {"yield": "n", "shape": "uniform"}}
    channel = {"kind": "binned", "observable": "x", "fit_ranges": [[0, 1]], "signal": signal}
    assert stored(tmp_path, [30, 50], [30, 110], channel).fit().deviance == pytest.approx(0, abs=1e-6)


def test_a_count_cannot_be_weighted(tmp_path):
    with pytest.raises(InputError, match="holds weighted events"):
        stored(tmp_path, [30], [90], {"kind": "counting", "signal": {"s": {"yield": "n"}}})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weights", [[1, 1], [2, 10]])
@pytest.mark.parametrize(("option", "tolerance"), [("--asimov", 2e-3), ("--seed=3", 0.06)])
def test_generated_data_keep_the_weights(tmp_path, kind, weights, option, tolerance):
    spec = written(tmp_path, kind, weights)
    assert main(["generate", str(spec), option, "-o", str(tmp_path / "made")]) == 0
    fit = likespec.load(spec, data=tmp_path / "made").fit()
    assert errors(fit) == pytest.approx(np.sqrt(np.multiply(weights, [4000, 9000])), rel=tolerance)
    assert [fit.parameters[name].value for name in "ab"] == pytest.approx([4000, 9000], rel=2 * tolerance)
