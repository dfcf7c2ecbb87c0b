"""autoMCStats: decides, before any fit, which nuisances carry the simulation errors of each bin."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from likespec.formats.datacard.card import BinErrorRule
from likespec.formats.datacard.processes import Process

GROUP = "autoMCStats"
_NORMAL = {"normal": {"mean": 0, "sigma": 1}, "min": -7, "max": 7, "group": GROUP}


def add_error_nuisances(
    processes: Sequence[Process], rule: BinErrorRule, starts: Mapping[str, float]
) -> dict[str, dict[str, Any]]:
    """Gives the processes their `errors` and `error_nuisances`, and returns these nuisances under Combine's names."""
    if rule.threshold < 0:
        return {}
    contents = np.array([process.entry["template"] for process in processes])
    errors = np.array([process.nominal.errors for process in processes if process.nominal])
    factors = np.array([math.prod(starts[name] for name in process.factors) for process in processes])
    factors = factors * [rule.include_signal or not process.column.is_signal for process in processes]
    totals, variances = factors @ contents, factors**2 @ errors**2
    nuisances: dict[str, dict[str, Any]] = {}
    names = np.full(contents.shape, None)
    for j in np.flatnonzero(variances > 0):
        pooled = f"prop_bin{processes[0].column.channel}_bin{j}"
        is_pooled = _effective_count(totals[j], variances[j]) > rule.threshold
        for i in np.flatnonzero((errors[:, j] > 0) & (is_pooled | (contents[:, j] >= 0))).tolist():
            name = names[i, j] = pooled if is_pooled else f"{pooled}_{processes[i].column.process}"
            nuisances[name] = _NORMAL if is_pooled else _own_nuisance(contents[i, j], errors[i, j], rule.threshold)
    for process, own_errors, own_names in zip(processes, errors.tolist(), names.tolist(), strict=True):
        if any(own_names):
            process.entry.update(errors=own_errors, error_nuisances=own_names)
    return nuisances


def _effective_count(content: float, variance: float) -> float:
    return float(np.floor(0.5 + content**2 / variance))


def _own_nuisance(content: float, error: float, threshold: float) -> dict[str, Any]:
    count = _effective_count(content, error**2)
    return {"poisson": {"count": count}, "group": GROUP} if content >= 0.999 * error and count <= threshold else _NORMAL
