"""hep-combine, a separate implementation of Combine in Rust, on all cores."""

import statistics

import hep_combine

from small_models import BACKGROUND_ERROR, SIGNAL_ERROR, counting_points, share_of_precision
from worker import Answer, Attempt, Attempts, from_files

_SEEDS = 40
_CARD = """imax 1
jmax 1
kmax 2
bin c
observation {n}
bin c c
process s b
process 0 1
rate {s} {b}
lumi lnN {signal_error} -
norm lnN - {background_error}
"""

_BAND = ("minus_2sigma", "minus_1sigma", "median", "plus_1sigma", "plus_2sigma")


def load_and_fit(model: str, small: str) -> Attempts:
    def work(card: str) -> Answer:
        best = hep_combine.Model.load(card).fit(include_covariance=False)  # the errors come all the same
        if not best.converged:
            raise RuntimeError(best.message)
        return {
            "values": dict(zip(best.names, best.values, strict=True)),
            "errors": {name: error for name, error in zip(best.names, best.errors, strict=True) if error},
        }

    yield from_files(work, model, small)


def toy_limit(model: str) -> Attempts:
    """The mean over seeds. Its error comes from their spread, which is less than the error that each run quotes."""
    loaded = hep_combine.Model.load(model)

    def call() -> Answer:
        limits = [loaded.hybrid_limits(seed=seed + 1)["observed"] for seed in range(_SEEDS)]
        return {"mean": statistics.mean(limits), "error": statistics.stdev(limits) / _SEEDS**0.5}

    yield Attempt("", call, share=share_of_precision)


def limit_sweep(size: int) -> Attempts:
    errors = {"signal_error": SIGNAL_ERROR, "background_error": BACKGROUND_ERROR}
    cards = [_CARD.format(n=n, s=s, b=b, **errors) for n, s, b in zip(*counting_points(size).values(), strict=True)]

    def call() -> Answer:
        limits = (hep_combine.Model.from_text(card).limits() for card in cards)  # with the band, at other quantiles
        return {str(number): {"observed": found["observed"]} for number, found in enumerate(limits)}

    yield Attempt("", call)


def load_and_limit(model: str, small: str) -> Attempts:
    def work(card: str) -> Answer:
        limits = hep_combine.Model.load(card).limits()
        return {"observed": limits["observed"], "expected": [limits["expected"][quantile] for quantile in _BAND]}

    yield from_files(work, model, small)
