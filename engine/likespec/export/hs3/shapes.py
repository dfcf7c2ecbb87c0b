"""Parametric components as distributions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from likespec.export.hs3.norms import norm_factor
from likespec.export.hs3.objects import Objects
from likespec.export.samples import norms_of
from likespec.expressions import Node, constant, symbol
from likespec.expressions import functions as fn
from likespec.expressions.graph import ONE, ZERO
from likespec.model.shapes.registry import density_of
from likespec.problems import Place
from likespec.spec.types import BinnedChannel, Observable, Shape, UnbinnedChannel

Arguments = Mapping[str, Any]


def _lognormal(given: Arguments) -> Arguments:
    return given if "mu" in given else {"mu": fn.log(given["median"]), "sigma": fn.log(given["kappa"])}


def _two_tails(given: Arguments) -> Arguments:
    tails = {
        f"{key}_{side}": given[f"{key}_{own}"] for key in ("alpha", "n") for side, own in (("L", "low"), ("R", "high"))
    }
    return {"m0": given["mean"], "sigma_L": given["sigma"], "sigma_R": given.get("sigma_high", given["sigma"]), **tails}


# For each kind: HS3's type, its key for the observable, and its arguments from ours.
_DISTRIBUTIONS: dict[str, tuple[str, str, Callable[[Arguments], Arguments]]] = {
    "normal": ("gaussian_dist", "x", dict),
    "exponential": ("exponential_dist", "x", lambda a: {"c": -a["slope"]}),
    "lognormal": ("lognormal_dist", "x", _lognormal),
    "chebyshev": ("chebychev_dist", "x", dict),
    "bernstein": ("bernstein_poly_dist", "x", dict),
    "crystal_ball": ("crystalball_dist", "m", lambda a: {"m0": a["mean"]} | {k: a[k] for k in ("sigma", "alpha", "n")}),
    "double_crystal_ball": ("crystalball_doublesided_dist", "m", _two_tails),
    "gamma": ("gamma_dist", "x", lambda a: {"gamma": a["shape"], "beta": a["scale"], "mu": a.get("location", ZERO)}),
    "argus": (
        "ARGUS_dist",
        "mass",
        lambda a: {"resonance": a["endpoint"], "slope": a["slope"], "power": a.get("power", constant(0.5))},
    ),
}
# The heights of the kinds that become formulas, which ROOT normalises numerically.
_HEIGHTS: dict[str, Callable[[Arguments, Node], Node]] = {
    "formula": lambda a, _: a["formula"],
    "power_law": lambda a, x: x ** a["index"],
    "student_t": lambda a, x: (1 + ((x - a["mean"]) / a["sigma"]) ** 2 / a["dof"]) ** ((a["dof"] + 1) / -2),
}
_OWN_HEIGHTS = ("breit_wigner", "relativistic_breit_wigner")


class Shapes:
    def __init__(self, objects: Objects, observables: Sequence[Observable]) -> None:
        self._objects, self._observables = objects, {observable.name: observable for observable in observables}

    def mixture(self, channel: BinnedChannel | UnbinnedChannel) -> str:
        parts, yields = [], []
        for component in channel.components:
            assert component.shape and component.events
            parts.append(self._shape(component.shape, f"{channel.name}_{component.name}"))
            yields.append(component.scale * component.events)
            for norm in norms_of(component):
                yields[-1] *= norm_factor(norm)
        label = f"model_{channel.name}"
        if not channel.extended:
            return self._fractions(label, parts, [own / sum(yields, ZERO) for own in yields[:-1]], channel.place)
        coefficients = [
            self._objects.named(own, f"{part}_yield", component.place)
            for own, part, component in zip(yields, parts, channel.components, strict=True)
        ]
        return self._objects.distribution(
            label, "mixture_dist", summands=parts, coefficients=coefficients, extended=True
        )

    def _fractions(self, label: str, parts: list[str], fractions: Sequence[Node], place: Place) -> str:
        """All fractions but the last: ROOT takes a full list for yields."""
        if len(parts) == 1:
            return parts[0]
        shares = [self._objects.named(share, f"{parts[i]}_fraction", place) for i, share in enumerate(fractions)]
        return self._objects.distribution(label, "mixture_dist", summands=parts, coefficients=shares, extended=False)

    def _shape(self, shape: Shape, label: str) -> str:
        objects, kind, given, place = self._objects, shape.kind, shape.arguments, shape.place
        if shape.given:
            objects.findings.refuse(place, "a shape with 'given'", "ROOT would not read it as conditional")
            return label
        if kind == "product":
            factors = [self._shape(factor, f"{label}_{factor.observables[0]}") for factor in given["factors"]]
            return objects.distribution(label, "product_dist", factors=factors)
        if kind == "sum":
            parts = [self._shape(part, f"{label}_{i}") for i, part in enumerate(given["parts"])]
            *fractions, last = given["fractions"]
            total = ONE if last is 1 - sum(fractions, ZERO) else sum(fractions, last)
            return self._fractions(label, parts, [share / total for share in fractions], place)
        return self._simple(shape, self._observables[shape.observables[0]], label)

    def _simple(self, shape: Shape, observable: Observable, label: str) -> str:
        objects, kind, place, x = self._objects, shape.kind, shape.place, symbol(observable.name)
        name = objects.variable(observable.name)
        if kind in _DISTRIBUTIONS:
            target, variable, translate = _DISTRIBUTIONS[kind]
            given = translate(shape.arguments)
            arguments = {key: objects.argument(value, f"{label}_{key}", place) for key, value in given.items()}
            return objects.distribution(label, target, **{variable: name}, **arguments)
        if kind in _HEIGHTS or kind in _OWN_HEIGHTS:
            height = (
                _HEIGHTS[kind](shape.arguments, x)
                if kind in _HEIGHTS
                else density_of(shape, observable).unnormalised_pdf(x)
            )
            if x in height.symbols:
                return objects.distribution(label, "generic_dist", expression=objects.expression(height, label, place))
        elif kind == "histogram":
            return self._histogram(shape, observable, label)
        elif kind != "uniform":
            objects.findings.refuse(place, f"the shape '{kind}'", "ROOT reads no exact form of it")
        return objects.distribution(label, "uniform_dist", x=[name])

    def _histogram(self, shape: Shape, observable: Observable, label: str) -> str:
        edges, contents = shape.arguments["edges"].tolist(), shape.arguments["contents"].tolist()
        if [edges[0], edges[-1]] != [observable.lower, observable.upper]:
            self._objects.findings.refuse(
                shape.place, f"a histogram that does not span the range of '{observable.name}'"
            )
        axis = {"name": self._objects.variable(observable.name), "edges": edges}
        return self._objects.distribution(label, "histogram_dist", data={"axes": [axis], "contents": contents})
