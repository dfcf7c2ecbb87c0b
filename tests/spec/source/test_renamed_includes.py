"""A model under new names has the likelihood of the original, and two copies of it share only what they should."""

import json

import pytest

import likespec
from likespec.problems import InputError

PART = """
likespec: 1
poi: mu
parameters: {mu: {value: 1, min: 0, max: 5}, gamma: 2, v: [1, 1.5]}
nuisances: {lumi: normal, a-b: {normal: {mean: 0, sigma: 1}, group: lumi}}
correlations: [{between: [lumi, a-b], rho: 0.3}]
define: {rate: "gamma(gamma) * integral(mu * t, t, 0, 2) + `a-b`", gamma2: 1e2}
penalties: {near: "(v[0] - v[1])**2"}
channels:
  SR:
    kind: binned
    data: [130, 160]
    signal: {mu: {template: [10, 20], scale: rate, systematics: {lumi: 3%}, label: mu}}
    background: {file: {template: [100, 100], errors: [5, 8], scale: v * gamma2 / 100}}
"""
WORKSPACE = {
    "version": "1.0.0",
    "channels": [
        {
            "name": "SR",
            "samples": [
                {"name": "s", "data": [5, 9], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]},
                {
                    "name": "b",
                    "data": [50, 40],
                    "modifiers": [
                        {"name": "staterror_SR", "type": "staterror", "data": [3, 4]},
                        {"name": "loose", "type": "shapesys", "data": [5, 2]},
                    ],
                },
            ],
        }
    ],
    "observations": [{"name": "SR", "data": [58, 47]}],
    "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
}


@pytest.fixture
def combined(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "part.yaml").write_text(PART)
    (tmp_path / "w.json").write_text(json.dumps(WORKSPACE))

    def load(*includes, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.yaml").write_text(f"likespec: 1\n{text}")
        return likespec.load({"likespec": 1, "include": [*includes, *(f"{name}.yaml" for name in files)]})

    return load


def test_every_use_of_a_name_follows_it_even_in_a_swap(combined):
    names = {"mu": "gamma", "gamma": "mu", "lumi": "L-1", "a-b": "ab", "v": "w", "rate": "r", "SR": "top"}
    old, new = combined("part.yaml"), combined({"file": "part.yaml", "rename": names, "prefix": "x_"})
    point = {"mu": 1.3, "gamma": 2.4, "lumi": 0.5, "a-b": -0.7, "v": [1.1, 1.2], "SR_stat": [1.02, 0.9]}
    assert new.nll({names.get(name, "top_stat"): value for name, value in point.items()}) == old.nll(point)
    assert (new.spec.poi, new.spec.parameters["ab"].groups) == ("gamma", ("lumi",))
    assert [(c.name, c.label) for c in new.spec.channels["top"].components] == [("mu", "mu"), ("file", None)]


def test_two_copies_of_a_workspace_keep_their_bins_apart(combined):
    both = combined({"file": "w.json", "prefix": "a_"}, {"file": "w.json", "prefix": "b_"})
    assert set(both.spec.parameters) == {"mu", "staterror_a_SR", "staterror_b_SR", "a_SR_loose", "b_SR_loose"}
    one, two = (analysis.fit().parameters["mu"] for analysis in (combined("w.json"), both))
    assert (two.value, two.error) == pytest.approx((one.value, one.error / 2**0.5), rel=1e-3)


def test_the_wider_range_and_the_first_start(combined):
    spec = combined(
        a="parameters: {k: {value: 2, min: 0, max: 3}, f: {value: 1, min: 0}}\nnuisances: {n: {normal: {mean: 0, "
        "sigma: 1}, min: -4, max: 4, group: x}}",
        b="parameters: {k: {value: 4, min: 1, max: 9}}\nnuisances: {f: {uniform: {min: -1, max: 7}}, n: {normal: "
        "{mean: 0, sigma: 1}, min: -5, value: 1, group: y}}",
    ).spec
    found = {name: (*p.value, *p.lower, *p.upper, *p.groups) for name, p in spec.parameters.items()}
    assert found == {"k": (2, 0, 9), "f": (1, -1, float("inf")), "n": (0, -5, float("inf"), "x", "y")}


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        ("{normal: {mean: 0, sigma: 1}}", "{normal: {mean: 0, sigma: 2}}", "'sigma' is 1 in the first and 2 in the"),
        ("normal", "{poisson: {count: 3}}", "term is normal in the first and poisson in the second"),
        ("normal", "{normal: {mean: 0, sigma: 1}, size: 2}", "a single number in the first and a vector of 2"),
        ("{uniform: {}, value: 1, fixed: true}", "{uniform: {}, value: 2, fixed: true}", "'value' is 1 in the first"),
    ],
)
def test_a_conflict_says_what_differs(combined, a, b, words):
    with pytest.raises(InputError, match=words):
        combined(a=f"nuisances: {{n: {a}}}", b=f"nuisances: {{n: {b}}}")


@pytest.mark.parametrize(
    ("rename", "words"),
    [
        ({"lumy": "x"}, "no parameter or channel 'lumy'.* did you mean 'lumi'"),
        ({"mu": "gamma"}, "would both be 'gamma', but they differ"),
        ({"mu": "t"}, "is a variable"),
        ({"mu": "v[0]"}, "square bracket"),
    ],
)
def test_mistakes(combined, rename, words):
    with pytest.raises(InputError, match=words):
        combined({"file": "part.yaml", "rename": rename})


@pytest.mark.parametrize("selection", ["u*", "group:g"])
def test_a_selection_in_an_included_correlation_keeps_to_its_own_nuisances(combined, tmp_path, selection):
    grouped = "{normal: {mean: 0, sigma: 1}, group: g}"
    (tmp_path / "own.yaml").write_text(
        f"likespec: 1\nnuisances: {{u1: {grouped}, u2: {grouped}, u3: {grouped}}}\n"
        f"correlations: [{{between: ['{selection}'], rho: 0.5}}]"
    )
    own = {"file": "own.yaml", "rename": {"u1": "z"}}
    analysis = combined("w.json", own, other=f"nuisances: {{u4: {grouped}}}")
    assert [correlation.entries for correlation in analysis.spec.correlations] == [("z", "u2", "u3")]
