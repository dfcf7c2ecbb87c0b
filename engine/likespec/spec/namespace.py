"""What the names of a spec stand for, and what was built from them at earlier points of a sweep."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from likespec.arrays import Floats
from likespec.expressions import ExpressionError, Node, parse, symbol, vector_symbol
from likespec.expressions.external import PythonFunction
from likespec.expressions.graph import InternalName
from likespec.expressions.parser import BUILT_IN_FUNCTIONS, Bound, Functions
from likespec.io.data.files import DataFiles
from likespec.io.data.table import Table
from likespec.problems import InputError, Problems
from likespec.spec.items import Item, check_flood
from likespec.spec.types import Observable, Parameter

T = TypeVar("T")
Mention = tuple[str, frozenset[str]]  # a name, and the arguments and variables of integration around it

PARAMETER, DEFINITION, OBSERVABLE = "a parameter", "a definition", "an observable"
FunctionName = InternalName  # only a call names a function, so a parameter or a column may have the same name
COMPLEX = "complex"  # among the uses: (COMPLEX, the name of a complex definition)
WRITTEN = "written"  # among the uses: (WRITTEN, an expression, the same with its calls left as they were written)


@dataclass(frozen=True, slots=True, kw_only=True)
class Definition:
    """An entry of `define`, and what it depends on directly or through others."""

    item: Item
    mentions: tuple[str, ...] = ()  # its names, with those of the definitions inside its integrals
    needs: tuple[str, ...] = ()  # the definitions that it names outside integrals
    parameter: str | None = None  # one of the parameters, if any
    observables: frozenset[str] = frozenset()
    is_local: bool = False  # it has a meaning only inside a channel
    arguments: tuple[str, ...] = ()  # of a function


class _Kept(NamedTuple):
    source: Any
    context: Any
    uses: dict[Hashable, Any]
    built: Any


@dataclass(kw_only=True)
class Namespace:
    files: DataFiles = field(default_factory=DataFiles)
    memo: dict[Hashable, Any] | None = None
    sorts: dict[str, list[str]] = field(default_factory=dict)  # an ambiguous name has several
    broken: set[str] = field(default_factory=set)
    replaced: set[str] = field(default_factory=set)  # definitions whose text has given way to a setting
    tables: Mapping[str, Table | None] = field(default_factory=dict)  # None for one that could not be read
    observables: dict[str, Observable] = field(default_factory=dict)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    definitions: dict[str, Definition] = field(default_factory=dict)  # each after those it needs
    nodes: dict[str, Node] = field(default_factory=dict)  # parameters, and the definitions that are not local
    python: Mapping[str, PythonFunction] = field(default_factory=dict)
    # For each name, something that stays equal from point to point while the name means the same.
    meanings: dict[Hashable, Any] = field(default_factory=dict)
    uses: dict[Hashable, Any] = field(default_factory=dict)  # the meanings that were looked up
    # The signal and the background in each bin of a channel, which only the model can work out.
    nominal_counts: Callable[[Any, list[Parameter]], list[Floats]] | None = None

    def meaning(self, key: Hashable) -> Any:
        found = self.uses[key] = self.meanings.get(key)
        return found

    def add_parameter(self, parameter: Parameter) -> None:
        name, size, constraint = parameter.name, len(parameter.value), type(parameter.constraint)
        self.parameters[name] = self.meanings["start", name] = parameter
        self.nodes[name] = vector_symbol(name, size) if parameter.is_vector else symbol(name)
        self.meanings[name] = (size, constraint)
        self.meanings.update(dict.fromkeys(parameter.entry_names, (None, constraint)))

    def is_broken(self, name: str) -> bool:
        return name in self.broken or name.partition("[")[0] in self.broken

    @contextmanager
    def or_broken(self, problems: Problems, *declared: str) -> Iterator[None]:
        """After a mistake in the block, whatever needs these names is skipped without further messages."""
        try:
            yield
        except InputError as error:
            problems.found += error.problems
            self.broken.update(declared)
            check_flood(problems)

    def reuse(self, key: Hashable, item: Item, build: Callable[[], T], context: Any = None) -> T:
        """What `build` gave before, if the item, the context and every name that it used are unchanged."""
        item.intact()
        if self.memo is None:
            return build()
        if isinstance(item.value, str):
            context = (context, [item.bindings.get(name) for name in names_in(item.value)])
        kept: _Kept | None = self.memo.get(key)
        if kept is None or not self._holds(kept, item.value, context):
            outer, self.uses = self.uses, {}
            try:
                built = build()
                kept = self.memo[key] = _Kept(item.value, context, self.uses, built)
            finally:
                outer.update(self.uses)
                self.uses = outer
        else:
            self.uses.update(kept.uses)
        return kept.built

    def _holds(self, kept: _Kept, source: Any, context: Any) -> bool:
        return (
            _is_same(source, kept.source)
            and context == kept.context
            and list(map(self.meanings.get, kept.uses)) == list(kept.uses.values())
        )


def _is_same(one: Any, other: Any) -> bool:
    """Plain values are compared, since importers write them afresh. Located ones may hide a sweep's variables."""
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if type(one) is dict:
        return list(one) == list(other) and all(map(_is_same, one.values(), other.values()))
    if type(one) is list:
        return len(one) == len(other) and all(map(_is_same, one, other))
    return isinstance(one, str | int | float) and one == other


def names_in(text: str) -> tuple[str, ...]:
    """The names that an expression asks for, as far as it can be read."""
    return tuple(dict.fromkeys(name for name, _ in mentions_in(text)))


@lru_cache(maxsize=4096)
def mentions_in(text: str) -> tuple[Mention, ...]:
    names: dict[Mention, None] = {}
    bound: Bound = []

    def note(name: str, offset: int) -> Node:
        names[name, frozenset(dict(bound))] = None
        raise ExpressionError(offset, name)  # after a refusal the parser only reads on

    def note_call(name: str, offset: int) -> None:
        if name not in BUILT_IN_FUNCTIONS:
            note(FunctionName(name), offset)

    try:
        parse(text, note, bound, Functions(note_call))
    except ExpressionError:
        return tuple(names)
    return ()
