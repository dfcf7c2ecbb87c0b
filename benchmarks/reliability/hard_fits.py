"""How often a hard fit fails, or ends above the best that several starts of Minuit find without saying so."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from hard_models import peak_spec, template_workspace
from iminuit import Minuit

import likespec
from likespec.model.term import Order

STARTS = 6
TOLERANCE = 0.01


def load(kind: str, seed: int) -> likespec.Analysis:
    if kind == "peaks":
        return likespec.load(peak_spec(seed))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "workspace.json")
        path.write_text(json.dumps(template_workspace(seed)))
        return likespec.load(path)


def best_of_minuit(analysis: likespec.Analysis, kind: str, seed: int) -> float:
    """Plain MIGRAD on the same likelihood: from the starting values, then from random ones."""
    likelihood, rng = analysis.likelihood(), np.random.default_rng([3, seed])
    table, data = likelihood.parameters, likelihood.observed
    lowest = np.inf
    for attempt in range(STARTS):
        start = table.start.copy()
        if attempt and kind == "peaks":
            start[table.index["mean"]], start[table.index["sigma"]] = rng.uniform(105, 155), rng.uniform(1, 5)
        elif attempt:
            start += np.where(start == 0, rng.normal(0, 1, len(start)), 0)
        minuit = Minuit(
            lambda x: min(likelihood.value(x, data), 1e9),
            start,
            grad=lambda x: np.nan_to_num(likelihood.evaluate(x[None], data, Order.GRADIENT).gradient[0]),
        )
        minuit.errordef, minuit.strategy = Minuit.LIKELIHOOD, 0
        minuit.errors = 0.05 * np.abs(start) + 0.1 * (start == 0)
        minuit.limits, minuit.fixed = list(zip(table.lower, table.upper, strict=True)), table.fixed
        lowest = min(lowest, minuit.migrad(iterate=1).fval)
    return lowest + float(likelihood.constant(data)[0])


def verdict(analysis: likespec.Analysis, reference: float) -> str:
    try:
        best = analysis.fit()
    except likespec.InferenceError:
        return "failed"
    if best.nll <= reference + TOLERANCE:
        return "lowest"
    return "higher, and says so" if any("minima" in note for note in best.notes) else "higher, silently"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    for kind in ("templates", "peaks"):
        seeds: dict[str, list[int]] = {}
        for seed in range(options.first_seed, options.first_seed + options.models):
            analysis = load(kind, seed)
            seeds.setdefault(verdict(analysis, best_of_minuit(analysis, kind, seed)), []).append(seed)
        for outcome, own in sorted(seeds.items()):
            print(f"{kind}: {outcome}: {len(own)}", own if len(own) <= 10 else "")


if __name__ == "__main__":
    main()
