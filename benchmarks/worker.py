"""Time one contender on one job, in a process of its own.

A contender is a module in `contenders/` with a function per task. The function does the untimed preparation and
yields one `Attempt` per setting worth trying. This file must run on a peer's Python, with the standard library alone.
"""

import importlib
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Answer = dict[str, Any]

REPEAT_SECONDS = 0.5  # repeat for this long and keep the best time
SINGLE_SECONDS = 2.5  # a call longer than this is made only once


@dataclass(frozen=True)
class Attempt:
    """One way of doing a task. `call` does all the work afresh each time, and returns the answer."""

    setting: str
    call: Callable[[], Answer]
    warm: Callable[[], object] | None = None  # compiles what `call` needs
    scale: float = 1.0  # the whole job over the sample that `call` does
    overhead: Callable[[], object] | None = None  # the part of `call` that does not grow with the sample
    share: Callable[[Answer], float] | None = None  # of the job that an answer is worth; its CPU time is scaled by that


Attempts = Iterator[Attempt]


def output_of(*command: object) -> str:
    """Run a whole command; if it fails, raise with the end of what it said."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"exit status {done.returncode}: {(done.stderr or done.stdout).strip()[-200:]}")
    return done.stdout


def as_script(module: str, task: str, **arguments: object) -> Attempt:
    """A task's first setting as a user's script would do it: start, import, load, compile and answer."""
    code = f"import json, {module} as peer; print(json.dumps(next(peer.{task}(**{arguments!r})).call(), default=float))"
    return Attempt("script", lambda: json.loads(output_of(sys.executable, "-c", code).splitlines()[-1]))


def from_files(work: Callable[[str], Answer], model: str, small: str, setting: str = "") -> Attempt:
    """From the files to the answer. The same work on a small model first does the imports that a program puts off."""
    return Attempt(setting, lambda: work(model), warm=lambda: work(small))


def _timed(call: Callable[[], Any], clock: Callable[[], float] = time.perf_counter) -> tuple[float, Any]:
    start = clock()
    answer = call()
    return clock() - start, answer


def _peak_megabytes() -> float:
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def _measure(attempt: Attempt, record: Callable[..., None]) -> None:
    record(status="timeout")  # each record stands if the process is stopped before the next
    if attempt.warm:
        attempt.warm()
    overhead = _timed(attempt.overhead)[0] if attempt.overhead else 0.0
    record(status="timeout", started=time.time())
    if attempt.share:
        seconds, answer = _timed(attempt.call, time.process_time)
        megabytes, whole = _peak_megabytes(), seconds / attempt.share(answer)
        record(status="ok", seconds=whole, repeats=1, megabytes=megabytes, answer=answer | {"cpu_seconds": seconds})
        return
    times: list[float] = []
    while sum(times[1:]) < REPEAT_SECONDS and sum(times[:1]) < SINGLE_SECONDS:
        seconds, answer = _timed(attempt.call)
        times.append(seconds)
        whole = overhead + max(min(times) - overhead, 0.0) * attempt.scale
        record(status="ok", seconds=whole, repeats=len(times), megabytes=_peak_megabytes(), answer=answer)


def main(module: str, task: str, arguments: str, log: str) -> None:
    """Keep the latest state of every setting in the JSON file `log`."""
    states: dict[str, Answer] = {}

    def record(**state: object) -> None:
        states[setting] = state
        draft = Path(f"{log}.draft")
        draft.write_text(json.dumps(states, default=float))
        draft.replace(log)

    for attempt in getattr(importlib.import_module(module), task)(**json.loads(arguments)):
        setting = attempt.setting
        try:
            _measure(attempt, record)
        except Exception as error:  # any failure of a contender is a result
            record(status="failed", reason=f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
