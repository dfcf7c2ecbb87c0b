"""The local minima that a confidence region has to take in."""

from likespec.fit.objective import Minimum
from likespec.fit.search.grid import GridSearch
from likespec.fit.search.other_minima import all_minima
from likespec.stats.study import Study


def other_valleys(study: Study, search: GridSearch) -> list[Minimum]:
    """Those below the grid's nodes, and those that the best fit has met. The best one may be among them."""
    has_rivals = bool(study.setting.warnings.get(None))
    return search.minima() + (all_minima(study.objective, study.start, study.best())[1:] if has_rivals else [])
