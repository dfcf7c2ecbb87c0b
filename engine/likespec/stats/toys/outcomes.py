"""Every data set that matters, where there are few enough to sum over in place of toys."""

import numpy as np

from likespec.arrays import Floats
from likespec.fit.objective import Objective
from likespec.model.term import Dataset
from likespec.stats.toys.statistics import log_likelihood

_MOST_OUTCOMES = 20_000
_FITS_FOR_A_GRID = 100  # stands for its nodes, at each of which every outcome is fitted


def all_outcomes(objective: Objective, truths: Floats) -> Objective | None:
    """The objective on a batch of all outcomes of these truths. None unless the model is a few counts alone."""
    terms = objective.likelihood.terms
    if len(terms) != 1:
        return None
    # Each outcome is fitted, and the more slowly the more parameters there are.
    most = _MOST_OUTCOMES // int(np.count_nonzero(objective.free) or 1) // (_FITS_FOR_A_GRID if objective.grid else 1)
    with np.errstate(all="ignore"):
        data = terms[0].outcomes(np.atleast_2d(truths), objective.data[0], most)
    return None if data is None else objective.on(Dataset([data]))


def log_probabilities(outcomes: Objective, truth: Floats) -> Floats:
    return log_likelihood(outcomes, truth) - outcomes.likelihood.constant(truth, outcomes.data)
