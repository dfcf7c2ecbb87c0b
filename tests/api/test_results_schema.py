"""The JSON of results follows its schema, and the schema knows every field."""

import copy
import json
from functools import cache

import jsonschema_rs
import pytest

import likespec
from every_kind import INFERENCES, every_kind, with_toys
from likespec.spec.source.inference_schemas import results_schema
from likespec.spec.source.schema import bundled_schema

pytestmark = pytest.mark.core

SCHEMA = results_schema()
DEFINITIONS = SCHEMA["$defs"]
VALIDATOR = jsonschema_rs.Draft202012Validator(SCHEMA)


def checked(spec):
    document = json.loads(likespec.load(spec).run().to_json())
    assert [f"{error.instance_path}: {error.message[:200]}" for error in VALIDATOR.iter_errors(document)] == []
    return document


@cache
def every_result():
    return checked(every_kind())


def test_every_kind_validates():
    assert bundled_schema()["$defs"]["inferences.inference"]["properties"]["kind"]["enum"] == list(INFERENCES)
    assert every_result()["status"] == "ok"
    assert list(every_result()["results"]) == DEFINITIONS["heading"]["properties"]["kind"]["enum"]


def test_results_of_toys_validate():
    document = checked(with_toys())
    assert document["status"] == "ok"
    assert document["results"]["limit"]["observed_error"] > 0


def test_least_squares_validate():
    points = {"kind": "gaussian", "data": {"columns": {"y": [1, 2, 4]}}, "measured": "y", "model": "a"}
    spec = {"likespec": 1, "parameters": {"a": 1}, "channels": {"c": points}, "inferences": {"f": {"kind": "fit"}}}
    assert checked(spec)["results"]["f"]["residuals"]["c"]["dof"] == 2


def test_failures_and_sweeps_validate():
    spec = every_kind(["cls", "power", "information"]) | {"sweep": {"size": [1, 0]}}
    spec["channels"]["search"]["signal"]["new"]["scale"] = "mu * size"
    results = checked(spec)["results"]
    for swept in results.values():
        assert "tested_at" in swept["points"][0]
    assert [point["status"] for point in results["cls"]["points"]] == ["ok", "failed"]
    del spec["sweep"]
    spec["define"]["size"] = 0
    assert checked(spec)["results"]["cls"].keys() == {"kind", "status", "notes", "reason"}


@pytest.mark.parametrize("kind", INFERENCES)
@pytest.mark.parametrize("change", [{"surplus": 1}, {"reason": "none"}, {"status": "failed", "reason": "numbers stay"}])
def test_unknown_keys_are_refused(kind, change):
    document = copy.deepcopy(every_result())
    document["results"][kind] |= change
    assert not VALIDATOR.is_valid(document)


def described(entry):
    return entry.get("description") or ("$ref" in entry and described(DEFINITIONS[entry["$ref"].rpartition("/")[2]]))


def undescribed(schema):
    if isinstance(schema, list):
        return [name for item in schema for name in undescribed(item)]
    if not isinstance(schema, dict):
        return []
    lacking = [name for name, entry in schema.get("properties", {}).items() if not described(entry)]
    return lacking + undescribed([part for key, part in schema.items() if key != "if"])


def test_every_key_has_a_description():
    assert jsonschema_rs.meta.is_valid(SCHEMA)
    assert undescribed(SCHEMA) == []


def test_every_kind_that_takes_a_seed_has_it_recorded():
    language = bundled_schema()["$defs"]
    seeded = {kind for kind in INFERENCES if "seed" in language[f"inferences.of_{kind}"]["properties"]}
    assert every_result()["provenance"]["seeds"] == dict.fromkeys(seeded, 1)
