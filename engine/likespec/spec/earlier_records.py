"""What a spec takes from the results of other specs, as plain data."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.problems import Place
from likespec.spec.records import record

StoredCounts = tuple[Hashable, ...]  # the files, and the keys that pick a histogram or a column in them


@record
class TableRows:
    """Which rows of which table some events are."""

    sources: tuple[Place, ...]  # each file with its tree as `within`, or where the table is written out
    size: int  # of the whole table
    columns: frozenset[str]  # that the observables are made of
    chosen: Indices | None = None  # rising, and None for all

    @property
    def numbers(self) -> Indices:
        return np.arange(self.size) if self.chosen is None else self.chosen

    def only(self, kept: Mask) -> Self:
        return replace(self, chosen=np.flatnonzero(kept) if self.chosen is None else self.chosen[kept])

    def has_table_of(self, other: "TableRows", is_same_file: Callable[[str, str], bool] = os.path.samefile) -> bool:
        def is_same(one: Place, its: Place) -> bool:
            if not (Path(one.file).is_file() and Path(its.file).is_file() and is_same_file(one.file, its.file)):
                return False
            # A file's only tree need not be named.
            return (one.line, one.column) == (its.line, its.column) and len({one.within, its.within} - {None}) < 2

        is_alike = (self.size, len(self.sources)) == (other.size, len(other.sources))
        return is_alike and all(map(is_same, self.sources, other.sources))


@record
class SWeights:
    """The sWeights w of n events for k components, and how they would change with the events and the shapes.

    θ are the p free parameters of the fit, which may rest on other data too.
    """

    fit: str  # equal for the channels of one fit
    channel: str
    components: tuple[str, ...]
    rows: TableRows | None
    weights: Floats  # (n, k)
    shares: Floats  # (n, k): q = pdf / Σ yield × pdf
    entries: Indices  # the m among θ that this channel uses
    share_slopes: Floats  # (m, n, k): dq/dθ, with the yields following
    scores: Floats  # (n, m)
    information: Floats  # (m, m): this channel's part of the Hessian
    covariance: Floats  # (p, p): of θ


@record
class Weighting:
    """The sWeights that a channel's events carry."""

    sweights: SWeights
    component: int
    events: Indices  # the place of each of the channel's events among those of `sweights`
    slots: Indices  # its bin, or its place among the channel's events
    words: str
    notes: tuple[str, ...] = ()


@record
class Observations:
    """What tells one channel's data from others."""

    channel: str
    values: tuple[Floats, ...]  # NaN in bins that are not fitted
    rows: TableRows | None
    stored_as: StoredCounts | None = None
    written: Place | None = None  # the channel, which an include may have renamed


class Reference(NamedTuple):
    """An inference of another spec."""

    path: Path
    inference: str

    def __str__(self) -> str:
        return f"'{self.inference}' in {self.path.name}"


@record
class EarlierSpec:
    """Another spec that one rests on, however indirectly."""

    path: Path
    inputs: tuple[Path, ...]
    blind_files: tuple[Path, ...]
    partly_blind_files: tuple[Path, ...]
    open_digest: str | None  # of its model, if some of its inputs hold hidden data and so have no digest


@record
class Reliance:
    """What a spec owes to others."""

    specs: tuple[EarlierSpec, ...] = ()
    used: Mapping[Reference, str] = field(default_factory=dict)  # the kind of each inference
    taken: Mapping[str, str] = field(default_factory=dict)  # what each parameter with a `from` stands for
    constraints: tuple[Reference, ...] = ()  # the fits that give it constraint terms
    notes: tuple[str, ...] = ()


@record
class EarlierResult:
    notes: tuple[str, ...]
    specs: tuple[EarlierSpec, ...]  # its own, and those that this rests on
    observations: tuple[Observations, ...]  # that its likelihood holds, also by way of constraint terms
    seen: tuple[Observations, ...]  # all that it may depend on, by way of fixed values and weights too
    values: Mapping[str, float]  # by entry
    without_error: Mapping[str, str]  # the reason, by entry
    nuisances: frozenset[str]  # the declared entries that it varied under a constraint term
    choices: Mapping[str, str]  # of its discrete parameters, as written
    covariance: Callable[[Sequence[str]], Floats]
    sweights: SWeights | None = None


# Runs the inference if need be. It must be of the given kind. Mistakes in the reference itself have no place.
# The files are those in which the spec that asks hides data.
Resolver = Callable[[Reference, str, frozenset[Path]], EarlierResult]
