"""The size of the default 5% test and the coverage of the default 68.27% interval, for each family of hard models.

Each data set has a small model of its own and is drawn with NumPy, not by likespec: without a signal for the test, and
with one for the interval. Formulas, exact sums and every `significance` run in full; other toys are cut short as
few_toys.py says. The question `agreement` checks that short cut against the whole search for an interval's ends.
Errors are binomial, and a share more than three of them on the wrong side is marked.
"""

import argparse
import json
import math
import signal
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from family import Problem, drawn
from few_toys import Tested, with_few_toys
from running import label, load, options_parser, outcomes

import likespec

SIZE, LEVEL = 0.05, math.erf(1 / math.sqrt(2))
Record = dict[str, Any]


class Outcome(NamedTuple):
    answer: bool | None
    method: str  # or why there is no answer
    toys: int = 0  # of the short cut
    failed_toys: int = 0
    reason: str = ""


class OutOfTime(BaseException):
    """Not an Exception, which the code that it interrupts might catch."""


def rejects(name: str, seed: int, toys: int) -> Outcome:
    problem = drawn(name, seed, signal=0.0, is_small=True)
    null = {"h0": {problem.poi: 0}} if problem.test == "compare" else {}
    found = with_few_toys(partial(load(problem).infer, problem.test, seed=seed, **null), 0.0, toys)
    if isinstance(found, Tested):
        return Outcome(found.is_rejected, "toys", found.toys, found.failed_toys)
    return Outcome(bool(found.p_value <= SIZE), found.method)


def covers(name: str, seed: int, toys: int) -> Outcome:
    problem = drawn(name, seed, is_small=True)
    found = with_few_toys(partial(load(problem).interval, seed=seed), problem.truth[problem.poi], toys)
    if isinstance(found, Tested):
        return Outcome(not found.is_rejected, "toys", found.toys, found.failed_toys)
    return Outcome(holds_truth(found, problem), found.method)


def agrees(name: str, seed: int, toys: int) -> Outcome:
    """There is no answer where no short cut is taken. Near an end the two differ by their Monte Carlo errors."""
    if (short := covers(name, seed, toys)).method != "toys":
        return Outcome(None, short.method)
    problem = drawn(name, seed, is_small=True)
    whole = holds_truth(load(problem).interval(toys=toys, seed=seed), problem)
    return short._replace(answer=whole == short.answer, reason=f"the whole interval {'covers' if whole else 'misses'}")


def holds_truth(interval: Any, problem: Problem) -> bool:
    pieces, truth = interval.pieces or [(interval.lower, interval.upper)], problem.truth[problem.poi]
    return any((low is None or low <= truth) and (high is None or truth <= high) for low, high in pieces)


QUESTIONS = {"size": rejects, "coverage": covers, "agreement": agrees}


def attempted(question: str, name: str, options: argparse.Namespace, seed: int) -> Outcome:
    def give_up(*_: Any) -> None:
        raise OutOfTime

    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, options.patience)
    try:
        return QUESTIONS[question](name, seed, options.toys)
    except likespec.InferenceError as error:
        return Outcome(None, "failed", reason=str(error))
    except OutOfTime:
        return Outcome(None, "out of time")
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def measured(question: str, name: str, options: argparse.Namespace) -> list[Record]:
    """What the log holds of this cell, and further data sets until it has enough or its time is spent."""
    cell = {"family": name, "question": question}
    with options.log.open("a+", buffering=1) as log:
        log.seek(0)
        records = [record for record in map(json.loads, log) if cell.items() <= record.items()]
        more = outcomes(partial(attempted, question, name, options), options, {record["seed"] for record in records})
        while sum(record["seconds"] for record in records) < options.seconds and (found := next(more, None)):
            seed, outcome, seconds = found
            records.append(cell | {"seed": seed, "seconds": round(seconds, 3)} | outcome._asdict())
            print(json.dumps(records[-1]), file=log)
    return records


def summary(question: str, records: list[Record]) -> str:
    """Data sets without an answer are counted, and left out of the share."""
    counts = [f"{method} {count}" for method, count in Counter(record["method"] for record in records).most_common()]
    if failed := sum(record["failed_toys"] for record in records):
        counts.append(f"{failed} of {sum(record['toys'] for record in records)} toys failed")
    details = f"({', '.join(counts)}; {sum(record['seconds'] for record in records):.0f} s)"
    answers = [record["answer"] for record in records if record["answer"] is not None]
    if question == "agreement" or not answers:
        return f"{sum(answers)} of {len(answers)} {details}"
    stated, side, mark = (SIZE, 1, " HIGH") if question == "size" else (LEVEL, -1, " LOW")
    share, error = sum(answers) / len(answers), math.sqrt(stated * (1 - stated) / len(answers))
    return f"{100 * share:.1f} ± {100 * error:.1f}{mark * (side * (share - stated) > 3 * error)} {details}"


def main() -> None:
    parser = options_parser(__doc__, sets=1000)
    parser.add_argument("log", type=Path, help="gets a line for each data set; a later run goes on where it ends")
    parser.add_argument("--questions", nargs="+", choices=QUESTIONS, default=["size", "coverage"])
    parser.add_argument("--toys", type=int, default=19, help="the most for one data set")
    parser.add_argument("--seconds", type=float, default=100, help="of CPU for a cell, with those in the log")
    parser.add_argument("--patience", type=float, default=60, help="seconds of CPU for one data set")
    options = parser.parse_args()
    print(f"| Family | {' | '.join(options.questions)} |\n|---|{'---|' * len(options.questions)}")
    for name in options.families:
        cells = [summary(question, measured(question, name, options)) for question in options.questions]
        print(f"| {label(name)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
