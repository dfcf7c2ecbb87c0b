"""Tail probabilities from toys, and how many toys they need."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from likespec.arrays import Floats, Mask
from likespec.fit.objective import Objective
from likespec.model.choices import FEW_COMBINATIONS, alternatives_of
from likespec.stats.study import Study
from likespec.stats.toys.engine import Statistic, Stream, report_failures, run_toys

P_VALUE_PRECISION = 0.04
LIMIT_PRECISION = 0.01
FIRST_TOYS = 2000
_BOUND_CL = 0.95
_TIE = 1e-5  # above the tolerance of the fits, so that equal statistics compare equal
_RELATIVE_TIE, _LARGEST = 1e-9, 1e300  # the same for the rounding of large ones; the cap avoids inf − inf
_MOST_FITS = 2_000_000
_MOST_WORK = 4e8  # in the units of `fit_cost`; a few minutes of one core
_SPARE = 1.1  # times the toys that the error so far calls for, since that is an estimate
_LEAST_GROWTH, _MOST_GROWTH = 1.3, 2  # of the toys in a round: few rounds, but few toys on a wild estimate


class Tail(NamedTuple):
    p: float
    error: float
    toys: int
    is_bound: bool = False  # no more toys reached the tail than failed, so `p` is an upper bound at 95% confidence


def in_tail(values: Floats, observed: float) -> Mask:
    """Which values reach the observed one, ties included."""
    return values >= tail_start(observed)


def tail_start(observed: Floats | float) -> Floats:
    return np.where(
        np.isinf(observed), observed, observed - _TIE - _RELATIVE_TIE * np.minimum(np.abs(observed), _LARGEST)
    )


def tail_probability(values: Floats, observed: float) -> Tail:
    """The share of toys at or above the observed value. Failed toys, which may lie on either side, widen the error."""
    failed = int(np.isnan(values).sum())
    toys, hits = values.size - failed, int(in_tail(values, observed).sum())
    if hits <= failed:  # Clopper and Pearson's limit, were all the failed ones in the tail
        bound = float(betaincinv(hits + failed + 1, toys - hits, _BOUND_CL)) if hits < toys else 1.0
        return Tail(bound, bound, toys, is_bound=True)
    p = hits / toys
    return Tail(p, math.hypot(math.sqrt(p * (1 - p) / toys), failed / values.size / 2), toys)


def fit_cost(objective: Objective) -> float:
    """Roughly the microseconds of one batched fit. It comes from sizes, not a clock, so that results repeat."""
    size = int(np.count_nonzero(objective.free))
    nodes = math.prod(map(len, objective.axes.values()))
    if objective.choices:
        nodes *= min(alternatives_of(objective.likelihood).count(objective.open_choices), FEW_COMBINATIONS)
    single = 20 * size + 2000 if objective.minimizer == "minuit" else 0
    return nodes * (2 + single + 0.3 * size**1.5 + 4e-4 * size**3 + 0.05 * objective.data.width * (3 + size))


def affordable_toys(objective: Objective, fits: int, work: float) -> int:
    """How many toys, each with this many fits, that much work pays for; to two digits."""
    return int(float(f"{min(work / fit_cost(objective), _MOST_FITS) / fits:.2g}"))


def most_toys(objective: Objective, fits: int = 2) -> int:
    """The cap on toys when they are asked for without a number."""
    return max(affordable_toys(objective, fits, _MOST_WORK), FIRST_TOYS)


def add_until_precise(
    study: Study, extend: Callable[[int], float], toys: int | None, cap: int, first: int = FIRST_TOYS
) -> int:
    """Call `extend(total)` with rising totals until it returns at most 1: the error over the error that is wanted.

    With `toys` given there is one call. Returns the last total.
    """
    total = toys or min(first, cap)
    while (excess := extend(total)) > 1 and not toys:
        if total >= cap:
            study.notes.append(f"the cap of {cap} toys was reached before the usual precision; 'toys' sets more")
            break
        growth = min(max(_SPARE * excess**2, _LEAST_GROWTH), _MOST_GROWTH)
        total = min(1000 * math.ceil(total * growth / 1000), cap)
    return total


def toy_tail(
    study: Study,
    statistic: Statistic,
    truth: Floats,
    observed: float,
    *,
    toys: int | None,
    seed: int | None,
    stream: Stream,
    cap: int | None = None,
) -> tuple[Tail, Floats]:
    """The p-value of the statistic's first column, from `toys` toys or as many as it needs, and all their values."""
    parts: list[Floats] = []

    def extend(total: int) -> float:
        have = sum(map(len, parts))
        parts.append(run_toys(study, statistic, truth, total - have, seed=seed, stream=stream, first=have))
        hits = sum(int(in_tail(part[:, 0], observed).sum()) for part in parts)
        return math.sqrt((1 - hits / total) / hits) / P_VALUE_PRECISION if hits else math.inf

    add_until_precise(study, extend, toys, cap or most_toys(study.objective))
    values = np.concatenate(parts)
    report_failures(study, values)
    tail = tail_probability(values[:, 0], observed)
    note_bound(study, tail)
    return tail, values


def note_bound(study: Study, tail: Tail) -> None:
    if tail.is_bound:
        study.notes.append(
            f"too few of {tail.toys} toys are as extreme as the data, so the p-value is only an upper bound "
            f"(at {_BOUND_CL:.0%} confidence)"
        )
