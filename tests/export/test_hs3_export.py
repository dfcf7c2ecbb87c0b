import json
import os
import subprocess
from pathlib import Path

import pytest

import likespec
from exported_models import (
    SHAPES,
    assert_same_nll,
    binned_peak,
    identifier,
    mixed_channels,
    partitions,
    peak,
    random_points,
    random_templates,
    reloaded,
    templates_with_formulas,
    two_observables,
)
from likespec.export import to_hs3


def with_variation(**changes):
    model = random_templates(0)
    model["channels"]["sr"]["signal"]["new"]["systematics"]["b"]["shape"] |= changes
    return model


MODELS = {
    **{name: peak(name) for name in SHAPES},
    **{f"templates_{seed}": random_templates(seed) for seed in range(2)},
    "negative_bins": with_variation(down=[-9, 20, 20]),
    "formulas": templates_with_formulas(),
    "two_observables": two_observables(),
    "mixed_channels": mixed_channels(),
    "partitions": partitions(),
    "binned_peak": binned_peak(),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_round_trip_keeps_the_likelihood(name, tmp_path):
    copy = reloaded(to_hs3(MODELS[name]), tmp_path / "model.json")
    assert_same_nll(likespec.load(MODELS[name]), copy, identifier, tolerance=1e-9)


def without_idle(model):
    """ROOT leaves out the constraint term of a nuisance that nothing else depends on."""
    return model | {"nuisances": {name: entry for name, entry in model["nuisances"].items() if name != "idle"}}


@pytest.fixture(scope="module")
def answers_of_root(tmp_path_factory):
    if not (python := os.environ.get("LIKESPEC_ROOT_PYTHON")):
        pytest.skip("LIKESPEC_ROOT_PYTHON names no interpreter with ROOT")
    folder, request = tmp_path_factory.mktemp("root"), {}
    for name in MODELS:
        model = without_idle(MODELS[name])
        (path,) = to_hs3(model).write(folder / f"{name}.json")
        points = random_points(likespec.load(model))
        request[name] = str(path), [{identifier(key): value for key, value in point.items()} for point in points]
    (folder / "request").write_text(json.dumps(request))
    script = Path(__file__).with_name("fit_in_root.py")
    subprocess.run([python, script, folder / "request", folder / "answers"], check=True, timeout=300)
    return json.loads((folder / "answers").read_text())


@pytest.mark.parametrize("name", MODELS)
def test_root_finds_the_same_likelihood_and_best_fit(name, answers_of_root):
    analysis, answer = likespec.load(without_idle(MODELS[name])), answers_of_root[name]
    assert "error" not in answer, answer
    ours = [analysis.nll(point) for point in random_points(analysis)]
    assert [level - answer["nll"][0] for level in answer["nll"]] == pytest.approx([v - ours[0] for v in ours], abs=1e-5)
    best = {identifier(key): estimate for key, estimate in analysis.fit().parameters.items()}
    assert answer["best"].keys() == set(map(identifier, random_points(analysis)[0]))
    for key, value in answer["best"].items():
        assert value == pytest.approx(best[key].value, abs=0.01 * best[key].error), key


def test_binned_shapes_are_integrated_over_their_bins():
    content = to_hs3(binned_peak()).content
    wrappers = [entry for entry in content["distributions"] if entry["type"] == "binsampling_dist"]
    assert [entry["observable"] for entry in wrappers] == [data["axes"][0]["name"] for data in content["data"]]
    assert len({entry["observable"] for entry in wrappers}) == 2


def test_names_become_distinct_identifiers(tmp_path):
    channel = {"kind": "counting", "data": 9, "signal": {"a b": {"yield": "3 * `k-1`"}, "a-b": {"yield": "k_1 ** 2"}}}
    model = {"likespec": 1, "parameters": {"k-1": 1, "k_1": 2}, "channels": {"2 jets": channel}}
    conversion = to_hs3(model)
    assert conversion.notes == ("'k-1': names become identifiers, such as 'k_1_'",)
    copy = reloaded(conversion, tmp_path / "model.json")
    assert_same_nll(likespec.load(model), copy, {"k-1": "k_1_", "k_1": "k_1"}.get)


def with_shape(shape):
    model = peak()
    model["channels"]["events"]["signal"]["peak"]["shape"] = shape
    return model


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (with_shape({"voigt": {"mean": "p", "width": 1, "sigma": 1}}), "the shape 'voigt'"),
        (with_shape({"formula": "1 + integral(exp(-t * t / p), t, 0, x)"}), "'integral' in a formula"),
        (peak(fit_ranges=[[1, 4], [5, 10]]), "the 'fit_ranges' of 'events'"),
        (peak(blind=True), "'events' is blind"),
        (peak(kind="binned", bins=[2, 5, 10], data=[9, 8]), "only a part of the range"),
        (with_variation(interpolation="code0"), "code0 of 'b' .*; with --approximate-interpolation"),
    ],
)
def test_what_cannot_be_expressed_is_refused(model, words):
    with pytest.raises(likespec.InputError, match=words):
        to_hs3(model)


def test_a_bin_may_stay_negative_unless_the_floor_of_root_is_accepted(tmp_path):
    model = MODELS["negative_bins"]
    original, exact = likespec.load(model), reloaded(to_hs3(model), tmp_path / "exact.json")
    assert exact.nll({"b": -1.5}) == pytest.approx(original.nll({"b": -1.5}), rel=1e-12)
    conversion = to_hs3(model, approximate_interpolation=True)
    assert any("ROOT holds a morphed bin at 0" in note for note in conversion.notes)
    floored = with_variation(down=[-9, 20, 20])
    floored["channels"]["sr"]["signal"]["new"]["floor"] = 0
    copy = reloaded(conversion, tmp_path / "floored.json")
    assert copy.nll({"b": -1.5}) == pytest.approx(likespec.load(floored).nll({"b": -1.5}), rel=1e-12)
