"""Options that several commands share."""

import argparse
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from likespec.api.analysis import Analysis
from likespec.api.loading import load
from likespec.io.data.confinement import confined, repository_of
from likespec.problems import Place, mistake
from likespec.workers.threads import usable_cores


def add_spec(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("spec", type=Path, metavar="SPEC", help="a spec, or a model of another program")
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="replace the value of a parameter or constant"
    )


def add_point(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--at", action="append", metavar="NAME=VALUE", help="take only this point of the sweep")


def add_workers(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--jobs", type=int, default=usable_cores(), metavar="N", help="local processes; by default one for each core"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="do long work on this Dask cluster")


def add_review(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--review", action="store_true", help="read only inside the spec's repository")
    parser.add_argument(
        "--allow", action="append", type=Path, default=[], metavar="FOLDER", help="as --review, and inside this folder"
    )


def reading(options: argparse.Namespace, spec: Path) -> AbstractContextManager[None]:
    return confined([repository_of(spec), *options.allow]) if options.review or options.allow else nullcontext()


def loaded(options: argparse.Namespace, spec: Path) -> Analysis:
    """With those options of `load` that the command has."""
    given = {name: value for name, value in vars(options).items() if name in ("data", "jobs", "scheduler")}
    if "jobs" not in given:  # the filling of histograms is long work in any command
        given["jobs"] = usable_cores()
    return load(spec, values=_set_values(options.set), at=_point(getattr(options, "at", None)), **given)


def _point(assignments: list[str] | None) -> dict[str, str] | None:
    point = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise mistake(Place("--at"), f"'{assignment}' is not NAME=VALUE")
        point[name.strip()] = value.strip()
    return point or None


def _set_values(assignments: list[str]) -> dict[str, float | str]:
    """Text that is no number names a choice."""
    values: dict[str, float | str] = {}
    for assignment in assignments:
        name, _, text = map(str.strip, assignment.rpartition("="))
        if not (name and text):
            raise mistake(Place("--set"), f"'{assignment}' is not NAME=NUMBER or NAME=CHOICE")
        try:
            values[name] = float(text)
        except ValueError:
            values[name] = text
    return values
