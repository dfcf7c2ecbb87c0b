import json

import numpy as np
import pytest

import likespec
from likespec.cli.main import main

SPEC = """
likespec: 1
observables: {x: {range: [0, 10]}, y: {range: [0, 1]}}
parameters: {mu: 1, slope: -0.2}
nuisances:
  a: normal
  b: normal
  c: {normal: {mean: [1, 1], sigma: [0.1, 0.2]}}
  d: {lognormal: {kappa: 1.2}}
  e: {poisson: {count: 30}}
correlations: [{between: [a, b], rho: 0.6}]
channels:
  repeats: {kind: counting, data: [4, 6, 5], signal: {s: {yield: 5 * mu * d}}}
  hidden/bins: {kind: binned, blind: true, signal: {s: {template: [30, 20], scale: c * e, errors: [3, 2]}}}
  sidebands:
    kind: binned
    observable: x
    bins: 5
    fit_ranges: [[0, 4], [6, 10]]
    data: [9, 8, 7, 6, 5]
    background: {b: {yield: 40, shape: {exponential: {slope: slope}}, systematics: {a: 10%}}}
  shares: {kind: binned, extended: false, data: [7, 5], background: {b: {template: [1, 1]}}}
  line:
    kind: gaussian
    data: {columns: {t: [1, 2, 3], v: [1, 2, 3], s: [0.1, 0.2, 0.3]}}
    measured: v
    model: mu * t + b
    sigma: s
  blurred:
    kind: gaussian
    data: {columns: {t: [1, 2, 3], v: [1, 2, 3]}}
    measured: v
    model: mu * t
    sigma: 0.3
    column_errors: {t: 0.2}
  turn_on:
    kind: binomial
    data: {columns: {t: [1, 2], k: [3, 8], n: [10, 20]}}
    passed: k
    trials: n
    model: 1 - exp(slope * t)
  events:
    kind: unbinned
    observable: [x, y]
    data: [[1, 0.5], [2, 0.1]]
    signal: {s: {yield: 30 * mu, shape: {product: {x: {exponential: {slope: slope}}, y: uniform}}}}
  rare: {kind: unbinned, observable: x, data: [], signal: {s: {yield: 1e-9 * mu, shape: uniform}}}
  more_$(i):
    {for: {i: [1, 2, 3]}, kind: unbinned, observable: x, data: [3], signal: {s: {yield: 9 * mu, shape: uniform}}}
inferences: {best: {kind: fit}}
"""


@pytest.fixture
def spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spec.yaml").write_text(SPEC)
    return "spec.yaml"


def test_pseudo_data_read_back_give_the_likelihood_of_the_data_that_were_drawn(spec):
    assert main(["generate", spec, "--seed", "5"]) == 0
    original = likespec.load(spec).likelihood()
    truth = original.parameters.start
    drawn = original.sample(truth, 1, np.random.default_rng(5))
    expected = original.value(truth + 0.01, drawn) + original.constant(truth + 0.01, drawn)[0]
    moved = dict(zip(original.parameters.names, truth + 0.01, strict=True))
    assert likespec.load(spec, data="generated").nll(moved) == pytest.approx(expected, rel=1e-12)


def test_a_fit_to_asimov_data_returns_the_values_that_were_set(spec, capsys):
    truth = {"mu": 1.5, "a": 0.7, "d": 1.1, "e": 0.9}
    assert main(["generate", spec, "--asimov", "-o", "expected", *(f"--set={k}={v}" for k, v in truth.items())]) == 0
    capsys.readouterr()
    assert main(["run", spec, "--data", "expected", "--json", "-"]) == 0
    report = json.loads(capsys.readouterr().out)
    fitted = report["results"]["best"]["parameters"]
    assert {name: fitted[name]["value"] for name in truth} == pytest.approx(truth, abs=1e-3)
    assert "expected/auxiliary.csv" in report["provenance"]["inputs"]


def test_a_spec_can_name_the_files(spec, tmp_path):
    main(["generate", spec])
    named = SPEC.replace("[4, 6, 5]", "{file: generated/data_repeats.csv, counts: counts}")
    (tmp_path / "named.yaml").write_text(named.replace("[[1, 0.5], [2, 0.1]]", "{file: generated/data_events.csv}"))
    one, other = likespec.load("named.yaml").spec.channels, likespec.load(spec, data="generated").spec.channels
    np.testing.assert_equal(one["repeats"].counts, other["repeats"].counts)
    np.testing.assert_equal(dict(one["events"].events), other["events"].events)


def test_the_seed_decides_the_data(spec, tmp_path):
    for folder, seed in (("first", "1"), ("again", "1"), ("other", "2")):
        main(["generate", spec, "-o", folder, "--seed", seed])
    first, again, other = ((tmp_path / name / "auxiliary.csv").read_text() for name in ("first", "again", "other"))
    assert first == again != other


@pytest.mark.parametrize("output", [".", "spec.yaml", "spec.yaml/below"])
def test_nothing_is_overwritten(spec, tmp_path, output):
    assert main(["generate", spec, "-o", output]) == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == [SPEC]


def test_data_of_another_model_are_refused(spec, tmp_path):
    main(["generate", spec])
    (tmp_path / "generated" / "data_repeats.csv").write_text("counts\n1\n")
    (tmp_path / "generated" / "auxiliary.csv").write_text("nuisance,observed\na,0\n")
    with pytest.raises(likespec.InputError, match=r"(?s)no row for the nuisance 'b'.*number of rows is 1"):
        likespec.load(spec, data="generated")
