"""Answer the inferences of a spec."""

import argparse
import sys
from pathlib import Path

from likespec.analysis import load
from likespec.cli.options import add_spec, add_workers, set_values
from likespec.inference.result import Failure
from likespec.outputs import check_output, write_text
from likespec.report.terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    add_workers(parser)
    parser.add_argument("--data", metavar="FOLDER", help="use these data from likespec generate, not the observed ones")
    parser.add_argument("--only", action="append", metavar="NAME", help="run only this inference; may be repeated")
    parser.add_argument(
        "--json", metavar="FILE", help="write the results as JSON; - writes nothing else to standard output"
    )


def execute(options: argparse.Namespace) -> int:
    analysis = load(
        options.spec, values=set_values(options), data=options.data, jobs=options.jobs, scheduler=options.scheduler
    )
    inputs = analysis.spec.inputs
    if options.json not in (None, "-"):
        check_output(Path(options.json), inputs)
    results = analysis.run(options.only)
    if options.json == "-":
        sys.stdout.write(results.to_json())
    else:
        if options.json:
            write_text(Path(options.json), results.to_json(), inputs)
        print(results if len(results) else f"{options.spec} is valid, but asks for no inference")
    for name, result in results.items():
        if isinstance(result, Failure):
            print(printable(f"likespec: '{name}' failed: {result.reason}"), file=sys.stderr)
    return 0 if results.status == "ok" else 1
