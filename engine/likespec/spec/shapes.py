"""Shapes as they are written, to Shape records. How a kind is read follows from its entry in the schema."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.resources import files
from typing import Any, NamedTuple

from likespec.expressions import Node, constant, take
from likespec.problems import suggest
from likespec.spec.choices import CHOOSE, read_choose
from likespec.spec.empirical_shapes import read_histogram, read_kernel_estimate
from likespec.spec.items import AlreadyReported, Attempts, Item, attempt_each
from likespec.spec.limits import MAX_COEFFICIENTS, check_count
from likespec.spec.namespace import Namespace
from likespec.spec.scope import Scope
from likespec.spec.types import Observable, Shape

_BESIDE_THE_KIND = ("given", "fraction", "label", "description", "unit")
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

    @property
    def scope(self) -> Scope:
        """For arguments, which may vary with the given observables only."""
        return Scope(self.names, self.given)

    @property
    def observable(self) -> Observable:
        observable = self.names.meaning(self.observables[0])
        if not isinstance(observable, Observable):
            raise AlreadyReported
        return unbounded(observable) if self.is_resolution else observable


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
    if len(domain.observables) > 1 and not entry.get("x-joint"):
        hint = f"write {{product: {{{', '.join(f'{name}: SHAPE' for name in domain.observables)}}}}}"
        raise item.mistake(f"'{kind}' is a shape in one observable, but the channel has several", hint)
    domain = domain._replace(given=tuple(dict.fromkeys((*domain.given, *_given(item["given"], domain)))))
    arguments = (
        _READERS[entry["x-reader"]](item[kind], domain) if "x-reader" in entry else _named(item[kind], domain, entry)
    )
    return Shape(kind=kind, observables=domain.observables, arguments=arguments, place=item.place, given=domain.given)


def _given(item: Item, domain: Domain) -> list[str]:
    for entry in item.each():
        if entry.value not in domain.others:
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
    observables = domain.observables

    def factor(item: Item) -> Shape:
        if item.key not in observables:
            raise item.key_mistake(f"the channel has no observable '{item.key}'", suggest(item.key, observables))
        others = tuple(name for name in observables if name != item.key)
        return build_shape(item, domain._replace(observables=(item.key,), others=others))

    with Attempts() as attempt:
        factors = {item.key: attempt(factor, item) for item in body}
    for name in observables:
        if name not in factors:
            raise body.mistake(f"this product has no shape for '{name}'", f"if it is flat, write '{name}: uniform'")
    try:
        TopologicalSorter({name: shape.given for name, shape in factors.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise body[cycle[0]]["given"].mistake(f"the conditions run in a circle: {' given '.join(cycle)}") from None
    return {"factors": tuple(factors[name] for name in observables)}


def _part(item: Item, domain: Domain, *, is_summand: bool = False) -> Shape:
    if item["given"]:
        raise item["given"].key_mistake("'given' belongs beside the outermost shape, and holds for its parts")
    if item["product"]:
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
        return {
            "parts": (attempt(_part, body[0], domain), attempt(_part, body[1], domain._replace(is_resolution=True)))
        }


_READERS: dict[str, Callable[[Item, Domain], dict[str, Any]]] = {
    "formula": _formula,
    "product": _product,
    "sum": _sum,
    "convolve": _convolve,
    CHOOSE: lambda body, domain: read_choose(body, domain.scope, lambda item: _part(item, domain)),
    "histogram": lambda body, domain: read_histogram(body, domain.observable, Scope(domain.names)),
    "kde": lambda body, domain: read_kernel_estimate(body, domain.observable, Scope(domain.names)),
}
