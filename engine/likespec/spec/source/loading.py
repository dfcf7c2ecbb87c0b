"""From a file or a Python mapping to documents that are checked for form, expanded and merged."""

from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

from likespec.documents import LocatedDict, key_place_of, place_of
from likespec.io.data.files import DataFiles
from likespec.io.data.table import Table
from likespec.io.data.text import check_size
from likespec.io.registry import Memo, read_foreign
from likespec.problems import InputError, Place, Problem, Problems, mistake
from likespec.spec.source.includes import Document, Included, Merger, blinded, merge_tables, with_selections_named
from likespec.spec.source.limits import MAX_INCLUDE_DEPTH, MAX_SPEC_BYTES
from likespec.spec.source.loops import Expansion, SharedParts
from likespec.spec.source.python_reader import PYTHON_SPEC, read_python
from likespec.spec.source.renaming import RENAMING_KEYS, renamed
from likespec.spec.source.rows import Row, named_table
from likespec.spec.source.salvage import salvage
from likespec.spec.source.schema import find_faults
from likespec.spec.source.shared import Sharing
from likespec.spec.source.sweeps import sweep_points
from likespec.spec.source.tables import open_table, path_in
from likespec.spec.source.yaml_reader import read_yaml

_READ_FIRST = ("include", "tables")
_NO_OPTIONS = ("file", "description", *RENAMING_KEYS)


class Documents:
    """A spec at each point of its sweep.

    Mistakes that leave the rest worth checking went to the `problems` of `open_documents`, except for those that
    show only once a sweep's values are filled in.
    """

    def __init__(self, spec: "_SpecFile", problems: Problems) -> None:
        self._spec = spec
        self._rows = spec.sweep()
        self.points = None if self._rows is None else [dict(row.bindings) for row in self._rows]
        self.inferences: Mapping[str, Any] = spec.written.get("inferences", {})
        self._only = None if self._rows else spec.document(None, problems)

    def document(self, index: int = 0, problems: Problems | None = None) -> Document:
        """A point's mistakes are raised, unless there are `problems` to take them and something can be salvaged."""
        if self._only is not None:
            return self._only
        found, document = problems or Problems(), None
        with found.collecting():
            document = self._spec.document((self._rows or [])[index], found)
        if found.found:
            self._spec.models.forget()  # or a later point would reuse a broken model without hearing of it
        if document is None or problems is None:
            found.raise_any()
        assert document is not None
        return document


def open_documents(source: str | Path | Mapping[str, Any], files: DataFiles, problems: Problems) -> Documents:
    """Entries with mistakes of form become BROKEN. If nothing can be salvaged, all of `problems` is raised."""
    models = _Models(files)
    with problems.collecting():
        if isinstance(source, Mapping):
            spec = _SpecFile(read_python(source), PYTHON_SPEC, (), models, problems)
        else:
            spec = models.root(Path(source), problems)
        return Documents(spec, problems)
    problems.raise_any()
    raise AssertionError("an InputError always holds a problem")


def standard_inferences(model: Mapping[str, Any]) -> dict[str, Any]:
    """Those for the model of another program, which asks for none."""
    return {kind: {"kind": kind} for kind in (("fit", "limit") if "poi" in model else ("fit",))}


class _Models:
    """Reads each included model once."""

    def __init__(self, files: DataFiles) -> None:
        self.files = files
        self.memo: Memo = {}
        self._read: dict[Hashable, Document | InputError] = {}

    def forget(self) -> None:
        self._read.clear()

    def root(self, path: Path, problems: Problems) -> "_SpecFile":
        model = self._foreign(path, {})
        if model is None:
            return self._spec_file(path, (), problems)
        self._read[(path.resolve(),)] = model
        wrapper = {key: model.content[key] for key in ("title", "description") if key in model.content}
        wrapper |= {"likespec": 1, "include": [path.name], "inferences": standard_inferences(model.content)}
        return _SpecFile(read_python(wrapper, model.place), model.place, (), self, problems)

    def include(self, path: Path, options: Mapping[str, Any], chain: tuple[Path, ...], problems: Problems) -> Document:
        """`chain` holds the specs through which this one is reached."""
        if "\0" in str(path):
            raise mistake(None, "a path cannot contain a null character")
        key = (path.resolve(), *sorted(options.items()))
        if key not in self._read:
            try:
                self._read[key] = self._foreign(path, options) or self._included_spec(path, chain, problems)
            except InputError as error:
                self._read[key] = error
        if isinstance(found := self._read[key], InputError):
            raise found
        return found

    def _foreign(self, path: Path, options: Mapping[str, Any]) -> Document | None:
        content = read_foreign(path, options, self.files, self.memo)
        if content is None:
            return None
        place = Place(str(path))
        return Document(LocatedDict(place).taking(content), place, {})

    def _included_spec(self, path: Path, chain: tuple[Path, ...], problems: Problems) -> Document:
        if (whole := path.resolve()) in chain:
            circle = " includes ".join(file.name for file in (*chain[chain.index(whole) :], whole))
            raise mistake(None, f"the includes go round in a circle: {circle}")
        if len(chain) >= MAX_INCLUDE_DEPTH:
            raise mistake(None, f"the includes are nested too deeply: the limit is {MAX_INCLUDE_DEPTH} levels")
        spec = self._spec_file(path, chain, problems)
        if "sweep" in spec.written:
            place = key_place_of(spec.written, "sweep", spec.place)
            raise mistake(place, "an included spec cannot have a sweep", "move the sweep to the spec that is run")
        spec.body.pop("inferences", None)
        return spec.document(None, problems)

    def _spec_file(self, path: Path, chain: tuple[Path, ...], problems: Problems) -> "_SpecFile":
        check_size(path, MAX_SPEC_BYTES)
        written, place = read_yaml(self.files.text(path), str(path), problems)
        return _SpecFile(written, place, (*chain, path.resolve()), self, problems)


class _SpecFile:
    """One spec as it is written, checked for form."""

    def __init__(
        self, written: Any, place: Place, chain: tuple[Path, ...], models: _Models, problems: Problems
    ) -> None:
        _check_is_spec(written, place)
        faults = find_faults(written, place)
        if not salvage(written, [fault.path for fault in faults]):
            raise InputError(*(fault.problem for fault in faults))
        problems.found += [fault.problem for fault in faults]
        self.written: LocatedDict = written
        self.place, self.models, self._chain = place, models, chain
        self._preamble, self._sweep = _only(written, _READ_FIRST), _only(written, ["sweep"])
        self.body = _only(written, [key for key in written if key not in (*_READ_FIRST, "sweep")])
        self._shared, self._merger, self._sharing = SharedParts(), Merger(), Sharing()
        self._tables: dict[str, tuple[Any, Table]] = {}
        self._adapted_models: dict[int, tuple[Document, Any, Document]] = {}
        self._at_every_point: tuple[Problem, ...] = ()  # mistakes in parts that the sweep does not touch

    def sweep(self) -> list[Row] | None:
        if "sweep" not in self.written:
            return None

        def find_table(name: str, place: Place) -> Table:
            return self._table(name, named_table(name, self.written.get("tables", {}), place))

        used = self._shared.mentions.names(self.written)
        sweep = self._expanded(self._sweep, {}, None, frozenset())["sweep"]
        return sweep_points(sweep, used, find_table, self.models.files, self.models.memo)

    def document(self, point: Row | None, problems: Problems) -> Document:
        if self._at_every_point:
            raise InputError(*self._at_every_point)
        swept = frozenset(self.written.get("sweep", ()))
        preamble = self._expanded(self._preamble, {}, point, swept)
        included, written_tables = self._read_first(preamble, problems)
        tables = merge_tables(included, written_tables, preamble.get("tables"), problems)
        if point and not swept.isdisjoint(self._shared.mentions.names(self._preamble)):
            swept |= self._swept_tables(tables, swept)
        try:
            body = self._expanded(self.body, tables, point, swept)
        except InputError as error:
            # A mistake in another file, such as a table, does not say whether the point chose that file.
            places = [problem.place for problem in error.problems if problem.place]
            if point and all(at.file == self.place.file and not at.point for at in places):
                self._at_every_point = error.problems
            raise
        content = self._sharing.shared(self._merger.merge(body, included, problems), included, problems)
        return Document(content, self.place, tables)

    def _swept_tables(self, tables: Iterable[str], swept: frozenset[str]) -> set[str]:
        """The tables that may differ between points. Whatever mentions one is touched by the sweep as well."""
        written, names = self.written.get("tables", {}), self._shared.mentions.names
        return {name for name in tables if name not in written or swept & names(written[name])}

    def _read_first(self, preamble: LocatedDict, problems: Problems) -> tuple[list[Included], dict[str, Table]]:
        failures, included, tables = Problems(), [], {}
        items = preamble.get("include", [])
        for index, item in enumerate(items):
            holder, key = (item, "file") if isinstance(item, dict) else (items, index)
            place = place_of(holder, key, self.place)
            options = {name: value for name, value in item.items() if name not in _NO_OPTIONS} if holder is item else {}
            if options.pop("blind", None):
                problems.may_quote = False
            if "patchset" in options:
                options["patchset"] = path_in(item, "patchset", place)
            with failures.collecting(place):
                document = self.models.include(path_in(holder, key, place), options, self._chain, problems)
                included.append(Included(self._adapted(index, document, item, place), place))
        for name, written in preamble.get("tables", {}).items():
            with failures.collecting():
                tables[name] = self._table(name, written)
        failures.raise_any()
        return included, tables

    def _adapted(self, index: int, document: Document, item: Any, place: Place) -> Document:
        """The same object at each point of a sweep that touches neither the model nor its item."""
        known = self._adapted_models.get(index)
        if known is None or known[0] is not document or known[1] is not item:
            keys = item if isinstance(item, dict) else {}
            adapted = renamed(blinded(with_selections_named(document), keys), keys, place)
            known = self._adapted_models[index] = document, item, adapted
        return known[2]

    def _table(self, name: str, written: LocatedDict) -> Table:
        if name not in self._tables or self._tables[name][0] is not written:
            self._tables[name] = written, open_table(written, written.place, self.models.files)
        return self._tables[name][1]

    def _expanded(
        self, written: LocatedDict, tables: Mapping[str, Table], point: Row | None, swept: frozenset[str]
    ) -> LocatedDict:
        expanded = Expansion(tables, point, swept, self._shared).of(written)
        if self._shared.mentions.summary(written).has_placeholders:
            _check_filled_in(expanded)
        return expanded


def _check_is_spec(written: Any, place: Place) -> None:
    """For a file of another sort, or of a later format, complaints about its keys would only mislead."""
    if isinstance(written, str):
        hint = "a spec begins with 'likespec: 1' and names its data files, and a datacard does not end in .yaml"
        raise mistake(place, "this is neither a spec nor a model in a known format", hint)
    if isinstance(written, dict) and "likespec" not in written and written.keys() & {"observations", "distributions"}:
        raise mistake(place, "this looks like a pyhf or HS3 model, not a spec", "save it as JSON, ending in .json")
    version = written.get("likespec") if isinstance(written, dict) else None
    if isinstance(version, int | float) and version > 1:
        message = f"the spec is in version {version} of the format, but this likespec reads version 1"
        hint = "upgrade likespec or, if this is the version of the program, write 'likespec: 1'"
        raise mistake(place_of(written, "likespec", place), message, hint)


def _check_filled_in(expanded: LocatedDict) -> None:
    """The schema let each `$(...)` pass; now its value must fit. A mistake is reported for the first row only."""
    spec = _only(expanded, expanded)
    spec["likespec"] = 1
    first: dict[Hashable, Problem] = {}
    for fault in find_faults(spec, expanded.place, filled_in=True):
        first.setdefault(fault.problem.written_at or fault.path, fault.problem)
    if first:
        raise InputError(*first.values())


def _only(mapping: LocatedDict, keys: Iterable[str]) -> LocatedDict:
    return LocatedDict(mapping.place, mapping.bindings).taking(mapping, keys)
