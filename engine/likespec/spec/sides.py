"""Shape systematics whose sides are factors, lack a mirror image, or have a row for each entry of a vector."""

from dataclasses import replace
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import evaluate
from likespec.spec.binning import Axis, read_contents
from likespec.spec.items import AlreadyReported, Attempts, Item, require
from likespec.spec.matrices import read_side_rows
from likespec.spec.scope import Scope
from likespec.spec.types import Component, Shifts, VectorShifts, WrittenSides
from likespec.spec.varied_sides import needs_steps, varied_sides


def read_sides(shape: Item, interpolation: str, template: Axis, scope: Scope) -> WrittenSides:
    name = shape.ancestor(1).key
    meaning = scope.names.meaning(name)
    if not isinstance(meaning, tuple):
        raise AlreadyReported
    size = meaning[0]

    def read(item: Item) -> Floats:
        subject = f"the '{item.key}' side of '{name}'"
        if size is None:
            return read_contents(item, template, scope, subject).values[None]
        return read_side_rows(item, subject, (size, template.size or 0), scope)

    nuisances = (name,) if size is None else entry_names(name, size)
    relative = bool(shape["relative"].value)
    written = WrittenSides(nuisances=nuisances, up=None, down=None, relative=relative, interpolation=interpolation)
    if template.unmerged_edges or needs_steps(shape.ancestor(1).value):
        return varied_sides(shape, written, template, scope)
    with Attempts() as attempt:
        up, down = (attempt(read, shape[side]) if shape[side] else None for side in ("up", "down"))
    return replace(written, up=up, down=down)


def entry_names(name: str, size: int) -> tuple[str, ...]:
    return tuple(f"{name}[{entry}]" for entry in range(size))


def with_whole_sides(component: Component, item: Item, scope: Scope) -> Component:
    """Written sides become whole templates, except those of vectors, which may take gigabytes and can wait."""
    by_kind: dict[str, Any] = {modifier.kind: modifier for modifier in component.modifiers}
    if (written := by_kind.pop(VectorShifts.kind, None)) is None:
        return component
    assert component.template is not None
    section, logarithmic = item["systematics"], bool(item["morphing"]["logarithmic"].value)
    plain: Shifts | None = by_kind.pop(Shifts.kind, None)
    shapes = {name: section[name]["shape"] for name in written.vectors}
    for name, sides in written.vectors.items():
        if component.template.symbols and (sides.relative or sides.up is None or sides.down is None):
            message = "a 'relative' or mirrored side needs a template of constants"
            raise shapes[name].key_mistake(message, "move the parameters to 'scale'")
    has_strength = any(shape["strength"] for shape in shapes.values()) or bool(plain and plain.strengths is not None)
    may_wait = not (has_strength or item["morphing"]["separate_norm"].value or item.ancestor(2)["prune"])
    waiting = {name: sides for name, sides in written.vectors.items() if may_wait and sides.nuisances != (name,)}
    nominal = None if component.template.symbols else evaluate(component.template)
    parts = [plain] if plain else []
    for name in [name for name in written.vectors if name not in waiting]:
        sides = written.vectors[name]
        strengths = np.full(len(sides.nuisances), strength(shapes[name], sides.interpolation, scope, has_strength))
        parts.append(replace(sides.whole(nominal, logarithmic), strengths=strengths if has_strength else None))
    if plain and has_strength and plain.strengths is None:
        for name, code in zip(plain.nuisances, plain.interpolations, strict=True):
            strength(section[name]["shape"], code, scope, True)
    if parts:
        by_kind[Shifts.kind] = Shifts.joined(parts)
    if waiting:
        by_kind[VectorShifts.kind] = VectorShifts.of(waiting, logarithmic)
    steps = tuple(step for sides in written.vectors.values() for step in sides.steps)
    return replace(component, modifiers=tuple(by_kind.values()), steps=steps)


def strength(shape: Item, interpolation: str, scope: Scope, any_has_one: bool = True) -> float:
    if any_has_one and interpolation != "code4p":
        raise shape.key_mistake("on a component with a 'strength', every shape systematic must be code4p")
    value = scope.number(shape["strength"], "a strength") if shape["strength"] else 1.0
    require(shape["strength"], value, value > 0, "a strength must be above 0")
    return value
