"""The component keys `floor`, `morphing` and `error_nuisances`, which Combine's and ROOT's templates need."""

from dataclasses import replace

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import evaluate
from likespec.problems import suggest
from likespec.spec.binning import Axis
from likespec.spec.constraints import NormalConstraint, PoissonConstraint
from likespec.spec.items import AlreadyReported, Attempts, Item, require
from likespec.spec.scope import Scope
from likespec.spec.types import BinErrors, Component, Variations

_NEGLIGIBLE_NORM = 1e-3  # Combine drops a change of the sum that is below this on both sides


def with_morphing(component: Component, item: Item, scope: Scope) -> Component:
    if item["floor"]:
        floor = scope.number(item["floor"], "a floor")
        require(item["floor"], floor, floor >= 0, "a floor cannot be negative")
        component = replace(component, floor=floor)
    morphing = item["morphing"]
    if not morphing:
        return component
    if component.template is None or component.template.symbols or component.response is not None:
        raise morphing.key_mistake("'morphing' needs a template of constants, and no 'response'")
    logarithmic, keep_sum = bool(morphing["logarithmic"].value), bool(morphing["keep_sum"].value)
    component = replace(component, logarithmic=logarithmic, keep_sum=keep_sum)
    total = float(np.sum(evaluate(component.template)))  # type: ignore[arg-type]
    if keep_sum or morphing["separate_norm"].value:
        require(item["template"], total, total > 0, f"with this 'morphing' the sum of '{item.key}' must be above 0")
    if morphing["separate_norm"].value and component.shifts:
        return _with_separate_norms(component, component.shifts, total, item["systematics"])
    return component


def _with_separate_norms(component: Component, shifts: Variations, total: float, section: Item) -> Component:
    """The varied templates get the nominal sum, and what that takes from them becomes a norm factor."""
    ratios = np.stack([shifts.up.sum(axis=1), shifts.down.sum(axis=1)]) / total
    norms = component.norms
    factors = (
        dict(zip(norms.nuisances, zip(norms.up, norms.down, norms.interpolations, strict=True), strict=True))
        if norms
        else {}
    )
    for i, name in enumerate(shifts.nuisances):
        if not (ratios[:, i] > 0).all():
            raise section[name]["shape"].mistake(f"both templates of '{name}' need a sum above 0")
        if (np.abs(ratios[:, i] - 1) < _NEGLIGIBLE_NORM).all():
            continue
        up, down, interpolation = factors.get(name, (1.0, 1.0, "combine"))
        if interpolation != "combine":
            hint = "give it 'interpolation: combine'"
            raise section[name]["norm"].key_mistake("this 'norm' joins the one that 'separate_norm' makes", hint)
        rise, fall = ratios[:, i] ** (1.0 if shifts.strengths is None else shifts.strengths[i])
        factors[name] = up * rise, down * fall, interpolation
    if factors:
        ups, downs, interpolations = zip(*factors.values(), strict=True)
        norms = Variations(
            nuisances=tuple(factors), up=np.array(ups), down=np.array(downs), interpolations=interpolations
        )
    shifts = replace(shifts, up=shifts.up / ratios[0, :, None], down=shifts.down / ratios[1, :, None])
    return replace(component, norms=norms, shifts=shifts)


def bin_errors(item: Item, errors: Floats, scope: Scope) -> BinErrors:
    """`item` lists a nuisance, or nothing, for each bin."""
    Axis(len(errors)).check_size(item, len(item.value), "'error_nuisances'")
    with Attempts() as attempt:
        is_factor = [bool(entry and attempt(_is_factor, entry, scope)) for entry in item]
    return BinErrors(errors=errors, nuisances=tuple(item.value), is_factor=np.array(is_factor))


def _is_factor(entry: Item, scope: Scope) -> bool:
    name, names = entry.value, scope.names
    meaning = names.meaning(name)
    if meaning in ((None, NormalConstraint), (None, PoissonConstraint)):
        return meaning == (None, PoissonConstraint)
    if names.is_broken(name):
        raise AlreadyReported
    if meaning is None:
        raise entry.mistake(f"unknown nuisance '{name}'", suggest(name, names.parameters))
    raise entry.mistake(f"'{name}' must be a single nuisance with a 'normal' or 'poisson' constraint term")
