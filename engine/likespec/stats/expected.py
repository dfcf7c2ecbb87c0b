"""Asimov data and the information in them, which the checks of `auto` ask for at the same few points."""

from weakref import WeakKeyDictionary

import numpy as np

from likespec.arrays import Floats
from likespec.fit.objective import Objective
from likespec.model.term import Dataset, Order, Term, TermData
from likespec.numerics.curvature import Curvature

NO_INFORMATION = 1e-200  # any less counts as none: no choice of units explains it

# By objective, so that they last no longer than a run.
_data: WeakKeyDictionary[Objective, dict[tuple[Term, bytes], TermData]] = WeakKeyDictionary()
_information: WeakKeyDictionary[Objective, dict[bytes, Curvature]] = WeakKeyDictionary()


@np.errstate(all="ignore")
def expected_data(objective: Objective, term: Term, point: Floats) -> TermData:
    known, key = _data.setdefault(objective, {}), (term, point.tobytes())
    if key not in known:
        known[key] = term.asimov(point)
    return known[key]


def expected_dataset(objective: Objective, point: Floats) -> Dataset:
    return Dataset(expected_data(objective, term, point) for term in objective.likelihood.terms)


def expected_information(objective: Objective, point: Floats) -> Curvature:
    """The Fisher information at a point."""
    known, key = _information.setdefault(objective, {}), point.tobytes()
    if key not in known:
        known[key] = objective.on(expected_dataset(objective, point)).at(point, Order.GAUSS_NEWTON).curvature
    return known[key]
