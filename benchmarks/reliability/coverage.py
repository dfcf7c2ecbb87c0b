"""The size of the default 5% test and the coverage of the default 68.27% interval, for each family of hard models.

Each data set has a small model of its own and is drawn with NumPy, not by likespec: without a signal for the test, and
with one for the interval. Errors are binomial, and a share more than three of them on the wrong side is marked.
"""

import argparse
import math
from collections import Counter
from collections.abc import Callable
from functools import partial

from family import drawn
from running import label, load, options_parser, outcomes

import likespec

SIZE, LEVEL = 0.05, math.erf(1 / math.sqrt(2))
Outcome = tuple[bool, str]  # and the method that gave it


def rejects(name: str, seed: int, /, **options: int) -> Outcome:
    problem = drawn(name, seed, signal=0.0, is_small=True)
    null = {"h0": {problem.poi: 0}} if problem.test == "compare" else {}
    found = load(problem).infer(problem.test, **null, **options)
    return found.p_value <= SIZE, found.method


def covers(name: str, seed: int, /, **options: int) -> Outcome:
    problem = drawn(name, seed, is_small=True)
    found, truth = load(problem).infer("interval", **options), problem.truth[problem.poi]
    pieces = found.pieces or [(found.lower, found.upper)]
    return any((low is None or low <= truth) and (high is None or truth <= high) for low, high in pieces), found.method


def attempted(question: Callable[..., Outcome], name: str, toys: int, seed: int) -> Outcome | None:
    try:
        return question(name, seed, **({"toys": toys, "seed": seed} if toys else {}))
    except likespec.InferenceError:
        return None


def cell(question: Callable[..., Outcome], name: str, options: argparse.Namespace) -> str:
    """Failures are counted, and left out of the share."""
    answers, methods, spent = [], Counter(), 0.0
    for _, outcome, seconds in outcomes(partial(attempted, question, name, options.toys), options):
        answers += [outcome[0]] if outcome else []
        methods[outcome[1] if outcome else "failed"] += 1
        if (spent := spent + seconds) > options.seconds:
            break
    counts = ", ".join(f"{method} {count}" for method, count in methods.most_common()) + f"; {spent:.0f} s"
    if not answers:
        return counts
    stated, side, mark = (SIZE, 1, " HIGH") if question is rejects else (LEVEL, -1, " LOW")
    share, error = sum(answers) / len(answers), math.sqrt(stated * (1 - stated) / len(answers))
    return f"{100 * share:.1f} ± {100 * error:.1f}{mark * (side * (share - stated) > 3 * error)} ({counts})"


def main() -> None:
    parser = options_parser(__doc__, sets=1000)
    parser.add_argument("--seconds", type=float, default=30, help="of CPU, after which a cell takes no more data sets")
    parser.add_argument("--toys", type=int, default=200, help="where `auto` chooses toys; 0 for the default number")
    parser.add_argument("--only", choices=["size", "coverage"])
    options = parser.parse_args()
    print("| Family | Size of the 5% test | Coverage of the 68.27% interval |\n|---|---|---|")
    for name in options.families:
        questions = {"size": rejects, "coverage": covers}.items()
        cells = [cell(ask, name, options) if options.only in (None, key) else "not run" for key, ask in questions]
        print(f"| {label(name)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
