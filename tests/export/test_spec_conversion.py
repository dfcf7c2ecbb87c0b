import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import likespec
from exported_models import (
    assert_same_nll,
    peak,
    random_templates,
    reloaded,
    templates_with_formulas,
    two_observables,
)
from likespec.export import spec_file, to_hs3, to_pyhf, to_spec
from likespec.export.tidying import tidy_document
from likespec.export.yaml_text import yaml_text
from likespec.problems import Problems
from likespec.spec.source.yaml_reader import read_yaml

ODD_NAMES = [
    "NO",
    "1e3",
    "010",
    "$(x)",
    "a$(b",
    "a: b",
    "x,y",
    "#1",
    "<<",
    "~",
    "true",
    "2.5%",
    "for",
    "μ→ττ",
    " a",
    "*a",
]


def workspace(path, names=("a",), bins=2):
    def sample(name):
        modifiers = [
            {"name": f"{name}", "type": "normfactor", "data": None},
            {"name": f"{name}!", "type": "normsys", "data": {"hi": 1.1, "lo": 0.8}},
        ]
        return {"name": f"`{name}`", "data": [3.25] * bins, "modifiers": modifiers}

    content = {
        "channels": [{"name": name, "samples": [sample(name)]} for name in names],
        "observations": [{"name": name, "data": [4] * bins} for name in names],
        "measurements": [{"name": "m", "config": {"poi": names[0], "parameters": []}}],
    }
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize(
    ("export", "model"),
    [
        *((to_pyhf, random_templates(seed)) for seed in range(4)),
        *((to_hs3, model) for model in (templates_with_formulas(), peak("histogram"), two_observables())),
    ],
)
def test_a_converted_model_has_exactly_the_same_likelihood(export, model, tmp_path):
    original = reloaded(export(model), tmp_path / "model.json")
    copy = reloaded(to_spec(tmp_path / "model.json"), tmp_path / "spec.yaml")
    assert_same_nll(original, copy, tolerance=0)
    assert list(copy.spec.inferences) == ["fit", "limit"]
    for name, parameter in original.spec.parameters.items():
        for field in ("value", "lower", "upper", "fixed"):
            assert getattr(copy.spec.parameters[name], field).tolist() == getattr(parameter, field).tolist()


@pytest.mark.parametrize("bins", [2, 40])
def test_odd_names_stay_as_they_are(bins, tmp_path):
    path = workspace(tmp_path / "odd.json", ODD_NAMES, bins)
    original, copy = likespec.load(path), reloaded(to_spec(path), tmp_path / "$(odd) spec.yaml")
    assert list(copy.spec.channels) == ODD_NAMES
    assert [c.components[0].name for c in copy.spec.channels.values()] == [f"`{name}`" for name in ODD_NAMES]
    assert_same_nll(original, copy, tolerance=0)
    assert (tmp_path / "$(odd) spec.npz").exists() == (bins == 40)


TEXTS = st.text(max_size=8) | st.text("01.eE+-_:xo%() ,", max_size=6) | st.sampled_from([*ODD_NAMES, "off", ".inf"])
TEXTS = TEXTS.filter(lambda text: "$(" not in text)
VALUES = st.recursive(
    TEXTS | st.floats(allow_nan=False) | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=200)
@given(VALUES)
def test_yaml_reads_back_by_the_rules_of_both_versions(value):
    text = yaml_text(document := {"likespec": 1, "define": {"entry": value}})
    assert read_yaml(text, "spec.yaml", Problems())[0] == document
    assert yaml.safe_load(text) == document


@pytest.mark.parametrize(
    ("norm", "expected"),
    [
        ({"up": 1.025, "down": 1 / 1.025, "interpolation": "code1"}, "2.5%"),
        ({"up": 0.9, "down": 1 / 0.9, "interpolation": "combine"}, "-10%"),
        ({"up": 1.025, "down": 1 / 1.025}, None),
        ({"up": 1.025, "down": 0.975, "interpolation": "code1"}, None),
    ],
)
def test_a_percentage_is_written_only_where_it_is_exact(norm, expected):
    document = tidy_document({"channels": {"c": {"signal": {"s": {"systematics": {"a": {"norm": norm}}}}}}})
    assert document["channels"]["c"]["signal"]["s"]["systematics"]["a"] == (expected or {"norm": norm})


def test_arrays_are_not_written_over_a_file_without_force(tmp_path):
    conversion, arrays = to_spec(workspace(tmp_path / "w.json", bins=40)), tmp_path / "spec.npz"
    arrays.write_text("mine")
    with pytest.raises(likespec.InputError, match=r"spec\.npz: this file exists"):
        conversion.write(tmp_path / "spec.yaml")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["spec.npz", "w.json"]
    assert arrays.read_text() == "mine"
    assert conversion.write(tmp_path / "spec.yaml", force=True) == [tmp_path / "spec.yaml", arrays]


def test_a_spec_that_would_be_too_large_to_load_is_not_written(tmp_path, monkeypatch):
    conversion = to_spec(workspace(tmp_path / "w.json"))
    monkeypatch.setattr(spec_file, "MAX_SPEC_BYTES", 100)
    with pytest.raises(likespec.InputError, match="even without its arrays"):
        conversion.write(tmp_path / "spec.yaml")
    with pytest.raises(likespec.InputError, match="with its arrays inline"):
        conversion.text()
