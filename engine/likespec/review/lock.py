"""Locking an analysis's results, and checking later runs against them."""

from contextlib import suppress

from likespec.inference.run import Run
from likespec.outputs import write_text
from likespec.problems import InferenceError, InputError
from likespec.review.lock_changes import Changes, lock_changes, unblinded
from likespec.review.lock_file import hidden_by, lock_of, lock_path, lock_text, model_digests, read_lock
from likespec.spec.types import Spec


class LockCheck:
    """Made before the run, so that no work is spent where the lock is missing or damaged."""

    def __init__(self, spec: Spec) -> None:
        self.path = lock_path(spec)
        self._spec, self._locked, self._models = spec, read_lock(self.path), model_digests(spec)

    def unblinded(self) -> Changes | None:
        """Known before the run, which would show what the lock still hides."""
        moved = unblinded(self._locked, hidden_by(self._spec))
        return Changes(moved) if moved else None

    def changes(self, results: Run) -> Changes:
        is_partial = len(results) < len(self._spec.inferences)
        return lock_changes(self._locked, lock_of(self._spec, self._models, results), is_partial=is_partial)


def write_lock(spec: Spec, models: dict[str, str], results: Run) -> Changes | None:
    """Returns what differs from the lock that was there, if one was. A lock that holds in full is left as it is."""
    if failed := [f"'{name}' failed: {results[name].reason}" for name in results if results[name].status != "ok"]:
        raise InferenceError("\n  ".join(["no lock was written, since", *failed]))
    path, lock, changes = lock_path(spec), lock_of(spec, models, results), None
    with suppress(InputError):
        changes = lock_changes(read_lock(path), lock)
    if changes != Changes():
        write_text(path, lock_text(lock), spec.inputs, is_lock=True)
    return changes
