import copy
import gzip
import json
import math

import numpy as np
import pyhf
import pytest

import likespec
from likespec.io.pyhf.workspace import is_workspace, workspace_document
from likespec.problems import InputError, Place

PLACE = Place("w.json")
LUMI = {"name": "lumi", "inits": [1.0], "bounds": [[0.9, 1.1]], "auxdata": [1.01], "sigmas": [0.02]}


def modifier(kind, name, data=None):
    return {"name": name, "type": kind, "data": data}


def sample(name, data, *modifiers):
    return {"name": name, "data": data, "modifiers": list(modifiers)}


def workspace(*modifiers, settings=(), nominal=(50.0, 20.0), second=None):
    """A signal and a background with the modifiers in channel 'sr', and the samples `second` in channel 'cr'."""
    signal = sample("sig", [5.0, 8.0], modifier("normfactor", "mu"))
    channels = {"sr": [signal, sample("bkg", list(nominal), *modifiers)]} | ({"cr": second} if second else {})
    return {
        "channels": [{"name": name, "samples": samples} for name, samples in channels.items()],
        "observations": [{"name": name, "data": [31.5] * len(parts[0]["data"])} for name, parts in channels.items()],
        "measurements": [{"name": "fit", "config": {"poi": "mu", "parameters": list(settings)}}],
        "version": "1.0.0",
    }


NORMSYS = modifier("normsys", "JES-1", {"hi": 1.2, "lo": 0.7})
HISTOSYS = modifier("histosys", "JES-1", {"hi_data": [55.0, 21.0], "lo_data": [47.0, 22.0]})
SHAPESYS = modifier("shapesys", "mc", [5.0, 4.0])
STATERROR = modifier("staterror", "stat", [3.0, 2.0])
SHAPEFACTOR = modifier("shapefactor", "free")

MODELS = {
    "normfactor": workspace(modifier("normfactor", "not"), modifier("normfactor", "k.factor 2")),
    "lumi": workspace(modifier("lumi", "lumi"), settings=[LUMI]),
    "normsys and histosys": workspace(NORMSYS, HISTOSYS),
    "moved alpha": workspace(NORMSYS, settings=[{"name": "JES-1", "auxdata": [0.3], "inits": [0.1]}]),
    "no effect": workspace(modifier("normsys", "idle", {"hi": 1, "lo": 1.0})),
    "shapefactor": workspace(SHAPEFACTOR, second=[sample("b", [9.0, 7.0], SHAPEFACTOR)]),
    "shapesys": workspace(SHAPESYS),
    "shapesys factors": workspace(SHAPESYS, settings=[{"name": "mc", "factors": [30.0, 40.5]}]),
    "shapesys auxdata": workspace(SHAPESYS, settings=[{"name": "mc", "auxdata": [90.0, 0.0]}]),
    "empty bins": workspace(modifier("shapesys", "mc", [5.0, 4.0]), STATERROR, nominal=(0.0, 20.0)),
    "zero errors": workspace(modifier("shapesys", "mc", [0, 4.0]), modifier("staterror", "stat", [3.0, 0])),
    "one bin": workspace(second=[sample("b", [9.0], modifier("shapesys", "a", [1]), modifier("staterror", "s", [1]))]),
    "pooled staterror": workspace(
        second=[sample("a", [10.0, 30.0], STATERROR), sample("b", [5.0, 0.0], STATERROR), sample("c", [7.0, 7.0])]
    ),
    "staterror sigmas": workspace(STATERROR, settings=[{"name": "stat", "sigmas": [0.3, 0.1], "fixed": True}]),
    "staterror in two channels": workspace(
        STATERROR, second=[sample("bkg", [10.0, 20.0, 40.0], modifier("staterror", "stat", [1.0, 1.0, 1.0]))]
    ),
}


def assert_same_likelihood(path, content):
    reference = pyhf.Workspace(content, validate=False)
    model = reference.model(validate=False)
    config, data, analysis = model.config, reference.data(model), likespec.load(path)
    lower, upper = np.transpose(config.suggested_bounds())
    start = np.array(config.suggested_init())
    rng, compared = np.random.default_rng(7), 0
    for width in (0.0, 0.03, 0.1, 0.3):
        # Only the alphas start at 0. They go further, to reach both sides of the interpolation.
        point = np.clip(start + width * np.where(start == 0, 4, 0.5) * rng.uniform(-1, 1, len(start)), lower, upper)
        point = np.where(config.suggested_fixed(), start, point)
        with np.errstate(all="ignore"):
            expected = -model.logpdf(point, data)[0]
        if math.isfinite(expected):
            values = dict(zip(config.par_names, point.tolist(), strict=True))
            assert analysis.nll(values) == pytest.approx(expected, rel=1e-9)
            compared += 1
    assert compared >= 3


@pytest.mark.parametrize("content", MODELS.values(), ids=MODELS)
def test_likelihood_equals_pyhf(tmp_path, content):
    (tmp_path / "w.json").write_text(json.dumps(content))
    assert_same_likelihood(tmp_path / "w.json", content)


def test_published_likelihoods_equal_pyhf(shared_data):
    paths = sorted([*shared_data.glob("histfactory/*.json*"), *shared_data.glob("hs3/*_hifa.json")])
    assert paths
    for path in paths:
        raw = path.read_bytes()
        assert_same_likelihood(path, json.loads(gzip.decompress(raw) if path.suffix == ".gz" else raw))


def test_whole_document():
    content = workspace(NORMSYS, HISTOSYS, SHAPESYS, modifier("normfactor", "not"), modifier("lumi", "lumi"))
    content["measurements"][0]["config"]["parameters"] = [LUMI, {"name": "not", "bounds": [[0, 10]]}, {"name": "old"}]
    untouched = copy.deepcopy(content)
    variations = {"norm": {"up": 1.2, "down": 0.7}, "shape": {"up": [55, 21], "down": [47, 22]}}
    background = {"template": [50, 20], "scale": "`not` * lumi * mc", "systematics": {"JES-1": variations}}
    assert workspace_document(content, PLACE) == {
        "poi": "mu",
        "parameters": {"mu": {"value": 1, "min": 0}, "not": {"value": 1, "min": 0, "max": 10}},
        "nuisances": {
            "JES-1": {"normal": {"mean": 0, "sigma": 1}, "value": 0, "min": -5, "max": 5},
            "lumi": {"normal": {"mean": 1.01, "sigma": 0.02}, "value": 1, "min": 0.9, "max": 1.1},
            "mc": {"poisson": {"count": [100, 25]}, "value": [1, 1], "min": 1e-10, "max": 10},
        },
        "channels": {
            "sr": {
                "kind": "binned",
                "data": [31.5, 31.5],
                "signal": {"sig": {"template": [5, 8], "scale": "mu"}},
                "background": {"bkg": background},
            }
        },
    }
    assert content == untouched


def test_empty_bins_keep_a_fixed_factor():
    nuisances = workspace_document(MODELS["empty bins"], PLACE)["nuisances"]
    assert (nuisances["mc"]["poisson"], nuisances["mc"]["fixed"]) == ({"count": [1, 25]}, [True, False])
    assert (nuisances["stat"]["normal"]["sigma"], nuisances["stat"]["fixed"]) == ([1, 0.1], [True, False])


def test_staterror_entries_follow_the_channel_names():
    document = workspace_document(MODELS["staterror in two channels"], PLACE)
    assert document["nuisances"]["stat"]["normal"]["sigma"] == pytest.approx([0.1, 0.05, 0.025, 0.06, 0.1])
    scales = {name: channel["background"]["bkg"]["scale"] for name, channel in document["channels"].items()}
    assert scales == {"cr": "stat[0:3]", "sr": "stat[3:5]"}


def test_variation_without_effect_keeps_only_its_nuisance():
    document = workspace_document(MODELS["no effect"], PLACE)
    assert list(document["nuisances"]) == ["idle"]
    assert document["channels"]["sr"]["background"]["bkg"] == {"template": [50, 20]}


def test_choice_of_measurement():
    content = workspace(modifier("normfactor", "k"))
    content["measurements"].append({"name": "other", "config": {"poi": "k", "parameters": []}})
    assert list(workspace_document(content, PLACE, "other")["channels"]["sr"]["signal"]) == ["bkg"]
    with pytest.raises(InputError, match="did you mean 'other'"):
        workspace_document(content, PLACE, "othr")


def test_background_only_workspace_has_no_poi():
    content = workspace(NORMSYS)
    del content["channels"][0]["samples"][0]
    assert "poi" not in workspace_document(content, PLACE)


@pytest.mark.parametrize("typed", ["mu.", " mu ", "\uff2d\uff35"])
def test_a_poi_with_stray_characters_is_not_taken_for_a_missing_signal(typed):
    content = workspace(NORMSYS)
    content["measurements"][0]["config"]["poi"] = typed
    with pytest.raises(InputError, match="no modifier is named like the POI"):
        workspace_document(content, PLACE)


def test_is_workspace():
    assert [is_workspace(content) for content in (workspace(), {"channels": {}}, [])] == [True, False, False]


ON_BACKGROUND = "channel 'sr', sample 'bkg', modifier "
FAULTS = [
    (workspace(modifier("normsis", "a")), ON_BACKGROUND + "'a'", "did you mean 'normsys'"),
    (workspace(modifier("normsys", "a", {"hi": 1.1, "lo": 0})), ON_BACKGROUND + "'a'", "above 0"),
    (workspace(modifier("normsys", "a", {"hi": 1.1})), ON_BACKGROUND + "'a'", "lacks 'lo'"),
    (workspace(modifier("histosys", "a", {"hi_data": [1], "lo_data": [1]})), ON_BACKGROUND + "'a'", "length 1"),
    (workspace(modifier("staterror", "a", [1, True])), ON_BACKGROUND + "'a'", "not true"),
    (workspace(modifier("shapesys", "a", [1, math.inf])), ON_BACKGROUND + "'a'", "finite"),
    (workspace(modifier("normfactor", "a", [1])), ON_BACKGROUND + "'a'", "null"),
    (workspace(modifier("lumi", "a")), ON_BACKGROUND + "'a'", "named 'lumi'"),
    (workspace(NORMSYS, NORMSYS), ON_BACKGROUND + "'JES-1'", "twice"),
    (workspace(modifier("shapefactor", "JES-1"), NORMSYS), ON_BACKGROUND + "'JES-1'", "both"),
    (workspace(SHAPESYS, second=[sample("b", [1, 1], SHAPESYS)]), "channel 'cr', sample 'b', modifier 'mc'", "one"),
    (
        workspace(SHAPEFACTOR, second=[sample("b", [1], SHAPEFACTOR)]),
        "channel 'cr', sample 'b', modifier 'free'",
        "bins",
    ),
    (workspace(nominal=[1.0]), "channel 'sr', sample 'bkg'", "has 2 bins"),
    (workspace(second=[sample("b", [1])] * 2), "channel 'cr'", "'b' is listed twice"),
    (workspace(modifier("lumi", "lumi")), "measurement 'fit', parameter 'lumi'", "no defaults"),
    (workspace(settings=[{"name": "mu", "sigmas": [1]}]), "measurement 'fit', parameter 'mu'", "'sigmas'"),
    (workspace(settings=[{"name": "mu", "bounds": [[2, 3]]}]), "measurement 'fit', parameter 'mu'", "outside"),
    (workspace(settings=[{"name": "mu"}] * 2), "measurement 'fit'", "twice"),
    (
        workspace() | {"measurements": [{"name": "a", "config": {"poi": "Mu", "parameters": []}}]},
        "measurement 'a'",
        "'mu'",
    ),
    (workspace() | {"observations": [{"name": "SR", "data": [1, 1]}]}, "channel 'sr'", "no observation"),
    (workspace() | {"observations": [{"name": "sr", "data": [1, -1]}]}, "channel 'sr'", "negative"),
    (workspace() | {"version": "2.0.0"}, None, "not supported"),
]


@pytest.mark.parametrize(("content", "within", "cause"), FAULTS)
def test_faults_are_located(content, within, cause):
    with pytest.raises(InputError, match=cause) as caught:
        workspace_document(content, PLACE)
    assert [problem.place for problem in caught.value.problems] == [Place("w.json", within=within)]


def test_all_faults_in_one_pass():
    with pytest.raises(InputError) as caught:
        workspace_document(workspace(modifier("x", "a"), modifier("y", "b"), second=[sample("c", ["1"])]), PLACE)
    assert len(caught.value.problems) == 3


def slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def test_a_value_of_the_wrong_type_is_refused_anywhere():
    modifiers = (NORMSYS, HISTOSYS, SHAPESYS, STATERROR, SHAPEFACTOR, modifier("lumi", "lumi"))
    content = copy.deepcopy(workspace(*modifiers, settings=[LUMI]))
    for container, key in slots(content):
        original = container[key]
        for junk in (True, [[]], {"?": 1}, 10**400):
            container[key] = junk
            with pytest.raises(InputError):
                workspace_document(content, PLACE)
        container[key] = original
