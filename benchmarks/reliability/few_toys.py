"""likespec's default tests and intervals, with few toys wherever `auto` chooses toys.

All runs as usual up to that choice. What follows is replaced by a Monte Carlo test of one value, with likespec's own
toys and statistic. If data and toys are alike, the rank of the data among the toys is uniform, so that this test has
the stated size for any number of toys. Neyman's interval holds a value if this test accepts it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from likespec.inference.kinds import compare, interval
from likespec.stats.hypotheses import Ratio
from likespec.stats.neyman.belt import make_belt
from likespec.stats.neyman.interval import toy_region
from likespec.stats.toys import engine
from likespec.stats.toys.tails import in_tail


@dataclass
class Tested(Exception):
    """Ends the inference with the verdict."""

    is_rejected: bool
    toys: int
    failed_toys: int


def monte_carlo_test(reaches: Callable[[int], np.ndarray], alpha: float, toys: int, seed: int) -> Tested:
    """`reaches(n)` says of those of the first n toys whose fits succeed whether they are as extreme as the data.

    It rejects if (hits + u) / (toys + 1) < alpha, with u uniform. It stops once the hits rule that out, which changes
    no verdict (Besag and Clifford, Biometrika 78 (1991) 301).
    """
    u = np.random.default_rng(seed).random()
    total = min(2 * math.ceil(alpha * toys), toys)
    while (reached := reaches(total)).sum() + u < alpha * (toys + 1) and total < toys:
        total = min(3 * total, toys)
    planned = toys - (failed := total - len(reached))
    return Tested(bool(reached.sum() + u < alpha * (planned + 1)), total, failed)


def _test_null(toys: int, test: Any, alpha: float, plan: Any) -> None:
    draw = partial(engine.run_toys, test.study, Ratio(test.null, test.other), test.null.start, seed=plan.seed)
    values = np.empty(0)

    def reaches(total: int) -> np.ndarray:
        nonlocal values
        values = np.append(values, draw(total - len(values), stream="h0", first=len(values)))
        return in_tail(values[~np.isnan(values)], test.statistic)

    raise monte_carlo_test(reaches, alpha, toys, plan.seed)


def _test_value(toys: int, value: float, study: Any, region: Any, cl: float, plan: Any) -> Any:
    belt = make_belt(study, region.profile, [value], (), plan.seed)
    if belt.is_exact:
        return toy_region(study, region, cl, plan)

    def reaches(total: int) -> np.ndarray:
        belt.extend(total)
        ratios = belt.at(value).ratio
        return in_tail(ratios[1:], ratios[0])

    raise monte_carlo_test(reaches, 1 - cl, toys, plan.seed)


def with_few_toys(inference: Callable[[], Any], value: float, toys: int) -> Any:
    """The inference's own result, or `Tested` for this value if it is a `compare` or an `interval` that draws toys."""
    with (
        patch.object(compare._Test, "by_toys", lambda *arguments: _test_null(toys, *arguments)),
        patch.object(interval, "toy_region", partial(_test_value, toys, value)),
        patch.object(engine, "_HOPELESS", 1.0),  # one failure among few toys is counted, and does not end the test
    ):
        try:
            return inference()
        except Tested as verdict:
            return verdict
