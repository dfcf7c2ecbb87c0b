from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from likespec.expressions import evaluate, symbol
from likespec.io.data.files import DataFiles
from likespec.problems import InputError, Place, Problems
from likespec.spec.build import build_spec
from likespec.spec.inferences import build_inference
from likespec.spec.source.loading import Document


def test_nuisances_start_at_their_centres(build):
    spec = build("""
parameters: {mu: 1, held: {value: 2, fixed: true}}
nuisances:
  a: {normal: {mean: [1, 2 * 2], sigma: 0.5}, fixed: [true, false]}
  b: {lognormal: {median: 3, kappa: 1.1}, min: -1}
  c: {poisson: {count: 4, observed: 6}}
  d: {uniform: {min: 1, max: 5}}""")
    _, _, a, b, c, d = spec.parameters.values()
    assert [p.value.tolist() for p in (a, b, c, d)] == [[1, 4], [3], [1.5], [3]]
    assert (a.constraint.sigma.tolist(), a.fixed.tolist()) == ([0.5, 0.5], [True, False])
    assert [p.lower[0] for p in (a, b, c, d)] == [-np.inf, 0, 0, 1]
    assert spec.poi == "mu"


def test_overlapping_correlations_merge(build):
    spec = build("""
nuisances: {a: normal, v: {normal: {covariance: [[4, 1], [1, 1]]}}}
correlations: [{between: [a, 'v[1]'], rho: -0.2}]""")
    (block,) = spec.correlations
    assert block.entries == ("v[0]", "v[1]", "a")
    assert_allclose(block.matrix, [[1, 0.5, 0], [0.5, 1, -0.2], [0, -0.2, 1]])
    assert_allclose(spec.parameters["v"].constraint.sigma, [2, 1])


def test_templates_pool_their_errors_and_pack_their_systematics(build):
    spec = build("""
parameters: {mu: 1}
nuisances: {a: normal, b: normal}
channels:
  c:
    kind: binned
    data: [9, 0]
    signal: {s: {template: [2 * mu, 1]}}
    background:
      p: {template: [4, 0], errors: [3, 0]}
      q:
        template: [6, 0]
        errors: [4, 0]
        systematics: {a: -5%, b: {norm: {up: 1 + 0.2, down: 0.7}, shape: {up: [7, 1], down: [5, 0]}}}""")
    s, _, q = spec.channels["c"].components
    stat = spec.parameters["c_stat"]
    assert (stat.constraint.sigma.tolist(), stat.fixed.tolist()) == ([0.5, 1], [False, True])
    assert_allclose(evaluate(s.template, {"mu": 3}), [6, 1])
    assert_allclose(evaluate(q.scale, {"c_stat": [2, 3]}), [2, 3])
    assert not s.scale.symbols
    norms, shifts = q.modifiers
    assert_allclose([norms.up, norms.down], [[0.95, 1.2], [1 / 0.95, 0.7]])
    assert norms.interpolations + shifts.interpolations == ("code1", "code4", "code4p")
    assert_array_equal([shifts.up, shifts.down], [[[7, 1]], [[5, 0]]])


def test_events_are_selected_weighted_and_histogrammed(build):
    Path("e.csv").write_text("m,w,det\n0,1,a\n1,2,a\n3,3,a\n4,1,a\n,1,b\n")
    spec = build("""
observables: {x: {range: [0, 6]}}
channels:
  binned:
    kind: binned
    observable: x
    bins: 3
    fit_ranges: [[0, 2], [4, 6]]
    data: &events {file: e.csv, column: 2 * m, weight: w, where: det == 'a'}
    signal: &flat {s: {yield: 1, shape: uniform}}
  unbinned: {kind: unbinned, observable: x, fit_ranges: [[5, 6], [0, 1]], data: *events, signal: *flat}""")
    binned, unbinned = spec.channels.values()
    assert_array_equal([binned.counts, binned.squared_weights, binned.fitted], [[1, 0, 3], [1, 0, 9], [1, 0, 1]])
    assert_array_equal([unbinned.events["x"], unbinned.weights], [[0, 6], [1, 3]])
    assert (binned.left_out, unbinned.left_out, unbinned.fit_ranges) == (1, 1, ((0, 1), (5, 6)))


def test_conditional_product_through_a_definition(build):
    spec = build("""
observables: {m: {range: [0, 9]}, dm: {range: [0, 1]}}
parameters: {k: 1}
define: {width: k * dm}
channels:
  c:
    kind: unbinned
    observable: [m, dm]
    extended: false
    data: [[1, 0.5], [2, 3]]
    signal: {s: {shape: {product: {dm: uniform, m: {given: [dm], normal: {mean: 1, sigma: width}}}}}}""")
    (component,) = spec.channels["c"].components
    mass, resolution = component.shape.arguments["factors"]
    assert (mass.given, resolution.kind, evaluate(component.events)) == (("dm",), "uniform", 1)
    assert mass.arguments["sigma"] is symbol("k") * symbol("dm")
    assert (spec.channels["c"].left_out, spec.definitions) == (1, {})


def test_table_channels_keep_the_columns_that_the_model_uses(build):
    spec = build("""
parameters: {a: 0.5}
define: {line: a * x}
channels:
  g:
    kind: gaussian
    data: {columns: {X: [1, 2, 3], y: [10, 100, -1]}, where: y > 0}
    measured: log10(y)
    model: line
    covariance: [[1, 0, 0], [0, 2, 0], [0, 0, 3]]
  b: {kind: binomial, data: {columns: {k: [1, 2]}}, passed: k, trials: 4, model: a}""")
    g, b = spec.channels.values()
    assert list(g.columns) == ["x"]
    assert_allclose([g.measured, evaluate(g.model, {"a": 2, **g.columns})], [[1, 2], [2, 4]])
    assert_array_equal(g.covariance, [[1, 0], [0, 2]])
    assert_array_equal([b.passed, b.trials], [[1, 2], [4, 4]])


def test_blind_channels_do_not_touch_their_data(build):
    spec = build("""
parameters: {a: 1}
channels:
  n: {kind: counting, blind: true, data: {file: absent.csv, counts: n}, signal: {s: {yield: a}}}
  h: {kind: binned, blind: true, data: {file: absent.root, name: h}, signal: {s: {template: [1, 2]}}}
  g: {kind: gaussian, blind: true, data: {columns: {x: [1, 2], y: [no, no]}}, measured: y, model: a * x}""")
    n, h, g = spec.channels.values()
    assert (n.counts, h.counts, h.bins, g.measured, g.size) == (None, None, 2, None, 2)
    assert [path.name for path in spec.inputs] == ["spec.yaml"]


def test_a_long_chain_of_definitions_needs_no_recursion(build):
    define = {f"d{i}": f"d{i + 1} + 1" for i in range(1500)} | {"d1500": "a * x"}
    channel = {"kind": "gaussian", "data": {"columns": {"x": [1], "y": [1]}}, "measured": "y", "model": "d0"}
    spec = build({"parameters": {"a": 1}, "define": define, "channels": {"c": channel}})
    assert evaluate(spec.channels["c"].model, {"a": 2, "x": [3]}) == [1506]


def test_settings_replace_values_and_constants(build):
    spec = build("parameters: {a: 2 * k, v: {value: [1, 2], fixed: true}}\ndefine: {k: 1}", {"k": 4, "v[1]": 7})
    assert spec.parameters["a"].value == [8]
    assert (spec.parameters["v"].value.tolist(), spec.parameters["v"].fixed.all()) == ([1, 7], True)


def test_a_sweep_shares_what_it_does_not_change(build_points):
    first, second = build_points("""
sweep: {m: [1, 2]}
parameters: {mu: {value: 1}}
define: {n: 10 * m, b: [3, 4]}
channels:
  search: {kind: counting, data: 1, signal: {s: {yield: n * mu}}, background: {b: {yield: 2}}}
  control: {kind: binned, data: [1, 2], background: {b: {template: b, errors: [1, 1]}}}""")
    assert first.channels["control"] is second.channels["control"]
    assert all(first.parameters[name] is second.parameters[name] for name in ("mu", "control_stat"))
    (s1, b1), (s2, b2) = (spec.channels["search"].components for spec in (first, second))
    assert b1 is b2
    assert [evaluate(s.events, {"mu": 1}) for s in (s1, s2)] == [10, 20]


def test_inference_options_become_plain_values(build):
    spec = build("parameters: {mu: {value: 1, min: 0}}\nnuisances: {v: {normal: {sigma: [1, 2]}}}\ndefine: {k: 3}")
    options = {"kind": "cls", "label": "x", "at": "2 * k", "fix": {"v[1]": 2, "v": 1}, "method": "toys"}
    inference = build_inference("test", options, spec, Place("call"))
    assert inference.options == {"at": 6, "fix": {"v[0]": 1, "v[1]": 2}, "method": "toys"}
    with pytest.raises(InputError, match="outside its bounds"):
        build_inference("test", {"kind": "cls", "at": -1}, spec, Place("call"))


def test_imported_entries_are_shared_while_they_stay_equal():
    memo, files = {}, DataFiles()

    def imported(sigma):
        content = {"nuisances": {"a": {"normal": {"sigma": [sigma, 1]}}}}
        return build_spec(Document(content, Place("model.json"), {}), files, Problems(), memo).parameters["a"]

    assert imported(2) is imported(2)
    assert imported(3).constraint.sigma.tolist() == [3, 1]


def test_nuisances_that_are_written_alike_keep_what_is_their_own(build):
    spec = build(
        """nuisances:
  a: {normal: {sigma: 2}, label: A}
  b: {normal: {sigma: 2}}
  c: {normal: {sigma: 2}, group: g}
  d: {normal: {sigma: 2}, fixed: true}
  e$(i): {for: {i: [3, 4]}, normal: {sigma: i}}
channels: {n: {kind: counting, data: 1, signal: {s: {yield: 9 + a + b + c + d + e3 + e4}}}}""",
        {"a": 0.5},
    )
    found = [
        (p.name, p.place.line, p.label, p.groups, p.fixed[0], p.value[0], p.constraint.sigma[0])
        for p in spec.parameters.values()
    ]
    assert found == [
        ("a", 2, "A", (), False, 0.5, 2),
        ("b", 3, None, (), False, 0, 2),
        ("c", 4, None, ("g",), False, 0, 2),
        ("d", 5, None, (), True, 0, 2),
        ("e3", 6, None, (), False, 0, 3),
        ("e4", 6, None, (), False, 0, 4),
    ]
