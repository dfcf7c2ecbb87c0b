"""The JSON of results follows its schema, and the schema knows every field."""

import copy
import dataclasses
import json
import typing
from functools import cache
from importlib import import_module
from importlib.resources import files

import jsonschema_rs
import pytest

import likespec
from every_kind import INFERENCES, every_kind, with_toys
from likespec.inference.result import Result
from likespec.spec.source.schema import bundled_schema

pytestmark = pytest.mark.core

SCHEMA = json.loads(files("likespec.schemas").joinpath("results.schema.json").read_bytes())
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
    kinds = bundled_schema()["$defs"]["inferences.inference"]["properties"]["kind"]
    assert all(f'"{kind}"' in json.dumps(kinds) for kind in INFERENCES) and len(INFERENCES) == 16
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


def records_in(annotation):
    if dataclasses.is_dataclass(annotation):
        return [annotation]
    return [record for part in typing.get_args(annotation) for record in records_in(part)]


def definition_in(schema):
    if "$ref" in schema:
        return DEFINITIONS[schema["$ref"].rpartition("/")[2]]
    return definition_in(schema.get("items") or schema["additionalProperties"])


def check_fields(record, definition, elsewhere=()):
    fields = {field.name: field for field in dataclasses.fields(record) if field.repr and field.name not in elsewhere}
    assert fields.keys() == definition["properties"].keys(), record
    assert set(definition["required"]) == {name for name, field in fields.items() if field.default is not None}, record
    for name, field in fields.items():
        for inner in records_in(field.type):
            check_fields(inner, definition_in(definition["properties"][name]))


@pytest.mark.parametrize("kind", INFERENCES)
def test_every_field_is_in_the_schema(kind):
    record = typing.get_type_hints(import_module(f"likespec.inference.kinds.{kind}").run)["return"]
    assert issubclass(record, Result)
    # `at` is described beside `tested_at`, which it becomes under a sweep.
    check_fields(record, DEFINITIONS[kind], elsewhere=("notes", "at"))


def undescribed(schema):
    if isinstance(schema, list):
        return [name for item in schema for name in undescribed(item)]
    if not isinstance(schema, dict):
        return []
    own = [name for name, entry in schema.get("properties", {}).items() if not entry.get("description")]
    return own + undescribed([part for key, part in schema.items() if key != "if"])


def test_every_key_has_a_description():
    assert jsonschema_rs.meta.is_valid(SCHEMA)
    assert undescribed(SCHEMA) == []


def test_every_kind_that_takes_a_seed_has_it_recorded():
    language = bundled_schema()["$defs"]
    seeded = {kind for kind in INFERENCES if "seed" in language[f"inferences.{kind}"]["properties"]}
    assert every_result()["provenance"]["seeds"] == dict.fromkeys(seeded, 1)
