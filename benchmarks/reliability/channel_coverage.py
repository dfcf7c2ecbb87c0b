"""How often the default 68.27% interval and 95% upper limit hold the true value, for each kind of channel.

The data and the auxiliary measurements are drawn here with NumPy, not by likespec. CLs limits over-cover by design,
except for a signal far above the sensitivity, so most true signals are about three standard deviations.
"""

import argparse
import json
import math
import time
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

import likespec

Spec = dict[str, Any]
STATED = {"interval": math.erf(1 / math.sqrt(2)), "limit": 0.95}
X = np.linspace(0, 1, 8)


def spec(channel: Spec, parameters: Spec | None = None, **more: Any) -> Spec:
    return {
        "likespec": 1,
        "poi": "mu",
        "parameters": {"mu": 1, **(parameters or {})},
        "channels": {"c": channel},
    } | more


def measured_nuisances(rng: np.random.Generator, *names: str) -> Spec:
    """Their true values are 0."""
    return {name: {"normal": {"mean": rng.normal(), "sigma": 1}} for name in names}


def counting(signal: float, background: float, rng: np.random.Generator) -> Spec:
    parts = {"signal": {"s": {"yield": f"{signal} * mu"}}, "background": {"b": {"yield": background}}}
    count = int(rng.poisson(signal + background))
    return spec({"kind": "counting", "data": count, **parts}, {"mu": {"value": 1, "min": 0}})


def binned(signal: list[float], background: list[float], rng: np.random.Generator) -> Spec:
    tilt = np.linspace(-0.08, 0.08, len(signal))
    shape = {"up": (background * (1 + tilt)).tolist(), "down": (background * (1 - tilt)).tolist()}
    channel = {
        "kind": "binned",
        "data": rng.poisson(np.add(signal, background)).tolist(),
        "signal": {"s": {"template": signal, "scale": "mu", "systematics": {"efficiency": "10%"}}},
        "background": {"b": {"template": background, "systematics": {"rate": "15%", "tilt": {"shape": shape}}}},
    }
    return spec(channel, nuisances=measured_nuisances(rng, "efficiency", "rate", "tilt"))


def unbinned(signal: float, background: float, rng: np.random.Generator) -> Spec:
    falling = -5 * np.log1p(np.expm1(-2) * rng.random(rng.poisson(background)))
    peak = {"normal": {"mean": 4, "sigma": 0.5}}
    channel = {
        "kind": "unbinned",
        "observable": "x",
        "data": [*rng.normal(4, 0.5, rng.poisson(signal)).tolist(), *falling.tolist()],
        "signal": {"s": {"yield": f"{signal} * mu", "shape": peak}},
        "background": {"b": {"yield": "n", "shape": {"exponential": {"slope": "slope"}}}},
    }
    parameters = {"n": {"value": background, "min": 0}, "slope": -0.2}
    return spec(channel, parameters, observables={"x": {"range": [0, 10]}})


def table_channel(y: np.ndarray, model: str, **options: Any) -> Spec:
    table = {"x": X.tolist(), "y": y.tolist()}
    return {"kind": "gaussian", "data": {"columns": table}, "measured": "y", "model": model, **options}


def curve(options: Spec, rng: np.random.Generator) -> Spec:
    return spec(table_channel(rng.normal(np.exp(X), 0.4), "a * exp(mu * x)", **options), {"a": 1})


def scattered_line(rng: np.random.Generator) -> Spec:
    channel = table_channel(rng.normal(X, 0.3), "a + mu * x", sigma="s", method="likelihood")
    return spec(channel, {"a": 0, "s": {"value": 1, "min": 0}})


def efficiency(rng: np.random.Generator) -> Spec:
    table = {"k": [int(rng.binomial(30, 0.1))], "n": [30]}
    channel = {"kind": "binomial", "data": {"columns": table}, "passed": "k", "trials": "n", "model": "0.1 * mu"}
    return spec(channel, {"mu": {"value": 1, "min": 0, "max": 10}})


def turn_on(rng: np.random.Generator) -> Spec:
    table = {"x": X.tolist(), "k": rng.binomial(60, 1 / (1 + np.exp(0.5 - X))).tolist(), "n": [60] * len(X)}
    model = "1 / (1 + exp(a - mu * x))"
    return spec(
        {"kind": "binomial", "data": {"columns": table}, "passed": "k", "trials": "n", "model": model}, {"a": 0}
    )


class Case(NamedTuple):
    draw: Callable[[np.random.Generator], Spec]  # the true 'mu' is 1
    toys: int
    kinds: tuple[str, ...] = ("interval", "limit")


CASES = {
    "counting, 0.8 over 3": Case(partial(counting, 0.8, 3), 20_000),
    "counting, 6 over 1": Case(partial(counting, 6, 1), 20_000),
    "counting, 100 over 900": Case(partial(counting, 100, 900), 20_000),
    "binned, 3 nuisances, 2,000 events": Case(partial(binned, [5, 40, 60, 10], [800, 550, 350, 200]), 1200),
    "binned, 3 nuisances, 20 events": Case(partial(binned, [1, 3, 5], [7, 3, 1]), 30),
    "unbinned, 70 over 2,000": Case(partial(unbinned, 70, 2000), 2000),
    "gaussian, known σ": Case(partial(curve, {"sigma": 0.4}), 1200),
    "gaussian, ordinary, 8 rows": Case(partial(curve, {}), 2000, ("interval",)),
    "gaussian, fitted σ, 8 rows": Case(scattered_line, 100, ("interval",)),
    "binomial, 10% of 30": Case(efficiency, 20_000),
    "binomial, turn-on curve": Case(turn_on, 1000),
}


@cache
def outcome(text: str, kind: str) -> tuple[bool | None, str]:
    """Whether the result covers, and its method. Counts repeat, so that most of their toys cost nothing."""
    try:
        found = likespec.load(json.loads(text)).infer(kind)
    except likespec.InferenceError:
        return None, "failed"
    lower, upper = (found.lower, found.upper) if kind == "interval" else (None, found.observed)
    return (lower is None or lower <= 1) and (upper is None or upper >= 1), found.method


def cell(outcomes: list[tuple[bool | None, str]], stated: float) -> str:
    covers = [covered for covered, _ in outcomes if covered is not None]
    methods = ", ".join(f"{name} {count}" for name, count in Counter(method for _, method in outcomes).most_common())
    if not covers:
        return methods
    share, error = np.mean(covers), math.sqrt(stated * (1 - stated) / len(covers))
    return f"{100 * share:.1f} ± {100 * error:.1f}{' LOW' * bool(share < stated - 3 * error)} ({methods})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="run the cases whose names hold this text")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the numbers of toys")
    arguments = parser.parse_args()
    print("| Channel | 68.27% interval | 95% limit | CPU seconds |\n|---|---|---|---|")
    for number, (name, case) in enumerate(CASES.items()):
        if arguments.only in name:
            rng, start = np.random.default_rng([8, number]), time.process_time()
            texts = [json.dumps(case.draw(rng)) for _ in range(math.ceil(case.toys * arguments.scale))]
            cells = [
                cell([outcome(text, kind) for text in texts], stated) if kind in case.kinds else "not run"
                for kind, stated in STATED.items()
            ]
            print(f"| {name} | {' | '.join(cells)} | {time.process_time() - start:.0f} |", flush=True)


if __name__ == "__main__":
    main()
