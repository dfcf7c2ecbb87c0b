"""ROOT holds a morphed template at 0 where it would fall below, while a spec does so only with `floor: 0`."""

from dataclasses import replace

import numpy as np

from likespec.export.hs3.objects import Objects
from likespec.export.samples import Sample, Shift
from likespec.spec.constraints import NormalConstraint

_OPEN_REACH = 5  # in σ, for a nuisance without bounds


def around_floor(sample: Sample, objects: Objects) -> list[Sample]:
    """A template that could reach ROOT's floor is lifted clear of it, and a second sample takes the lift away again."""
    findings, component = objects.findings, sample.component
    if not sample.shifts or (sample.floor == 0 and not component.keep_sum):
        return [sample]
    if sample.floor is not None:
        change = "the floor becomes ROOT's, which is 0 and does not keep the sum"
        findings.approximate(component.place, "the 'floor'", [component.name], change)
        return [sample]
    if findings.may_approximate:
        findings.note("ROOT holds a morphed bin at 0, as with 'floor: 0'", [component.name])
        return [sample]
    # A shift by code 4p is θ times a weighted mean of the shift up and the mirrored shift down.
    depth = sum(
        _reach(name, objects) * np.maximum(np.abs(up - sample.nominal), np.abs(down - sample.nominal))
        for name, up, down in sample.shifts
    )
    lift = np.maximum(depth - sample.nominal, 0)
    if not lift.any():
        return [sample]
    change = "a second sample, NAME_offset, keeps the morphed template clear of ROOT's floor at 0; their sum is exact"
    findings.note(change, [component.name])
    shifts = [Shift(name, up + lift, down + lift) for name, up, down in sample.shifts]
    offset = replace(sample, component=replace(component, name=f"{component.name}_offset"), nominal=0 - lift, shifts=[])
    return [replace(sample, nominal=sample.nominal + lift, shifts=shifts), offset]


def _reach(nuisance: str, objects: Objects) -> float:
    """The largest |θ|."""
    parameter, i = objects.entries[nuisance]
    reach = max(-parameter.lower[i], parameter.upper[i])
    if np.isfinite(reach):
        return reach
    objects.findings.note(f"beyond {_OPEN_REACH}σ, ROOT may hold a morphed bin at 0", [nuisance])
    constraint = parameter.constraint
    return (
        abs(constraint.mean[i]) + _OPEN_REACH * constraint.sigma[i] if isinstance(constraint, NormalConstraint) else 0.0
    )
