"""Vector, relative and mirrored systematics keep their likelihood in an export, or are refused by name."""

import pytest

import likespec
from exported_models import assert_same_nll, identifier, reloaded
from likespec.export import to_hs3, to_pyhf

UP, DOWN = [[1.1, 1, 0.9], [1, 1.2, 1.05]], [[0.95, 1, 1.2], [1, 0.7, 1]]
SYSTEMATICS = {
    "relative vector": {"v": {"shape": {"up": UP, "down": DOWN, "relative": True}}},
    "mirrored vector": {"v": {"shape": {"down": [[11, 19, 30], [9, 22, 70]]}, "norm": {"up": [1.1, 0.8]}}},
    "both": {"v": {"shape": {"up": UP, "relative": True}}, "a": {"shape": {"down": DOWN[0], "relative": True}}},
}
EXPORTS = pytest.mark.parametrize(("export", "rename"), [(to_pyhf, str), (to_hs3, identifier)], ids=["pyhf", "hs3"])


def model(systematics, **keys):
    components = {
        "signal": {"s": {"template": [1, 2, 3], "scale": "mu", "systematics": {"a": {"norm": {"up": 1.1}}}}},
        "background": {"b": {"template": [10, 20, 30], "systematics": systematics, **keys}},
    }
    return {
        "likespec": 1,
        "parameters": {"mu": {"value": 1, "min": 0}},
        "nuisances": {"a": "normal", "v": {"normal": {"mean": 0, "sigma": 1}, "size": 2}},
        "channels": {"sr": {"kind": "binned", "data": [12, 22, 31], **components}},
    }


@EXPORTS
@pytest.mark.parametrize("name", SYSTEMATICS)
def test_a_round_trip_keeps_the_likelihood(name, export, rename, tmp_path):
    spec = model(SYSTEMATICS[name])
    assert_same_nll(likespec.load(spec), reloaded(export(spec), tmp_path / "model.json"), rename)


@pytest.mark.parametrize("export", [to_pyhf, to_hs3])
@pytest.mark.parametrize(
    ("shape", "keys", "message"),
    [
        ({}, {"morphing": {"logarithmic": True}}, "logarithmic 'morphing' .* of 'b'"),
        ({"interpolation": "code2"}, {}, r"interpolation code2 of 'v\[0\]'"),
    ],
)
def test_what_the_target_lacks_is_refused(shape, keys, message, export):
    with pytest.raises(likespec.InputError, match=message):
        export(model({"v": {"shape": {"up": UP, "down": DOWN, "relative": True, **shape}}}, **keys))


def test_a_refusal_that_repeats_in_many_channels_is_told_once(monkeypatch):
    monkeypatch.setattr("likespec.export.findings._MOST_REFUSALS", 2)
    spec = model(SYSTEMATICS["relative vector"], morphing={"logarithmic": True})
    spec["channels"] = dict.fromkeys(("one", "two", "three"), spec["channels"]["sr"])
    with pytest.raises(likespec.InputError, match=r"logarithmic .* and in 2 more places") as error:
        to_pyhf(spec)
    assert len(error.value.problems) == 1
