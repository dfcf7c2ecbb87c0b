"""Time each inference of the examples and cases, and each kind without options on the public models."""

import argparse
import json
import multiprocessing
import os
import re
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import likespec
from likespec import outputs
from likespec.inference.result import Failure
from run import PUBLIC_DATA

SPECS = Path(__file__).resolve().parents[1] / "specs"
MODELS = ("combine/*/*.txt", "histfactory/*.json*", "histfactory/*/config/example.xml", "hs3/*.json")
KINDS = ("fit", "interval", "scan", "significance", "cls", "limit", "gof", "impacts", "breakdown", "posterior")
GOAL = 5.0  # seconds


class Timing(NamedTuple):
    name: str
    parameters: int | None
    seconds: float
    outcome: str


def _jobs(data: Path) -> Iterator[tuple[Path, Callable[[likespec.Analysis], dict[str, Callable[[], Any]]]]]:
    """Each file, with what makes its inferences out of the loaded model."""

    def written(analysis: likespec.Analysis) -> dict[str, Callable[[], Any]]:
        inferences = analysis.spec.inferences.items()
        return {f"{name} {asked.kind}": lambda name=name: analysis.run(name)[name] for name, asked in inferences}

    def plain(analysis: likespec.Analysis) -> dict[str, Callable[[], Any]]:
        return {f"default {kind}": partial(analysis.infer, kind) for kind in KINDS}

    yield from ((path, plain) for pattern in MODELS for path in sorted(data.glob(pattern)))
    for folder in (SPECS, data.parent / "cases"):
        yield from ((path, written) for path in sorted(folder.rglob("*.yaml")))


def _answer(inference: Callable[[], Any], limit: float, pipe: Connection) -> None:
    signal.setitimer(signal.ITIMER_PROF, limit)  # whose signal ends the process
    begin = time.process_time()
    try:
        outcome = f"failed: {found.reason}" if isinstance(found := inference(), Failure) else "ok"
    except likespec.InferenceError as error:
        outcome = f"failed: {error}"
    except likespec.InputError as error:
        outcome = f"refused: {error}"
    pipe.send((time.process_time() - begin, outcome[:200]))


def _timed(inference: Callable[[], Any], limit: float) -> tuple[float, str]:
    """In a fork, so that no inference gains from another's caches."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    (child := multiprocessing.get_context("fork").Process(target=_answer, args=(inference, limit, sender))).start()
    child.join()
    if receiver.poll():
        return receiver.recv()
    return (limit, "stopped") if child.exitcode == -signal.SIGPROF else (0.0, "crashed")


def _timings(options: argparse.Namespace) -> Iterator[Timing]:
    likespec.load(SPECS / "line.yaml").run()  # imports what every fit needs
    for path, inferences_of in _jobs(options.data):
        if not options.files.search(file := f"{path.parent.name}/{path.name}"):
            continue
        try:
            analysis = likespec.load(path)
        except likespec.InputError:
            continue  # many cases are mistakes on purpose
        parameters = None if analysis.sweep else int((~analysis.likelihood().parameters.fixed).sum())
        for name, inference in inferences_of(analysis).items():
            if options.only.search(name := f"{file} {name}"):
                yield Timing(name, parameters, *_timed(inference, options.time_limit))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--files", metavar="PATTERN", type=re.compile, default="", help="load only files whose FOLDER/NAME matches")
    add(
        "--only", metavar="PATTERN", type=re.compile, default="", help="inferences whose FOLDER/NAME LABEL KIND matches"
    )
    add("--data", metavar="FOLDER", type=Path, default=PUBLIC_DATA, help="the public data (or LIKESPEC_DATA)")
    add("--time-limit", metavar="SECONDS", type=float, default=30, help="CPU time of each (default: %(default)s)")
    add("--slowest", metavar="N", type=int, default=40, help="how many to list (default: %(default)s)")
    add("--json", metavar="FILE", type=Path, help="also write every timing here, after each")
    options, timings = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["LIKESPEC_CACHE"] = cache  # or a second run would resume the toys that the first was stopped at
        for timing in _timings(options):
            timings.append(timing)
            if options.json:
                outputs.write_text(options.json, json.dumps([timing._asdict() for timing in timings], indent=1))
    timed = [timing for timing in timings if not timing.outcome.startswith("refused")]
    print(f"{len(timed)} inferences, {sum(timing.seconds > GOAL for timing in timed)} over {GOAL:g} s\n")
    print("| Inference | Parameters | CPU time | Outcome |\n|---|--:|--:|---|")
    for name, parameters, seconds, outcome in sorted(timed, key=lambda timing: -timing.seconds)[: options.slowest]:
        shown = f"{'> ' * (outcome == 'stopped')}{seconds:.3g} s"
        print(f"| {name} | {'a sweep' if parameters is None else parameters} | {shown} | {outcome.split(':')[0]} |")
    crashed = [timing.name for timing in timings if timing.outcome == "crashed"]
    print(*(f"\ncrashed: {name}" for name in crashed), end="")
    return int(bool(crashed))


if __name__ == "__main__":
    raise SystemExit(main())
