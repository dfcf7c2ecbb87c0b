"""Say what changed between two specs. Exit status 0 means the same, and 1 different."""

import argparse
from contextlib import ExitStack

from likespec.api.revisions import at_revision, opened
from likespec.cli.options import add_review, add_workers
from likespec.problems import Problems
from likespec.review.difference import Difference, compare, compare_results
from likespec.review.hidden_data import hiding

_FORMATS = {"text": Difference.text, "markdown": Difference.markdown}


def configure(parser: argparse.ArgumentParser) -> None:
    for name in ("old", "new"):
        parser.add_argument(name, metavar=name.upper(), help="a spec or a model, as a file or as REVISION:path in git")
    parser.add_argument("--results", action="store_true", help="run both, and show how each number moved")
    parser.add_argument("--format", choices=_FORMATS, default="text")
    parser.add_argument("--full", action="store_true", help="list everything, however long")
    add_review(parser)
    add_workers(parser)


def execute(options: argparse.Namespace) -> int:
    problems, analyses = Problems(), []
    sources, workers = (options.old, options.new), {"jobs": options.jobs, "scheduler": options.scheduler}
    is_review = options.review or options.allow or any(map(at_revision, sources))
    with ExitStack() as stack:
        for source in sources:
            with problems.collecting():
                analyses.append(stack.enter_context(opened(source, options.allow if is_review else None, **workers)))
        # The lines of the invalid side may hold data that the other side hides.
        problems.may_quote = not any(hiding(channel) for side in analyses for channel in side.spec.channels.values())
        problems.raise_any()
        old, new = analyses
        difference = compare(old, new, options.full)
        results = compare_results(old, new, options.full) if options.results else []
    print(_FORMATS[options.format](difference, results, options.full))
    return 1 if difference.changes else 0
