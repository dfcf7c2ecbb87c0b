"""An analysis as it stood at a revision in git. The work tree, the index and the repository are left alone."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from likespec.api.analysis import Analysis
from likespec.api.loading import load
from likespec.io.data.confinement import confined, repository_of
from likespec.io.data.text import MIB
from likespec.problems import InputError, MissingFile, Place, Problem, mistake, suggest
from likespec.spec.patterns import is_pattern

_AT_REVISION = re.compile(r"((?:[^:{]|\{[^}]*\})+):(.+)")  # the braces of HEAD@{10:30} may hold a colon
_SMALL = MIB  # a larger file is taken out of git only once the spec asks for it
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
)


def at_revision(source: str) -> re.Match[str] | None:
    return None if os.path.exists(source) else _AT_REVISION.fullmatch(source)  # noqa: PTH110 - long names raise in Path


@contextmanager
def opened(source: str, allowed: Sequence[Path] | None = (), **options: Any) -> Iterator[Analysis]:
    """`source` is a file or REVISION:path, and `options` are those of `load`. Its files last as long as the block.

    It reads only inside its repository and the `allowed` folders. With None, a file may read anywhere.
    """
    if (match := at_revision(source)) is None:
        with nullcontext() if allowed is None else confined([repository_of(Path(source)), *allowed]):
            analysis = load(source, **options)
        yield analysis
        return
    with TemporaryDirectory(prefix="likespec-") as folder:
        yield _Revision(match[1], match[2], Path(folder).resolve()).load(allowed or (), options)


class _Revision:
    def __init__(self, name: str, written: str, folder: Path) -> None:
        self._name, self._written, self._place = name, written, Place(f"{name}:{written}")
        if name.startswith("-"):
            raise mistake(self._place, "a revision cannot start with '-'")
        self._environment = {**os.environ, "GIT_INDEX_FILE": str(folder / "index")}
        here = Path(os.path.normpath(Path.cwd() / written))
        self._top = next(filter(os.path.isdir, [repository_of(here), *here.parents]), Path.cwd())
        self._top = Path(self._git("rev-parse", "--show-toplevel").removesuffix("\n"))
        # As deep as the real one, so that a path which leaves the repository finds nothing.
        self._copy = folder.joinpath("tree", *self._top.parts[1:])
        self._tree = self._resolved()
        listing = (line.split("\t", 1) for line in self._git("ls-tree", "-rlz", self._tree).split("\0") if line)
        self._sizes = {path: int(about.split()[3]) for about, path in listing if about.split()[1] == "blob"}
        self._path = self._found(here.parent.resolve() / here.name)

    def _git(self, *arguments: str, feed: str = "") -> str:
        command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
        try:
            done = subprocess.run(
                command, cwd=self._top, env=self._environment, input=os.fsencode(feed), capture_output=True, check=False
            )
        except FileNotFoundError:
            raise mistake(self._place, "there is no such file, and reading a revision needs git") from None
        if done.returncode:
            reason = os.fsdecode(done.stderr).strip().split("\n")[0].removeprefix("fatal: ")
            raise mistake(self._place, f"there is no such file, and git cannot read it: {reason}")
        return os.fsdecode(done.stdout)

    def _resolved(self) -> str:
        try:
            found = self._git("rev-parse", "--verify", "--end-of-options", self._name).strip()
            return self._git("rev-parse", "--verify", "--end-of-options", f"{found}^{{tree}}").strip()
        except InputError:
            known = self._git("for-each-ref", "--format=%(refname:short)").split()
            message = f"there is no such file, and git has no revision '{self._name}'"
            raise mistake(self._place, message, suggest(self._name, ["HEAD", *known])) from None

    def _found(self, here: Path) -> str:
        """The path from the top of the repository. It may be written from there, or from the current folder."""
        readings = [here.relative_to(self._top).as_posix()] if here.is_relative_to(self._top) else []
        if not self._written.startswith(("./", "../")):
            readings.append(Path(os.path.normpath(self._written)).as_posix())
        found = [path for path in dict.fromkeys(readings) if path in self._sizes]
        if not found:
            hint = suggest(readings[0], self._sizes) if readings else None
            raise mistake(self._place, f"the revision '{self._name}' has no file '{self._written}'", hint)
        if len(found) > 1:
            hint = f"write ./{self._written} or {os.path.relpath(self._top / found[1])}"
            raise mistake(self._place, f"this could be '{found[0]}' or '{found[1]}' in the repository", hint)
        return found[0]

    def load(self, allowed: Sequence[Path], options: dict[str, Any]) -> Analysis:
        self._git("read-tree", self._tree)
        self._check_out([path for path, size in self._sizes.items() if size <= _SMALL])
        large = {self._copy / path: path for path, size in self._sizes.items() if size > _SMALL}

        def fetch(real: Path) -> None:
            pattern = str(real).replace("[", "[[]")  # a source may name its files by one
            wanted = (
                [real] if real in large else [path for path in large if is_pattern(pattern) and path.match(pattern)]
            )
            if wanted:
                self._check_out(list(map(large.pop, wanted)))

        try:
            with confined([self._copy, self._top, *allowed], fetch):
                return self._loaded(options)
        except InputError as error:
            raise InputError(*map(self._reworded, error.problems)) from None

    def _check_out(self, paths: list[str]) -> None:
        self._git("checkout-index", f"--prefix={self._copy}/", "-z", "--stdin", feed="\0".join(paths))

    def _loaded(self, options: dict[str, Any]) -> Analysis:
        analysis = load(self._copy / self._path, **options)
        analysis.validate()
        for path in map(Path.resolve, analysis.spec.inputs):
            if path.is_relative_to(self._top) and not path.is_relative_to(self._copy):
                message = f"'{path}' would be read from the work tree, and not from the revision"
                raise mistake(self._place, message, "commit it, and name it by a relative path")
        return analysis

    def _reworded(self, problem: Problem) -> Problem:
        def named(text: str) -> str:
            return text.replace(f"{self._copy}{os.sep}", f"{self._name}:")

        place = replace(problem.place, file=named(problem.place.file)) if problem.place else None
        is_missing = isinstance(problem, MissingFile)
        hint = problem.hint or ("a revision holds only the files that were committed" if is_missing else None)
        return replace(problem, place=place, message=named(problem.message), hint=hint and named(hint))
