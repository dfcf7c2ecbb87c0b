"""What every channel and constraint term offers.

Everything is batched: `theta` is (points, parameters), and each array of a term's data has a first axis that runs
over data sets and has length 1 or the number of points. One fit is a batch of one, and toys are a larger batch.
"""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.expressions import Node
from likespec.model.breaks import Breaks, Severity
from likespec.numerics.cells import Cells
from likespec.numerics.curvature import DenseHessianSum, HessianSum
from likespec.problems import InferenceError, Place, Problem

MOST_MOVED = 128  # entries in one batch, which bounds the memory
_NO_ENTRIES: Indices = np.empty(0, dtype=int)


@dataclass(frozen=True, eq=False)
class TermData:
    """Each kind of term has a subclass, whose fields are arrays, tuples of arrays, or None."""

    def arrays(self) -> list[Floats]:
        fields = (field for field in vars(self).values() if field is not None)
        return [array for field in fields for array in (field if isinstance(field, tuple) else [field])]

    @property
    def width(self) -> int:
        """How many numbers one data set holds, by which the work and the memory of a fit are judged."""
        return sum(array.size // max(len(array), 1) for array in self.arrays())

    @property
    def spread_width(self) -> int:
        """How many of them an evaluation holds for each parameter, as the rows of a Jacobian."""
        return self.width

    def mapped(self, function: Callable[[Floats], Floats]) -> Self:
        fields = vars(self).values()
        return type(self)(
            *(f and tuple(map(function, f)) if isinstance(f, tuple | None) else function(f) for f in fields)
        )

    def followed_by(self, others: Sequence[Self]) -> Self:
        arrays = zip(*(other.arrays() for other in others), strict=True)
        return self.mapped(lambda array: np.concatenate([array, *next(arrays)]))


class Dataset(tuple[TermData, ...]):
    """The data of each term of a likelihood, for one experiment or a batch of them."""

    @cached_property
    def size(self) -> int:
        """How many experiments there are."""
        return next((len(array) for part in self for array in part.arrays() if len(array) != 1), 1)

    @cached_property
    def width(self) -> int:
        """How many numbers one of them holds."""
        return sum(part.width for part in self)

    @cached_property
    def spread_width(self) -> int:
        return sum(part.spread_width for part in self)

    @staticmethod
    def joined(batches: Sequence["Dataset"]) -> "Dataset":
        """Batches of toys as one. What a term does not draw is the same object in all of them."""
        terms = zip(*batches, strict=True)
        return Dataset(first if all(p is first for p in rest) else first.followed_by(rest) for first, *rest in terms)

    def take(self, which: Indices | list[int] | slice) -> "Dataset":
        if self.size == 1:
            return self
        return Dataset(part.mapped(lambda array: array if len(array) == 1 else array[which]) for part in self)


class Order(enum.IntEnum):
    """How much an evaluation gives; each level includes the gradient and value below it."""

    VALUE = 0
    GRADIENT = 1
    GAUSS_NEWTON = 2  # the Hessian without the model's second derivatives, which is never indefinite
    HESSIAN = 3

    @property
    def derivatives(self) -> int:
        """How often the model must be differentiated."""
        return (0, 1, 1, 2)[self]


class Relaxation(NamedTuple):
    """How a solver changes −ln L on its way to the minimum."""

    barrier: float = 0.0  # the strength, in events, of a log barrier that keeps expectations above zero
    kink_widths: Mapping["Term", float] | None = None  # over which terms round off their kinks and floors
    weights_at: Floats | None = None  # the point at which IRLS holds σ, if not the one that is evaluated
    rounding: float = 0.0  # the share for which terms are replaced by their `rounded` stand-ins
    has_walls: bool = False  # the expectation of an empty bin may fall below zero, against a soft wall


UNRELAXED = Relaxation()
_CHANCE_SIGMAS = 3  # standard deviations of χ², which a good fit seldom exceeds


class Evaluation:
    """Running totals that the terms add to. What `order` does not ask for is empty."""

    def __init__(
        self, theta: Floats, order: Order, relaxation: Relaxation = UNRELAXED, hessian: HessianSum | None = None
    ) -> None:
        points, size = theta.shape
        self.order, self.relaxation = order, relaxation
        self.value: Floats = np.zeros(points)
        self.gradient: Floats = np.zeros((points, size if order >= Order.GRADIENT else 0))
        self.hessian = hessian or DenseHessianSum(points, size if order >= Order.GAUSS_NEWTON else 0)

    def add(self, entries: slice | Indices, cells: Cells, value: Floats, gradient: Floats, hessian: Floats) -> None:
        """Add a value, and as far as `order` asks its derivatives by some entries."""
        self.value += value
        if self.order >= Order.GRADIENT:
            self.gradient[:, entries] += gradient
        if self.order >= Order.GAUSS_NEWTON:
            self.hessian.add(cells, hessian)


class Yields(NamedTuple):
    """Expected numbers of events at one point, with their derivatives by all parameters."""

    labels: list[tuple[str, str]]  # channel and component
    values: Floats
    jacobian: Floats


class Record(NamedTuple):
    """One channel's data as a table."""

    columns: Mapping[str, Floats]  # under the user's names
    outcome: Floats | None  # counts, measurements or weights
    variances: Floats | None = None  # Σw², where the outcome does not imply it


class Simulated(NamedTuple):
    """Events from a channel's model, with their densities and the expected total, if any, at a batch of points."""

    columns: Mapping[str, Floats]
    densities: Callable[[Floats], tuple[Floats, Floats | None]]
    is_resampled: bool  # they repeat the rows of a finite sample, as toys then do too


class Scatter(NamedTuple):
    """The common σ of rows, as estimated from their residuals."""

    sigma: float
    dof: float
    is_rounding: bool  # the residuals are too small for the term's value to be −ln L


class Asymmetry(NamedTuple):
    """The parts of a change of expectations that are alike and opposite on its two sides, as (which, where)."""

    which: Indices  # among the entries that were moved
    where: slice | Indices  # among a term's expectations
    even: Floats
    odd: Floats

    @classmethod
    def of(cls, which: Indices, where: slice | Indices, down: Floats, middle: Floats, up: Floats) -> Self:
        return cls(which, where, np.nan_to_num((up + down) / 2 - middle), (up - down) / 2)


class Sources(NamedTuple):
    """The shifts of an estimate when each of a term's auxiliary observations rises by its error."""

    shifts: Floats
    correlation: Floats | None = None  # of those observations


class Switch(NamedTuple):
    """How discrete parameters change a term."""

    positions: Indices  # their entries
    unused: Mask  # the entries without effect, with an axis before them for the choices of each
    variant: Callable[[tuple[int, ...]], "Term"] | None  # with only the shapes of these choices; None if it is the same

    @property
    def optional(self) -> Mask:
        """The entries that some choices leave without effect."""
        return np.asarray(self.unused.reshape(-1, self.unused.shape[-1]).any(axis=0))


def batches(moved: Indices) -> list[Indices]:
    return [moved[first : first + MOST_MOVED] for first in range(0, len(moved), MOST_MOVED)]


def beyond_chance(deviance: Floats, dof: int) -> Floats:
    """By how much a deviance lies farther above the mean of χ² than chance explains."""
    return np.maximum(deviance - dof - _CHANCE_SIGMAS * np.sqrt(2 * dof), 0)


Data = TypeVar("Data", bound=TermData)


class Term(ABC, Generic[Data]):
    """One part of −ln L. Its value is half its deviance if it has a saturated model, and NaN or inf where invalid.

    What only some terms can do has a default that says so. Others ask for that, and never for the kind of term.
    """

    observed: Data
    parameters: Indices  # the entries that it depends on
    place: Place | None = None
    channels: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    measurements: int | None = None  # independent numbers in the saturated model; None if there is no such model
    not_a_likelihood: str | None = None  # why its differences do not follow Wilks' theorem
    has_sandwich = False  # its errors rest on the scatter of its data, and on no classical formula
    is_penalty = False  # it holds no data, and is no part of their probability
    switch: Switch | None = None
    unweighted_rows = 0  # that share an unknown σ, so that intervals come from the F distribution

    @abstractmethod
    def add(self, theta: Floats, data: Data, total: Evaluation) -> None:
        """Add the value, and the derivatives that `total.order` asks for."""

    @abstractmethod
    def constant(self, point: Floats, data: Data) -> Floats:
        """What the value lacks to be −ln L with every constant."""

    @abstractmethod
    def asimov(self, point: Floats) -> Data:
        """The data that equal their expectation at one point."""

    @abstractmethod
    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Data:
        """Random data sets at one point."""

    def fault(self, point: Floats, data: Data) -> Problem | None:
        """Why the value is not finite at this point, if it is not."""
        return None

    def objection(self, point: Floats, data: Data, free: Mask) -> Problem | None:
        """Why a fit of these parameters cannot be trusted at this point, although the value is finite."""
        return None

    # For the solvers.

    is_sum_of_squares = False
    has_kinks = False  # everywhere, so that a fit must always round them off
    has_floors = False  # kinks that matter only if a fit ends on one
    rounded: Callable[[float], "Term"] | None = None  # itself, with so much of its expressions' kinks rounded off
    kinked_at_zero: Indices = _NO_ENTRIES  # the nuisances that it interpolates piecewise
    only_in_weights: Indices = _NO_ENTRIES  # free entries that IRLS holds in each fit, and that it cannot measure
    is_reweighted = False
    separable: Indices = _NO_ENTRIES  # entries among which this term's Hessian is diagonal

    @property
    def cliques(self) -> Sequence[Indices]:
        """Sets of entries. Off its diagonal, this term's Hessian is zero except within each."""
        return [self.parameters] if len(self.separable) < len(self.parameters) else []

    breaks: Sequence[Breaks] = ()  # kinks and steps of the model that move with parameters

    @property
    def moving_steps(self) -> Indices:
        """The entries that move a step or an end point."""
        return np.concatenate([_NO_ENTRIES, *(some.entries(Severity.STEP) for some in self.breaks)])

    def break_offsets(self, theta: Floats, data: Data, least: Severity) -> list[Floats]:
        return [offsets for some in self.breaks for offsets in some.offsets(theta, None, least)]

    def stand_alone(self) -> None:
        """Called if the likelihood has no other term."""
        return None

    def kink_width(self, point: Floats, data: Data, share: float) -> float:
        """For `Relaxation.kink_widths`: this share of a typical residual at the point."""
        return 0.0

    def has_walls(self, data: Data) -> bool:
        """Whether soft walls can stand in for some of its edges."""
        return False

    def walls_moved(self, theta: Floats, data: Data) -> tuple[Data, Mask, Floats]:
        """After fits against walls: the data with walls that hold them nearer to the edges, whether each point is near
        enough and valid, and by how much its value then exceeds that on the edges.
        """
        raise NotImplementedError

    def has_edges(self, data: Data, strength: float) -> bool:
        """Whether an expectation could fall through zero with less to oppose it than a barrier of this strength."""
        return False

    def stays_positive(self, lower: Floats) -> bool:
        """Whether it is known that no expectation is negative at any point above these lower bounds."""
        return False

    def edges(self, point: Floats, data: Data, strength: float) -> list[str]:
        """The places where a barrier of this strength is what holds an expectation above zero."""
        return []

    def adopted(self, data: Data) -> Data:
        """The data of a term for the same channel with other shapes, in the form that this one needs."""
        return data

    def poisson_rates(self, theta: Floats) -> Floats | None:
        """As (points, counts), if its value is that of independent Poisson `counts` with these expectations."""
        return None

    def subsample(self, data: Data) -> Data:
        """Much smaller or simpler data with nearly the same minimum, if there are such."""
        return data

    # For the search for other minima.

    interpolated: Indices = _NO_ENTRIES  # the nuisances between whose variations it interpolates

    def formulas(self) -> Iterable[Node]:
        """The expressions that its expectations are made of; of a shape, the unnormalised pdf."""
        return ()

    def expectations(self, theta: Floats, data: Data, events: int | None) -> Floats:
        """As (points, entries), in units where equal distances are about equally easy to measure.

        A list of events gives them at so many of those in the data, or for None on a mesh.
        """
        return np.empty((len(theta), 0))

    def asymmetries(self, point: Floats, data: Data, entries: Indices, values: Floats) -> Iterator[Asymmetry]:
        """Move each entry in turn to its three `values`: below, at and above a centre. Zeros may be left out."""
        for which in batches(np.flatnonzero(np.isin(entries, self.parameters))):
            axes = np.arange(len(point)) == entries[which, None]
            sides = (self.expectations(np.where(axes, side[which, None], point), data, None) for side in values)
            yield Asymmetry.of(which, slice(None), *sides)

    def add_slopes_elsewhere(self, theta: Floats, data: Data, gradient: Floats) -> None:
        """Add the gradients that it would have if its tensions stayed those of the first point, if it knows them."""
        return None

    def tensions(self, theta: Floats, data: Data) -> Floats | None:
        """The slopes of its value by each of its expectations, if it knows them."""
        return None

    def misfit(self, theta: Floats, data: Data) -> Floats:
        """What a better model might gain in −2 ln L: the deviance, less all that chance could make it."""
        if self.measurements is None or not self.channels:
            return np.zeros(len(theta))
        self.add(theta, data, total := Evaluation(theta, Order.VALUE))
        return beyond_chance(2 * total.value, self.measurements)

    # For sandwich errors, H⁻¹VH⁻¹. Both matrices are the Hessian if the term is a likelihood.

    def add_score_variance(self, theta: Floats, data: Data, total: Evaluation) -> None:
        """Add V, the variance of the gradient, to `total.hessian`."""
        self.add(theta, data, total)

    def add_sensitivity(self, theta: Floats, data: Data, total: Evaluation) -> None:
        """Add H, the response of the gradient to the parameters, to `total.hessian`."""
        self.add(theta, data, total)

    def score_inflation(self, point: Floats, data: Data, leverage: float) -> float:
        """The factor on a score variance that comes from residuals, of which a fit has used up `leverage`."""
        return 1.0

    # For inferences and outputs.

    def members(self) -> list["Term"]:
        """The independent terms that it evaluates together."""
        return [self]

    def counts(self, data: Data) -> Floats:
        """Those of the data that are counts of events, as (data sets, counts)."""
        return np.empty((1, 0))

    def expected_counts(self, point: Floats) -> Mapping[str, Floats]:
        """In each bin of each channel that has bins, and NaN in those that are not fitted."""
        return {}

    def outcomes(self, points: Floats, data: Data, most: int) -> Data | None:
        """All data that are not far less likely than these at one of the points, if they are at most so many."""
        return None

    def with_observed(self, data: Data, entries: Mask) -> Data:
        """The data, with the auxiliary observations of these entries as they were really observed."""
        return data

    def auxiliary(self, data: Data) -> Mapping[int, float]:
        """The auxiliary observation of each entry, in the first data set."""
        return {}

    def shifts_by_source(self, point: Floats, data: Data, response: Floats) -> Sources | None:
        """How far an estimate moves with each auxiliary observation. `response` is its row of the covariance."""
        return None

    def records(self, data: Data) -> Mapping[str, Record]:
        """The first data set, by channel."""
        return {}

    def simulated(self, point: Floats, size: int, generator: np.random.Generator) -> Simulated:
        raise InferenceError(f"channel '{self.channels[0]}' has neither a saturated model nor events to count")

    def sample_size(self, data: Data) -> float | None:
        """How many events or rows there are, if a fit may estimate their spread from themselves."""
        return None

    def residuals(self, point: Floats, data: Data) -> Floats | None:
        """Data less model in each row, in units of their errors if those are known; NaN for a row without one."""
        return None

    def scatter(self, point: Floats, data: Data, leverage: float) -> Scatter | None:
        return None

    def yields(self, point: Floats, data: Data, with_slopes: bool = True) -> Iterable[Yields]:
        """A few components at a time, since the Jacobian of all may be huge."""
        return ()
