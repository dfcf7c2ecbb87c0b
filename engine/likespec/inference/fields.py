"""Results as the plain values of JSON, and what the schema of their kind says of each field."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np

from likespec.inference.points import PointResult
from likespec.inference.result import Result
from likespec.spec.source.inference_schemas import Schema, kind_schemas

Keys = tuple[str | int, ...]  # the way to a value within a result's JSON
Use = Literal["lock", "diff", "csv"]


def plain(value: Any) -> Any:
    """JSON has no infinity or NaN, so those become null."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, PointResult):
        return _point(value)
    if not dataclasses.is_dataclass(value):
        return value
    heading = {"kind": value.kind, "status": value.status} if isinstance(value, Result) else {}
    items = ((field, getattr(value, field.name)) for field in dataclasses.fields(value) if field.repr)
    return heading | {field.name: plain(item) for field, item in items if item is not None or field.default is not None}


def _point(point: PointResult) -> dict[str, Any]:
    """Some results have a field `at` of their own, which gives way to the point's and becomes `tested_at`."""
    fields = {"tested_at" if name == "at" else name: item for name, item in plain(point.result).items()}
    return {"at": plain(point.at), **fields}


def leaves(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """The single values inside plain JSON, each with the keys that lead to it."""
    if not isinstance(value, dict | list):
        yield keys, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item, (*keys, key))


def field_at(result: Mapping[str, Any], keys: Keys) -> tuple[int, Schema]:
    """Which of the keys names the innermost field, and its schema. The keys after it are positions or users' names."""
    if result["status"] != "ok" or (keys[0] == "at" and "tested_at" in result):
        return 0, {}  # here `at` is the place in a sweep
    schema = kind_schemas()[result["kind"]].result
    found: tuple[int, Schema] = 0, {}
    for depth, key in enumerate(("at", *keys[1:]) if keys[0] == "tested_at" else keys):
        is_field, schema = "properties" in schema, _part(schema, key)
        if is_field:
            found = depth, schema
    return found


def pruned(result: Mapping[str, Any], use: Use) -> dict[str, Any]:
    """A result's JSON without the fields whose `x-omit` names this use."""

    def kept(value: Any, schema: Schema) -> Any:
        if isinstance(value, list):
            return [kept(item, _part(schema, 0)) for item in value]
        if not isinstance(value, dict):
            return value
        parts = ((key, item, _part(schema, key)) for key, item in value.items())
        return {key: kept(item, part) for key, item, part in parts if use not in part.get("x-omit", ())}

    if "points" in result:
        return {**result, "points": [pruned(point, use) for point in result["points"]]}
    return kept(result, kind_schemas()[result["kind"]].result)


def _part(schema: Schema, key: str | int) -> Schema:
    return schema.get("properties", {}).get(key) or schema.get("items") or schema.get("additionalProperties") or {}
