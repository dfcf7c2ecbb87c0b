"""The kinds of inference as the files in schemas/inferences/ state them, and the schemas that are made of those."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, Literal

Schema = dict[str, Any]


@dataclass(frozen=True)
class KindSchema:
    """One file. docs/extending.md explains its traits, and the annotations of its options and fields."""

    description: str
    poi: Literal["none", "parameter", "parameter_or_definition"]
    needs_model: bool
    example: Mapping[str, Any]
    written_options: Schema
    written_result: Schema

    @cached_property
    def options(self) -> dict[str, Schema]:
        """By name, without those that all kinds take."""
        return _inlined(self.written_options["properties"], "inferences")

    @cached_property
    def result(self) -> Schema:
        return _inlined(self.written_result, "results")

    @property
    def draws_toys(self) -> bool:
        return "seed" in self.written_options["properties"]

    @property
    def gives_p_value(self) -> bool:
        return "p_value" in self.written_result["properties"]


@cache
def kind_schemas() -> dict[str, KindSchema]:
    found = {}
    for file in sorted(files("likespec.schemas").joinpath("inferences").iterdir(), key=lambda file: file.name):
        if file.name.endswith(".json"):
            entry = json.loads(file.read_bytes().replace(b'"$ref": "../', b'"$ref": "'))
            parts = {"written_options": entry["options"], "written_result": entry["result"], **entry["traits"]}
            found[file.name.removesuffix(".json")] = KindSchema(entry["description"], **parts)
    return found


@cache
def common_options() -> dict[str, Schema]:
    return _inlined(_shared("inferences")["$defs"]["common_options"]["properties"], "inferences")


def inferences_schema() -> Schema:
    """inferences.schema.json, with the options of every kind."""
    definitions = dict(_shared("inferences")["$defs"])
    common = definitions.pop("common_options")
    for kind, entry in kind_schemas().items():
        options, words = entry.written_options, {"description": entry.description}
        keys = {"kind": words | {"const": kind}} | options["properties"] | common["properties"]
        definitions[f"of_{kind}"] = common | options | words | {"properties": keys}
    dispatch = [_when({"kind": kind}, f"of_{kind}") for kind in kind_schemas()]
    definitions["inference"] = _with_kinds(definitions["inference"]) | {"allOf": dispatch}
    return {"$defs": definitions}


def results_schema() -> Schema:
    """results.schema.json, with the fields of every kind. It needs no other file."""
    definitions = dict(_shared("results")["$defs"])
    definitions["heading"] = _with_kinds(definitions["heading"])
    dispatch: dict[str, list[Schema]] = {"single": [], "point": []}
    for kind, entry in kind_schemas().items():
        single = point = f"of_{kind}"
        definitions[single] = entry.written_result
        if "at" in entry.written_result["properties"]:
            point = f"of_{kind}_at_a_point"
            definitions[point] = json.loads(json.dumps(entry.written_result).replace('"at"', '"tested_at"'))
        dispatch["single"].append(_when({"kind": kind, "status": "ok"}, single))
        dispatch["point"].append(_when({"kind": kind, "status": "ok"}, point))
    definitions |= {name: definitions[name] | {"allOf": cases} for name, cases in dispatch.items()}
    return json.loads(json.dumps(_shared("results") | {"$defs": definitions}).replace('"results.schema.json#', '"#'))


def _when(values: Mapping[str, str], definition: str) -> Schema:
    keys = {key: {"const": value} for key, value in values.items()}
    condition = {"type": "object", "properties": keys, "required": list(keys)}
    return {"if": condition, "then": {"$ref": f"#/$defs/{definition}"}}


def _with_kinds(schema: Schema) -> Schema:
    keys = schema["properties"]
    return schema | {"properties": keys | {"kind": keys["kind"] | {"enum": list(kind_schemas())}}}


@cache
def _shared(stem: str) -> Schema:
    return json.loads(files("likespec.schemas").joinpath(f"{stem}.schema.json").read_bytes())


def _inlined(node: Any, stem: str) -> Any:
    """With what it refers to in the shared file `stem` written in place, so that annotations there are seen."""
    if not isinstance(node, dict):
        return node
    file, _, name = node.get("$ref", "").partition("#/$defs/")
    target = _inlined(_shared(stem)["$defs"][name], stem) if name and file in ("", f"{stem}.schema.json") else {}
    return target | {key: _inlined(part, stem) for key, part in node.items()}
