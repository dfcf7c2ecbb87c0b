"""One of several shapes, as a discrete parameter says."""

from collections.abc import Iterable

from likespec.expressions import Node
from likespec.expressions import functions as fn
from likespec.expressions.graph import ONE
from likespec.model.shapes.density import Builder, Density
from likespec.model.shapes.mixture import Composite
from likespec.spec.types import Observable, Shape


def chosen_among(by: Node, values: Iterable[float], options: Iterable[Node]) -> Node:
    """The option whose value is nearest to that of `by`."""
    (above, chosen), *lower = sorted(zip(values, options, strict=True), key=lambda pair: -pair[0])
    for value, option in lower:
        above, chosen = value, fn.where(fn.less(by, (value + above) / 2), option, chosen)
    return chosen


class Chosen(Composite, kind="choose"):
    """It evaluates all of its parts, to serve for any choice. Fits use the chosen part alone: see `model.choices`."""

    proportional_to = "f_k(x) for the choice k whose penalised −2 ln L is lowest"
    hs3 = None

    @classmethod
    def of(cls, shape: Shape, observable: Observable, build_part: Builder) -> Density:
        parts = tuple(build_part(part, observable) for part in shape.arguments["parts"])
        return cls({**shape.arguments, "parts": parts}, observable)

    def _among(self, options: Iterable[Node]) -> Node:
        return chosen_among(self.arguments["by"], self.arguments["values"].tolist(), options)

    def unnormalised_pdf(self, x: Node) -> Node:
        return self._among(part.unnormalised_pdf(x) for part in self.parts)

    def area(self, low: Node, high: Node) -> Node:
        return self._among(part.area(low, high) for part in self.parts)

    def cancelling_length(self) -> Node:
        return self._among(part.cancelling_length() for part in self.parts)

    def requirements(self) -> dict[str, Node]:
        labels = self.arguments["labels"]
        return {
            f"{words} for the choice '{label}'": self._among(condition if other == label else ONE for other in labels)
            for label, part in zip(labels, self.parts, strict=True)
            for words, condition in part.requirements().items()
        }

    def peaks(self) -> list[Node]:
        return [peak for part in self.parts for peak in part.peaks()]

    def over_whole_line(self) -> Density:
        parts = tuple(part.over_whole_line() for part in self.parts)
        return Chosen({**self.arguments, "parts": parts}, self.observable)
