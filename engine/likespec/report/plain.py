"""Results as the plain values of JSON."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from likespec.inference.result import Result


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
    if not dataclasses.is_dataclass(value):
        return value
    heading = {"kind": value.kind, "status": value.status} if isinstance(value, Result) else {}
    items = ((field, getattr(value, field.name)) for field in dataclasses.fields(value) if field.repr)
    return heading | {field.name: plain(item) for field, item in items if item is not None or field.default is not None}
