"""autoMCStats: decides, before any fit, which nuisances carry the simulation errors of each bin."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.io.combine.card import BinErrorRule
from likespec.io.combine.processes import FLOOR, Process

GROUP = "autoMCStats"
_NORMAL = {"normal": {"mean": 0, "sigma": 1}, "min": -7, "max": 7, "group": GROUP}


def add_error_nuisances(
    processes: Sequence[Process], rule: BinErrorRule, starts: Mapping[str, float]
) -> dict[str, dict[str, Any]]:
    """Gives the processes their `errors` and `error_nuisances`, and returns these nuisances under Combine's names."""
    if rule.threshold < 0:
        return {}
    contents = np.array([_starting_contents(process, rule, starts) for process in processes])
    errors = np.array([process.nominal.errors for process in processes if process.nominal])
    factors = np.array([math.prod(starts[name] for name in p.factors) / p.divisor for p in processes])
    factors = factors * [rule.include_signal or not process.column.is_signal for process in processes]
    totals, total_errors = factors @ contents, np.sqrt(((factors[:, None] * errors) ** 2).sum(axis=0))
    nuisances: dict[str, dict[str, Any]] = {}
    names, has_error = np.full(contents.shape, None), errors > 0
    for j in np.flatnonzero(total_errors > 0).tolist():
        pooled = f"prop_bin{processes[0].column.channel}_bin{j}"
        if _effective_count(totals[j], total_errors[j]) > rule.threshold:
            names[has_error[:, j], j], nuisances[pooled] = pooled, _NORMAL
            continue
        for i in np.flatnonzero(has_error[:, j]).tolist():
            name = names[i, j] = f"{pooled}_{processes[i].column.process}"
            nuisances[name] = _sole_nuisance(contents[i, j], errors[i, j], rule.threshold)
    for process, its_errors, its_names in zip(processes, errors.tolist(), names.tolist(), strict=True):
        if any(its_names):
            process.entry.update(errors=its_errors, error_nuisances=its_names)
    return nuisances


def _starting_contents(process: Process, rule: BinErrorRule, starts: Mapping[str, float]) -> Floats:
    """The bins as Combine sees them when it chooses: in single precision, and after the floor."""
    for name in process.entry.get("systematics", ()):
        if starts[name] != 0:
            raise rule.line.mistake(1, f"autoMCStats is not supported with '{name}', which does not start at 0")
    template = np.array(process.entry["template"])
    contents = np.maximum(template.astype(np.float32).astype(float), 0)
    if process.entry.get("morphing", {}).get("keep_sum"):
        contents *= template.sum() / template.clip(0).sum()
    return np.maximum(contents, FLOOR)


def _effective_count(content: float, error: float) -> float:
    return float(np.floor(0.5 + content**2 / error**2))


def _sole_nuisance(content: float, error: float, threshold: float) -> dict[str, Any]:
    count = _effective_count(content, error)
    return {"poisson": {"count": count}, "group": GROUP} if content >= 0.999 * error and count <= threshold else _NORMAL
