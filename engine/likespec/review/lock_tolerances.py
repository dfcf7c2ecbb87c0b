"""How far each number of a result may move before a lock calls it moved. docs/reviewing.md has the table.

The schema of a kind names the rule of each field in `x-lock`.
"""

import functools
import math
import operator
from collections.abc import Mapping

from likespec.inference.fields import Keys, field_at
from likespec.inference.registry import kind_named
from likespec.inference.result import Json
from likespec.spec.source.inference_schemas import Schema

_SHARE_OF_ERROR = 0.01  # far below what changes a conclusion, and above what minimisers disagree by
_MONTE_CARLO_ERRORS = 3 * math.sqrt(2)  # three standard deviations of the difference of two runs
_RELATIVE = 0.005  # a limit is about two errors, so this too is 1% of an error
_ROUNDING = 1e-9  # relative: what the arithmetic of two machines may differ by
# Relative, for a number from N toys: the larger of the first, and the second over √N.
_LEAST_FROM_TOYS, _QUANTILE_SPREAD = 0.1, 15  # the second is about 3σ for a 95% quantile of χ²(1)
_NEAR_ZERO = 1e-6  # a best value on an edge, or near zero, has no scale of its own

# The absolute and the relative tolerance, of the rules that need no statistical error.
_FIXED_RULES = {
    "asked": (0, 0),
    "sigmas": (_SHARE_OF_ERROR, 0),
    "nll": (_SHARE_OF_ERROR, 0),
    "statistic": (_SHARE_OF_ERROR, 1e-4),
    "percent": (0, _SHARE_OF_ERROR),
}
RULES = (*_FIXED_RULES, "estimate", "position", "ignored")


def is_compared(result: Json, keys: Keys) -> bool:
    """Wording is not, nor what merely describes the toys: their number, and the errors that it leads to."""
    return keys[0] not in ("notes", "reason") and field_at(result, keys)[1].get("x-lock") != "ignored"


def tolerance(result: Json, keys: Keys, value: float, locked: Mapping[Keys, object] | None = None) -> float:
    """For the number `value`, which `keys` lead to in one result or one point of a sweep.

    `locked` are the leaves of the result that it is compared with, whose toys may have been less precise.
    """
    depth, schema = field_at(result, keys)
    record: Json = functools.reduce(operator.getitem, keys[:depth], result)  # type: ignore[arg-type]
    name, entry = str(keys[depth]), next(iter(keys[depth + 1 :]), None)
    rule, size = schema.get("x-lock", "asked"), abs(value)
    if rule in _FIXED_RULES:
        absolute, relative = _FIXED_RULES[rule]
        settled = absolute + relative * size
    elif scale := _statistical_error(result, record, name, entry):
        settled = _SHARE_OF_ERROR * scale
    else:
        settled = _RELATIVE * size + (_NEAR_ZERO if rule == "position" and not record.get("fixed") else 0)
    error = record.get(f"{name}_error")
    error = error[int(entry or 0)] if isinstance(error, list) else error
    error = error.get(entry) if isinstance(error, Mapping) else error
    earlier = (locked or {}).get((*keys[:depth], f"{name}_error", *keys[depth + 1 :]))
    if error is not None and isinstance(earlier, float) and error < earlier < math.inf:
        error = math.hypot(error, earlier) / math.sqrt(2)
    from_toys = _from_toys(result, schema, size) if error is None else _MONTE_CARLO_ERRORS * error
    return max(from_toys, settled, _ROUNDING * size)


def _statistical_error(result: Json, record: Json, name: str, entry: str | int | None) -> float | None:
    if name == "value" and "error" in record:
        return record["error"]
    return kind_named(result["kind"]).result.lock_scale(result, name, entry)


def _from_toys(result: Json, schema: Schema, size: float) -> float:
    """For numbers that rest on toys but have no Monte Carlo error of their own."""
    if result.get(f"{schema.get('x-restates')}_error"):
        return math.inf  # the field that it restates is guarded
    if not result.get("toys") or not schema.get("x-from-toys"):
        return 0
    size = max(size, 1) if schema["x-lock"] in ("sigmas", "statistic") else size
    return size * max(_LEAST_FROM_TOYS, _QUANTILE_SPREAD / math.sqrt(result["toys"]))
