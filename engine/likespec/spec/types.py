"""The checked model and its questions: what every later stage reads.

Includes, loops and definitions are already expanded and data files are already read. Expressions are graphs whose
symbols are parameters, observables and the columns of the channel's own table. Arrays are never modified.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.expressions import Node, take
from likespec.problems import Place
from likespec.spec.constraints import Constraint
from likespec.spec.earlier_records import Reliance, StoredCounts, TableRows, Weighting
from likespec.spec.plot_records import NO_PLOTS, Plots
from likespec.spec.records import record

ROLES = ("signal", "background")


@record
class Named:
    name: str
    place: Place
    label: str | None = None
    unit: str | None = None
    description: str | None = None


@record
class Observable(Named):
    lower: float
    upper: float
    values: tuple[float, ...] | None = None  # if it is discrete: as written, between `lower` and `upper`


@record
class Choices:
    """The values that a discrete parameter can take. likespec.model.choices says how a likelihood holds them."""

    labels: tuple[str, ...]  # as written
    values: Floats  # the numbers, or 0, 1, ... for names
    is_numeric: bool  # only then may the parameter stand in expressions
    penalty: float  # in −2 ln L, for each free parameter that only some of the choices use
    is_held: bool  # by `fixed: true`

    def label(self, value: float) -> str:
        return self.labels[int(np.abs(self.values - value).argmin())]


@record
class Blinding:
    """Reported values are shifted by an amount within ±`scale`, which the phrase fixes."""

    phrase: str
    scale: float


@record
class Parameter(Named):
    """A free parameter or a nuisance. All arrays, the constraint's too, have one item per entry: one for a scalar."""

    is_vector: bool
    value: Floats
    lower: Floats
    upper: Floats
    fixed: Mask
    constraint: Constraint | None = None
    groups: tuple[str, ...] = ()
    blind: Blinding | None = None
    choices: Choices | None = None  # then it is a scalar, and `fixed` only says that no solver moves it

    @property
    def term(self) -> Constraint | None:
        """The constraint, if it adds a term to −ln L."""
        return self.constraint if self.constraint and self.constraint.has_term else None

    @property
    def entry_names(self) -> list[str]:
        return [f"{self.name}[{i}]" for i in range(len(self.value))] if self.is_vector else [self.name]


@record
class Correlation:
    """A positive-definite correlation matrix among normal nuisances. No entry is in two of these."""

    entries: tuple[str, ...]  # as in Parameter.entry_names
    matrix: Floats


@record
class Shape:
    """A density over `observables`. See likespec.model.shapes for the arguments of each kind."""

    kind: str
    observables: tuple[str, ...]
    arguments: Mapping[str, Any]
    place: Place
    given: tuple[str, ...] = ()
    efficiency: Node | None = None  # multiplies it before it is normalised


@record
class Modifier:
    """How some nuisances change a component, packed. Each kind has an entry in likespec.model.modifiers."""

    kind: ClassVar[str]
    nuisances: tuple[str | None, ...]  # entry names


@record
class Variations(Modifier):
    """Systematics of one kind: the first axis of `up` and `down` runs over `nuisances`."""

    nuisances: tuple[str, ...]
    up: Floats
    down: Floats
    interpolations: tuple[str, ...]  # code0, code1, code2, code4, code4p or combine

    def rows(self) -> Iterator[tuple[str, Any, Any, str]]:
        """Each nuisance with its up, down and interpolation."""
        return zip(self.nuisances, self.up, self.down, self.interpolations, strict=True)


@record
class Norms(Variations):
    """Each side is a factor."""

    kind = "norm"


@record
class Shifts(Variations):
    """Each side is a whole template."""

    kind = "shape"
    strengths: Floats | None = None  # only with code4p: the templates stand at θ = ±1/strength
    logarithmic: bool = False  # they act on the template's logarithm

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        strengths = [np.ones(len(part.nuisances)) if part.strengths is None else part.strengths for part in parts]
        return cls(
            nuisances=tuple(name for part in parts for name in part.nuisances),
            up=np.vstack([part.up for part in parts]),
            down=np.vstack([part.down for part in parts]),
            interpolations=tuple(code for part in parts for code in part.interpolations),
            strengths=np.concatenate(strengths) if any(part.strengths is not None for part in parts) else None,
            logarithmic=parts[-1].logarithmic,
        )


class Step(NamedTuple):
    """Something that was done to a systematic of a component, or found out about it, in words for `explain`."""

    systematic: str
    action: str
    detail: str = ""
    before: tuple[Floats, Floats] | None = None  # the up and down sides that it changed, for figures


NOISE = "mostly noise"  # the one action that changes nothing


@record
class WrittenSides:
    """Those of one shape systematic, as (nuisances, bins). One that is None is the mirror image of the other.

    They may be in single precision, as a file has them.
    """

    nuisances: tuple[str, ...]
    up: Floats | None
    down: Floats | None
    relative: bool  # they are factors on the template
    interpolation: str
    steps: tuple[Step, ...] = ()

    @property
    def form(self) -> str:
        mirrored = [f"'{name}' mirrored" for name, side in (("up", self.up), ("down", self.down)) if side is None]
        return ", ".join([self.interpolation, *["relative"] * self.relative, *mirrored])

    def shifts(self, nominal: Floats, logarithmic: bool) -> tuple[Floats, Floats]:
        """Δ₊ and Δ₋ of the template, or of its logarithm."""

        def given(side: Floats) -> Floats:
            if logarithmic:
                return log_ratio(side, 1.0 * (nominal > 0) if self.relative else nominal)
            return np.maximum(side - 1, -1) * np.maximum(nominal, 0) if self.relative else side - nominal

        def mirrored(shift: Floats) -> Floats:
            return -shift if logarithmic else np.maximum(-shift, np.where(nominal < 0, -np.inf, -nominal))

        shifts = [given(np.asarray(side, dtype=float)) for side in (self.up, self.down) if side is not None]
        up, down = shifts[0], shifts[-1]
        return mirrored(down) if self.up is None else up, mirrored(up) if self.down is None else down

    def whole(self, nominal: Floats | None, logarithmic: bool) -> Shifts:
        """Two sides that are no factors need no `nominal`."""
        up, down = self.up, self.down
        if self.relative or up is None or down is None:
            assert nominal is not None
            shifts = self.shifts(nominal, logarithmic)
            up, down = (nominal * np.exp(shift) if logarithmic else nominal + shift for shift in shifts)
        up, down = np.asarray(up, dtype=float), np.asarray(down, dtype=float)
        codes = (self.interpolation,) * len(self.nuisances)
        return Shifts(nuisances=self.nuisances, up=up, down=down, interpolations=codes, logarithmic=logarithmic)


def log_ratio(side: Floats, nominal: Floats) -> Floats:
    """0 where either is not above 0."""
    return np.log(np.divide(side, nominal, out=np.ones(side.shape), where=(side > 0) & (nominal > 0)))


@record
class VectorShifts(Modifier):
    """The shape systematics of vector nuisances, by the vector's name. As whole templates they could take gigabytes."""

    kind = "vector shape"
    vectors: Mapping[str, WrittenSides]
    logarithmic: bool = False

    @classmethod
    def of(cls, vectors: Mapping[str, WrittenSides], logarithmic: bool = False) -> Self:
        nuisances = sum((sides.nuisances for sides in vectors.values()), ())
        return cls(nuisances=nuisances, vectors=vectors, logarithmic=logarithmic)


@record
class ResponseShifts(Variations):
    """Each side is a whole matrix."""

    kind = "response"


@record
class BinErrors(Modifier):
    """A template's errors, with a nuisance or None for each bin."""

    kind = "bin error"
    errors: Floats
    is_factor: Mask  # a Poisson nuisance multiplies its bin, and a normal one adds to it


@record
class Component(Named):
    """Expected counts are scale × (response @ template), or scale × yield × shape, as the modifiers change them."""

    role: Literal["signal", "background"]
    color: str | None = None
    scale: Node  # a scalar, or a vector over the channel's bins; includes the CHANNEL_stat factor
    events: Node | None = None  # the yield, a scalar
    shape: Shape | None = None
    template: Node | None = None  # a vector
    errors: Floats | None = None  # as written, unless a modifier holds them; their effect is already in `scale`
    response: Floats | None = None
    modifiers: tuple[Modifier, ...] = ()
    floor: float | None = None  # the least value of the template in a bin, after any shifts
    keep_sum: bool = False  # after the shifts and the floor, the template is scaled back to its nominal sum
    steps: tuple[Step, ...] = ()  # that led to its modifiers

    def __post_init__(self) -> None:
        if len({modifier.kind for modifier in self.modifiers}) < len(self.modifiers):
            raise ValueError(f"the modifiers of '{self.name}' must be packed into one of each kind")


@record
class Channel(Named):
    """Each kind has a reader in likespec.spec.channels, and an entry in likespec.model.channels.kinds."""

    kind: ClassVar[str]
    outcome: ClassVar[str]  # the heading of its data in the files of `generate`
    reads_blind_file: ClassVar[bool] = False  # for the columns beside its outcome
    blind: bool = False  # then the data were not read: counts and measurements are None, and there are no events
    is_blind_by_signal: bool = False  # its signal decides which bins are hidden
    validation: bool = False  # it is in no likelihood, but fits predict it
    blind_weight: float = 1.0  # Σw²/Σw of a blind channel's events, as the spec states it
    components: tuple[Component, ...] = ()
    left_out: int = 0  # events outside the bins or the range
    rows: TableRows | None = None  # of its fitted events; those of a binned channel only where they are needed
    stored_as: StoredCounts | None = None  # if its data are finished counts in a file; only in an earlier spec
    weighting: Weighting | None = None  # if its weights are sWeights

    @property
    def hides_data(self) -> bool:
        """Whether it is blind, wholly or in part."""
        return self.blind

    @property
    def bin_count(self) -> int:
        return 0

    @property
    def column_names(self) -> list[str]:
        """The user's, which stand beside its outcome in a table."""
        return []


@record
class CountedChannel(Channel):
    outcome = "counts"
    has_repeats: ClassVar[bool] = False  # its counts are repeats of one measurement, which are fitted like bins
    counts: Floats | None
    squared_weights: Floats | None = None  # per bin, if the events were weighted
    observable: Observable | None = None
    edges: Floats | None = None
    observables: tuple[Observable, ...] = ()  # if there are several; then `observable` and `edges` are None
    grid: Mapping[str, Floats] = field(default_factory=dict)  # the edges in each of these. The last runs fastest
    blind_bins: Mask | None = None  # some of the fitted ones, whose counts were dropped
    fitted: Mask | None = None  # the bins inside `fit_ranges`, or None for all; the others hold no data
    extended: bool = True

    @property
    def cells(self) -> list[Indices]:
        """For each observable of the grid, the bin along it of every cell."""
        return [bins.ravel() for bins in np.indices([len(along) - 1 for along in self.grid.values()])]

    @property
    def hides_data(self) -> bool:
        return self.blind or self.blind_bins is not None

    @property
    def hidden_bins(self) -> Mask:
        return self.fitted_bins & self.blind if self.blind_bins is None else self.blind_bins

    @property
    def fitted_bins(self) -> Mask:
        size = (self.bin_count or 1) if self.counts is None else len(self.counts)
        return np.ones(size, dtype=bool) if self.fitted is None else self.fitted


@record
class CountingChannel(CountedChannel):
    kind, has_repeats = "counting", True


@record
class BinnedChannel(CountedChannel):
    kind = "binned"
    bins: int
    unmerged_bins: int | None = None  # how many there were, if they were merged

    @property
    def bin_count(self) -> int:
        return self.bins


@record
class Simulation:
    """Events inside the observables' ranges, on which shapes are normalised."""

    place: Place
    events: Mapping[str, Floats]
    weights: Floats | None = None


@record
class UnbinnedChannel(Channel):
    kind, outcome = "unbinned", "weight"
    observables: tuple[Observable, ...]
    events: Mapping[str, Floats]  # by observable or given column, and only those inside the fitted ranges
    weights: Floats | None = None
    squared_weights: Floats | None = None  # Σw², if each event stands for many, as in Asimov data
    blind_range: tuple[float, float] | None = None  # the events in it were dropped
    fit_ranges: tuple[tuple[float, float], ...] | None = None  # rising and disjoint; only with one observable
    extended: bool = True
    given: tuple[Observable, ...] = ()  # the columns that every shape is conditional on
    simulation: Simulation | None = None

    @property
    def columns(self) -> tuple[Observable, ...]:
        return (*self.observables, *self.given)

    @property
    def hides_data(self) -> bool:
        return self.blind or self.blind_range is not None

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]


@record
class LostDirections:
    """Where a covariance has no variance: orthonormal rows, for residuals in units of `widths`."""

    vectors: Floats
    widths: Floats
    variances: Floats  # the most that rounding could hide along each


@record
class ScaledCovariance:
    """The part sᵢ Mᵢⱼ sⱼ of a covariance."""

    matrix: Floats
    scale: Node


@record
class TableChannel(Channel):
    """`model` and `sigma` are scalars or vectors, whose columns are vector symbols with values in `columns`."""

    reads_blind_file = True
    columns: Mapping[str, Floats]
    model: Node
    sigma: Node | None = None
    covariance: Floats | None = None
    column_errors: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def column_names(self) -> list[str]:
        return list(self.columns)


@record
class GaussianChannel(TableChannel):
    kind, outcome = "gaussian", "measured"
    size: int
    measured: Floats | None
    scaled: tuple[ScaledCovariance, ...] = ()  # the parts that depend on parameters; `covariance` adds up the others
    lost: LostDirections | None = None  # of covariance + diag σ²
    loss: Literal["squared", "absolute", "huber", "pseudo_huber"] = "squared"
    delta: float = 1.0
    method: Literal["irls", "likelihood"] = "irls"


@record
class BinomialChannel(TableChannel):
    kind, outcome = "binomial", "passed"
    passed: Floats | None
    trials: Floats


@record
class Penalty(Named):
    value: Node  # a scalar, which is added to −2 ln L


class Definitions(dict[str, Node]):
    """Those that depend on nothing but parameters. An entry of a vector can be looked up too, as `name[i]`."""

    def _entry(self, key: object) -> tuple[Node, int] | None:
        found = re.fullmatch(r"(.+)\[(0|[1-9][0-9]{0,8})\]", str(key))
        vector = self.get(found[1]) if found else None
        return (vector, int(found[2])) if found and vector and int(found[2]) < (vector.size or 0) else None

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or self._entry(key) is not None

    def __missing__(self, key: str) -> Node:
        if (entry := self._entry(key)) is None:
            raise KeyError(key)
        return take(*entry)


BEST = "best"  # as a value in `fix`: the one at the overall best fit


@record
class Inference:
    """`options` are the keys as written, checked against the model, with constant expressions evaluated."""

    name: str
    kind: str
    options: Mapping[str, Any]
    place: Place
    needs: tuple[str, ...] = ()  # the earlier inferences that its options name
    earlier_values: Mapping[str, float] | None = None  # of another spec's fit, for its Asimov data

    @property
    def is_bayesian(self) -> bool:
        return self.kind == "posterior" or self.options.get("criterion") == "bayesian"


@record
class Function:
    """A function or a complex definition, for people to read. The graphs that use it hold it themselves."""

    place: Place
    arguments: tuple[str, ...]
    formula: str | None = None
    table: Mapping[str, Any] | None = None  # x, y, method and clamp
    python: str | None = None  # where it comes from

    def signature(self, key: str) -> str:
        return key.replace("()", f"({', '.join(self.arguments)})")

    @property
    def words(self) -> str:
        if self.table is None:
            return self.formula or f"the Python function {self.python}, differentiated numerically"
        x, beyond = self.table["x"], "held at its ends" if self.table["clamp"] else "invalid outside"
        return f"{self.table['method']} interpolation of {len(x):,} points from {x[0]:g} to {x[-1]:g}, {beyond}"


@record
class Spec:
    file: str
    title: str | None
    description: str | None
    poi: str | None
    minimizer: Literal["newton", "minuit"]
    observables: Mapping[str, Observable]
    parameters: Mapping[str, Parameter]
    correlations: tuple[Correlation, ...]
    definitions: Mapping[str, Node]  # see Definitions
    channels: Mapping[str, Channel]
    inferences: Mapping[str, Inference]
    inputs: tuple[Path, ...]  # every file that was read, and the `blind_files`
    penalties: Mapping[str, Penalty] = field(default_factory=dict)
    functions: Mapping[str, Function] = field(default_factory=dict)  # a function's name is followed by ()
    written: Mapping[Node, Node] = field(default_factory=dict)  # expressions with their calls left as they were written
    blind_files: tuple[Path, ...] = ()  # these hold blind data, so not even their digests may be shown
    partly_blind_files: tuple[Path, ...] = ()  # these hold hidden data beside what was read, so their bytes have none
    # Set once stand-in data fill the blind bins and ranges: the values that the fit to the open data gave.
    stand_in: Mapping[str, float] | None = None
    notes: tuple[str, ...] = ()  # about how the files were read
    reliance: Reliance = field(default_factory=Reliance)
    plots: Plots = NO_PLOTS
