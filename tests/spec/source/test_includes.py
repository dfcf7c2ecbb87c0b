import hashlib
import json
from pathlib import Path

import pytest

from likespec.documents import place_of
from likespec.problems import InputError, Place

NOWHERE = Place("nowhere")
MODEL = """
likespec: 1
title: Not brought along
poi: mu
tables: {parts: {file: parts.csv}}
parameters: {mu: {value: 1, min: 0, max: 9}}
nuisances: {lumi: normal, jes: {normal: {mean: 1, sigma: 2}, group: jets}}
correlations: [{between: [lumi, jes], rho: 0.5}]
channels:
  search: {kind: counting, data: {file: counts.csv}, signal: {s: {yield: mu}}}
inferences:
  best: {kind: fit}
"""
SIGNAL = {"name": "signal", "data": [3.0], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]}
WORKSPACE = {
    "version": "1.0.0",
    "channels": [
        {"name": "control", "samples": [{"name": "top", "data": [50.0], "modifiers": []}]},
        {"name": "search", "samples": [{"name": "top", "data": [5.0], "modifiers": []}]},
    ],
    "observations": [{"name": "control", "data": [48.0]}, {"name": "search", "data": [7.0]}],
    "measurements": [{"name": "main", "config": {"poi": "mu", "parameters": []}}],
}


@pytest.fixture
def model(write):
    write("models/model.yaml", MODEL)
    write("models/parts.csv", "id\n1\n2\n")


@pytest.mark.usefixtures("model")
def test_an_include_brings_its_model_poi_and_tables_but_not_its_inferences(load):
    documents = load("""
        include: [models/model.yaml]
        parameters:
          k$(p.id): {for: {p: parts}, value: 1}
    """)
    content = documents.document().content
    assert set(content) == {"likespec", "poi", "parameters", "nuisances", "correlations", "channels"}
    assert (content["poi"], list(content["parameters"]), documents.inferences) == ("mu", ["mu", "k1", "k2"], {})
    files = [Path(place_of(content["parameters"], name, NOWHERE).file) for name in ("mu", "k1")]
    assert files == [Path("models/model.yaml"), Path("spec.yaml")]


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("written", "name", "expected"),
    [
        ("parameters: {mu: {value: 2, min: -5}}", "mu", {"parameters": {"value": 2, "min": -5}}),
        ("parameters: {mu: {max: 50}}", "mu", {"parameters": {"value": 1, "min": 0, "max": 50}}),
        ("parameters: {lumi: 0.5}", "lumi", {"nuisances": {"normal": {"mean": 0, "sigma": 1}, "value": 0.5}}),
        (
            "parameters: {jes: {fixed: true}}",
            "jes",
            {"nuisances": {"normal": {"mean": 1, "sigma": 2}, "group": "jets", "fixed": True}},
        ),
        ("nuisances: {jes: normal}", "jes", {"nuisances": "normal"}),
        ("nuisances: {mu: normal}", "mu", {"nuisances": "normal"}),
        ("define: {mu: 2 * lumi}", "mu", {"define": "2 * lumi"}),
    ],
)
def test_redefinition(load, written, name, expected):
    content = load(f"include: [models/model.yaml]\n{written}").document().content
    sections = ("parameters", "nuisances", "define")
    assert {key: content[key][name] for key in sections if name in content.get(key, ())} == expected


@pytest.mark.usefixtures("model")
def test_includes_that_say_the_same_in_other_words_agree(load, write):
    write(
        "other.yaml",
        """
        likespec: 1
        parameters: {mu: {value: 1.0, max: 9, min: 0, fixed: false, label: strength}}
        nuisances: {lumi: {normal: {mean: 0, sigma: 1}, value: 0}}
        correlations: [{between: [lumi, jes], rho: 0.5}]
        """,
    )
    content = load("include: [models/model.yaml, other.yaml]").document().content
    assert (list(content["nuisances"]), len(content["correlations"])) == (["lumi", "jes"], 1)


@pytest.mark.parametrize(
    "entry",
    ["{for: {s: [NUMBER]}, normal: {mean: 0, sigma: s}}", "{normal: {mean: [0], covariance: {file: c.txt}}}"],
    ids=["other variables", "other folders"],
)
def test_includes_that_mean_different_things_by_the_same_words_disagree(load, write, entry):
    for number in "12":
        write(f"{number}/model.yaml", f"likespec: 1\nnuisances: {{a: {entry.replace('NUMBER', number)}}}")
    includes = "include: [1/model.yaml, 2/model.yaml]\n"
    with pytest.raises(InputError, match="define 'a' differently"):
        load(includes + "parameters: {a: {fixed: true}}")
    assert load(includes + "nuisances: {a: normal}").document().content["nuisances"] == {"a": "normal"}


@pytest.mark.usefixtures("model")
def test_merged_parts_that_a_sweep_does_not_touch_are_the_same_objects(load):
    documents = load("""
        include: [models/model.yaml]
        sweep: {top: [5, 6]}
        parameters: {lumi: {fixed: true}, mu: {max: top}}
    """)
    first, second = (documents.document(index).content for index in (0, 1))
    assert all(first[key] is second[key] for key in ("channels", "nuisances", "correlations"))
    assert [content["parameters"]["mu"].bindings for content in (first, second)] == [{"top": 5}, {"top": 6}]


def test_a_spec_may_be_json(load, write):
    write("spec.json", json.dumps({"likespec": 1, "parameters": {"mu": 1e-7}}, indent="\t"))
    assert load(Path("spec.json")).document().content["parameters"] == {"mu": 1e-7}


def test_a_workspace_given_directly_is_fitted_and_gets_a_limit(load, write):
    search = {"name": "search", "samples": [*WORKSPACE["channels"][1]["samples"], SIGNAL]}
    write("models/model.json", json.dumps(WORKSPACE | {"channels": [WORKSPACE["channels"][0], search]}))
    content = load(Path("models/model.json")).document().content
    assert content["inferences"] == {"fit": {"kind": "fit"}, "limit": {"kind": "limit"}}
    assert (content["poi"], list(content["channels"])) == ("mu", ["control", "search"])


def test_a_sweep_over_a_patchset(load, write):
    digest = hashlib.sha256(json.dumps(WORKSPACE, sort_keys=True).encode()).hexdigest()
    patches = [
        {
            "metadata": {"name": f"m{mass}", "values": [mass]},
            "patch": [{"op": "add", "path": "/channels/1/samples/0", "value": SIGNAL | {"data": [mass / 100]}}],
        }
        for mass in (300, 400)
    ]
    metadata = {"digests": {"sha256": digest}, "labels": ["mass"]}
    write("models/background.json", json.dumps(WORKSPACE))
    write("models/patches.json", json.dumps({"metadata": metadata, "patches": patches}))
    write(
        "models/spec.yaml",
        """
        likespec: 1
        sweep: {point: {patchset: patches.json}}
        include: [{file: background.json, patchset: patches.json, patch: $(point)}]
        """,
    )
    documents = load(Path("models/spec.yaml"))
    assert documents.points == [{"point": "m300", "point.mass": 300}, {"point": "m400", "point.mass": 400}]
    first, second = (documents.document(index).content["channels"] for index in (0, 1))
    assert list(second["search"]["signal"]["signal"]["template"]) == [4]
    assert first["control"]["background"]["top"] is second["control"]["background"]["top"]
