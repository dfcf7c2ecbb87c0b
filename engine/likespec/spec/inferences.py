"""The options of an inference, checked against the model."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from likespec.expressions import symbol, vector_symbol
from likespec.expressions.reductions import MAX_REDUCED
from likespec.problems import Place, suggest
from likespec.spec.earlier import RESOLVER, asimov_values
from likespec.spec.earlier_records import Resolver
from likespec.spec.items import AlreadyReported, Attempts, Item, attempt_each, require
from likespec.spec.limits import MAX_GRID_POINTS, MAX_SCAN_POINTS, MAX_TOYS, check_count
from likespec.spec.namespace import DEFINITION, PARAMETER, Namespace, names_in
from likespec.spec.parameters import assigned_values, check_within_bounds, entry_hint, find_entry
from likespec.spec.patterns import is_pattern, named_by
from likespec.spec.priors import check_criterion, read_priors
from likespec.spec.scope import Scope
from likespec.spec.selections import is_selection, selected, selection
from likespec.spec.source.inference_schemas import common_options, kind_schemas
from likespec.spec.types import BEST, Inference, Parameter, Spec, UnbinnedChannel

_NOT_OPTIONS = ("kind", "description", "label")
_LARGEST_SHOWN = 1e300  # a message writes a count as a float, which a huge integer would overflow


def build_inference(
    name: str, options: Mapping[str, Any], spec: Spec, place: Place, resolver: Resolver | None = None
) -> Inference:
    """An inference on a finished Spec. `options` holds its `kind` too."""
    symbols = (
        {key: vector_symbol(key, len(p.value)) if p.is_vector else symbol(key) for key, p in spec.parameters.items()}
        if "priors" in options
        else {}
    )
    names = Namespace(nodes={**symbols, **spec.definitions}, meanings={RESOLVER: resolver})
    names.sorts = {key: [DEFINITION] for key in spec.definitions} | {key: [PARAMETER] for key in spec.parameters}
    earlier = {key: inference.kind for key, inference in spec.inferences.items()}
    return read_inference(Item(options, place, name), spec, Scope(names), earlier)


def read_inference(item: Item, spec: Spec, scope: Scope, earlier: Mapping[str, str | None]) -> Inference:
    """`earlier` has the kinds of the inferences before this one; None for one that has a mistake."""
    question = _Question(item.intact(), spec, scope, earlier)
    with Attempts() as attempt:
        attempt(question.check_model)
        attempt(question.check_poi)
        attempt(check_criterion, item)
        written = (option for option in item if option and option.key not in _NOT_OPTIONS)
        options = {option.key: attempt(question.read, option) for option in written}
    return Inference(
        name=item.key,
        kind=item["kind"].value,
        options=options,
        place=item.key_place,
        needs=tuple(question.needs),
        earlier_values=question.earlier_values,
    )


def check_poi_name(item: Item, spec: Spec, scope: Scope) -> None:
    names = _Names(spec, scope)
    if item.value in spec.definitions:
        names.derived_name(item)
    else:
        names.single_entry(item.value, item.mistake)


class _Names:
    """The parameters and definitions that an option may name."""

    def __init__(self, spec: Spec, scope: Scope) -> None:
        self.spec, self.scope = spec, scope

    def entry(self, name: str, refuse: Callable[..., Exception]) -> tuple[Parameter, int | None]:
        if self.scope.names.is_broken(name):
            raise AlreadyReported
        found = find_entry(name, self.spec.parameters)
        if found is None and name in self.scope.names.sorts:
            raise refuse(f"'{name}' is {self.scope.names.sorts[name][0]}, but a parameter is needed here")
        if found is None:
            raise refuse(f"unknown parameter '{name}'", entry_hint(name, self.spec.parameters))
        return found

    def single_entry(self, name: str, refuse: Callable[..., Exception]) -> tuple[Parameter, int]:
        parameter, index = self.entry(name, refuse)
        if index is None:
            raise refuse(f"'{name}' is a vector, but one parameter is needed here", f"name an entry, such as {name}[0]")
        if parameter.choices:
            hint = "a fit says which choice is best, and 'compare' tests one against another"
            raise refuse(f"'{name}' is discrete, but a continuous parameter is needed here", hint)
        return parameter, index

    def derived_names(self, item: Item) -> list[str]:
        """A pattern stands for the definitions that it matches, and a vector for its entries."""
        varying = {name: node for name, node in self.spec.definitions.items() if node.symbols}
        if item.value not in varying and not is_pattern(item.value):
            return [self.derived_name(item)]
        sizes = {name: varying[name].size for name in named_by(item, varying, "definition in terms of parameters")}
        check_count(item, sum(size or 1 for size in sizes.values()), MAX_REDUCED, "derived values")
        return [entry for name, n in sizes.items() for entry in ([f"{name}[{i}]" for i in range(n or 0)] or [name])]

    def derived_name(self, item: Item) -> str:
        name, definitions = item.value, self.spec.definitions
        if self.scope.names.is_broken(name):
            raise AlreadyReported
        if name not in definitions:
            hint = suggest(name, [other for other, node in definitions.items() if node.symbols])
            raise item.mistake(f"'{name}' is not a definition in terms of parameters", hint or "add it to 'define'")
        if definitions[name].size is not None or not definitions[name].symbols:
            sort = "a constant" if definitions[name].size is None else "a vector"
            message = f"'{name}' is {sort}, but one number that varies with the parameters is needed here"
            raise item.mistake(message, f"name an entry, such as {name}[0]" if definitions[name].symbols else None)
        return name


class _Question(_Names):
    def __init__(self, item: Item, spec: Spec, scope: Scope, earlier: Mapping[str, str | None]) -> None:
        super().__init__(spec, scope)
        self.item, self.earlier = item, earlier
        self.kind = kind_schemas()[item["kind"].value]
        self.poi = item["poi"].value or spec.poi
        self.needs: list[str] = []
        self.earlier_values: dict[str, float] | None = None

    def read(self, option: Item) -> Any:
        schema = self.kind.options.get(option.key) or common_options().get(option.key, {})
        return READERS[schema.get("x-read", "as_written")](self, option)

    def _relies_on(self, default: str) -> bool:
        """Whether an option is left out whose `x-unset` names this default."""
        return any(rule.get("x-unset") == default and not self.item[key] for key, rule in self.kind.options.items())

    def check_model(self) -> None:
        spec = self.spec
        if not self.kind.needs_model or self.scope.names.broken:
            return
        if not spec.channels and not any(parameter.constraint for parameter in spec.parameters.values()):
            raise self.item.key_mistake(f"'{self.item.key}' has nothing to work on: the spec has no channels")
        if spec.channels and all(channel.validation for channel in spec.channels.values()):
            raise self.item.key_mistake(f"'{self.item.key}' has nothing to fit: all channels are for validation")
        if self._relies_on("sole_channel") and len(spec.channels) != 1:
            raise self.item.key_mistake(f"'{self.item.key}' needs a 'channel'", suggest("", spec.channels))
        if self._relies_on("sole_channel") and self.kind.options["channel"]["x-read"] == "event_channel":
            self._check_events(next(iter(spec.channels)), self.item.key_mistake)

    def check_poi(self) -> None:
        written, poi = self.item["poi"], self.poi
        refuse = written.mistake if written else self.item.key_mistake
        if written:
            check_poi_name(written, self.spec, self.scope)
        if self.kind.poi == "none":
            return
        if poi is None:
            if self.scope.names.broken:
                raise AlreadyReported
            hint = "name it with 'poi', here or at the top of the spec"
            raise refuse(f"'{self.item.key}' needs a parameter of interest", hint)
        if poi in self.spec.definitions and self.kind.poi == "parameter":
            hint = f"an inference of kind '{self.item['kind'].value}' needs a parameter"
            raise refuse(f"the parameter of interest '{poi}' is a definition", hint)
        if (found := find_entry(poi, self.spec.parameters)) and not found[0].choices:  # which is refused by its name
            self._check_free(poi, *found, refuse)
            if self._relies_on("poi_is_one"):
                check_within_bounds(found[0], np.ones(1), self.item, "the default tested value", found[1])

    def _check_free(self, name: str, parameter: Parameter, index: int | None, refuse: Callable[..., Exception]) -> None:
        held, parameters = [entry.key for entry in self.item["fix"]], self.spec.parameters
        held += [n for key in held if is_selection(key, parameters) for n in selection(key, parameters)]
        if parameter.fixed[index or 0] or name in held or parameter.name in held:
            raise refuse(f"'{name}' is fixed, but '{self.item.key}' needs to vary it")

    def check_values(self, name: str | None, values: Any, item: Item) -> None:
        if found := find_entry(name or "", self.spec.parameters):
            check_within_bounds(found[0], np.atleast_1d(values), item, "this value", found[1] or 0)

    def assignments(self, item: Item) -> dict[str, Any]:
        def assign_to(name: str, entry: Item) -> dict[str, Any]:
            parameter, index = self.entry(name, entry.key_mistake)
            entries = parameter.entry_names if index is None else [name]
            if item.key == "fix" and self._is_best(entry):
                return dict.fromkeys(entries, BEST)
            return dict(zip(entries, assigned_values(parameter, index, entry, self.scope).tolist(), strict=True))

        def assign(entry: Item) -> tuple[bool, dict[str, Any]]:
            if not is_selection(entry.key, parameters := self.spec.parameters):
                return True, assign_to(entry.key, entry)
            if self.scope.names.broken:  # it may stand for a name whose mistake is reported
                raise AlreadyReported
            names = selected(entry.key, parameters, entry.key_mistake)
            return False, {key: value for name in names for key, value in assign_to(name, entry).items()}

        if not item.is_mapping:
            raise item.mistake(f"'{item.key}' takes values by name, such as {{mu: 1}}")
        # A name overrides a pattern, and an entry its whole vector, in whichever order they are written.
        parts = sorted(attempt_each(assign, item), key=lambda part: (part[0], -len(part[1])))
        return {name: value for _, part in parts for name, value in part.items()}

    def _is_best(self, item: Item) -> bool:
        """A constant of that name keeps its meaning."""
        is_taken = BEST in item.bindings or self.scope.names.sorts.get(BEST) == [DEFINITION]
        return isinstance(item.value, str) and item.value == BEST and not is_taken

    def priors(self, item: Item) -> dict[str, Any]:
        def named(entry: Item) -> list[tuple[Parameter, int | None]]:
            is_many = is_selection(entry.key, self.spec.parameters)
            if is_many and self.scope.names.broken:  # it may stand for a name whose mistake is reported
                raise AlreadyReported
            names = selected(entry.key, self.spec.parameters, entry.key_mistake) if is_many else [entry.key]
            return [self.entry(name, entry.key_mistake) for name in names]

        return read_priors(item, self.scope, named)

    def data(self, item: Item) -> Any:
        if not item.is_mapping:
            return item.value
        given, source = self.assignments(item["asimov"]) if item["asimov"] else {}, item["from"]
        if source.is_mapping:
            self.earlier_values = asimov_values(source, given, self.spec.parameters, self.scope.names)
        elif source:
            self._earlier_one(source, ["fit"], "values for Asimov data")
        return {"asimov": given, **({"from": _as_written(self, source)} if source else {})}

    def _earlier_one(self, item: Item, givers: list[str], what: str) -> str:
        if (name := item.value) not in self.earlier:
            raise item.mistake(f"no inference named '{name}' comes before this one", suggest(name, self.earlier))
        if self.earlier[name] not in (*givers, None):
            hint = f"those of kind {', '.join(givers)} do"
            raise item.mistake(f"'{name}' is of kind '{self.earlier[name]}', which gives no {what}", hint)
        self.needs.append(name)
        return name

    def poi_values(self, item: Item) -> Any:
        if item.key == "values" and (self.item["range"] or self.item["points"]):
            raise item.key_mistake("a scan takes either 'values', or 'range' and 'points'")
        values = self.scope.constants(item, f"'{item.key}'")
        check_count(item, values.size, MAX_SCAN_POINTS, "points")
        self.check_values(self.poi, values, item)
        return np.atleast_1d(values).tolist() if item.key == "values" else values.tolist()

    def range(self, item: Item, name: str | None = None) -> list[float]:
        ends = list(self.scope.interval(item))
        self.check_values(name or self.poi, ends, item)
        return ends

    def _span(self, item: Item, name: str, refuse: Callable[..., Exception]) -> dict[str, Any]:
        self.single_entry(name, refuse)
        span = {entry.key: entry.value for entry in item if entry.key != "range"}
        if item["points"]:
            span["points"] = self.whole_number(item["points"])
        if item["range"]:
            span["range"] = self.range(item["range"], name)
            if span.get("log"):
                require(item["range"], span["range"][0], span["range"][0] > 0, "with 'log' a range must start above 0")
        return span

    def grid(self, item: Item) -> dict[str, Any]:
        with Attempts() as attempt:
            axes = {axis.key: attempt(self._span, axis, axis.key, axis.key_mistake) for axis in item}
        check_count(item, math.prod(float(axis["points"]) for axis in axes.values()), MAX_GRID_POINTS, "grid points")
        return axes

    def search(self, item: Item) -> dict[str, Any]:
        if item["over"].value == self.poi:
            raise item["over"].mistake("a search runs over another parameter than the parameter of interest")
        return self._span(item, item["over"].value, item["over"].mistake)

    def pois(self, item: Item) -> list[str]:
        with Attempts() as attempt:
            for entry in item.each():
                if entry.value in self.spec.definitions:
                    attempt(self.derived_name, entry)
                elif found := attempt(self.single_entry, entry.value, entry.mistake):
                    attempt(self._check_free, entry.value, *found, entry.mistake)
        names = [entry.value for entry in item.each()]
        if len(names) != 2 or names[0] == names[1]:
            raise item.mistake("'pois' names two different parameters")
        return names

    def derived(self, item: Item) -> list[str]:
        return list(dict.fromkeys(name for names in attempt_each(self.derived_names, item.each()) for name in names))

    def channel(self, item: Item) -> str:
        if item.value not in self.spec.channels and f"channel {item.value}" not in self.scope.names.broken:
            raise item.mistake(f"unknown channel '{item.value}'", suggest(item.value, self.spec.channels))
        return item.value

    def described(self, item: Item) -> str:
        name, chosen = self.channel(item), self.item["channels"]
        if chosen and name not in self.channels(chosen):
            raise item.mistake(f"the channel '{name}' is not among the 'channels' of this inference")
        return name

    def event_channel(self, item: Item) -> str:
        self._check_events(name := self.described(item), item.mistake)
        return name

    def _check_events(self, name: str, refuse: Callable[..., Exception]) -> None:
        channel = self.spec.channels.get(name)
        if channel and not (isinstance(channel, UnbinnedChannel) and channel.extended):
            found = "not extended" if isinstance(channel, UnbinnedChannel) else f"of kind '{channel.kind}'"
            raise refuse(f"'{self.item.key}' needs an extended unbinned channel, but '{name}' is {found}")

    def channels(self, item: Item) -> list[str]:
        def named(entry: Item) -> list[str]:
            if is_pattern(entry.value) and not self.scope.names.broken:
                return named_by(entry, self.spec.channels, "channel")
            return [entry.value if is_pattern(entry.value) else self.channel(entry)]

        found = attempt_each(named, item.each())
        if len({entry.value for entry in item.each()}) < max(len(found), 1):
            raise item.mistake("'channels' needs at least one channel, each named once")
        known = self.spec.channels
        if all(name in known and known[name].validation for names in found for name in names):
            raise item.mistake("a validation channel is in no likelihood, so these 'channels' leave nothing to fit")
        return list(dict.fromkeys(name for names in found for name in names))

    def p_value(self, item: Item) -> float | str:
        name = item.value
        if not isinstance(name, str) or (name not in self.earlier and self._is_expression(item)):
            p = self.scope.number(item, "a p-value")
            require(item, p, 0 < p <= 1, "a p-value must be above 0 and at most 1")
            return p
        givers = [kind for kind, schema in kind_schemas().items() if schema.gives_p_value]
        return self._earlier_one(item, givers, "p-value")

    def _is_expression(self, item: Item) -> bool:
        names = names_in(item.value)
        return not names or any(
            name in self.scope.names.sorts or name in item.bindings or "." in name for name in names
        )

    def p_values(self, item: Item) -> list[float | str]:
        return attempt_each(self.p_value, item.each())

    def probability(self, item: Item) -> Any:
        values = self.scope.constants(item, f"'{item.key}'")
        hint = "write 0.95 for 95%" if (values > 1).any() else None
        require(item, values, (values > 0) & (values < 1), f"'{item.key}' must lie between 0 and 1", hint)
        return values.tolist()

    def number(self, item: Item) -> float:
        return self.scope.number(item, f"'{item.key}'")

    def threshold(self, item: Item) -> float:
        if self.item["alpha"]:
            raise item.key_mistake("'alpha' and 'z' both give the size of the test, so keep only one")
        return self.number(item)

    def whole_number(self, item: Item) -> int:
        value = item.value if type(item.value) is int else self.number(item)
        least = 0 if item.key == "seed" else 1
        rule = f"'{item.key}' must be a whole number of at least {least}"
        require(item, value, value >= least and value == int(value), rule)
        if item.key != "seed":
            limit = MAX_TOYS if item.key in ("toys", "samples") else MAX_SCAN_POINTS
            check_count(item, min(value, _LARGEST_SHOWN), limit, item.key)
        return int(value)

    def trials(self, item: Item) -> float:
        """An effective number of trials need not be whole."""
        value = self.number(item)
        require(item, value, value >= 1, "'trials' must be at least 1")
        return int(value) if value.is_integer() else value


def _as_written(question: _Question, item: Item) -> Any:
    if item.is_mapping:
        return {entry.key: _as_written(question, entry) for entry in item}
    return [_as_written(question, entry) for entry in item] if item.is_list else item.value


# By the `x-read` of an option's schema.
READERS: dict[str, Callable[[_Question, Item], Any]] = {
    "as_written": _as_written,
    "channel": _Question.described,
    "assignments": _Question.assignments,
    "channels": _Question.channels,
    "data": _Question.data,
    "derived": _Question.derived,
    "event_channel": _Question.event_channel,
    "grid": _Question.grid,
    "number": _Question.number,
    "p_values": _Question.p_values,
    "poi_values": _Question.poi_values,
    "pois": _Question.pois,
    "priors": _Question.priors,
    "probability": _Question.probability,
    "range": _Question.range,
    "search": _Question.search,
    "threshold": _Question.threshold,
    "trials": _Question.trials,
    "whole_number": _Question.whole_number,
}
