"""Shapes as formulas, up to their normalisation."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from likespec.expressions import Node
from likespec.model.shapes.registry import class_of, shape_kinds
from likespec.report.sections import Formula
from likespec.review.words import joined, math, name_in_math, shown
from likespec.review.writing import Writer
from likespec.spec.types import Shape


def densities_in(shapes: Iterable[Shape]) -> Iterator[tuple[str, Formula]]:
    """The kind and the formula of each shape and of its parts, with repeats."""
    for shape in shapes:
        if "factors" not in shape.arguments and (pattern := class_of(shape).proportional_to):
            yield shape.kind + " with sigma_high" * (class_of(shape) is not shape_kinds()[shape.kind]), math(pattern)
        yield from densities_in(shape.arguments.get("parts", shape.arguments.get("factors", ())))


def shape_formula(shape: Shape, write: Writer) -> Formula:
    if shape.efficiency is not None:
        plain = shape_formula(replace(shape, efficiency=None), write)
        return math("normalised(@ × @)", write.factor(shape.efficiency), plain)
    arguments = shape.arguments
    if "factors" in arguments:
        return joined(" × ", (shape_formula(factor, write) for factor in arguments["factors"]))
    if "parts" in arguments:
        parts = [shape_formula(part, write) for part in arguments["parts"]]
        if "labels" in arguments:
            among = (
                math("@: @", name_in_math(label), part) for label, part in zip(arguments["labels"], parts, strict=True)
            )
            return math("choose(@; @)", write(arguments["by"]), joined(", ", among))
        if "fractions" not in arguments:
            return math("@(@)", name_in_math(shape.kind), joined(", ", parts))
        pairs = zip(arguments["fractions"], parts, strict=True)
        return math("sum(@)", joined(", ", (math("@ × @", write.factor(share), part) for share, part in pairs)))
    of = joined(" | ", (joined(", ", map(name_in_math, names)) for names in (shape.observables, shape.given) if names))
    if "formula" in arguments:
        return math("formula(@; @)", of, write(arguments["formula"]))
    named = [math("@ = @", name_in_math(name), _argument(value, write)) for name, value in arguments.items()]
    return math("@(@)", name_in_math(shape.kind), joined("; ", [of, joined(", ", named)] if named else [of]))


def _argument(value: Any, write: Writer) -> Formula:
    if isinstance(value, tuple):
        return math("[@]", joined(", ", (_argument(item, write) for item in value)))
    return write(value) if isinstance(value, Node) else name_in_math(shown(value))
