"""Time likespec beside its peers, check that the answers agree, and print a Markdown table."""

import argparse
import importlib.util
import json
import os
import platform
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import contest
import install
import large_models
import table
from jobs import JOBS, Job, matching
from likespec import outputs
from models import CORES
from worker import output_of

PUBLIC_DATA = Path(os.environ.get("LIKESPEC_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
KEPT_INPUTS = Path(__file__).resolve().parent / ".inputs"


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", metavar="PATTERN", type=re.compile, default="", help="jobs whose name matches a regular expression")
    add("--ours-only", action="store_true", help="leave the peers out")
    add("--json", metavar="FILE", type=Path, help="also write every measurement here, after each job")
    add("--data", metavar="FOLDER", type=Path, default=PUBLIC_DATA, help="the public data (or LIKESPEC_DATA)")
    add("--inputs", metavar="FOLDER", type=Path, default=KEPT_INPUTS, help="where the large models are kept")
    add("--seed", type=int, default=large_models.DEFAULT_SEED, help="of the large models (default: %(default)s)")
    add("--time-limit", metavar="SECONDS", type=float, help="for one peer on one job, in place of the job's own")
    for environment, (name, peers, _) in install.ENVIRONMENTS.items():
        variable = f"LIKESPEC_{name.upper()}_PYTHON"
        text = f"a Python that has {peers}, instead of installing (or {variable})"
        given = os.environ.get(variable)
        add(f"--{name}-python", dest=environment, metavar="PATH", type=os.path.abspath, default=given, help=text)
    options = parser.parse_args()
    options.jobs = matching(options.only)
    if not options.jobs:
        parser.error("no job matches; the jobs are:\n  " + "\n  ".join(job.name for job in JOBS))
    if not importlib.util.find_spec("pyarrow"):
        parser.error("the inputs are written with pyarrow: pip install pyarrow")
    for python in filter(None, (vars(options)[environment] for environment in install.ENVIRONMENTS)):
        if not Path(python).is_file():
            parser.error(f"no Python at {python}")
    return options


def _contenders(jobs: list[Job]) -> list[contest.Contender]:
    needed = {contest.OURS}.union(*(job.peers for job in jobs))
    return [contender for name, contender in contest.CONTENDERS.items() if name in needed]


def _pythons(options: argparse.Namespace) -> dict[str, str | None]:
    """The Python of each environment that the chosen jobs need, installed now if none is given."""
    pythons: dict[str, str | None] = {"ours": sys.executable}
    needed = set() if options.ours_only else {contender.environment for contender in _contenders(options.jobs)}
    for environment, (*_, installed) in install.ENVIRONMENTS.items():
        if environment in needed:
            pythons[environment] = vars(options)[environment] or installed()
    return pythons


def _version(python: str, package: str) -> str:
    ask = "ROOT.__version__" if package == "ROOT" else f"importlib.metadata.version({package!r})"
    try:
        return output_of(python, "-c", f"import {ask.rsplit('.', 1)[0]}; print({ask})").strip()
    except RuntimeError:
        return "missing"


def _machine(jobs: list[Job], pythons: dict[str, str | None]) -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    versions = [
        ", ".join(f"{package} {_version(python, package)}" for package in contender.packages)
        for contender in _contenders(jobs)
        if contender.packages and (python := pythons.get(contender.environment))
    ]
    processor = model[1] if model else platform.machine()
    return {
        "hardware": f"{processor}, {CORES} cores, {platform.system()}; load {os.getloadavg()[0]:.1f} at the start",
        "versions": "; ".join([f"Python {platform.python_version()}", *versions]),
    }


def main() -> int:
    """Exit status 1 means that likespec failed a job; a missed goal is only shown."""
    options = _options()
    pythons = _pythons(options)
    machine = _machine(options.jobs, pythons)
    print(f"{machine['hardware']}.\n{machine['versions']}.\n\n{table.header()}", flush=True)
    sources = contest.Sources(options.data.resolve(), options.inputs.resolve(), options.seed)
    outcomes: list[contest.Outcome] = []
    for job in options.jobs:
        reference = next((earlier.best(contest.OURS) for earlier in outcomes if earlier.job is job.reference), None)
        found = contest.run(job, pythons, sources, options.time_limit or job.time_limit)
        outcomes.append(replace(found, reference=reference))
        print(table.row(outcomes[-1]), flush=True)
        if options.json:
            results = machine | {"seed": options.seed, "jobs": [table.record(outcome) for outcome in outcomes]}
            outputs.write_text(options.json, json.dumps(results, indent=1))
    print("", *(note for outcome in outcomes for note in table.notes(outcome)), sep="\n")
    return int(any(outcome.best(contest.OURS).status not in ("ok", "absent") for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
