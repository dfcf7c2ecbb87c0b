"""Turn another program's model into a spec, or a spec into pyhf JSON or HS3."""

import argparse
import sys
from pathlib import Path

from likespec.export import Conversion, to_hs3, to_pyhf, to_spec
from likespec.export.conversion import check_destination
from likespec.problems import Place, mistake
from likespec.report.terminal import printable

_EXPORTS = {"pyhf": to_pyhf, "hs3": to_hs3}
_MODEL_OPTIONS = ("measurement", "patchset", "patch", "mass", "strengths", "analysis")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="a model of another program, or a spec to export")
    parser.add_argument("destination", type=Path, nargs="?", metavar="OUTPUT", help="the same as --output")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="the file to write (standard output)")
    parser.add_argument("--to", choices=("spec", *_EXPORTS), default="spec", help="the format to write (spec)")
    parser.add_argument("--force", action="store_true", help="replace files that exist")
    parser.add_argument(
        "--approximate-interpolation",
        action="store_true",
        help="where the target lacks a systematic's interpolation, use the target's own and say what changes",
    )
    model = parser.add_argument_group("which model of the input")
    model.add_argument("--measurement", metavar="NAME", help="of a pyhf workspace or HistFactory XML (the first)")
    model.add_argument("--patchset", type=Path, metavar="FILE", help="a pyhf patchset for the workspace")
    model.add_argument("--patch", metavar="NAME", help="the patch of that patchset")
    model.add_argument("--mass", type=float, metavar="NUMBER", help="a datacard's $MASS")
    model.add_argument("--strengths", choices=("common", "per_process"), help="of a datacard's signals (common)")
    model.add_argument("--analysis", metavar="NAME", help="of an HS3 file")


def execute(options: argparse.Namespace) -> int:
    if options.output and options.destination:
        raise mistake(Place("--output"), f"the output is already given as '{options.destination}'")
    output = options.output or options.destination
    if is_file := output is not None and str(output) != "-":
        check_destination(output, [options.input], force=options.force)
    conversion = _converted(options)
    if not is_file:
        sys.stdout.buffer.write(conversion.text().encode())
    else:
        written = conversion.write(output, force=options.force)
        print(printable(f"Wrote {' and '.join(map(str, written))}"), file=sys.stderr)
    for note in conversion.notes:
        print(printable(f"note: {note}"), file=sys.stderr)
    return 0


def _converted(options: argparse.Namespace) -> Conversion:
    chosen = {name: getattr(options, name) for name in _MODEL_OPTIONS}
    if options.to in _EXPORTS:
        export = _EXPORTS[options.to]
        return export(options.input, approximate_interpolation=options.approximate_interpolation, **chosen)
    if options.approximate_interpolation:
        raise mistake(Place("--approximate-interpolation"), "this needs --to pyhf or --to hs3, as a spec is exact")
    return to_spec(options.input, **chosen)
