"""Measure where the asymptotic formulas hold, and how close `method: auto` comes to toys.

    python benchmarks/method_rule.py [--every N] [--backgrounds B ...] [--kinds KIND ...]

Each line is one model and data set. The summary groups them by the effective number of events.
"""

import argparse
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import likespec
from likespec.model.build import build_likelihood
from likespec.stats.asymptotics import Exclusion
from likespec.stats.method import effective_events
from likespec.stats.study import Setting, Study

BACKGROUNDS = (0, 0.1, 1, 3, 10, 30, 60, 120, 300, 1000)
SHAPES = {"one bin": ([1.0], [1.0]), "three bins": ([0.2, 0.3, 0.5], [0.7, 0.25, 0.05])}
NUISANCES = ("none", "background 10%", "background 30%", "signal 20%", "control count")
DEVIATIONS = {"limit": (-2, 0, 2), "significance": (1, 3, 5)}
GROUPS = (0, 1, 3, 10, 25, 50, 100, 300, math.inf)
ANOTHER_SEED = 2


class Row(NamedTuple):
    events: float
    asymptotic: float  # how far from the toys
    auto: float


def model(background: float, shape: str, nuisance: str, deviation: float) -> dict[str, Any]:
    """The data lie about `deviation` standard deviations from the background."""
    signal, shares = map(np.array, SHAPES[shape])
    rates = background * shares
    spread = {"background 10%": 0.01, "background 30%": 0.09, "control count": 1 / max(background, 0.1)}
    sigma = math.sqrt(1 / (signal**2 / np.maximum(rates, 0.1)).sum() + spread.get(nuisance, 0) * background**2)
    counts = np.maximum(np.round(rates + deviation * sigma * signal), 0)
    new: dict[str, Any] = {"template": signal.tolist(), "scale": "mu"}
    known: dict[str, Any] = {"template": rates.tolist()}
    channel = {"kind": "binned", "data": counts.tolist(), "signal": {"new": new}, "background": {"known": known}}
    spec: dict[str, Any] = {"likespec": 1, "poi": "mu", "parameters": {"mu": {"value": 1, "min": 0}}}
    spec["channels"] = {"search": channel}
    if nuisance == "control count":
        spec["parameters"]["k"], known["scale"] = {"value": 1, "min": 0}, "k"
        control = {"known": {"yield": f"{background} * k"}}
        spec["channels"]["control"] = {"kind": "counting", "data": round(background), "background": control}
    elif nuisance != "none":
        part, size = nuisance.split()
        spec["nuisances"] = {"theta": "normal"}
        (new if part == "signal" else known)["systematics"] = {"theta": size}
    return spec


def models(deviations: tuple[float, ...], backgrounds: list[float], every: int) -> Iterator[tuple[str, dict[str, Any]]]:
    cases = itertools.product(backgrounds, SHAPES, NUISANCES, deviations)
    for background, shape, nuisance, deviation in itertools.islice(cases, 0, None, every):
        if background >= 1 or nuisance in ("none", "signal 20%"):
            yield (
                f"b={background:<5g}{shape:11}{nuisance:15}{deviation:+}σ",
                model(background, shape, nuisance, deviation),
            )


def events_at_the_limit(analysis: Any, median: float) -> float:
    spec = analysis.spec
    study = Study(spec, Setting(spec, build_likelihood(spec), {}), "mu", None)
    with np.errstate(all="ignore"):
        test = Exclusion(study)
        return effective_events(study, test.background, test.asimov.at(median).point)


def measure(kind: str, name: str, spec: dict[str, Any]) -> Row | None:
    analysis = likespec.load(spec)
    try:
        formula, auto = (analysis.infer(kind, method=method) for method in ("asymptotic", "auto"))
        toys = analysis.infer(kind, method="toys", seed=ANOTHER_SEED)
        events = events_at_the_limit(analysis, analysis.limit(method="asymptotic").expected[2])
    except likespec.InferenceError as error:
        print(f"{kind:13}{name}  no answer: {error}")
        return None
    if kind == "limit":
        misses = [100 * (own.observed / toys.observed - 1) for own in (formula, auto)]
    else:
        misses = [own.z - toys.z for own in (formula, auto)]
    print(f"{kind:13}{name}  events {events:8.3g}  asymptotic {misses[0]:+7.2f}  auto {misses[1]:+6.2f} {auto.method}")
    return Row(events, *map(abs, misses))


def summarise(kind: str, rows: list[Row]) -> None:
    print(f"\n{kind}: effective events, models, largest miss of the formulas and of auto")
    for low, high in itertools.pairwise(GROUPS):
        if own := [row for row in rows if low <= row.events < high or row.events == high == math.inf]:
            print(f"{low} to {high}: {len(own)} {max(r.asymptotic for r in own):.2f} {max(r.auto for r in own):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth model")
    parser.add_argument("--backgrounds", type=float, nargs="+", default=BACKGROUNDS)
    parser.add_argument("--kinds", nargs="+", choices=DEVIATIONS, default=DEVIATIONS)
    options = parser.parse_args()
    for kind in options.kinds:
        rows = [
            measure(kind, name, spec) for name, spec in models(DEVIATIONS[kind], options.backgrounds, options.every)
        ]
        summarise(kind, [row for row in rows if row])


if __name__ == "__main__":
    main()
