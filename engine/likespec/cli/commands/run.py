"""Answer the inferences of a spec."""

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from likespec.api.array_files import check_arrays
from likespec.api.results import Results
from likespec.cli.options import add_point, add_review, add_spec, add_workers, loaded, reading
from likespec.cli.rescue import rescuing
from likespec.outputs import check_folder, check_output, write_text
from likespec.problems import Place, Problems, mistake
from likespec.report.figure_files import FORMATS, check_figures
from likespec.report.terminal import printable

if TYPE_CHECKING:
    from likespec.review.lock import LockCheck
    from likespec.review.lock_changes import Changes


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
    parser.add_argument("--arrays", metavar="FOLDER", help="write per-event and per-sample arrays here, as Parquet")
    parser.add_argument("--tables", metavar="FOLDER", help="write the results here as LaTeX tables")
    parser.add_argument("--hepdata", metavar="FOLDER", help="write a submission to HEPData here")
    parser.add_argument("--plots", metavar="FOLDER", help="save the figures in this folder")
    parser.add_argument("--plot-format", choices=FORMATS, help="of the saved figures (default: pdf)")


def execute(options: argparse.Namespace) -> int:
    with reading(options, options.spec):
        return _run(options)


def _run(options: argparse.Namespace) -> int:
    analysis = loaded(options, options.spec)
    lock = None
    if options.locked:
        if options.at is not None or options.data is not None:
            hint = "leave out --at and --data"
            raise mistake(Place("--locked"), "a lock is of the whole spec with its own data", hint)
        from likespec.review.lock import LockCheck

        lock = LockCheck(analysis.spec)
    offered = [(options.json, Results.to_json), (options.csv, Results.to_csv), (options.report, Results.to_html)]
    outputs = [pair for pair in offered if pair[0] is not None]
    written = {Path(os.path.realpath(target)) for target, _ in outputs}
    if len(written) < len(outputs):
        place = Place("--csv" if options.report is None else "--report")
        raise mistake(place, "two outputs cannot go to the same place", "name another file")
    inputs, plot_format = analysis.spec.inputs, options.plot_format or "pdf"
    if options.plots is not None:
        check_figures(Path(options.plots), plot_format, analysis.spec.inferences, inputs, written)
    elif options.plot_format:
        raise mistake(Place("--plot-format"), "no figures are saved", "add --plots FOLDER")
    if options.arrays is not None:
        check_arrays(Path(options.arrays), analysis.spec.inferences, inputs, written)
    asked = [(options.tables, Results.save_tables), (options.hepdata, Results.save_hepdata)]
    for folder, _ in (publications := [pair for pair in asked if pair[0] is not None]):
        check_folder(Path(folder))
    files = {Path(target): text_of for target, text_of in outputs if target != "-"}
    for path in files:
        check_output(path, inputs)
    if lock and (unblinded := lock.unblinded()):
        return _tell_changes(lock, unblinded)
    results, problems = analysis.run(options.only), Problems()
    with rescuing(results):
        for path, text_of in files.items():
            with problems.collecting():
                write_text(path, text_of(results), inputs)
        if options.arrays is not None:
            with problems.collecting():
                if not results.save_arrays(options.arrays):
                    print("likespec: no result has arrays, so none were written", file=sys.stderr)
        if options.plots is not None:
            figures = results.plot()
            with problems.collecting():
                figures.save(options.plots, plot_format, [*inputs, *written])
            for note in figures.notes:
                print(printable(f"likespec: {note}"), file=sys.stderr)
        for folder, save in publications:
            with problems.collecting():
                for note in save(results, folder, written).notes:
                    print(printable(f"likespec: {note}"), file=sys.stderr)
        if len(files) < len(outputs):
            sys.stdout.write(dict(outputs)["-"](results))
        else:
            print(results if len(results) else f"{options.spec} is valid, but asks for no inference")
        problems.raise_any()
    for name in results:
        if results[name].status != "ok":
            print(printable(f"likespec: '{name}' failed: {results[name].reason}"), file=sys.stderr)
    if lock and _tell_changes(lock, lock.changes(results)):
        return 1
    return 0 if results.status == "ok" else 1


def _tell_changes(lock: "LockCheck", changes: "Changes") -> int:
    """Tells standard error what moved, and returns the exit status."""
    lines = [f"likespec: this run {'differs from' if changes.moved else 'agrees with'} {lock.path}"]
    lines += [f"  {change}" for change in changes.moved] + [f"  note: {note}" for note in changes.notes]
    if changes.moved:
        lines.append("If that is intended, 'likespec lock' records the new results.")
    sys.stdout.flush()
    print(printable("\n".join(lines)), file=sys.stderr)
    return 1 if changes.moved else 0
