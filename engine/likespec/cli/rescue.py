"""Keeps the results of a run whose output could not be written after all."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from likespec.api.results import Results
from likespec.outputs import write_text
from likespec.problems import InputError
from likespec.report.terminal import printable


@contextmanager
def rescuing(results: Results) -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has all that it wants
        raise
    except (InputError, OSError, MemoryError):
        print(_rescued(results.to_json()), file=sys.stderr)
        raise


def _rescued(text: str) -> str:
    with suppress(OSError):
        path = Path(mkdtemp(prefix="likespec-"), "results.json")  # a folder that only this user can read
        with suppress(InputError):
            write_text(path, text)
            return printable(f"likespec: the results are kept in {path}")
        path.parent.rmdir()
    return f"likespec: no file could take the results, so here they are:\n{text}"
