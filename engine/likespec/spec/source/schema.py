"""The check of a document's form against the JSON Schemas."""

import json
import math
import sys
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import jsonschema_rs
import numpy as np

from likespec.documents import BROKEN
from likespec.io.data.python_objects import TableColumn
from likespec.problems import Place, Problem
from likespec.spec.source.inference_schemas import inferences_schema
from likespec.spec.source.python_reader import read_python
from likespec.spec.source.schema_messages import Fault, explain

_SUFFIX = ".schema.json"
_ROOT = "spec"
_ARRAY_SAMPLE = 32


def bundled_schema() -> dict[str, Any]:
    """The whole language as one schema. What a file FILE defines as NAME is here `#/$defs/FILE.NAME`."""
    wanted = [_ROOT]

    def read(stem: str) -> dict[str, Any]:
        def point_inwards(node: dict[str, Any]) -> dict[str, Any]:
            if "$ref" in node:
                file, _, name = node["$ref"].partition("#/$defs/")
                target = file.removesuffix(_SUFFIX) or stem
                node["$ref"] = f"#/$defs/{target}.{name}"
                if target not in wanted:
                    wanted.append(target)
            return node

        if stem == "inferences":
            return json.loads(json.dumps(inferences_schema()), object_hook=point_inwards)
        return json.loads(files("likespec.schemas").joinpath(stem + _SUFFIX).read_bytes(), object_hook=point_inwards)

    parts = {stem: read(stem) for stem in wanted}  # `wanted` grows as references are met
    definitions = {f"{stem}.{name}": entry for stem, part in parts.items() for name, entry in part["$defs"].items()}
    return parts[_ROOT] | {"$defs": definitions}


def check_inference(options_with_kind: Mapping[str, Any], place: Place) -> list[Problem]:
    """Every mistake of form in the options of one inference."""
    options = read_python(options_with_kind, place)
    faults = _faults("inferences.inference", options, place, filled_in=True, name="the inference")
    loops = [Problem(place, "'for' can only be used in a spec")] if "for" in options else []
    return [fault.problem for fault in faults] + loops


def find_faults(document: Any, place: Place, *, filled_in: bool = False) -> list[Fault]:
    """The mistakes in a located spec, and the keys that lead to them. Until `filled_in`, `$(...)` fits any scalar."""
    return _faults(None, document, place, filled_in=filled_in, name="the spec")


def _faults(definition: str | None, document: Any, place: Place, *, filled_in: bool, name: str) -> list[Fault]:
    validator, outline = _validator(definition), _outline(document, filled_in)
    if validator.is_valid(outline):
        return []
    return explain(validator.iter_errors(outline), _schema(definition), document, place, name)


@cache
def _schema(definition: str | None) -> dict[str, Any]:
    return {"$ref": f"#/$defs/{definition}", "$defs": _schema(None)["$defs"]} if definition else bundled_schema()


@cache
def _validator(definition: str | None) -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator(_schema(definition))


def _outline(value: Any, filled_in: bool) -> Any:
    """`value` in the types of JSON. What JSON lacks becomes null, which the schemas allow nowhere."""
    if isinstance(value, str):
        return value.replace("$(", "(") if filled_in else str(value)
    if isinstance(value, dict):
        return {key: _outline(item, filled_in) for key, item in value.items() if item is not BROKEN}
    if isinstance(value, list):
        if set(map(type, value)) <= {int, float} and math.isfinite(sum(value)):
            return list(value)
        return [_outline(item, filled_in) for item in value]
    if isinstance(value, float):
        return math.copysign(sys.float_info.max, value) if math.isinf(value) else value
    if isinstance(value, TableColumn):
        return []
    if isinstance(value, np.ndarray):
        # The items of an array have one type, so its first few speak for all.
        return _outline(value[(slice(_ARRAY_SAMPLE),) * value.ndim].tolist(), filled_in)
    return value if isinstance(value, int) else None
