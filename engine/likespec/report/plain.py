"""Results as the plain values of JSON."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from likespec.inference.result import Result
from likespec.inference.swept import PointResult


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
