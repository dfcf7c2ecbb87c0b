"""Parametric components as distributions."""

from collections.abc import Sequence

from likespec.export.hs3.norms import norm_factor
from likespec.export.hs3.objects import Objects
from likespec.export.samples import norms_of
from likespec.expressions import Node, symbol
from likespec.expressions.graph import ONE, ZERO
from likespec.model.shapes.density import Hs3
from likespec.model.shapes.registry import class_of, density_of, shape_kinds
from likespec.problems import Place
from likespec.spec.types import BinnedChannel, Observable, Shape, UnbinnedChannel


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
            return self._fractions(label, parts, [events / sum(yields, ZERO) for events in yields[:-1]], channel.place)
        coefficients = [
            self._objects.named(events, f"{part}_yield", component.place)
            for events, part, component in zip(yields, parts, channel.components, strict=True)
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
        objects, given, place = self._objects, shape.arguments, shape.place
        if shape.given:
            objects.findings.refuse(place, "a shape with 'given'", "ROOT would not read it as conditional")
            return label
        if shape.efficiency is not None:
            objects.findings.refuse(place, "a shape with an 'efficiency'")
            return label
        if "shifted_by" in given:
            objects.findings.refuse(place, "a 'histogram' with shape systematics", "use a binned channel")
            return label
        if "factors" in given:
            factors = [self._shape(factor, f"{label}_{factor.observables[0]}") for factor in given["factors"]]
            return objects.distribution(label, "product_dist", factors=factors)
        if shape.kind == "convolve" and (decay := self._smeared_decay(label, *given["parts"])):
            return decay
        form = class_of(shape).hs3
        if form is None:
            objects.findings.refuse(place, f"the shape '{shape.kind}'", "ROOT reads no exact form of it")
            return label
        if form.type == "mixture_dist":
            parts = [self._shape(part, f"{label}_{i}") for i, part in enumerate(given["parts"])]
            *fractions, last = given["fractions"]
            total = ONE if last is 1 - sum(fractions, ZERO) else sum(fractions, last)
            return self._fractions(label, parts, [share / total for share in fractions], place)
        if len(shape.observables) > 1 or isinstance(given.get("edges"), tuple):
            objects.findings.refuse(place, f"a '{shape.kind}' in several observables")
            return label
        return self._simple(shape, form, self._observables[shape.observables[0]], label)

    def _smeared_decay(self, label: str, shape: Shape, resolution: Shape) -> str | None:
        """A plain lifetime with normal resolutions, as RooDecay. None for any other convolution."""
        objects, place, normals = self._objects, shape.place, resolution.arguments.get("parts", [resolution])
        is_lifetime = shape.kind == "decay" and shape.arguments.keys() <= {"tau", "two_sided"}
        is_normal = all(class_of(part) is shape_kinds()["normal"] for part in normals)
        if not (is_lifetime and is_normal and resolution.kind in ("normal", "sum")):
            return None
        t, models = objects.variable(shape.observables[0]), []
        for normal in normals:
            given = {key: objects.named(value, f"{label}_{key}", place) for key, value in normal.arguments.items()}
            models.append(objects.distribution(f"{label}_resolution", "gauss_model_function", x=t, **given))
        if len(models) > 1:
            *fractions, _ = every = resolution.arguments["fractions"]
            shares = [objects.named(share / sum(every, ZERO), f"{label}_fraction", place) for share in fractions]
            keys = {"summands": models, "coefficients": shares, "extended": False}
            models = [objects.distribution(f"{label}_resolutions", "mixture_model", **keys)]
        tau, sides = objects.named(shape.arguments["tau"], f"{label}_tau", place), int("two_sided" in shape.arguments)
        return objects.distribution(label, "decay_dist", t=t, tau=tau, resolutionModel=models[0], decayType=sides)

    def _simple(self, shape: Shape, form: Hs3, observable: Observable, label: str) -> str:
        objects, place, x = self._objects, shape.place, symbol(observable.name)
        name = objects.variable(observable.name)
        if form.type == "histogram_dist":
            return self._histogram(shape, observable, label)
        if form.type == "generic_dist":  # ROOT normalises it numerically
            pdf = form.pdf(shape.arguments, x) if form.pdf else density_of(shape, observable).unnormalised_pdf(x)
            if x in pdf.symbols:
                return objects.distribution(label, form.type, expression=objects.expression(pdf, label, place))
        elif form.type != "uniform_dist":
            theirs = form.arguments(shape.arguments)
            arguments = {key: objects.argument(value, f"{label}_{key}", place) for key, value in theirs.items()}
            return objects.distribution(label, form.type, **{form.observable_key: name}, **arguments)
        return objects.distribution(label, "uniform_dist", x=[name])

    def _histogram(self, shape: Shape, observable: Observable, label: str) -> str:
        edges, contents = shape.arguments["edges"].tolist(), shape.arguments["contents"].tolist()
        if [edges[0], edges[-1]] != [observable.lower, observable.upper]:
            self._objects.findings.refuse(
                shape.place, f"a histogram that does not span the range of '{observable.name}'"
            )
        axis = {"name": self._objects.variable(observable.name), "edges": edges}
        return self._objects.distribution(label, "histogram_dist", data={"axes": [axis], "contents": contents})
