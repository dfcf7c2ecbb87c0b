"""Run a spec and record its results beside it, for `likespec run --locked`."""

import argparse

from likespec.cli.options import add_review, add_spec, add_workers, loaded, reading
from likespec.cli.rescue import rescuing
from likespec.outputs import check_output
from likespec.report.terminal import printable
from likespec.review.lock import write_lock
from likespec.review.lock_changes import Changes
from likespec.review.lock_file import lock_path, model_digests


def configure(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    add_review(parser)
    add_workers(parser)


def execute(options: argparse.Namespace) -> int:
    with reading(options, options.spec):
        analysis = loaded(options, options.spec)
        spec, path = analysis.spec, lock_path(analysis.spec)
        check_output(path, spec.inputs, is_lock=True)
        models, results = model_digests(spec), analysis.run()
        with rescuing(results):
            changes = write_lock(spec, models, results)
    lines = [f"{path} is up to date" if changes == Changes() else f"Wrote {path}"]
    lines += [f"  {line}" for line in (changes.moved + changes.notes if changes else [])]
    lines += [f"  note: channel '{name}' is blind" for name in results.provenance["blind"]]
    lines += [f"  note: parameter '{name}' is blind" for name in results.provenance.get("blind_parameters", ())]
    print(printable("\n".join(lines)))
    return 0
