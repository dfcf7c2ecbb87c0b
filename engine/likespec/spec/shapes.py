"""Shapes as they are written, to Shape records. How a kind is read follows from its entry in the schema."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.resources import files
from typing import Any, NamedTuple

from likespec.expressions import Node, constant, symbol, take
from likespec.problems import suggest
from likespec.spec.choices import CHOOSE, read_choose, uses_of
from likespec.spec.empirical_shapes import read_histogram, read_kernel_estimate
from likespec.spec.items import AlreadyReported, Attempts, Item, attempt_each
from likespec.spec.limits import MAX_COEFFICIENTS, check_count
from likespec.spec.namespace import Namespace
from likespec.spec.scope import Scope
from likespec.spec.types import Observable, Shape

_BESIDE_THE_KIND = ("given", "efficiency", "fraction", "label", "description", "unit")
_FRACTION_TOLERANCE = 1e-6  # lets thirds be written to seven digits


@cache
def schema_entries() -> dict[str, dict[str, Any]]:
    """The entry of each kind. Its file explains the keys `x-reader`, `x-joint` and `x-either`."""
    keys = json.loads(files("likespec.schemas").joinpath("shapes.schema.json").read_bytes())["$defs"]["shape"]
    return {kind: entry for kind, entry in keys["properties"].items() if kind not in _BESIDE_THE_KIND}


class Domain(NamedTuple):
    """The observables that a shape is a density of, those that it is conditional on, and those it could be."""

    names: Namespace
    observables: tuple[str, ...]
    given: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    is_resolution: bool = False
    is_convolved: bool = False

    @property
    def scope(self) -> Scope:
        """For arguments, which may vary with the given and the discrete observables only."""
        return Scope(self.names, (*self.given, *self.discrete))

    @property
    def discrete(self) -> tuple[str, ...]:
        return tuple(name for name in self.observables if self.named(name).values)

    @property
    def continuous(self) -> tuple[str, ...]:
        return tuple(name for name in self.observables if name not in self.discrete)

    @property
    def observable(self) -> Observable:
        return self.named((self.continuous or self.observables)[0], self.is_resolution)

    @property
    def all_observables(self) -> list[Observable]:
        return list(map(self.named, self.observables))

    def named(self, name: str, is_shift: bool = False) -> Observable:
        observable = self.names.meaning(name)
        if not isinstance(observable, Observable):
            raise AlreadyReported
        return unbounded(observable) if is_shift else observable


def unbounded(observable: Observable) -> Observable:
    """What a resolution is a density of: a shift of any size."""
    return replace(observable, lower=-math.inf, upper=math.inf)


def build_shape(item: Item, domain: Domain, *, is_summand: bool = False) -> Shape:
    if item["fraction"] and not is_summand:
        raise item["fraction"].key_mistake("'fraction' belongs to a shape inside a 'sum'")
    kinds = [key for key in item.value if key not in _BESIDE_THE_KIND] if item.is_mapping else [item.value]
    if len(kinds) != 1 or not isinstance(kinds[0], str):
        hint = "add shapes with 'sum', or make each a component" if len(kinds) > 1 else None
        raise item.mistake("a shape names exactly one kind, such as {normal: {mean: 0, sigma: 1}}", hint)
    kind = kinds[0]
    entry = schema_entries().get(kind)
    if entry is None:
        raise item.mistake(f"unknown shape '{kind}'", suggest(kind, schema_entries()))
    if not (domain.continuous or entry.get("x-joint")):
        message = f"'{kind}' is a shape of a continuous observable, but '{domain.observables[0]}' is discrete"
        raise item.mistake(message, "write 'uniform', a 'formula' or a 'histogram'")
    if len(domain.continuous) > 1 and not entry.get("x-joint"):
        hint = f"write {{product: {{{', '.join(f'{name}: SHAPE' for name in domain.observables)}}}}}"
        raise item.mistake(f"'{kind}' is a shape in one observable, but the channel has several", hint)
    domain = domain._replace(given=tuple(dict.fromkeys((*domain.given, *_given(item["given"], domain)))))
    arguments = (
        _READERS[entry["x-reader"]](item[kind], domain) if "x-reader" in entry else _named(item[kind], domain, entry)
    )
    efficiency = _formula(item["efficiency"], domain)["formula"] if item["efficiency"] else None
    where = {"observables": domain.observables, "given": domain.given}
    return Shape(kind=kind, arguments=arguments, place=item.place, efficiency=efficiency, **where)


def _given(item: Item, domain: Domain) -> list[str]:
    for entry in item.each():
        if entry.value not in (*domain.others, *domain.given):
            hint = suggest(entry.value, domain.others) or "'given' belongs to a shape inside a 'product'"
            raise entry.mistake(f"'{entry.value}' is not another observable of this channel", hint)
    return [entry.value for entry in item.each()]


def _named(body: Item, domain: Domain, entry: dict[str, Any]) -> dict[str, Any]:
    if body and not body.is_mapping:
        raise body.mistake(f"'{body.key}' takes named arguments")
    forms = entry.get("x-either")
    if forms and {argument.key for argument in body} not in map(set, forms):
        choices = ", or ".join(" and ".join(f"'{name}'" for name in form) for form in forms)
        raise body.mistake(f"'{body.key}' takes either {choices}")
    lists = [name for name, rule in entry["properties"].items() if rule.get("$ref", "").endswith("/numbers")]
    with Attempts() as attempt:
        given = (item for item in body if item.value is not False)  # a flag that is not set says nothing
        return {item.key: attempt(_argument, item, domain.scope, item.key in lists) for item in given}


def _argument(item: Item, scope: Scope, takes_list: bool) -> Node | tuple[Node, ...] | bool:
    if isinstance(item.value, bool):
        return item.value
    if item.is_list:
        check_count(item, len(item.value), MAX_COEFFICIENTS, "coefficients")
        return tuple(attempt_each(scope.scalar, item))
    if not takes_list:
        return scope.scalar(item)
    vector = scope.expression(item)
    check_count(item, vector.size or 1, MAX_COEFFICIENTS, "coefficients")
    return (vector,) if vector.size is None else tuple(take(vector, i) for i in range(vector.size))


def _formula(body: Item, domain: Domain) -> dict[str, Any]:
    return {"formula": Scope(domain.names, domain.observables + domain.given).scalar(body)}


def _product(body: Item, domain: Domain) -> dict[str, Any]:
    """A discrete observable that has no factor belongs to the one that uses it, and is flat if none does."""
    observables = domain.observables

    def factor(item: Item, shared: Sequence[str]) -> Shape:
        conditions = [entry.value for entry in item["given"].each()]
        own = (*owned[item.key], *(name for name in shared if name not in conditions and not item["histogram"]))
        others = tuple(name for name in (*observables, *domain.others) if name not in own)
        return build_shape(item, domain._replace(observables=own, others=others))

    with Attempts() as attempt:
        owned = {item.key: attempt(_factor_observables, item, observables) or [] for item in body}
        owners: dict[str, str] = {}
        for key, name in ((key, name) for key, names in owned.items() for name in names):
            if name in owners:
                attempt.fail(body[key].key_mistake(f"this product has two shapes for '{name}'"))
            owners[name] = key
        loose = [name for name in domain.discrete if name not in owners]
        factors = {item.key: attempt(factor, item, loose) for item in body if owned[item.key]}
    for name in loose:
        users = [key for key, shape in factors.items() if name in shape.observables and _mentions(shape, name)]
        if len(users) > 1:
            hint = f"give it to one, as in '{users[0]}, {name}: SHAPE', and write 'given: [{name}]' in the others"
            raise body[users[1]].key_mistake(f"the shapes of '{users[0]}' and '{users[1]}' both use '{name}'", hint)
        owners[name] = users[0] if users else name
    for key in owned if loose else ():
        factors[key] = factor(body[key], [name for name in loose if owners[name] == key])
    for name in observables:
        if name not in owners:
            raise body.mistake(f"this product has no shape for '{name}'", f"if it is flat, write '{name}: uniform'")
        if owners[name] not in factors:
            factors[name] = Shape(kind="uniform", observables=(name,), arguments={}, place=body.place)
    try:
        TopologicalSorter({key: [owners[x] for x in s.given if x in owners] for key, s in factors.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise body[cycle[0]]["given"].mistake(f"the conditions run in a circle: {' given '.join(cycle)}") from None
    return {"factors": tuple(factors[key] for key in dict.fromkeys(map(owners.__getitem__, observables)))}


def _factor_observables(item: Item, observables: tuple[str, ...]) -> list[str]:
    """Its key is one name, or several between commas."""
    names = [item.key] if item.key in observables else [name.strip() for name in str(item.key).split(",")]
    for name in names:
        if name not in observables:
            raise item.key_mistake(f"the channel has no observable '{name}'", suggest(name, observables))
    return names


def _mentions(shape: Shape, name: str) -> bool:
    return any(symbol(name) in node.symbols for node in uses_of(shape)[0])


def _part(item: Item, domain: Domain, *, is_summand: bool = False) -> Shape:
    for key in filter(item.__getitem__, ("given", "efficiency")):
        raise item[key].key_mistake(f"'{key}' belongs beside the outermost shape, and holds for its parts")
    if item["product"] and (domain.is_convolved or len(domain.observables) == 1):
        raise item["product"].key_mistake("a 'product' cannot be a part of another shape")
    return build_shape(item, domain, is_summand=is_summand)


def _sum(body: Item, domain: Domain) -> dict[str, Any]:
    with Attempts() as attempt:
        parts = tuple([attempt(_part, item, domain, is_summand=True) for item in body])
        for item in list(body)[:-1]:
            if not item["fraction"]:
                attempt.fail(item.mistake("this shape needs a 'fraction'", "only the last of a sum may go without"))
        fractions = [attempt(domain.scope.scalar, item["fraction"]) for item in body if item["fraction"]]
    total = sum(fractions, constant(0))
    if len(fractions) < len(parts):
        fractions.append(1 - total)
    elif total.is_number and abs(total.value - 1) > _FRACTION_TOLERANCE:
        raise body.mistake(f"the fractions add up to {total.value:.10g}, not to 1", "leave out the last one")
    return {"parts": parts, "fractions": tuple(fractions)}


def _convolve(body: Item, domain: Domain) -> dict[str, Any]:
    with Attempts() as attempt:
        domains = (domain._replace(is_convolved=True), domain._replace(is_convolved=True, is_resolution=True))
        return {"parts": tuple([attempt(_part, body[i], domains[i]) for i in (0, 1)])}


_READERS: dict[str, Callable[[Item, Domain], dict[str, Any]]] = {
    "formula": _formula,
    "product": _product,
    "sum": _sum,
    "convolve": _convolve,
    CHOOSE: lambda body, domain: read_choose(body, domain.scope, lambda item: _part(item, domain)),
    "histogram": lambda body, domain: read_histogram(
        body, [domain.observable] if domain.is_convolved else domain.all_observables, Scope(domain.names)
    ),
    "kde": lambda body, domain: read_kernel_estimate(body, domain.observable, Scope(domain.names)),
}
