"""How often a hard fit reaches the lowest known minimum, misses it and says so, misses it silently, or fails.

Fits are judged by each family's own likelihood, at the point that they report. A fit below the reference is the lowest.
"""

import inspect
import json
import subprocess
import zlib
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from family import Problem, drawn, families, is_late
from running import label, load, options_parser, outcomes

import likespec

TOLERANCE = 0.01  # in −ln L
VERDICTS = LOWEST, SAYS_SO, SILENT, FAILED = ("Lowest", "Higher, and says so", "Higher, silently", "Failed")
Point = dict[str, float] | None


def reference(name: str, seed: int, problem: Problem, cache: Path | None) -> float:
    if cache is None:
        return problem.reference()
    path = cache / f"{name}-{zlib.crc32(inspect.getsource(families()[name]).encode()):x}-{seed}"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(repr(problem.reference()))
    return float(path.read_text())


def height(problem: Problem, point: dict[str, float]) -> float:
    return float(problem.values(np.array([point[name] for name in problem.truth]))[0])


def judged(name: str, cache: Path | None, seed: int) -> tuple[str, str, float]:
    """The verdict, its reason, and the lowest value that is known."""
    problem = drawn(name, seed)
    lowest = reference(name, seed, problem, cache)
    try:
        best = load(problem).fit()
    except likespec.InferenceError as error:
        return FAILED, str(error), lowest
    value = height(problem, {parameter: estimate.value for parameter, estimate in best.parameters.items()})
    if value <= lowest + TOLERANCE:
        return LOWEST, "", min(value, lowest)
    return SAYS_SO if any("minima" in note for note in best.notes) else SILENT, f"by {value - lowest:.3g}", lowest


def pyhf_point(problem: Problem) -> Point:
    """pyhf as it comes: NumPy and SciPy."""
    import pyhf

    workspace = pyhf.Workspace(problem.spec)
    model = workspace.model()
    try:
        with np.errstate(all="ignore"):
            return dict(zip(model.config.par_names, pyhf.infer.mle.fit(workspace.data(model), model), strict=True))
    except pyhf.exceptions.FailedMinimization:
        return None


def roofit_points(problems: list[Problem], python: str) -> list[Point]:
    command, specs = [python, Path(__file__).with_name("roofit_peaks.py")], json.dumps([p.spec for p in problems])
    return json.loads(
        subprocess.run(command, input=specs, capture_output=True, check=True, text=True).stdout.splitlines()[-1]
    )


def peer_verdict(problem: Problem, point: Point, lowest: float) -> str:
    return FAILED if point is None else LOWEST if height(problem, point) <= lowest + TOLERANCE else SILENT


def print_row(title: str, counts: Counter) -> None:
    print(f"| {title} | {counts.total()} | {' | '.join(str(counts[verdict]) for verdict in VERDICTS)} |", flush=True)


def main() -> None:
    parser = options_parser(__doc__, sets=500)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the reference minima")
    parser.add_argument("--sample", type=int, default=0, help="how many templates pyhf fits, and how many peaks RooFit")
    parser.add_argument("--root-python", help="a Python that has ROOT; without it RooFit is left out")
    options = parser.parse_args()
    print(f"| Family | Fits | {' | '.join(VERDICTS)} |\n|---|--:|--:|--:|--:|--:|")
    totals, misses = {False: Counter(), True: Counter()}, []
    for name in options.families:
        found = {seed: outcome for seed, outcome, _ in outcomes(partial(judged, name, options.cache), options)}
        print_row(label(name), counts := Counter(verdict for verdict, _, _ in found.values()))
        totals[is_late(families()[name])] += counts
        misses += [f"{name} {seed}: {verdict}: {reason}" for seed, (verdict, reason, _) in found.items() if reason]
        if options.sample and (name == "templates" or (name == "peaks" and options.root_python)):
            problems = [drawn(name, seed) for seed in list(found)[: options.sample]]
            points = roofit_points(problems, options.root_python) if name == "peaks" else map(pyhf_point, problems)
            verdicts = map(peer_verdict, problems, points, (lowest for _, _, lowest in found.values()))
            print_row(f"{label(name)}, by {'RooFit' if name == 'peaks' else 'pyhf'}", Counter(verdicts))
    for late, counts in totals.items():
        if counts:
            print_row("All late families" if late else "All families used in tuning", counts)
    print("", *misses, sep="\n")


if __name__ == "__main__":
    main()
