"""The option that checks a run against the spec's lock."""

import argparse
import sys
from typing import TYPE_CHECKING

from likespec.problems import Place, mistake
from likespec.report.terminal import printable
from likespec.spec.types import Spec

if TYPE_CHECKING:
    from likespec.review.lock import LockCheck
    from likespec.review.lock_changes import Changes


def open_lock(options: argparse.Namespace, spec: Spec) -> "LockCheck | None":
    if not options.locked:
        return None
    if options.at is not None or options.data is not None:
        raise mistake(Place("--locked"), "a lock is of the whole spec with its own data", "leave out --at and --data")
    from likespec.review.lock import LockCheck

    return LockCheck(spec)


def tell_changes(lock: "LockCheck", changes: "Changes") -> int:
    """Tells standard error what moved, and returns the exit status."""
    lines = [f"likespec: this run {'differs from' if changes.moved else 'agrees with'} {lock.path}"]
    lines += [f"  {change}" for change in changes.moved] + [f"  note: {note}" for note in changes.notes]
    if changes.moved:
        lines.append("If that is intended, 'likespec lock' records the new results.")
    sys.stdout.flush()
    print(printable("\n".join(lines)), file=sys.stderr)
    return 1 if changes.moved else 0
