"""Simulation-based calibration of posteriors, and the spread of their numbers over seeds against the quoted errors.

The true values are drawn from the priors, and the data from the model, with NumPy and not by likespec. The share of the
posterior below the true value is then uniform (Talts et al., arXiv:1804.06788).
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import likespec

Spec = dict[str, Any]


class Problem(NamedTuple):
    spec: Spec
    priors: Spec
    truth: dict[str, float]


def _between(low: float, high: float) -> Spec:
    return {"value": (low + high) / 2, "min": low, "max": high}


def _measured(model: str, mean: Any, sigma: Any, rng: np.random.Generator, **columns: Any) -> Spec:
    table = {"y": rng.normal(mean, sigma), "error": sigma * np.ones(len(mean)), **columns}
    data = {"columns": {name: values.tolist() for name, values in table.items()}}
    return {"c": {"kind": "gaussian", "data": data, "measured": "y", "sigma": "error", "model": model}}


def few_counts(rng: np.random.Generator) -> Problem:
    """A signal near its bound, with a log-normal efficiency and a background from a sideband."""
    truth = {"s": rng.uniform(0, 8), "efficiency": rng.lognormal(0, np.log(1.3)), "b": rng.gamma(4, 1 / 3)}
    parts = {"signal": {"new": {"yield": "s * efficiency"}}, "background": {"known": {"yield": "2 * b"}}}
    count = int(rng.poisson(truth["s"] * truth["efficiency"] + 2 * truth["b"]))
    spec = {
        "parameters": {"s": _between(0, 8)},
        "nuisances": {"efficiency": {"lognormal": {"median": 1, "kappa": 1.3}}, "b": {"poisson": {"count": 3}}},
        "channels": {"c": {"kind": "counting", "data": count, **parts}},
    }
    return Problem(spec, {}, truth)


def templates(rng: np.random.Generator) -> Problem:
    """Fourteen bins, each with a nuisance of its own, which takes the direct path."""
    mu, norm, bins = rng.uniform(0, 5), rng.normal(), rng.normal(1, 0.05, 14)
    signal, background = 12 * stats.norm.pdf(np.arange(14), 8, 1.5), 40 * 0.8 ** np.arange(14)
    parts = {
        "signal": {"new": {"template": signal.tolist(), "scale": "mu"}},
        "background": {"known": {"template": background.tolist(), "scale": "1.2**norm * factors"}},
    }
    counts = rng.poisson(mu * signal + 1.2**norm * bins * background).tolist()
    spec = {
        "parameters": {"mu": _between(0, 5)},
        "nuisances": {"norm": "normal", "factors": {"normal": {"mean": [1] * 14, "sigma": 0.05}}},
        "channels": {"c": {"kind": "binned", "data": counts, **parts}},
    }
    return Problem(spec, {}, {"mu": mu, "norm": norm, "factors[0]": bins[0]})


def floating_peak(rng: np.random.Generator) -> Problem:
    """Events with a peak at an unknown place, which is often too weak to be seen."""
    truth = {"place": rng.uniform(2, 8), "s": np.exp(rng.uniform(0, np.log(30))), "b": rng.uniform(10, 30)}
    events = [*rng.normal(truth["place"], 0.3, rng.poisson(truth["s"])), *rng.uniform(0, 10, rng.poisson(truth["b"]))]
    parts = {
        "signal": {"peak": {"yield": "s", "shape": {"normal": {"mean": "place", "sigma": 0.3}}}},
        "background": {"flat": {"yield": "b", "shape": "uniform"}},
    }
    spec = {
        "observables": {"x": {"range": [0, 10]}},
        "parameters": {"place": _between(2, 8), "s": {"value": 5, "min": 0}, "b": _between(10, 30)},
        "channels": {"c": {"kind": "unbinned", "observable": "x", "data": np.array(events).tolist(), **parts}},
    }
    return Problem(spec, {"s": {"log_uniform": {"min": 1, "max": 30}}}, truth)


def funnel(rng: np.random.Generator) -> Problem:
    """Five measurements whose true values scatter by an unknown spread."""
    centre, spread, z = rng.normal(0, 3), abs(rng.normal(0, 1.5)), rng.normal(size=5)
    spec = {
        "parameters": {"centre": 0, "spread": {"value": 1, "min": 0}},
        "nuisances": {"z": {"normal": {"mean": [0] * 5, "sigma": 1}}},
        "channels": _measured("centre + spread * z", centre + spread * z, np.linspace(0.7, 1.5, 5), rng),
    }
    priors = {"centre": {"normal": {"mean": 0, "sigma": 3}}, "spread": {"formula": "exp(-spread**2 / 4.5)"}}
    return Problem(spec, priors, {"centre": centre, "spread": spread, "z[0]": z[0]})


def modes_and_choices(rng: np.random.Generator) -> Problem:
    """A coupling that enters quadratically, and a discrete sign."""
    g, offset, sign, x = rng.uniform(-3, 3), rng.normal(), rng.choice([1, -1]), np.array([0.0, 0.05, 0.1])
    model = "g**2 + g * x + offset * (1 - 10 * x) + sign * (0.5 - 3 * x)"
    spec = {
        "parameters": {"g": _between(-3, 3), "offset": 0, "sign": {"choices": [1, -1]}},
        "channels": _measured(model, g**2 + g * x + offset * (1 - 10 * x) + sign * (0.5 - 3 * x), 0.2, rng, x=x),
    }
    return Problem(spec, {"offset": {"normal": {"mean": 0, "sigma": 1}}}, {"g": g, "offset": offset, "sign": sign})


Family = Callable[[np.random.Generator], Problem]
FAMILIES: list[Family] = [few_counts, templates, floating_peak, funnel, modes_and_choices]


def _posterior(problem: Problem, **options: Any) -> Any:
    return likespec.load({"likespec": 1, **problem.spec}).posterior(priors=problem.priors, **options)


def calibration(family: Family, sets: int) -> list[str]:
    shares, failures = defaultdict(list), 0
    for seed in range(sets):
        problem = family(rng := np.random.default_rng([seed, FAMILIES.index(family)]))
        try:
            draws = _posterior(problem, samples=1000, seed=seed).draws
        except likespec.InferenceError:
            failures += 1
            continue
        for name, true in problem.truth.items():
            below, equal = np.sum(draws[name] < true), np.sum(draws[name] == true)
            shares[name].append((below + rng.uniform(0, equal + 1)) / (draws[name].size + 1))
    p_values = ", ".join(f"{stats.kstest(some, 'uniform').pvalue:.2f}" for some in shares.values())
    covered = np.mean(np.abs(np.array(list(shares.values())) - 0.5) < 0.6827 / 2)
    return [f"{failures} of {sets}", p_values, f"{covered:.0%}"]


def spread(family: Family, seeds: int) -> list[str]:
    """On one data set: the standard deviation over seeds, divided by the root mean square of the quoted errors."""
    problem = family(np.random.default_rng(1))
    results = [_posterior(problem, seed=seed, evidence=True) for seed in range(seeds)]

    def ratio(records: list[Any], field: str) -> float:
        values, errors = np.array([[getattr(each, field), getattr(each, f"{field}_error")] for each in records]).T
        return float(values.var(ddof=1) / np.mean(errors**2))

    marginals = [[result.parameters[name] for result in results] for name in results[0].parameters]
    groups = (["mean"], ["std"], ["median", "lower", "upper"])
    ratios = [np.mean([ratio(records, field) for records in marginals for field in fields]) for fields in groups]
    return [f"{np.sqrt(value):.2f}" for value in (*ratios, ratio(results, "log_evidence"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=120, help="data sets of each family, for the calibration")
    parser.add_argument("--seeds", type=int, default=20, help="runs on one data set, for the spread")
    parser.add_argument("--families", nargs="+", choices=[family.__name__ for family in FAMILIES])
    options = parser.parse_args()
    print(
        "| Family | Failed | Uniformity p | In 68% | Means | Std | Quantiles | Evidence | CPU s |\n" + "|---" * 9 + "|"
    )
    for family in (each for each in FAMILIES if each.__name__ in (options.families or [each.__name__])):
        start, cells = time.process_time(), [*calibration(family, options.sets), *spread(family, options.seeds)]
        print(
            "|",
            " | ".join([family.__name__.replace("_", " "), *cells, f"{time.process_time() - start:.0f}"]),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
