"""Numbers, expressions and lists to graphs, with the names that are valid in one part of a spec."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import (
    ExpressionError,
    Node,
    SizeMismatch,
    complexes,
    constant,
    evaluate,
    is_text,
    parse,
    symbol,
)
from likespec.expressions.calls import Call
from likespec.expressions.complexes import by_parts, is_complex
from likespec.expressions.graph import CONSTANT, topological
from likespec.expressions.parser import COMPLEX_HINT, Bound, Functions
from likespec.expressions.parser import check_count as check_arguments
from likespec.problems import InputError, Place, Problem, suggest
from likespec.spec.columns import Columns
from likespec.spec.items import AlreadyReported, Item, attempt_each, counted, require
from likespec.spec.limits import LARGEST, MAX_VARYING_ITEMS, check_count, check_magnitude
from likespec.spec.namespace import COMPLEX, OBSERVABLE, PARAMETER, WRITTEN, FunctionName, Namespace, names_in
from likespec.spec.slips import advice_on, find_pi, find_plus_minus

MAX_CALLS = 20_000  # different ones in one part of a spec; functions that call others twice make exponentially many
_NO_MESSAGE = ""  # refuses a name whose mistake is reported where it is declared
_COLUMN, _VARIABLE, _TABLE_COLUMN = "a column of the data", "a loop or sweep variable", "a column of a table"
_CONSTANT_HINT = "a number that never varies can be named under 'define'"


class Scope:
    """The spec's names, and perhaps some observables or the columns of a channel's data."""

    def __init__(self, names: Namespace, observables: tuple[str, ...] = (), columns: Columns | None = None) -> None:
        self.names = names
        self.observables = observables
        self.columns = columns
        self._definitions: dict[str, Node] = {}
        self._bound: Bound = []  # the arguments and the variables of integration around the text that is being read
        self._calls: dict[tuple[str, tuple[Node, ...]], Node] = {}
        self._is_spelled_out = False  # whether the text that is being read holds calls or complex numbers
        self._in_integrals: dict[tuple[Any, ...], dict[str, Node | None]] = {}

    def expression(self, item: Item, *, fixed: str | None = None, infinite: bool = False) -> Node:
        """A scalar or a vector. With `fixed`, which says what the value is, parameters are refused."""
        node = self.anything(item, fixed)
        if is_text(node):
            raise item.mistake("this is text, but a number is needed")
        if node.symbols:
            return node
        values = evaluate(node)
        require(item, values, ~np.isnan(values) if infinite else np.isfinite(values), "a finite number is needed")
        if not infinite:
            check_magnitude(item, values)
        return node if node.operation is CONSTANT else constant(values)

    def anything(self, item: Item, fixed: str | None = None) -> Node:
        """An expression that may also be text, or not finite."""
        node = self.real_or_complex(item, fixed)
        if is_complex(node):
            raise item.mistake("this is a complex number, but a real one is needed", COMPLEX_HINT)
        return node

    def real_or_complex(self, item: Item, fixed: str | None = None) -> Node:
        value = item.intact().value
        if isinstance(value, str):
            return self._parsed(item, fixed)
        if item.is_list:
            return self._listed(item, fixed)
        if not isinstance(value, Real) or isinstance(value, bool):
            raise item.mistake(f"'{item.key}' is missing" if value is None else "a number or an expression is needed")
        try:
            return constant(float(value))
        except OverflowError:
            raise item.mistake("this number is too large") from None

    def scalar(self, item: Item, *, fixed: str | None = None) -> Node:
        node = self.expression(item, fixed=fixed)
        if node.size is not None:
            vector = f"a vector of {counted(node.size, 'entry', 'entries')}"
            raise item.mistake(f"a single number is needed, but this is {vector}", "pick an entry, as in v[0]")
        return node

    def constants(self, item: Item, what: str, *, infinite: bool = False) -> Floats:
        """The value of a constant scalar or vector: an array of no or one dimension."""
        if type(item.value) in (float, int) and abs(item.value) < LARGEST:
            return np.array(item.value, dtype=float)
        return np.asarray(_value(item, self.expression(item, fixed=what, infinite=infinite), what))

    def number(self, item: Item, what: str) -> float:
        return float(_value(item, self.scalar(item, fixed=what), what))

    def interval(self, item: Item, *, infinite: bool = False) -> tuple[float, float]:
        ends = self.constants(item, "a range", infinite=infinite)
        if ends.shape != (2,):
            raise item.mistake("a range is a list of two numbers, [from, to]")
        if not ends[0] < ends[1]:
            raise item.mistake(f"a range must rise, but this one runs from {ends[0]:.10g} to {ends[1]:.10g}")
        return float(ends[0]), float(ends[1])

    def at_start(self, node: Node) -> Any:
        """The value at the parameters' starting values."""
        values = dict(self.columns.values) if self.columns else {}
        for name in {free.name for free in node.symbols} - values.keys():
            parameter = self.names.meaning(("start", name))
            values[name] = parameter.value if parameter.is_vector else parameter.value[0]
        return evaluate(node, values)

    def _listed(self, item: Item, fixed: str | None) -> Node:
        numbers = plain_numbers(item.value)
        if numbers is not None and numbers.ndim == 1:
            return constant(numbers)
        nodes = attempt_each(self._entry, item, fixed)
        if all(map(is_text, nodes)):
            return constant([node.value for node in nodes])
        if text := next((entry for entry, node in zip(item, nodes, strict=True) if is_text(node)), None):
            raise text.mistake("this is text, but the rest of the list is numbers")
        varying = len({node for node in nodes if node.symbols})
        check_count(item, varying, MAX_VARYING_ITEMS, "different items that vary", "use one vector parameter")
        return by_parts(_vector_of, *nodes)

    def _entry(self, item: Item, fixed: str | None) -> Node:
        node = None if item.is_list else self.real_or_complex(item, fixed)
        if node is None or node.size is not None:
            raise item.mistake("each entry of this list must be a single number")
        return node

    def _parsed(self, item: Item, fixed: str | None) -> Node:
        def resolve(name: str, offset: int) -> Node:
            node = self._resolve(name, offset, item, fixed)
            if is_complex(node):
                self._is_spelled_out, self.names.uses[COMPLEX, name] = True, None
            return node

        outer, self._is_spelled_out = self._is_spelled_out, False
        with self._locating(item):
            self._check_meaning(item)
            node = parse(item.value, resolve, self._bound, Functions(partial(self._function, fixed), self._functions))
        if self._is_spelled_out and not self._bound and node.symbols and node.arguments and not is_complex(node):
            self._note_written(node, item.value, resolve)
        self._is_spelled_out = outer
        return node

    def check_syntax(self, item: Item) -> None:
        def refuse(name: str, offset: int) -> Node:
            raise ExpressionError(offset, _NO_MESSAGE)

        with self._locating(item):
            parse(item.value, refuse, [], Functions(partial(self._function, None), self._functions))

    def _note_written(self, node: Node, text: str, resolve: Callable[[str, int], Node]) -> None:
        """For `explain` and `diff`: the same expression, in which calls and complex numbers keep their names."""

        def named(name: str, offset: int) -> Node:
            found = resolve(name, offset)
            return symbol(name) if is_complex(found) else found

        with suppress(ExpressionError, SizeMismatch):  # as with an index into a function's result
            self.names.uses[WRITTEN, node, parse(text, named, [], Functions(lambda name, _: Call(name)))] = None

    def _functions(self) -> list[str]:
        return [*(str(name) for name in self.names.definitions if isinstance(name, FunctionName)), *self.names.python]

    def _function(self, fixed: str | None, name: str, offset: int) -> Callable[..., Node] | None:
        names, key = self.names, FunctionName(name)
        self._is_spelled_out = True
        if name in complexes.LANGUAGE:
            return None
        names.meaning(key)
        if key in names.broken:
            raise ExpressionError(offset, _NO_MESSAGE)
        if key in names.definitions:
            self._check_usable(key, offset, fixed)
        return partial(self._call, key, offset) if key in names.definitions or name in names.python else None

    def _call(self, key: str, offset: int, *arguments: Node) -> Node:
        """A function's text is read with its arguments, and no other bound names."""
        definition, meaning = self.names.definitions.get(key), self.names.meanings.get(key)
        counts = (len(definition.arguments),) * 2 if definition else self.names.python[str(key)].argument_counts()
        check_arguments(key, offset, len(arguments), *counts)
        if definition is None or definition.item["interpolate"]:
            if any(is_text(argument) or is_complex(argument) for argument in arguments):
                raise ExpressionError(offset, f"'{key}' needs real numbers, and takes no text or complex ones")
            try:
                return meaning(*arguments) if callable(meaning) else self.names.python[str(key)](*arguments)
            except SizeMismatch as error:
                raise ExpressionError(offset, str(error)) from None
        if (key, arguments) not in self._calls:
            if len(self._calls) >= MAX_CALLS:
                raise ExpressionError(offset, f"functions are called more often than the limit of {MAX_CALLS:,}")
            outer, self._bound = self._bound, list(zip(definition.arguments, arguments, strict=True))
            try:
                self._calls[key, arguments] = self.real_or_complex(definition.item)
            except RecursionError:
                raise ExpressionError(offset, "functions call one another too deeply") from None
            finally:
                self._bound = outer
        return self._calls[key, arguments]

    @contextmanager
    def _locating(self, item: Item) -> Iterator[None]:
        depth = len(self._bound)
        try:
            yield
        except ExpressionError as error:
            place, said = item.place, [problem for problem in error.problems if problem[1] != _NO_MESSAGE]
            if advice := advice_on(item.value):
                said = [(at, message, advice) for at, message, _ in said[-1:]]
            found = (Problem(_inside(place, item.value, at), message, hint) for at, message, hint in said)
            raise InputError(*found) from None
        finally:
            del self._bound[depth:]

    def _check_meaning(self, item: Item) -> None:
        """Refuse what the parser would read, but not as it was meant."""
        if (offset := find_plus_minus(item.value, is_filled_in=bool(item.bindings))) is not None:
            hint = "give the value alone, and its uncertainty as a nuisance, a systematic or 'sigma'"
            raise ExpressionError(offset, "a value cannot carry a plus-minus error", hint)
        if (offset := find_pi(item.value)) is not None:
            is_column = self.columns is not None and self.columns.has("pi", exactly=True)
            sorts = [_COLUMN] if is_column else [_VARIABLE] if "pi" in item.bindings else self.names.sorts.get("pi")
            if sorts:
                message = f"'pi' is ambiguous: it is the built-in constant and {sorts[0]}"
                raise ExpressionError(offset, message, "write `pi` in backquotes for your own, or rename it")

    def _resolve(self, name: str, offset: int, item: Item, fixed: str | None) -> Node:
        names = self.names
        names.meaning(name)
        sorts = item.read(self._sorts, name, item)
        if len(sorts) > 1:
            names.uses["ambiguous", name] = None
            raise ExpressionError(offset, f"'{name}' is ambiguous: it is {' and '.join(sorts)}", "rename one of them")
        if not sorts:
            raise self._unknown(name, offset, item)
        if sorts == [_VARIABLE]:
            return constant(item.bindings[name])
        if sorts == [_TABLE_COLUMN]:
            return self._table_column(name, offset)
        if self.columns and sorts == [_COLUMN]:
            return item.read(self.columns.node, name, may_be_text=self._compares_text(item))
        if name in names.broken:
            raise ExpressionError(offset, _NO_MESSAGE)
        if sorts == [OBSERVABLE]:
            self._check_observable(name, offset, f"the observable '{name}'")
            return symbol(name)
        if sorts != [PARAMETER]:
            return self._definition(name, offset, fixed)
        if fixed:
            raise ExpressionError(offset, f"{fixed} must be a constant, but '{name}' is a parameter", _CONSTANT_HINT)
        if (parameter := names.parameters.get(name)) and parameter.choices and not parameter.choices.is_numeric:
            hint = "only choices that are numbers stand in expressions; names pick a shape in 'choose'"
            raise ExpressionError(offset, f"the choices of '{name}' are names, so it has no value here", hint)
        return names.nodes[name]

    def _sorts(self, name: str, item: Item) -> list[str]:
        sorts = list(self.names.sorts.get(name, ()))
        if name in item.bindings:
            sorts.append(_VARIABLE)
        elif "." in name and name.partition(".")[0] in self.names.tables:
            sorts.append(_TABLE_COLUMN)
        if self.columns:
            # Beside a table no observable is valid, and a column is often named after one.
            others = [sort for sort in sorts if sort != OBSERVABLE]
            if self.columns.has(name, exactly=bool(others)):
                return [*others, _COLUMN]
        return sorts

    def _compares_text(self, item: Item) -> bool:
        """Only then may a column hold text; anywhere else a stray letter is an error in its row."""
        known = (item.bindings.get(name, self.names.nodes.get(name)) for name in names_in(item.value))
        has_text = any(isinstance(value, str) or (isinstance(value, Node) and is_text(value)) for value in known)
        called = (self.names.definitions.get(name) for name in names_in(item.value) if isinstance(name, FunctionName))
        texts = [item.value, *(function.item.value for function in called if function)]
        return has_text or any(isinstance(text, str) and ("'" in text or '"' in text) for text in texts)

    def _table_column(self, name: str, offset: int) -> Node:
        title, _, column = name.partition(".")
        table = self.names.meaning(("table", title))
        if table is None:
            raise ExpressionError(offset, _NO_MESSAGE)
        try:
            return constant(table.column(column))
        except InputError as error:
            problem = error.problems[0]
            if problem.place:
                raise
            raise ExpressionError(offset + len(title) + 1, problem.message, problem.hint) from None

    def _check_observable(self, name: str, offset: int, subject: str) -> None:
        if name not in self.observables:
            hint = "an observable is valid in a 'formula' over it, and in a shape that lists it under 'given'"
            raise ExpressionError(offset, f"{subject} cannot be used here", hint)

    def _definition(self, name: str, offset: int, fixed: str | None) -> Node:
        definition = self.names.definitions.get(name)
        if definition is None:
            return self.names.nodes[name]
        if self._bound and (node := self._in_integral(name, fixed)):
            return node
        self._check_usable(name, offset, fixed)
        if name not in self._definitions:
            bound, self._bound = self._bound, []
            try:
                self._define(name)
            finally:
                self._bound = bound
        return self._definitions[name]

    def _check_usable(self, name: str, offset: int, fixed: str | None) -> None:
        definition = self.names.definitions[name]
        if fixed and definition.parameter:
            cause = f"'{name}' depends on the parameter '{definition.parameter}'"
            raise ExpressionError(offset, f"{fixed} must be a constant, but {cause}", _CONSTANT_HINT)
        for observable in sorted(definition.observables):
            if not (self.columns and self.columns.has(observable)):
                self._check_observable(observable, offset, f"'{name}' depends on the observable '{observable}', so it")

    def _in_integral(self, name: str, fixed: str | None) -> Node | None:
        """A definition's text, read again, if it holds a bound name. From the bottom up, as below."""
        names, variables = self.names, dict(self._bound)
        known = self._in_integrals.setdefault(tuple(self._bound), {})

        def needs(other: str) -> list[str]:
            return [n for n in names.definitions[other].needs if n not in variables and other not in known]

        for other in topological([name], needs):
            names.meaning(other)
            if other in names.broken:
                raise AlreadyReported
            if other not in known:
                definition = names.definitions[other]
                sees = not variables.keys().isdisjoint(definition.mentions) or any(map(known.get, definition.needs))
                is_read_again = sees and other not in names.replaced
                known[other] = self.real_or_complex(definition.item, fixed) if is_read_again else None
        return known[name]

    def _define(self, name: str) -> None:
        """From the bottom up, so that a long chain of definitions needs no recursion."""
        definitions = self.names.definitions

        def is_local(other: str) -> bool:  # beside a table any name may turn out to be ambiguous
            return other not in self.names.replaced and (definitions[other].is_local or self.columns is not None)

        def unbuilt(other: str) -> list[str]:
            needs = definitions[other].needs if is_local(other) else ()
            return [needed for needed in needs if needed not in self._definitions]

        for other in topological([name], unbuilt):
            self.names.meaning(other)
            if other in self.names.broken:
                raise AlreadyReported
            node = self.real_or_complex(definitions[other].item) if is_local(other) else self.names.nodes[other]
            self._definitions[other] = node

    def _unknown(self, name: str, offset: int, item: Item) -> ExpressionError:
        valid = [other for other, sorts in self.names.sorts.items() if sorts != [OBSERVABLE]]
        valid += [*self.observables, *item.bindings, *(self.columns.table.names if self.columns else ())]
        valid += [f"{title}.{column}" for title, table in self.names.tables.items() if table for column in table.names]
        valid += ["from_template"] * (item.key == "errors" and name != "from_template")
        meant = next((other for other in valid if other != name and item.value.startswith(other, offset)), "")
        is_cut_short = len(meant) > len(name)
        hint = f"write `{meant}` in backquotes" if is_cut_short else suggest(name, dict.fromkeys(valid))
        if name in self._functions():
            return ExpressionError(offset, f"'{name}' is a function, so it needs its arguments in brackets")
        return ExpressionError(offset, f"unknown name '{name[:80]}'", hint)


def _vector_of(*nodes: Node) -> Node:
    total = constant([0.0 if node.symbols else evaluate(node) for node in nodes])
    masks: dict[Node, Floats] = {}
    for index, node in enumerate(nodes):
        if node.symbols:
            masks.setdefault(node, np.zeros(len(nodes)))[index] = 1
    return sum((node * constant(mask) for node, mask in masks.items()), total)


def plain_numbers(value: Any) -> Floats | None:
    """Nested lists of nothing but numbers as one array; None if they hold anything else."""
    try:
        array = np.asarray(value)
    except (ValueError, OverflowError):
        return None
    return array.astype(float, copy=False) if array.dtype.kind in "fiu" else None


def _value(item: Item, node: Node, what: str) -> Any:
    if node.symbols:
        name = min(free.name for free in node.symbols)
        raise item.mistake(f"{what} must be a constant, but it depends on '{name}'", _CONSTANT_HINT)
    return node.value


def _inside(place: Place, text: str, offset: int) -> Place:
    """The place of a character of an expression, if the text before it stands in the source as it is."""
    if place.line is None or place.column is None or place.source is None:
        return place
    line = place.source.split("\n", place.line)[place.line - 1]
    return replace(place, column=place.column + offset) if line.startswith(text[:offset], place.column - 1) else place
