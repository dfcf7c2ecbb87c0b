"""Answer the inferences of a spec."""

import argparse
import sys
from pathlib import Path

from likespec.analysis import load
from likespec.cli.locked import lock_holds, open_lock
from likespec.cli.options import add_review, add_spec, add_workers, reading, set_values
from likespec.cli.points import add_point, chosen_point
from likespec.outputs import check_output, write_text
from likespec.problems import Place, mistake
from likespec.report.figure_files import FORMATS, make_folder
from likespec.report.terminal import printable
from likespec.results import Results


def configure(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    add_review(parser)
    add_point(parser)
    add_workers(parser)
    parser.add_argument("--data", metavar="FOLDER", help="use these data from likespec generate, not the observed ones")
    parser.add_argument("--only", action="append", metavar="NAME", help="run only this inference; may be repeated")
    parser.add_argument("--locked", action="store_true", help="fail if inputs or results differ from the spec's lock")
    parser.add_argument(
        "--json", metavar="FILE", help="write the results as JSON; - writes nothing else to standard output"
    )
    parser.add_argument("--csv", metavar="FILE", help="write the results as a table, a row for each point of a sweep")
    parser.add_argument("--report", metavar="FILE.html", help="write one page with the model, results and figures")
    parser.add_argument("--plots", metavar="FOLDER", help="save the figures in this folder")
    parser.add_argument("--plot-format", choices=FORMATS, help="of the saved figures (default: pdf)")


def execute(options: argparse.Namespace) -> int:
    with reading(options, options.spec):
        return _run(options)


def _run(options: argparse.Namespace) -> int:
    analysis = load(
        options.spec,
        values=set_values(options),
        data=options.data,
        at=chosen_point(options),
        jobs=options.jobs,
        scheduler=options.scheduler,
    )
    lock = open_lock(options, analysis.spec)
    inputs = (*analysis.spec.inputs, *([lock.path] if lock else []))
    offered = [(options.json, Results.to_json), (options.csv, Results.to_csv), (options.report, Results.to_html)]
    outputs = [pair for pair in offered if pair[0] is not None]
    written = {Path(target).resolve() for target, _ in outputs}
    if len(written) < len(outputs):
        place = Place("--csv" if options.report is None else "--report")
        raise mistake(place, "two outputs cannot go to the same place", "name another file")
    if options.plots is not None:
        make_folder(Path(options.plots))
    elif options.plot_format:
        raise mistake(Place("--plot-format"), "no figures are saved", "add --plots FOLDER")
    for target, _ in outputs:
        if target != "-":
            check_output(Path(target), inputs)
    results = analysis.run(options.only)
    for target, text_of in outputs:
        if target == "-":
            sys.stdout.write(text_of(results))
        else:
            write_text(Path(target), text_of(results), inputs)
    if options.plots is not None:
        figures = results.plot()
        figures.save(options.plots, options.plot_format or "pdf", [*inputs, *written])
        for note in figures.notes:
            print(printable(f"likespec: {note}"), file=sys.stderr)
    if all(target != "-" for target, _ in outputs):
        print(results if len(results) else f"{options.spec} is valid, but asks for no inference")
    for name in results:
        if results[name].status != "ok":
            print(printable(f"likespec: '{name}' failed: {results[name].reason}"), file=sys.stderr)
    if lock and not lock_holds(lock, results):
        return 1
    return 0 if results.status == "ok" else 1
