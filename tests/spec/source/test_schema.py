from pathlib import Path

import jsonschema_rs
import numpy as np
import pytest

from likespec.documents import BROKEN
from likespec.io.data.files import DataFiles
from likespec.problems import InputError, Place, Problems
from likespec.spec.source.loading import open_documents
from likespec.spec.source.python_reader import read_python
from likespec.spec.source.schema import bundled_schema, check_inference, find_faults

pytestmark = pytest.mark.core

HERE = Place("<spec>")


def mappings_in(node):
    """Every schema but those under `if`, which only select."""
    if isinstance(node, dict):
        yield node
        node = [value for key, value in node.items() if key != "if"]
    if isinstance(node, list):
        for item in node:
            yield from mappings_in(item)


def test_the_bundle_is_a_valid_schema_that_needs_no_other_file():
    schema = bundled_schema()
    jsonschema_rs.meta.validate(schema)
    references = {node["$ref"] for node in mappings_in(schema) if "$ref" in node}
    assert references <= {f"#/$defs/{name}" for name in schema["$defs"]}


def test_every_key_has_a_description():
    schema = bundled_schema()

    def described(rule):
        return "description" in rule or ("$ref" in rule and described(schema["$defs"][rule["$ref"].split("/")[-1]]))

    keys = [item for node in mappings_in(schema) for item in node.get("properties", {}).items()]
    assert len(keys) > 200
    assert [key for key, rule in keys if not described(rule)] == []


def test_unknown_keys_are_refused_wherever_keys_are_listed():
    open_ended = [n for n in mappings_in(bundled_schema()) if "properties" in n and "additionalProperties" not in n]
    assert {key for node in open_ended for key in node["properties"]} == {"kind", "for", "where"}


def test_the_wider_language_is_accepted(load):
    documents = load("""
        nuisances:
          a: {poisson: {count: [3, 4], observed: [2, 4]}, fixed: [true, false], min: 0, group: g}
          b: {normal: {mean: [0, 0], covariance: {file: c.txt}}}
          c: {normal: {mean: 0, sigma: 1, sigma_above: 2}}
        correlations: [{between: [b, c], matrix: [[1, 0], [0, 1]]}]
        define: {v: [1, 2 * a], w: {value: 3, unit: GeV}}
        channels:
          hidden:
            kind: binned
            blind: true
            signal:
              s:
                template: {file: h.root, name: s}
                errors: from_template
                systematics:
                  a: -1.5e0 %
                  c:
                    norm: {up: 1.1, down: 1 / 1.1, interpolation: combine}
                    shape: {up: 2 * v, down: {file: t.csv, counts: n}, interpolation: code0}
        inferences:
          a: {kind: cls, data: {asimov: {mu: 0}}, fix: {a: [1, 1], c: 2 * pi}, toys: 1e4}
    """)
    assert documents.points is None
    assert list(documents.inferences) == ["a"]


def test_python_values_are_converted_and_arrays_are_not_copied(load):
    events = np.linspace(0, 1, 1_000_000)
    channel = {"kind": "unbinned", "observable": "x", "extended": np.False_, "signal": {"s": {"shape": "uniform"}}}
    spec = {
        "likespec": np.int64(1),
        "observables": {"x": {"range": (np.float32(0), np.inf)}},
        "channels": {1: {**channel, "data": events}, "b": {**channel, "data": {"file": Path("a.csv")}}},
    }
    assert find_faults(read_python(spec, HERE), HERE) == []
    content = load(spec).document().content
    assert content["channels"]["1"]["data"] is events
    assert content["channels"]["1"]["extended"] is False
    assert content["channels"]["b"]["data"] == {"file": "a.csv"}
    assert content["observables"]["x"]["range"] == [0, np.inf]


@pytest.mark.parametrize(
    ("options", "messages"),
    [
        ({"kind": "scan", "values": np.arange(3.0), "fix": {"a": np.float64(1)}}, []),
        ({"kind": "limit", "toys": 0.5}, ["'toys' must be a whole number of at least 1, not 0.5"]),
        ({"kind": "gof", "seeds": 1}, ["unknown key 'seeds' in the inference, whose kind is gof"]),
        ({"kind": "contour"}, ["the inference needs 'pois'"]),
        ({"kind": "fit", "for": {"i": [1]}}, ["'for' can only be used in a spec"]),
    ],
)
def test_one_inference(options, messages):
    assert [problem.message for problem in check_inference(options, HERE)] == messages


def test_only_the_entries_at_fault_are_set_aside():
    components = {"good": {"yield": 1}, "bad": {"yield": 1, "systematics": {"a": 1.1}}}
    spec = {
        "likespec": 1,
        "title": 3,
        "parameters": {"mu": 1, "k": True, "p$(i)": {"for": {"i": [1, 2]}, "vaule": 1}},
        "channels": {
            "a": {"kind": "counting", "data": 1, "signal": components},
            "b": {"kind": "counting", "signal": components},
        },
    }
    problems = Problems()
    content = open_documents(spec, DataFiles(), problems).document().content
    assert len(problems.found) == 6
    assert "title" not in content
    assert content["parameters"] == {"mu": 1, "k": BROKEN, "p1": BROKEN, "p2": BROKEN}
    assert content["channels"]["a"]["signal"] == {"good": {"yield": 1}, "bad": BROKEN}
    assert content["channels"]["b"] is BROKEN


@pytest.mark.parametrize("fault", [{"paramters": {"mu": 1}}, {"parameters": {"p$(i)": {"for": 3, "value": 1}}}])
def test_nothing_is_salvaged_when_names_would_go_missing(fault):
    with pytest.raises(InputError):
        open_documents({"likespec": 1, **fault}, DataFiles(), Problems())


@pytest.mark.parametrize("name", ["sbottom_A_1300.json", "1Lbb_750_100.json.gz"])
def test_an_imported_workspace_is_in_the_spec_language(load, shared_data, name):
    document = load(shared_data / "histfactory" / name).document()
    assert find_faults(document.content, document.place) == []
