"""A shape as one formula in all of its observables, which stand in it as streams."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

from likespec.expressions import Node, constant, stream, substitute, symbol
from likespec.expressions import functions as fn
from likespec.expressions.areas import is_never_negative, keeps_digits
from likespec.expressions.graph import ONE, ZERO
from likespec.expressions.integrals import lower_integrals
from likespec.expressions.knots import fixed_knots
from likespec.model.joint.histograms import JointHistogram
from likespec.model.joint.integrals import Landmarks, Observables, TooManySteps, streams
from likespec.model.joint.space import Space, cases_of
from likespec.model.shapes.chosen import chosen_among
from likespec.model.shapes.density import checked_area
from likespec.model.shapes.registry import density_of
from likespec.problems import mistake
from likespec.spec.types import Shape, Shifts


@dataclass(frozen=True, kw_only=True)
class JointDensity:
    pdf: Node  # not normalised
    area: Node | None = None  # over the ranges, if there is a better way than to integrate the pdf
    space: Space
    observables: Observables
    landmarks: Landmarks = field(default_factory=Landmarks)
    formulas: Sequence[Node] = ()  # that show how each parameter enters
    requirements: dict[str, Node] = field(default_factory=dict)
    may_be_negative: bool = False  # at other values of the parameters
    is_conditional: bool = False  # on other observables
    growth: Node = ONE  # of the yield, by the shape systematics of a histogram

    @cached_property
    def norm(self) -> Node:
        """NaN where the shape is no density."""
        space = self.space
        if space.simulated and len(self.observables) == len(space.observables):
            area = space.simulated.mean(self.pdf)
        else:
            area = self.area or space.integral(self.pdf, self.observables, self.landmarks)
        cases = list(cases_of([x for x in self.observables if x.values]))
        conditions = (substitute(condition, case) for condition in self.requirements.values() for case in cases)
        # What a conditional factor requires at each event is checked in its own norm.
        return checked_area(
            area, dict.fromkeys(c for c in conditions if c.symbols.isdisjoint(streams(self.observables)))
        )

    @property
    def normalised(self) -> Node:
        return self.pdf * (ONE / self.norm)


class DensityBuilder:
    """`shifts` act on the outermost shape, a histogram."""

    def __init__(self, space: Space) -> None:
        self._space = space
        names = [*(x.name for x in space.observables), *(space.given.names if space.given else ())]
        self._streams = {symbol(name): stream(name) for name in names}

    def __call__(self, shape: Shape, shifts: Shifts | None = None) -> JointDensity:
        """With its norm worked out, so that what cannot be integrated is refused here."""
        try:
            density = self._of(shape, shifts)
            assert density.norm
        except TooManySteps as error:
            message = f"this shape has steps or kinks that move with the parameters in {error}; at most two may"
            raise mistake(
                shape.place, message, "hold their places constant, or give the channel 'normalise_on'"
            ) from None
        return density

    def _of(self, shape: Shape, shifts: Shifts | None = None) -> JointDensity:
        space, observables = self._space, self._space.named(shape.observables)
        plain = JointDensity(pdf=ONE, space=space, observables=observables)
        if shape.kind == "histogram":
            density = self._histogram(shape, plain, shifts)
        else:
            joint = {"formula": self._formula, "sum": self._sum, "product": self._product, "choose": self._chosen}
            density = plain if shape.kind == "uniform" else joint.get(shape.kind, self._of_one)(shape, plain)
        if shape.efficiency is not None:
            factor = self._formula(replace(shape, arguments={"formula": shape.efficiency}), plain)
            density = replace(
                density,
                pdf=density.pdf * factor.pdf,
                area=None,
                landmarks=Landmarks.joined([density.landmarks, factor.landmarks]),
                formulas=[*density.formulas, *factor.formulas],
                may_be_negative=density.may_be_negative or factor.may_be_negative,
            )
        others = {stream(x.name) for x in space.observables if x not in observables}
        return replace(density, is_conditional=not others.isdisjoint(density.pdf.symbols))

    def _lowered(self, node: Node) -> Node:
        return lower_integrals([substitute(node, self._streams)])[0]

    def _formula(self, shape: Shape, plain: JointDensity) -> JointDensity:
        formula = substitute(shape.arguments["formula"], self._streams)
        positive = [stream(x.name) for x in self._space.observables if x.lower >= 0]
        is_free = not formula.symbols <= set(self._streams.values())
        may_be_negative = is_free and not is_never_negative(formula, positive)
        knots = {x.name: fixed_knots(formula, stream(x.name)) for x in plain.observables if not x.values}
        return replace(
            plain,
            pdf=self._lowered(formula),
            landmarks=Landmarks({name: places for name, places in knots.items() if len(places)}),
            formulas=[formula],
            may_be_negative=may_be_negative,
        )

    def _histogram(self, shape: Shape, plain: JointDensity, shifts: Shifts | None) -> JointDensity:
        edges, by_name = shape.arguments["edges"], {x.name: x for x in plain.observables}
        axes = [by_name[name] for name in shape.observables]
        if not isinstance(edges, tuple):  # then it is flat in the discrete observables
            edges, axes = (edges,), [x for x in axes if not x.values or len(axes) == 1]
        histogram = JointHistogram(shape.arguments["contents"], edges, axes)
        if shifts:
            histogram.vary(shifts, shape.arguments["shifted_by"])
        repeats = math.prod(len(x.values or ()) for x in plain.observables if x not in axes)
        return replace(
            plain,
            pdf=histogram.pdf,
            area=repeats * histogram.area,
            landmarks=Landmarks({x.name: cuts for x, cuts in zip(axes, edges, strict=True)}),
            may_be_negative=shifts is not None,
            growth=histogram.growth if shifts else ONE,
        )

    def _composed(self, plain: JointDensity, parts: Sequence[JointDensity], names: Sequence[str]) -> JointDensity:
        named = zip(names, parts, strict=True)
        return replace(
            plain,
            landmarks=Landmarks.joined(part.landmarks for part in parts),
            formulas=[node for part in parts for node in part.formulas],
            requirements={f"{words} {name}": c for name, part in named for words, c in part.requirements.items()},
            may_be_negative=any(part.may_be_negative for part in parts),
        )

    def _sum(self, shape: Shape, plain: JointDensity) -> JointDensity:
        parts, fractions = list(map(self._of, shape.arguments["parts"])), shape.arguments["fractions"]
        whole = self._composed(plain, parts, [f"in part {number + 1}" for number in range(len(parts))])
        shares = list(map(self._lowered, fractions))
        is_shared = all(stream(x.name) not in share.symbols for share in shares for x in plain.observables)
        return replace(
            whole,
            pdf=sum((share * part.normalised for share, part in zip(shares, parts, strict=True)), ZERO),
            area=sum(shares, ZERO) if is_shared else None,
            formulas=[*(substitute(share, self._streams) for share in fractions), *whole.formulas],
            may_be_negative=whole.may_be_negative or not all(f.is_number and f.value >= 0 for f in fractions),
        )

    def _smeared_sum(self, shape: Shape, plain: JointDensity) -> JointDensity:
        """Part by part, since the fractions refer to all values of the discrete observables together."""
        inner, resolution = shape.arguments["parts"]
        whole, smeared, terms, areas = self._of(inner), [], [], []
        for fraction, part in zip(inner.arguments["fractions"], inner.arguments["parts"], strict=True):
            smeared.append(self._of(replace(shape, arguments={"parts": (part, resolution)}, efficiency=None)))
            share = self._lowered(fraction) / self._of(part).norm
            terms.append(share * smeared[-1].pdf)
            areas.append(share * smeared[-1].norm)
        composed = self._composed(plain, smeared, [f"of the sum's part {number + 1}" for number in range(len(terms))])
        area = sum(areas, ZERO) if whole.area else None
        formulas, may_be_negative = (
            [*whole.formulas, *composed.formulas],
            whole.may_be_negative or composed.may_be_negative,
        )
        return replace(composed, pdf=sum(terms, ZERO), area=area, formulas=formulas, may_be_negative=may_be_negative)

    def _product(self, shape: Shape, plain: JointDensity) -> JointDensity:
        factors = shape.arguments["factors"]
        parts = list(map(self._of, factors))
        whole = self._composed(plain, parts, [f"in '{', '.join(factor.observables)}'" for factor in factors])
        # A mean over simulated events takes care of every constant.
        pdfs = (part.pdf if self._space.simulated and not part.is_conditional else part.normalised for part in parts)
        return replace(whole, pdf=math.prod(pdfs, start=ONE), area=ONE)

    def _chosen(self, shape: Shape, plain: JointDensity) -> JointDensity:
        arguments = shape.arguments
        parts = list(map(self._of, arguments["parts"]))
        pdf = chosen_among(arguments["by"], arguments["values"].tolist(), [part.normalised for part in parts])
        whole = self._composed(plain, parts, arguments["labels"])
        return replace(whole, pdf=pdf, area=ONE, requirements={})

    def _of_one(self, shape: Shape, plain: JointDensity) -> JointDensity:
        """A built-in shape of one continuous observable, whose arguments may hold the discrete ones."""
        (x,), discrete = [x for x in plain.observables if not x.values], [x for x in plain.observables if x.values]
        if discrete and shape.kind == "convolve" and shape.arguments["parts"][0].kind == "sum":
            return self._smeared_sum(shape, plain)
        density = density_of(_conditional(replace(shape, efficiency=None), tuple(tag.name for tag in discrete)), x)
        variable, lower, upper = stream(x.name), constant(x.lower), constant(x.upper)
        scale = self._lowered(density.stated_factor()) if discrete else ONE
        scale = ONE if scale.symbols.isdisjoint(streams(discrete)) else scale
        pdf = scale * self._lowered(density.unnormalised_pdf(variable))
        cases = list(cases_of(discrete))
        area = scale * self._lowered(density.area(lower, upper))
        area = self._space.integral(area, discrete, Landmarks()) if discrete else area
        area = self._space.given.interpolated(area, pdf) if self._space.given else area
        is_sound = self._lowered(keeps_digits(upper - lower, density.cancelling_length()))
        is_sound = reduce(fn.both, dict.fromkeys(substitute(is_sound, case) for case in cases))
        peaks = map(self._lowered, density.peaks())
        places = list(dict.fromkeys(substitute(peak, case) for peak in peaks for case in cases))
        return replace(
            plain,
            pdf=pdf,
            area=fn.where(is_sound, area, math.nan),
            landmarks=Landmarks({x.name: knots} if len(knots := density.knots()) else {}, {x.name: places}),
            formulas=[substitute(node, self._streams) for node in density.formulas()],
            requirements={words: self._lowered(condition) for words, condition in density.requirements().items()},
            may_be_negative=density.may_be_negative,
        )


def _conditional(shape: Shape, names: tuple[str, ...]) -> Shape:
    """The shape at given values of its discrete observables."""
    if not names:
        return shape
    parts = (
        {"parts": tuple(_conditional(p, names) for p in shape.arguments["parts"])} if "parts" in shape.arguments else {}
    )
    return replace(shape, given=(*shape.given, *names), arguments={**shape.arguments, **parts})
