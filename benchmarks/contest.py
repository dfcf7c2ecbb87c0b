"""Run one job: each contender in its own process, one at a time, and the verdict on each answer."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from jobs import Job
from worker import Answer

HERE = Path(__file__).resolve().parent
OURS = "likespec"
OUR_SECONDS = 120.0


@dataclass(frozen=True)
class Contender:
    module: str
    environment: str  # whose Python runs it: ours, or one of install.ENVIRONMENTS
    packages: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)


CONTENDERS = {
    # An empty cache in the scratch folder, so that no chunk of an interrupted run is found.
    OURS: Contender("ours", "ours", ("likespec", "numpy", "scipy", "iminuit"), {"LIKESPEC_CACHE": "cache"}),
    "baseline": Contender("baseline", "ours"),
    "NextStat": Contender("with_nextstat", "pip", ("nextstat",)),
    # Threaded BLAS in SciPy's optimiser competes with JAX's own threads.
    "pyhf": Contender("with_pyhf", "pip", ("pyhf", "jax"), {"OPENBLAS_NUM_THREADS": "1"}),
    "NumPyro": Contender("with_numpyro", "pip", ("numpyro", "jax", "pyhf"), {"OPENBLAS_NUM_THREADS": "1"}),
    "dynesty": Contender("with_dynesty", "pip", ("dynesty",), {"OPENBLAS_NUM_THREADS": "1"}),
    "RooFit": Contender("with_roofit", "root", ("ROOT",)),
    "iminuit": Contender("with_iminuit", "pip", ("iminuit", "numba", "numba_stats")),
    "SciPy": Contender("with_scipy", "pip", ("scipy",)),
    "hep-combine": Contender("with_hep_combine", "combine", ("hep-combine",)),
    "RDataFrame": Contender("with_rdataframe", "root", ("ROOT",)),
    "cabinetry": Contender("with_cabinetry", "pip", ("cabinetry",)),
    "rabbit": Contender("with_rabbit", "rabbit", ("rabbit-fit", "tensorflow")),
}


@dataclass(frozen=True)
class Timing:
    """`status` is ok, differs, timeout (`seconds` is then a lower bound, if known), failed or absent."""

    status: str
    setting: str = ""
    seconds: float | None = None
    repeats: int = 0
    megabytes: float | None = None
    answer: Answer | None = None
    reason: str = ""


@dataclass(frozen=True)
class Outcome:
    job: Job
    timings: dict[str, list[Timing]]  # by contender, the one that counts first
    reference: Timing | None = None  # likespec's on the job's reference

    def best(self, contender: str) -> Timing:
        return self.timings[contender][0]


@dataclass(frozen=True)
class Sources:
    """Where the inputs come from."""

    data: Path  # the public ones
    kept: Path  # the simulated ones that are slow to write
    seed: int


def _stop_at(process: subprocess.Popen[bytes], limit: float) -> bool:
    """Wait for the process, and say whether it had to be stopped, along with those that it started."""
    try:
        process.wait(limit)
    except subprocess.TimeoutExpired:
        return True
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    return False


def _time(contender: str, python: str | None, task: str, arguments: dict[str, Any], limit: float) -> list[Timing]:
    if python is None:
        return [Timing("absent", reason="not installed")]
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+", errors="replace") as output:
        log = Path(scratch) / "log.json"
        module = f"contenders.{CONTENDERS[contender].module}"
        process = subprocess.Popen(
            [python, HERE / "worker.py", module, task, json.dumps(arguments), log],
            cwd=scratch,
            env=os.environ | CONTENDERS[contender].variables | {"PYTHONPATH": str(HERE)},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        stopped = _stop_at(process, limit)
        states = json.loads(log.read_text()) if log.exists() else {}
        output.seek(0)
        crash = f"exit status {process.returncode}: " + "".join(output.read().strip().splitlines()[-1:])
    timings = []
    for setting, state in (states or {"": {"status": "timeout"}}).items():
        if started := state.pop("started", None):
            state["seconds"] = time.time() - started
        if state["status"] == "timeout":
            state |= {"reason": f"stopped after {limit:g} s"} if stopped else {"status": "failed", "reason": crash}
        timings.append(Timing(setting=setting, **state))
    if process.returncode and all(timing.status == "ok" for timing in timings):
        timings.append(Timing("failed", "next setting", reason="out of time while preparing" if stopped else crash))
    return timings


def _judged(timing: Timing, job: Job, ours: Answer | None, theirs: Answer | None) -> Timing:
    difference = job.check(ours, theirs) if job.check and ours is not None and theirs is not None else None
    return replace(timing, status="differs", reason=difference) if difference else timing


def _rank(timing: Timing) -> tuple[int, float]:
    return ["ok", "timeout", "differs", "failed", "absent"].index(timing.status), timing.seconds or float("inf")


def run(job: Job, pythons: dict[str, str | None], sources: Sources, limit: float) -> Outcome:
    """Time likespec, then every peer whose environment is among `pythons`."""
    data = sources.data
    arguments = job.options | {name: str(data / file) for name, file in job.files.items()}
    if missing := [file for file in job.files.values() if not (data / file).is_file()]:
        return Outcome(job, {OURS: [Timing("absent", reason=f"no {missing[0]} in the public data: see --data")]})
    with tempfile.TemporaryDirectory() as folder:
        if job.make or job.kept:
            # In another process, because a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                work = (job.make, Path(folder)) if job.make else (job.kept, sources.kept, sources.seed)
                arguments |= pool.submit(*work).result()
        ours = _time(OURS, sys.executable, job.task, arguments, max(OUR_SECONDS, limit))[0]
        timings = {OURS: [_judged(ours, job, ours.answer, job.published(data) if job.published else None)]}
        for peer in job.peers:
            if (environment := CONTENDERS[peer].environment) in pythons:
                found = _time(peer, pythons[environment], job.task, arguments, limit)
                timings[peer] = sorted((_judged(one, job, ours.answer, one.answer) for one in found), key=_rank)
    return Outcome(job, timings)
