"""Relative and mirrored sides, and those of vector nuisances, against the whole templates that they stand for."""

import numpy as np
import pytest

import likespec

TEMPLATE = np.array([10.0, 20, 0, 8])


def spec(systematics, **keys):
    component = {"template": TEMPLATE, "systematics": systematics, **keys}
    return {
        "likespec": 1,
        "parameters": {"k": 1, "free": {"value": 0, "size": 2}},
        "nuisances": {"a": "normal", "b": "normal", "v": {"normal": {}, "size": 2}},
        "channels": {
            "c": {"kind": "binned", "data": [12, 19, 3, 9], "background": {"x": component, "y": {"template": [2] * 4}}}
        },
    }


def expected_at(values, systematics, **keys):
    likelihood = likespec.load(spec(systematics, **keys)).likelihood()
    point = likelihood.parameters.replaced(likelihood.parameters.start, values)
    return likelihood.terms[0].expected_counts(point)["c"] - 2


@pytest.mark.parametrize("name", ["a", "v"])
@pytest.mark.parametrize(
    ("sides", "morphing", "up", "down"),
    [
        ({"up": [12, 19, 1, 20]}, {}, [12, 19, 1, 20], [8, 21, 0, 0]),
        ({"down": [12, 19, 1, 20]}, {}, [8, 21, 0, 0], [12, 19, 1, 20]),
        ({"up": [1.2, 0.9, 3, 2.5], "relative": True}, {}, [12, 18, 0, 20], [8, 22, 0, 0]),
        ({"up": [1.2, 1, 1, 1], "down": [0.9, 1.1, 2, -1], "relative": True}, {}, [12, 20, 0, 8], [9, 22, 0, 0]),
        ({"up": [20, 16, 1, 8]}, {"logarithmic": True}, [20, 16, 0, 8], [5, 25, 0, 8]),
        ({"down": [2, 0.8, 3, 1], "relative": True}, {"logarithmic": True}, [5, 25, 0, 8], [20, 16, 0, 8]),
        ({"up": [12, 24, 0, 9.6]}, {"separate_norm": True}, [12, 24, 0, 9.6], [8, 16, 0, 6.4]),
    ],
)
def test_the_templates_at_one_sigma(name, sides, morphing, up, down):
    if name == "v":
        unchanged = [1] * 4 if sides.get("relative") else TEMPLATE
        sides = {key: [unchanged, value] if key != "relative" else value for key, value in sides.items()}
    entry, keys = "a" if name == "a" else "v[1]", {"morphing": morphing} if morphing else {}
    for value, template in ((1, up), (-1, down), (0, TEMPLATE)):
        assert expected_at({entry: value}, {name: {"shape": sides}}, **keys) == pytest.approx(template, abs=1e-12)


@pytest.mark.parametrize("keys", [{}, {"interpolation": "code0"}, {"interpolation": "code2"}, {"strength": 0.5}])
def test_a_vector_is_its_entries(keys):
    up, down = [[11, 22, 1, 8], [9, 20, 0, 9]], [[9.5, 19, 0, 7], [12, 20, 0, 8]]
    other = {"a": {"shape": {"up": [11, 20, 0, 8], "down": [10, 17, 0, 8]}}}
    vector = {"v": {"shape": {"up": up, "down": down, **keys}, "norm": {"up": [1.1, 1.2], "down": [0.8, 0.9]}}}
    entries = {
        f"v[{i}]": {"shape": {"up": up[i], "down": down[i], **keys}, "norm": {"up": high, "down": low}}
        for i, (high, low) in enumerate([(1.1, 0.8), (1.2, 0.9)])
    }
    values = {"v[0]": 0.4, "v[1]": -1.7, "a": 0.3}
    assert expected_at(values, vector | other) == pytest.approx(expected_at(values, entries | other), rel=1e-12)


@pytest.mark.parametrize("name", ["a", "v"])
def test_a_negative_bin_has_no_logarithm_and_stays(name):
    sides = {"up": [1.5] * 4 if name == "a" else [[1] * 4, [1.5] * 4], "relative": True}
    keys = {"template": [10, -1, 4, 8], "morphing": {"logarithmic": True}}
    assert expected_at({"a": 2, "v[1]": 2}, {name: {"shape": sides}}, **keys) == pytest.approx([22.5, -1, 9, 18])


def test_a_norm_with_one_side_has_the_inverse_as_the_other():
    assert expected_at({"a": -1}, {"a": {"norm": {"up": 1.25}}}) == pytest.approx(0.8 * TEMPLATE)
    assert expected_at({"v[1]": 1}, {"v": {"norm": {"down": [1, 2]}}}) == pytest.approx(0.5 * TEMPLATE)


def test_rows_come_from_a_file(tmp_path):
    np.savez(tmp_path / "ratios.npz", up=np.array([[1, 1, 1, 1], [1.5, 1, 1, 0.5]], dtype=np.float32))
    sides = {"up": {"file": str(tmp_path / "ratios.npz"), "name": "up"}, "relative": True}
    assert expected_at({"v[1]": 2}, {"v": {"shape": sides}}, morphing={"logarithmic": True}) == pytest.approx(
        [22.5, 20, 0, 2], abs=1e-13
    )


@pytest.mark.parametrize(
    ("systematics", "keys", "message"),
    [
        ({"v": {"shape": {"up": [[1, 2, 3, 4]]}}}, {}, "has 1 row and 4 columns in place of 2 rows and 4 columns"),
        ({"v": {"shape": {"up": [1, 2, 3, 4]}}}, {}, "is a list of rows"),
        ({"v": {"shape": {"up": "k"}}}, {}, "is a list of rows"),
        ({"v": {"shape": {"up": {"file": "a.csv", "counts": "n"}}}}, {}, "'counts' has no meaning here"),
        ({"v": {"norm": {"up": 1.1}}}, {}, "'v' has 2 entries, but this side has 1 factor"),
        ({"v": {"norm": {"up": [1.1, 0]}}}, {}, "must be above 0, but entry 1 is 0"),
        ({"v": "5%"}, {}, "'v' is a vector"),
        ({"v": {"norm": {"up": [1.1, 1.2]}}, "v[1]": "5%"}, {}, r"'v\[1\]' already acts on this component"),
        ({"free": {"shape": {"up": [[1] * 4] * 2}}}, {}, "'free' has no constraint term"),
        ({"w": {"shape": {"up": [1] * 4}}}, {}, "unknown nuisance 'w'"),
        ({"a": {"shape": {"up": [[1] * 4] * 2}}}, {}, "number"),
        ({"a": {"norm": {"up": [1.1, 1.2], "down": [0.9, 0.8]}}}, {}, "number"),
        ({"a": {"shape": {"relative": True}}}, {}, "up"),
        ({"a": {"shape": {"up": [1] * 4}}}, {"template": ["k", 1, 1, 1]}, "needs a template of constants"),
        (
            {"a": {"shape": {"up": [1] * 4, "strength": 2}}, "b": {"shape": {"up": [1] * 4, "interpolation": "code0"}}},
            {},
            "every shape systematic must be code4p",
        ),
    ],
)
def test_mistakes(systematics, keys, message):
    with pytest.raises(likespec.InputError, match=message):
        likespec.load(spec(systematics, **keys))


@pytest.mark.parametrize(
    ("nuisance", "message"),
    [
        ({"normal": {"mean": [0, 0], "sigma": 1}, "size": 3}, "has 2 entries, but 'size' is 3"),
        ({"normal": {}, "size": "2.5"}, "whole number"),
        ({"normal": {}, "size": 10**12}, "more than the limit"),
    ],
)
def test_a_size_must_fit(nuisance, message):
    with pytest.raises(likespec.InputError, match=message):
        likespec.load(spec({}) | {"nuisances": {"v": nuisance}})
