"""What every channel and pull term offers.

Everything is batched: `theta` is (points, parameters), and each array of a term's data has a first axis that runs
over data sets and has length 1 or the number of points. One fit is a batch of one, and toys are a larger batch.
"""

import enum
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.problems import Place, Problem

Data = Mapping[str, Floats]


class Order(enum.IntEnum):
    """How much an evaluation gives; each level includes the gradient and value below it."""

    VALUE = 0
    GRADIENT = 1
    POSITIVE = 2  # a Hessian that is never indefinite: without the model's own second derivatives
    HESSIAN = 3

    @property
    def derivatives(self) -> int:
        """How often the model must be differentiated."""
        return (0, 1, 1, 2)[self]


class Evaluation:
    """Running totals that the terms add to. What `order` does not ask for is empty."""

    def __init__(self, theta: Floats, order: Order) -> None:
        points, size = theta.shape
        self.order = order
        self.value: Floats = np.zeros(points)
        self.gradient: Floats = np.zeros((points, size if order >= Order.GRADIENT else 0))
        size = size if order >= Order.POSITIVE else 0
        self.hessian: Floats = np.zeros((points, size, size))


class Yields(NamedTuple):
    """Expected numbers of events at one point, with their derivatives by all parameters."""

    labels: list[tuple[str, str]]  # channel and component
    values: Floats
    jacobian: Floats


class Term(ABC):
    """One part of −ln L. Its value is half its deviance if it has a saturated model, and NaN or inf where invalid."""

    observed: Data
    parameters: Indices  # the entries that it depends on
    place: Place | None = None
    channels: tuple[str, ...] = ()

    # Capabilities. An inference asks for these, never for the kind of channel.
    measurements: int | None = None  # independent numbers in the saturated model; None if there is no such model
    not_a_likelihood: str | None = None  # why its differences do not follow Wilks' theorem; then errors are sandwiches
    is_sum_of_squares = False  # then Gauss-Newton steps, with the POSITIVE Hessian, are the safest way down
    has_kinks = False  # then it offers `smoothed` data
    has_moving_weights = False  # then it offers `reweighted` data
    separable: Indices = np.empty(0, dtype=int)  # entries among which this term's Hessian is diagonal
    notes: tuple[str, ...] = ()

    @property
    def has_sandwich(self) -> bool:
        """Whether its errors rest on the scatter of its data, and on no classical formula."""
        return self.not_a_likelihood is not None

    @abstractmethod
    def add(self, theta: Floats, data: Data, total: Evaluation) -> None:
        """Add the value, and the derivatives that `total.order` asks for."""

    @abstractmethod
    def constant(self, data: Data) -> Floats:
        """What the value lacks to be −ln L with every constant."""

    @abstractmethod
    def asimov(self, point: Floats) -> Data:
        """The data that equal their expectation at one point."""

    @abstractmethod
    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Data:
        """Random data sets at one point."""

    def add_score_variance(self, theta: Floats, data: Data, total: Evaluation) -> None:
        """Add the variance of the gradient to `total.hessian`. For a likelihood that is the Hessian itself."""
        self.add(theta, data, total)

    def add_sensitivity(self, theta: Floats, data: Data, total: Evaluation) -> None:
        """Add the response of the gradient to the parameters, the bread of a sandwich, to `total.hessian`."""
        self.add(theta, data, total)

    def reweighted(self, point: Floats, data: Data) -> Data | None:
        """The data with the weights that belong to this point, if they hold others."""
        return None

    def score_inflation(self, leverage: float) -> float:
        """The factor on a score variance that comes from residuals, of which a fit has used up `leverage`."""
        return 1.0

    def smoothed(self, point: Floats, data: Data, share: float) -> Data | None:
        """Data that round off the kinks, over this share of a typical residual at the point."""
        return None

    def fault(self, point: Floats, data: Data) -> Problem | None:
        """Why the value is not finite at this point, if it is not."""
        return None

    def objection(self, point: Floats, data: Data, free: Mask) -> Problem | None:
        """Why a fit of these parameters cannot be trusted at this point, although the value is finite."""
        return None

    def softened(self, data: Data, strength: float) -> Data | None:
        """Data that add a weak logarithmic barrier where an expectation could fall through zero unopposed."""
        return None

    def edges(self, point: Floats, data: Data, strength: float) -> list[str]:
        """The places where a barrier of this strength is what holds an expectation above zero."""
        return []

    def sample_size(self, data: Data) -> float | None:
        """How many events or rows there are, if a fit may estimate their spread from themselves."""
        return None

    def thinned(self, data: Data) -> Data | None:
        """Much smaller data with nearly the same minimum, if these are large."""
        return None

    def yields(self, point: Floats, data: Data) -> Yields | None:
        return None
