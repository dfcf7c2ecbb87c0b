"""How often a hard fit fails, or ends above the best that several starts of Minuit find without saying so."""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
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
    return lowest + float(likelihood.constant(table.start, data)[0])


def verdict(analysis: likespec.Analysis, reference: float) -> str:
    try:
        best = analysis.fit()
    except likespec.InferenceError:
        return "failed"
    if best.nll <= reference + TOLERANCE:
        return "lowest"
    return "higher, and says so" if any("minima" in note for note in best.notes) else "higher, silently"


def pyhf_points(seeds: range) -> list[dict[str, float] | None]:
    """pyhf as it comes: NumPy and SciPy."""
    import pyhf

    points = []
    for seed in seeds:
        workspace = pyhf.Workspace(template_workspace(seed))
        model = workspace.model()
        try:
            with np.errstate(all="ignore"):
                points.append(
                    dict(zip(model.config.par_names, pyhf.infer.mle.fit(workspace.data(model), model), strict=True))
                )
        except pyhf.exceptions.FailedMinimization:
            points.append(None)
    return points


def roofit_points(seeds: range, python: str) -> list[dict[str, float] | None]:
    command = [python, Path(__file__).with_name("roofit_peaks.py"), str(seeds.start), str(seeds.stop)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])


def peer_verdict(analysis: likespec.Analysis, reference: float, point: dict[str, float] | None) -> str:
    if point is None:
        return "failed"
    return "lowest" if analysis.nll(point) <= reference + TOLERANCE else "higher, silently"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--sample", type=int, default=100, help="how many of the models the peers fit")
    parser.add_argument("--root-python", help="a Python that has ROOT; without it RooFit is left out")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.models)
    sample = seeds[: options.sample]
    peers = {"templates": ("pyhf", pyhf_points(sample))}
    if options.root_python:
        peers["peaks"] = ("RooFit", roofit_points(sample, options.root_python))
    for kind in ("templates", "peaks"):
        peer, points = peers.get(kind, ("", []))
        ours, theirs = Counter(), Counter()
        for position, seed in enumerate(seeds):
            analysis = load(kind, seed)
            reference = best_of_minuit(analysis, kind, seed)
            ours[verdict(analysis, reference)] += 1
            if position < len(points):
                theirs[peer_verdict(analysis, reference, points[position])] += 1
        print(f"{kind}, likespec: {dict(ours)}" + (f"\n{kind}, {peer}: {dict(theirs)}" if theirs else ""))


if __name__ == "__main__":
    main()
