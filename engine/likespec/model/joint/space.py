"""What a joint shape is normalised over: the ranges of the observables, or simulated events."""

import itertools
from collections.abc import Iterator, Sequence

from likespec.expressions import Node, constant, stream
from likespec.model.joint.columns import GivenRows
from likespec.model.joint.integrals import Landmarks, Observables, checked_sum, integral_terms
from likespec.model.joint.means import SimulatedEvents


class Space:
    def __init__(
        self, observables: Observables, given: GivenRows | None = None, simulated: SimulatedEvents | None = None
    ) -> None:
        self.observables, self.given, self.simulated = observables, given, simulated
        self.continuous = [x for x in observables if not x.values]
        self.discrete = [x for x in observables if x.values]

    def named(self, names: Sequence[str]) -> Observables:
        return [x for x in self.observables if x.name in names]

    def integral(self, node: Node, observables: Observables, landmarks: Landmarks) -> Node:
        """Over the ranges, and summed over the values of those that are discrete."""
        finish = self.given.interpolated if self.given else None
        return checked_sum(integral_terms(node, observables, landmarks, finish))


def cases_of(discrete: Observables) -> Iterator[dict[Node, Node]]:
    """Every way to put values in their places."""
    for values in itertools.product(*(x.values or () for x in discrete)):
        yield {stream(x.name): constant(value) for x, value in zip(discrete, values, strict=True)}
