"""hep-combine, a separate implementation of Combine in Rust, on all cores."""

import hep_combine

from worker import Answer, Attempts, from_files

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


def load_and_limit(model: str, small: str) -> Attempts:
    def work(card: str) -> Answer:
        limits = hep_combine.Model.load(card).limits()
        return {"observed": limits["observed"], "expected": [limits["expected"][quantile] for quantile in _BAND]}

    yield from_files(work, model, small)
