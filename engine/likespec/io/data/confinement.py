"""Keeps a spec that is under review from reading, and so from quoting, the machine's other files."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from likespec.problems import mistake

Fetch = Callable[[Path], None]
_REACH: ContextVar[tuple[list[Path], Fetch | None] | None] = ContextVar("reach", default=None)


@contextmanager
def confined(folders: Iterable[Path], fetch: Fetch | None = None) -> Iterator[None]:
    """Within the block, files are read only inside these folders. `fetch` hears of each real path before its use."""
    token = _REACH.set(([Path(os.path.realpath(folder)) for folder in folders], fetch))
    try:
        yield
    finally:
        _REACH.reset(token)


def repository_of(spec: Path) -> Path:
    """The top of the work tree that holds the spec, or else its folder."""
    spec, top = Path(os.path.normpath(Path.cwd() / spec)), None
    for folder in reversed(spec.parents):
        if top and os.path.islink(folder):  # noqa: PTH114 - a link in a repository must not choose another one
            break
        if os.path.lexists(folder / ".git"):
            top = folder
    return top or spec.parent


def is_within_reach(path: Path) -> bool:
    if (reach := _REACH.get()) is None:
        return True
    (folders, fetch), real = reach, Path(os.path.realpath(path))
    if fetch:
        fetch(real)
    # In CI, .git holds the credentials of the checkout.
    inside = (real.relative_to(folder).parts for folder in folders if real.is_relative_to(folder))
    return any(".git" not in map(str.casefold, parts) for parts in inside)


def check_reach(path: Path) -> None:
    """The message is the same whether or not the file exists."""
    if not is_within_reach(path):
        message = f"'{path}' leads out of the repository or into .git, where a spec under review may not read"
        raise mistake(None, message, "name a folder of data with --allow")
