"""Ways to write a model that the language allows, each against a closed form."""

import json
import math

import numpy as np
import pytest

import likespec


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "spec.yaml").write_text(f"likespec: 1\n{text}", encoding="utf-8")
        return likespec.load(tmp_path / "spec.yaml")

    return load_text


def best(analysis, name="mu"):
    parameter = analysis.fit().parameters[name]
    return pytest.approx((parameter.value, parameter.error), rel=1e-3)


def test_a_single_bin_needs_no_shape(load):
    channel = "{kind: binned, data: [16], signal: {s: {yield: 2 * mu}}, background: {b: {yield: 10}}}"
    assert best(load(f"parameters: {{mu: 1}}\nchannels: {{c: {channel}}}")) == (3, 2)


def test_measurements_and_trials_may_be_listed_without_a_table(load):
    channel = "{kind: gaussian, measured: [10, 32], sigma: [2, 8], model: [mu, 2 * mu]}"
    assert best(load(f"parameters: {{mu: 1}}\nchannels: {{c: {channel}}}")) == (11.2, math.sqrt(3.2))
    channel = "{kind: binomial, passed: [3, 17], trials: [20, 80], model: mu}"
    assert best(load(f"parameters: {{mu: 0.5}}\nchannels: {{c: {channel}}}")) == (0.2, 0.04)


def test_sigma_may_vanish_where_the_covariance_has_the_error(load):
    channel = "{kind: gaussian, measured: [10, 16], sigma: [0, 3], covariance: [[4, 0], [0, 7]], model: mu}"
    assert best(load(f"parameters: {{mu: 1}}\nchannels: {{c: {channel}}}")) == (11.2, math.sqrt(3.2))


def test_overlapping_groups_are_each_whole(load):
    groups = {"a": "[jets, detector]", "b": "detector", "c": "[]"}
    nuisances = ", ".join(f"{name}: {{normal: {{}}, group: {group}}}" for name, group in groups.items())
    channel = "{kind: gaussian, measured: [1], sigma: 1, model: mu + 3 * a + 4 * b + 2 * c}"
    parts = load(f"parameters: {{mu: 1}}\nnuisances: {{{nuisances}}}\nchannels: {{m: {channel}}}").breakdown()
    assert {**parts.groups, "none": parts.ungrouped} == pytest.approx({"jets": 3, "detector": 5, "none": 2}, rel=1e-5)


def test_a_percentage_may_stand_under_norm(load):
    component = "{yield: 100, systematics: {a: {norm: 10%, description: beam}}}"
    analysis = load(
        f"nuisances: {{a: normal}}\nchannels: {{c: {{kind: counting, data: 0, signal: {{s: {component}}}}}}}"
    )
    assert analysis.nll({"a": 2}) - analysis.nll() == pytest.approx(21 + 2)


def test_remarks_change_nothing(load):
    spec = """
observables: {x: {range: [0, 4], REMARKS, unit: m}}
parameters: {mu: {value: 1, REMARKS, unit: pb}}
tables: {t: {columns: {k: [2]}, REMARKS}}
channels:
  c: {kind: unbinned, observable: x, data: {columns: {x: [1, 2, 3, 3]}, REMARKS}, REMARKS, unit: events,
      signal: {s: {yield: "mu * t.k[0]", shape: {uniform: {}, REMARKS}, REMARKS, unit: events}}}
"""
    assert best(load(spec.replace("REMARKS", "label: L, description: D"))) == (2, 1)


def test_counts_of_an_inference_may_be_expressions(build):
    spec = build("""
parameters: {mu: 1}
define: {n: 4}
channels: {c: {kind: counting, data: 3, signal: {s: {yield: mu}}}}
inferences:
  along: {kind: scan, points: 2 * n + 1}
  excess: {kind: significance, trials: n / 2, toys: 10**n, seed: n}
""")
    assert spec.inferences["along"].options == {"points": 9}
    assert spec.inferences["excess"].options == {"trials": 2, "toys": 10_000, "seed": 4}


def test_a_filled_in_negative_number_is_no_plus_minus(build):
    spec = build('define:\n  d_$(i): {for: {i: [-2]}, value: "5+$(i)"}')
    assert spec.definitions["d_-2"].value == 3


def test_a_workspace_may_name_a_parameter_pi(tmp_path):
    sample = {"name": "pions", "data": [4], "modifiers": [{"name": "pi", "type": "normfactor", "data": None}]}
    workspace = {
        "channels": [{"name": "c", "samples": [sample]}],
        "observations": [{"name": "c", "data": [16]}],
        "measurements": [{"name": "m", "config": {"poi": "pi", "parameters": []}}],
        "version": "1.0.0",
    }
    (tmp_path / "workspace.json").write_text(json.dumps(workspace))
    assert best(likespec.load(tmp_path / "workspace.json"), "pi") == (4, 1)


def test_a_column_named_pi_is_not_taken_for_the_constant(load):
    spec = "parameters: {mu: 1}\nchannels: {c: {kind: gaussian, data: {columns: {pi: [2], y: [6]}}, measured: y, "
    assert best(load(spec + "sigma: 1, model: mu * `pi`}}")) == (3, 0.5)
    with pytest.raises(likespec.InputError, match="it is the built-in constant and a column of the data"):
        load(spec + "sigma: 1, model: mu * pi}}")


def test_a_unicode_line_separator_ends_no_line(load):
    with pytest.raises(likespec.InputError, match=r"spec\.yaml:3:13: unknown name 'b'"):
        load("# pasted\u2028text\x85here\ndefine: {a: b}")


def test_masked_entries_are_not_used_in_silence(build):
    with pytest.raises(likespec.InputError, match=r"this array has masked entries \(parameters\.a\)"):
        build({"parameters": {"a": np.ma.array([1.0, 2.0], mask=[False, True])}})


@pytest.mark.parametrize(
    ("path", "hint"),
    [("~/t.csv", "are not expanded"), ("$DATA/t.csv", "are not expanded"), ("data\\t.csv", "separate folders with /")],
)
def test_a_path_as_a_shell_or_windows_has_it(build, path, hint):
    with pytest.raises(likespec.InputError, match=f"does not exist.*{hint}"):
        build({"tables": {"t": {"file": path}}})


def test_a_number_from_a_loop_may_be_a_name(build):
    spec = build("""
parameters: {mu: 1}
nuisances:
  lumi_$(year): {for: {year: [2016]}, normal: {}, group: [lumi, $(year)]}
channels:
  $(year): {for: {year: [2016, 2017]}, kind: counting, data: 3, signal: {s: {yield: mu}}}
inferences:
  only_$(year): {for: {year: [2017]}, kind: describe, channels: [$(year)], channel: $(year)}
""")
    assert spec.parameters["lumi_2016"].groups == ("lumi", "2016")
    assert spec.inferences["only_2017"].options == {"channels": ["2017"], "channel": "2017"}


@pytest.mark.parametrize("header", ["", "mass\n"])
def test_a_sweep_over_a_single_column_needs_no_column_name(build_points, tmp_path, header):
    (tmp_path / "masses.txt").write_text(f"{header}500\n600\n")
    points = build_points("sweep: {mass: {file: masses.txt}}\ndefine: {half: mass / 2}")
    assert [spec.definitions["half"].value for spec in points] == [250, 300]
