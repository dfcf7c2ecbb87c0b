"""dynesty's static nested sampler, on a likelihood in NumPy."""

from functools import partial
from typing import Any

import dynesty
import numpy as np
from scipy.special import gammaln

from posteriors import COUNTS, RANGES, share_of_evidence, spectrum
from worker import Answer, Attempt, Attempts


def evidence() -> Attempts:
    (lower, upper), constant = np.array(list(RANGES.values())).T, gammaln(COUNTS + 1).sum()

    def log_likelihood(values: Any) -> float:
        rates = spectrum(values)
        return float(COUNTS @ np.log(rates) - rates.sum() - constant)

    def call(method: str) -> Answer:
        sampler = dynesty.NestedSampler(
            log_likelihood,
            lambda unit: lower + (upper - lower) * unit,
            len(lower),
            sample=method,
            rstate=np.random.default_rng(1),
        )
        sampler.run_nested(print_progress=False)
        return {"mean": sampler.results.logz[-1], "error": sampler.results.logzerr[-1]}

    for method in ("unif", "rwalk"):
        yield Attempt(method, partial(call, method), share=share_of_evidence)
