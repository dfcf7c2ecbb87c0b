"""Check specs and their data without fitting anything."""

import argparse
from pathlib import Path

from likespec.cli.options import add_review, add_spec, loaded, reading
from likespec.problems import InputError, Place, Problems
from likespec.report.terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    add_review(parser)
    parser.add_argument("more", type=Path, nargs="*", default=[], metavar="SPEC", help="more to check")


def execute(options: argparse.Namespace) -> int:
    problems = Problems()
    for path in [options.spec, *options.more]:
        with problems.collecting(Place(str(path)) if options.more else None), reading(options, path):
            analysis = loaded(options, path)
            analysis.validate()
            channels = [name for name, channel in analysis.spec.channels.items() if channel.hides_data]
            blind = ", ".join(channels + [name for name, p in analysis.spec.parameters.items() if p.blind])
            print(printable(f"{path}: valid" + (f" (blind: {blind})" if blind else "")))
            for note in analysis.spec.notes:
                print(printable(f"  note: {note}"))
    if problems.found:
        raise InputError(*dict.fromkeys(problems.found))
    return 0
