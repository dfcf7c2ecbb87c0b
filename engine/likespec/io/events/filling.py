"""Fills all histograms of a tree in one pass, on the workers, unless the cache has them."""

import gc
import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from importlib import import_module, metadata
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node
from likespec.expressions.graph import topological
from likespec.io.data.cache import Cache, Stamp, identity_of, stamp_of
from likespec.io.data.text import MIB
from likespec.io.events.evaluation import Chunk, shared_nodes
from likespec.io.events.histograms import EventFault, Plan, Request, added, selected, weights_at
from likespec.io.events.trees import Header, opened_tree, title_of
from likespec.problems import InputError, mistake
from likespec.workers.digest import code_version, digest
from likespec.workers.pool import Function, Workers

_TASK_ENTRIES = 100_000  # a task takes chunks until it has so many, which repays opening the file
_WORTH_WORKERS = 8 * MIB  # of all files together
_TASKS_AT_ONCE = 2000  # their sums wait in memory until they are added in order
_OLDER_BYTES = 8 * MIB  # of histograms that an entry keeps for other specs, and for edits that are taken back


class Origin(NamedTuple):
    path: Path
    tree: str | None


class FaultyEvents(Exception):
    """`fault` goes on from the name of the expression `node`. Without a node, it is a mistake in reading the file."""

    def __init__(self, origin: Origin, node: Node | None, fault: Any, is_of_entry: bool = False) -> None:
        super().__init__(origin, node, fault, is_of_entry)
        self.origin, self.node, self.fault = origin, node, fault
        self.is_of_entry = is_of_entry  # then `fault` tells its number and its value


class _Task(NamedTuple):
    origin: Origin
    path: Path  # absolute, since a worker may stand in another folder
    tree: str | None
    headings: Mapping[str, str]  # of the columns in this file, by their names in the expressions
    cuts: Sequence[int]
    plan: int = 0


@cache
def _version() -> str:
    return " ".join([code_version(), *map(metadata.version, ("numpy", "scipy", "uproot", "pyarrow"))])


class Filler:
    """Keeps what it has read. Whatever is `secret` never reaches the disk."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._headers: dict[Origin, Header | InputError] = {}
        self._sums: dict[Origin, dict[Request, Floats]] = {}
        self._identities: dict[Path, str | None] = {}
        self._stamps: dict[Path, Stamp | None] = {}
        self._digests: dict[Request | Node, str] = {}

    @cached_property
    def _cache(self) -> Cache:
        return Cache()

    def _key(self, origin: Origin, what: str) -> str | None:
        if origin.path not in self._identities:
            self._identities[origin.path] = identity_of(origin.path)
        identity = self._identities[origin.path]
        return identity and f"{what} {_version()} {identity} {origin.tree!a}"

    def _change_of(self, path: Path) -> InputError | None:
        if stamp_of(path) == self._stamps[path]:
            return None
        return mistake(None, f"'{path}' changed while it was read", "run again once it is complete")

    def header(self, origin: Origin, *, secret: bool = False) -> Header:
        self.read_headers({origin: secret})
        if isinstance(found := self._headers[origin], InputError):
            raise found
        return found

    def read_headers(self, origins: Mapping[Origin, bool]) -> None:
        """`origins` tells of each whether it is secret."""
        unread: dict[Path, list[str | None]] = {}
        for origin in [origin for origin in origins if origin not in self._headers]:
            if origin.path not in self._stamps:
                self._stamps[origin.path] = stamp_of(origin.path)
            if not origins[origin] and (key := self._key(origin, "header")) and (kept := self._cache.get(key)):
                self._headers[origin] = Header(*kept[0])
            else:
                unread.setdefault(origin.path, []).append(origin.tree)
        if not unread:
            return
        tasks = [(path, path.absolute(), trees) for path, trees in unread.items()]
        for (path, _, trees), headers in zip(tasks, self._map(_headers, None, tasks, unread, "files"), strict=True):
            for origin, header in zip((Origin(path, tree) for tree in trees), headers, strict=True):
                self._headers[origin] = found = self._change_of(path) or header
                if isinstance(found, Header) and not origins[origin] and (key := self._key(origin, "header")):
                    self._cache.put(key, found)
        self._cache.trim()

    def _map(self, function: Function, shared: Any, tasks: list[Any], paths: Collection[Path], label: str) -> list[Any]:
        size = sum(stamp.size for path in paths if (stamp := self._stamps[path]))
        if size <= _WORTH_WORKERS and not self._workers.scheduler:
            return [function(shared, task) for task in tasks]
        if any(path.suffix.lower() == ".root" for path in paths):
            import_module("uproot")  # once, for all processes that fork from this one
        return self._workers.map(function, shared, tasks, label, resumable=False)

    def sums(self, origin: Origin, request: Request) -> Any:
        """None until it is filled."""
        return self._sums.get(origin, {}).get(request)

    def recall(self, wanted: Mapping[Origin, Mapping[Request, bool]]) -> bool:
        """Take from the cache what it has. Returns whether nothing is left to fill."""
        for origin, requests in wanted.items():
            known = self._sums.setdefault(origin, {})
            if unknown := [
                request for request, is_secret in requests.items() if not is_secret and request not in known
            ]:
                entry = self._stored(origin)
                known |= {
                    request: entry[key] for request in unknown if entry and (key := self._digest(request)) in entry
                }
        return all(request in self._sums[origin] for origin, requests in wanted.items() for request in requests)

    def fill(self, wanted: Mapping[Origin, Mapping[Request, bool]], heading: Callable[[Origin, str], str]) -> None:
        """`wanted` tells of each request whether it is secret, and `heading` how a tree spells a column."""
        plans: dict[tuple[Request, ...], int] = {}
        tasks = []
        self.recall(wanted)
        for origin, requests in wanted.items():
            known = self._sums[origin]
            if missing := tuple(request for request in requests if request not in known):
                task = self._task(origin, [node for request in missing for node in request.nodes], heading)
                plan = plans.setdefault(missing, len(plans))
                tasks += [task._replace(cuts=cuts, plan=plan) for cuts in _runs(task.cuts)]
        requests_of = list(plans)
        try:
            for origin, done in groupby(self._done(requests_of, tasks), lambda pair: pair[0].origin):
                totals: dict[Request, Floats] = {}
                for task, sums in done:
                    for request, part in zip(requests_of[task.plan], sums, strict=True):
                        totals[request] = add_from(origin, request, totals.get(request), part)
                self._keep(origin, totals, wanted[origin])
        finally:
            self._cache.trim()

    def _task(self, origin: Origin, nodes: Sequence[Node], heading: Callable[[Origin, str], str]) -> _Task:
        names = sorted({free.name for node in set(nodes) for free in node.symbols})
        header = self.header(origin)
        return _Task(origin, origin.path.absolute(), header.name, {n: heading(origin, n) for n in names}, header.cuts)

    def _done(self, requests: Sequence[Sequence[Request]], tasks: list[_Task]) -> Iterator[tuple[_Task, list[Floats]]]:
        """In the order of the tasks, which depend on nothing but the files."""
        paths = {task.origin.path for task in tasks}
        for first in range(0, len(tasks), _TASKS_AT_ONCE):
            some = tasks[first : first + _TASKS_AT_ONCE]
            yield from zip(some, self._map(_fill, requests, some, paths, "histograms"), strict=True)
        if not self._workers.scheduler:
            self._workers.close()  # later work is better served by processes that fork with the model at hand

    def events(self, origin: Origin, request: Request, heading: Callable[[Origin, str], str]) -> Iterator[list[Any]]:
        """The entries, the columns and then the weights of the selected events, chunk by chunk."""
        task, (weight, reweight, _) = self._task(origin, request.nodes, heading), request.weighting

        def read(chunk: Chunk) -> list[Any]:
            rows, columns = selected(chunk, request.selection)
            return [chunk.first + rows, *columns, weights_at(chunk, weight, rows) * weights_at(chunk, reweight, rows)]

        return _each_chunk(task, shared_nodes(request.nodes), read)

    def _stored(self, origin: Origin) -> dict[str, Floats]:
        key = self._key(origin, "sums")
        if not key or (kept := self._cache.get(key)) is None:
            return {}
        numbers, entry, first = np.frombuffer(kept[1], "<f8"), {}, 0
        for name, (rows, bins) in kept[0].items():
            entry[name] = numbers[first : (first := first + 2 * rows * bins)].reshape(2, rows, bins)
        return entry

    def _keep(self, origin: Origin, totals: dict[Request, Floats], wanted: Mapping[Request, bool]) -> None:
        if change := self._change_of(origin.path):
            raise FaultyEvents(origin, None, change)
        self._sums[origin] |= totals
        public = (request for request, is_secret in wanted.items() if not is_secret)
        entry = {self._digest(request): self._sums[origin][request] for request in public}
        older = self._stored(origin)
        if entry.keys() <= older.keys() or not (key := self._key(origin, "sums")):
            return
        room = _OLDER_BYTES
        for name, sums in older.items():
            if name not in entry and (room := room - sums.nbytes) >= 0:
                entry[name] = sums
        shapes = {name: sums.shape[1:] for name, sums in entry.items()}
        self._cache.put(key, shapes, b"".join(sums.astype("<f8").tobytes() for sums in entry.values()))

    def _digest(self, request: Request) -> str:
        """Of everything that the sums depend on, beside the file."""
        if request not in self._digests:
            selection = request.selection
            parts = [
                *map(self._node_digest, request.nodes),
                len(selection.conditions),
                selection.edges,
                selection.overflow,
            ]
            self._digests[request] = hashlib.sha256(repr(parts).encode()).hexdigest()
        return self._digests[request]

    def _node_digest(self, root: Node) -> str:
        """A table of `interpolate` enters by its numbers, and a Python function by a token that is new in each run."""
        known = self._digests
        if root not in known:
            for node in topological([root], lambda node: () if node in known else node.arguments):
                if node not in known:
                    known[node] = digest((node.operation, node.value, [known[part] for part in node.arguments]))
        return known[root]


def add_from(origin: Origin, request: Request, total: Floats | None, sums: Floats) -> Floats:
    try:
        return added(total, sums)
    except ValueError as error:
        raise FaultyEvents(origin, request.weighting.reweight, f"{error} in {title_of(*origin)}") from None


def _headers(_: None, task: tuple[Path, Path, Sequence[str | None]]) -> list[Header | InputError]:
    """Of some trees in one file. Messages name it as the spec does, if that path leads to it from here."""
    written, absolute, trees = task
    found: list[Header | InputError] = []
    for name in trees:
        try:
            with _collecting(), opened_tree(written if written.absolute() == absolute else absolute, name) as tree:
                found.append(tree.header())
        except InputError as error:
            found.append(error)
    return found


def _runs(cuts: Sequence[int]) -> Iterator[Sequence[int]]:
    """The cuts of each task. A tree without entries has one task too."""
    first = 0
    for last in range(1, len(cuts) - 1):
        if cuts[last] - cuts[first] >= _TASK_ENTRIES:
            yield cuts[first : last + 1]
            first = last
    yield cuts[first:]


def _fill(requests: Sequence[Sequence[Request]], task: _Task) -> list[Floats]:
    plan = Plan(requests[task.plan])
    totals: list[Any] = [np.zeros((2, 0, request.selection.bins + 1)) for request in plan.requests]
    for sums in _each_chunk(task, shared_nodes(plan.roots), plan.sums):
        totals = [add_from(task.origin, *each) for each in zip(plan.requests, totals, sums, strict=True)]
    return totals


def _each_chunk(task: _Task, shared: frozenset[Node], work: Callable[[Chunk], Any]) -> Iterator[Any]:
    first, headings = task.cuts[0], list(dict.fromkeys(task.headings.values()))
    fault: EventFault | None = None
    try:
        with _collecting(), opened_tree(task.path, task.tree) as tree, np.errstate(all="ignore"):
            for size, columns in (each for run in pairwise(task.cuts) for each in tree.chunks(headings, *run)):
                try:
                    yield work(
                        Chunk({name: columns[heading] for name, heading in task.headings.items()}, first, size, shared)
                    )
                except EventFault as error:
                    fault = error
                    break
                first += size
    except InputError as error:
        raise FaultyEvents(task.origin, None, error) from None
    if fault:
        where = f"entry {first + fault.row} of {title_of(task.origin.path, task.tree)}"
        raise FaultyEvents(task.origin, fault.node, f"{fault.fault} in {where}", is_of_entry=True)


@contextmanager
def _collecting() -> Iterator[None]:
    """The collector rests while a spec is read, but uproot's objects hold one another in cycles."""
    was_enabled = gc.isenabled()
    gc.enable()
    try:
        yield
    finally:
        if not was_enabled:
            gc.disable()
