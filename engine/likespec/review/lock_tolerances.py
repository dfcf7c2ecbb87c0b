"""How far each number of a result may move before a lock calls it moved. docs/reviewing.md has the table."""

import math
from collections.abc import Mapping
from typing import Any

Keys = tuple[str | int, ...]  # the way to a value within a result's JSON

_SHARE_OF_ERROR = 0.01
_MONTE_CARLO_ERRORS = 3 * math.sqrt(2)  # three standard deviations of the difference of two runs
_RELATIVE = 0.005  # a limit is about two errors, so this too is 1% of an error
_ROUNDING = 1e-9

_ENTRIES = ("parameters", "derived", "residuals", "impacts", "regions")  # each entry of these has fields of its own
_AS_ASKED = ("cl", "at", "tested_at", "alpha", "truth", "wanted_power")
_IN_SIGMAS = ("z", "expected_z", "global_z", "skewness")
_LOG_LIKELIHOODS = ("nll", "deviance", "statistic", "delta", "critical_value")
_PROBABILITIES = ("p_value", "global_p_value", "p_values", "type_1_error", "type_2_error", "power")
_FROM_TOYS = ("expected_z", "type_1_error", "critical_value", "area", "spread", "observed", "expected", "pieces")
_RESTATES = {"z": "p_value", "global_z": "global_p_value", "type_2_error": "power"}  # those have the errors
_NOT_COMPARED = ("notes", "reason", "toys", "wilks_p_value", "flags")


def is_compared(keys: Keys) -> bool:
    """Wording is not, nor what merely describes the toys: their number, and the errors that it leads to."""
    field = str(keys[2] if keys[0] in _ENTRIES and len(keys) > 2 else keys[0])
    return field in _PROBABILITIES or not (field in _NOT_COMPARED or field.endswith("_error"))


def tolerance(result: Mapping[str, Any], keys: Keys, value: float) -> float:
    """For the number `value`, which `keys` lead to in one result or one point of a sweep."""
    holder, (field, *rest) = (result[str(keys[0])][keys[1]], keys[2:]) if keys[0] in _ENTRIES else (result, keys)
    if "conditional_errors" in result and field in ("at", "tested_at"):  # of information: by default, the best fit
        return max(_SHARE_OF_ERROR * (result["errors"].get(rest[0]) or 0), _ROUNDING * abs(value))
    if field in _AS_ASKED:
        return _ROUNDING * abs(value)
    error = holder.get(f"{field}_error")
    error = error[int(rest[0])] if isinstance(error, list) else error
    settled = max(_without_toys(result, holder, str(field), value), _ROUNDING * abs(value))
    if error is not None:
        return max(_MONTE_CARLO_ERRORS * error, settled)
    return max(_from_toys(result, str(field), value), settled)


def _from_toys(result: Mapping[str, Any], field: str, value: float) -> float:
    """For numbers that rest on toys but have no Monte Carlo error of their own."""
    restated = "p_value" if result["kind"] == "combine" else _RESTATES.get(field)
    if result.get(f"{restated}_error"):
        return math.inf
    if not result.get("toys") or field not in _FROM_TOYS:
        return 0
    size = max(abs(value), 1) if field in (*_IN_SIGMAS, "critical_value") else abs(value)
    return size * max(0.1, 15 / math.sqrt(result["toys"]))  # the second is about 3σ for a 95% quantile of χ²(1)


def _without_toys(result: Mapping[str, Any], holder: Mapping[str, Any], field: str, value: float) -> float:
    if field in _IN_SIGMAS:
        return _SHARE_OF_ERROR
    if field in _LOG_LIKELIHOODS:
        return _SHARE_OF_ERROR + (0 if field == "nll" else 1e-4 * abs(value))
    if field in ("error", *_PROBABILITIES) or (result["kind"] == "cls" and field in ("observed", "expected")):
        return _SHARE_OF_ERROR * abs(value)
    if error := _own_error(result, holder, field):
        return _SHARE_OF_ERROR * error
    # A best value on an edge, or near zero, has no scale of its own.
    floor = 1e-6 if field in ("value", "best", "found_at") and not holder.get("fixed") else 0
    return _RELATIVE * abs(value) + floor


def _own_error(result: Mapping[str, Any], holder: Mapping[str, Any], field: str) -> float | None:
    if field == "value" and "error" in holder:
        return holder["error"]
    match result["kind"]:
        case "interval" if holder is result:
            ends = [end for end in (result["lower"], result["upper"]) if end is not None]
            return max((abs(end - result["value"]) for end in ends if result["value"] is not None), default=None)
        case "breakdown":
            return result["total"]
        case "impacts" if field != "value":
            shifts = (abs(own[side] or 0) for own in result["impacts"].values() for side in ("up", "down"))
            return result["error"] or max(shifts, default=None)
        case "scan" if field in ("value", "values"):
            return (max(result["values"]) - min(result["values"])) / 10
        case "describe" if field in ("mean", "median", "mode"):
            return result["rms"] / math.sqrt(result["entries"])
    return None
