"""Counting and binned channels in HistFactory's form: constant templates, their variations, and factors."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.export.findings import Findings
from likespec.expressions import Node, constant, evaluate
from likespec.expressions.graph import DIVIDE, MULTIPLY, ONE
from likespec.model.channels.binned.morphing import floored
from likespec.model.modifiers.registry import effects_of
from likespec.spec.types import Component, CountedChannel, Norms, Shifts

ROUNDING = 1e-14  # relative: some tens of units in the last place
_SAME_SUM = 1e-12  # a sum gathers the rounding of its bins
_MOST_FACTORS = 1000  # a longer product is left as one formula
_SHAPE_CHANGES = {
    "code0": "code0 becomes code4p, which is the same at θ = 0 and for |θ| ≥ 1",
    "code2": "code2 becomes code4p, which is the same only at θ = 0 and ±1",
}


class Norm(NamedTuple):
    nuisance: str
    up: float
    down: float
    interpolation: str


class Shift(NamedTuple):
    """Interpolated by code 4p."""

    nuisance: str
    up: Floats
    down: Floats


@dataclass(slots=True)
class Sample:
    component: Component
    channel: CountedChannel
    nominal: Floats
    factors: list[Node]  # each depends on parameters
    shifts: list[Shift] = field(default_factory=list)
    floor: float | None = None  # of the morphed template, which is for the target to judge


def norms_of(component: Component) -> list[Norm]:
    """Those that have an effect. Combine's rule is code 1 where the two sides mirror each other."""
    return [
        Norm(name, float(up), float(down), "code1" if code == "combine" and abs(up * down - 1) < ROUNDING else code)
        for norms in _exported(component)
        if isinstance(norms, Norms)
        for name, up, down, code in norms.rows()
        if not up == down == 1
    ]


def _exported(component: Component) -> list[Norms | Shifts | str]:
    return [effect.exported() for effect in effects_of(component)]


def counts_of(channel: CountedChannel) -> Floats:
    assert channel.counts is not None
    return channel.counts


def samples_of(channel: CountedChannel, findings: Findings) -> list[Sample]:
    """The repeats of a counting channel become its bins."""
    if not channel.extended:
        findings.refuse(channel.place, f"'extended: false' with the templates of '{channel.name}'")
    return [_sample(c, channel, findings) for c in channel.components if _is_template(c, findings)]


def _is_template(component: Component, findings: Findings) -> bool:
    exported = _exported(component)
    has_shifts = any(isinstance(some, Shifts) for some in exported)
    has_refused_modifier = any(isinstance(some, str) for some in exported)  # `Findings` reports it
    is_varying = bool(component.template and component.template.symbols)
    is_reshaped = has_shifts or component.response is not None or component.floor is not None
    features = {
        "the parametric 'shape'": component.shape,
        "the morphed or folded template with parameters": is_varying and is_reshaped,
        "the 'floor' under the 'response'": component.floor is not None and component.response is not None,
    }
    for feature in filter(features.get, features):
        findings.refuse(component.place, f"{feature} of '{component.name}' in a channel of templates")
    return not has_refused_modifier and not any(features.values())


def _sample(component: Component, channel: CountedChannel, findings: Findings) -> Sample:
    scale, factors = split_product(component.scale)
    template, template_factors = split_product(component.template or component.events or ONE)
    varied, response = [some for some in _exported(component) if isinstance(some, Shifts)], component.response
    shifts = [shift for some in varied for shift in _shifts(some, component, template, findings)]
    template = template if shifts else floored(template, component)

    def counts(values: Floats) -> Floats:
        return scale * (values if response is None else response @ values) * np.ones(len(counts_of(channel)))

    shifts = [Shift(name, counts(up), counts(down)) for name, up, down in shifts]
    floor = component.floor if shifts else None
    if floor is not None and (scale < 0).any():
        findings.refuse(component.place, f"the 'floor' of '{component.name}' under a negative scale")
    return Sample(component, channel, counts(template), template_factors + factors, shifts, floor)


def _shifts(varied: Shifts, component: Component, template: Floats, findings: Findings) -> list[Shift]:
    place, strengths, shifts, changed = component.place, varied.strengths, [], defaultdict(list)
    for i, (name, up, down, code) in enumerate(varied.rows()):
        is_linear = np.allclose(up + down, 2 * template, rtol=ROUNDING, atol=0)
        if strengths is not None and not (strengths == 1).all():
            up, down = (template + strengths[i] * (side - template) for side in (up, down))
            code = "strength"
        if not is_linear:
            changed[code].append(name)
        if component.keep_sum and not np.allclose([up.sum(), down.sum()], template.sum(), rtol=_SAME_SUM, atol=0):
            findings.refuse(place, f"'keep_sum' on '{component.name}', as the templates of '{name}' change the sum")
        shifts.append(Shift(name, up, down))
    for code, change in _SHAPE_CHANGES.items():
        findings.approximate(place, f"the shape interpolation {code}", changed[code], change)
    change = "a shift is multiplied by its 'strength', which gives the same templates at θ = 0 and for large |θ|"
    findings.approximate(place, "the morphing with a 'strength'", changed["strength"], change)
    return shifts


def split_product(node: Node) -> tuple[Floats, list[Node]]:
    """A constant and the factors with parameters, whose product is `node`."""
    number, factors, pending = np.array(1.0), list[Node](), [node]
    while pending:
        part = pending.pop()
        if not part.symbols:
            number = number * evaluate(part)
        elif part.operation is MULTIPLY and len(factors) < _MOST_FACTORS:
            pending += reversed(part.arguments)
        elif part.operation is DIVIDE and not part.arguments[1].symbols:
            pending += [constant(1) / part.arguments[1], part.arguments[0]]
        else:
            factors.append(part)
    return number, factors


def entry_name(symbol: Node) -> str:
    """Of a scalar symbol, as in Parameter.entry_names."""
    return symbol.name if symbol.entries is None else f"{symbol.name}[{symbol.entries}]"
