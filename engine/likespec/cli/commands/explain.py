"""Write out the likelihood, parameters and yields of a spec, and flag what a reviewer should check."""

import argparse

from likespec.cli.options import add_point, add_review, add_spec, loaded, reading
from likespec.report.latex import sections_latex
from likespec.report.markdown import sections_markdown
from likespec.report.sections import sections_text
from likespec.review.explanation import explain

_FORMATS = {"text": sections_text, "markdown": sections_markdown, "latex": sections_latex}


def configure(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    add_review(parser)
    add_point(parser)
    parser.add_argument("--format", choices=_FORMATS, default="text")
    parser.add_argument("--full", action="store_true", help="list every flag and every effect of a nuisance")


def execute(options: argparse.Namespace) -> int:
    with reading(options, options.spec):
        analysis = loaded(options, options.spec)
    print(_FORMATS[options.format](explain(analysis, options.full).sections))
    return 0
