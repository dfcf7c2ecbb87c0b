"""The terms of −ln L and the expected counts in them, as `likespec.model` computes them."""

from collections.abc import Iterable, Iterator, Sequence

from likespec.expressions import Node
from likespec.expressions.graph import ONE
from likespec.model.channels.least_squares.weighted import has_free_sigma
from likespec.model.modifiers.effect import Effect, OnBins, OnResponse, OnTemplate, OnYield
from likespec.model.modifiers.registry import MODIFIERS, effects_of
from likespec.model.parameters import ParameterTable
from likespec.report.sections import Formula
from likespec.review.shape_formulas import shape_formula
from likespec.review.words import joined, math, number_in_math
from likespec.review.writing import Writer
from likespec.spec.records import Statement
from likespec.spec.types import (
    BinnedChannel,
    BinomialChannel,
    Channel,
    Component,
    CountingChannel,
    GaussianChannel,
    Spec,
    UnbinnedChannel,
)

_LOSSES = {
    "absolute": "|z|",
    "huber": "z²/2 if |z| ≤ δ,  else δ (|z| − δ/2)",
    "pseudo_huber": "δ² ((1 + z²/δ²)^{1/2} − 1)",
}


def kind_of(channel: Channel) -> str:
    return type(channel).__name__.removesuffix("Channel").lower()


def components_of(channel: Channel) -> tuple[Component, ...]:
    return getattr(channel, "components", ())


def channel_term(channel: Channel, table: ParameterTable) -> Statement:
    match channel:
        case CountingChannel():
            return Statement("a Poisson term for each count n", "Σ_i [ν − n_i ln ν + ln n_i!],  ν = Σ_c ν_c")
        case BinnedChannel(extended=True):
            words = "a Poisson term for the count n in each fitted bin b"
            return Statement(words, "Σ_b [ν_b − n_b ln ν_b + ln n_b!],  ν_b = Σ_c ν_cb")
        case BinnedChannel():
            return Statement(
                "a multinomial term over the fitted bins b, whose counts n add up to N",
                "−Σ_b [n_b ln(ν_b/S) − ln n_b!] − ln N!,  ν_b = Σ_c ν_cb,  S = Σ_b ν_b",
            )
        case UnbinnedChannel():
            return _events_term(channel)
        case GaussianChannel():
            return _gaussian_term(channel, table)
    assert isinstance(channel, BinomialChannel)
    return Statement(
        "a binomial term for each row i, in which k of n trials passed and the model gives the probability f",
        "−Σ_i [k_i ln f_i + (n_i − k_i) ln(1 − f_i) + ln binomial(n_i, k_i)]",
    )


def _events_term(channel: UnbinnedChannel) -> Statement:
    events, weight = (
        ("events x, whose weights w add up to N", "w_i ") if channel.weights is not None else ("N events x", "")
    )
    parts = f",  D(x) = Σ_c ν_c(x),  S = ∫ D(x) dx over the {'fit ranges' if channel.fit_ranges else 'range'}"
    if channel.extended:
        return Statement(f"an extended term for the {events}", f"S − Σ_i {weight}ln D(x_i) + ln N!" + parts)
    return Statement(f"a term for the shape alone of the {events}", f"−Σ_i {weight}ln(D(x_i)/S)" + parts)


def _gaussian_term(channel: GaussianChannel, table: ParameterTable) -> Statement:
    rows = " for the rows i, with the measured values y and the model f"
    is_reweighted = channel.method == "irls" and has_free_sigma(channel, table)
    if is_reweighted:
        rows += "; σ is held in each fit and then updated until it settles (IRLS), so its own slope plays no part"
    if channel.loss != "squared":
        residual = "y_i − f_i" if channel.sigma is None else "(y_i − f_i)/σ_i"
        words = f"the robust loss '{channel.loss}', which is no likelihood,{rows}"
        return Statement(words, f"Σ_i ρ({residual}),  ρ(z) = {_LOSSES[channel.loss]}")
    if channel.sigma is None and channel.covariance is None:
        words = f"ordinary least squares, with one unknown σ profiled out,{rows}"
        return Statement(words, "(N/2) ln(Σ_i (y_i − f_i)²/N) + constant")
    if channel.column_errors:
        return Statement(
            f"least squares{rows}; the true values u of the columns x with errors s are profiled",
            "½ Σ_i min_u [(y_i − f_i(u))²/σ_i² + Σ_k (u_k − x_ik)²/s_ik²] + constant",
        )
    if channel.covariance is None:
        norm = "" if is_reweighted else " + ln(2π σ_i²)"
        return Statement(f"a normal term{rows}", f"½ Σ_i [(y_i − f_i)²/σ_i²{norm}]")
    norm, total = "" if is_reweighted else " + ½ ln det(2π C)", "" if channel.sigma is None else " + diag(σ²)"
    formula = f"½ (y − f)ᵀ C⁻¹ (y − f){norm},  C = covariance{total}"
    if channel.lost:
        words = f"a correlated normal term{rows}; C is singular, of rank {channel.size - len(channel.lost.vectors)}"
        return Statement(f"{words}, and C⁻¹ and det C leave out its lost directions", formula)
    return Statement(f"a correlated normal term{rows}", formula)


def constraint_terms(spec: Spec) -> list[Statement]:
    """One for each form that the spec has."""
    correlated = {name for correlation in spec.correlations for name in correlation.entries}
    alone = (p.constraint for p in spec.parameters.values() if not correlated.issuperset(p.entry_names))
    forms = dict.fromkeys(filter(None, (constraint.statement() for constraint in alone if constraint)))
    terms = [Statement(f"Each nuisance θ with the constraint term {form} adds", formula) for form, formula in forms]
    if correlated:
        words = "Each set of correlated normal nuisances, with means m and correlations ρ, adds"
        terms.append(Statement(words, "½ (θ − m)ᵀ V⁻¹ (θ − m) + ½ ln det(2π V),  V_jk = ρ_jk σ_j σ_k"))
    return terms


def expectation(component: Component, channel: Channel, write: Writer) -> Formula:
    """The component's ν. Its symbols are explained by `legend`."""

    def unless_one(node: Node | None) -> list[Formula]:
        return [] if node is None or node is ONE else [write.factor(node)]

    factors = [*unless_one(component.scale), *unless_one(component.events)]
    factors += [math(effect.pattern()) for effect in OnYield.among(effects_of(component))]
    if component.shape and not isinstance(channel, BinnedChannel):
        factors.append(shape_formula(component.shape, write))
    elif component.shape:
        factors.append(_floored(math("∫_b @", shape_formula(component.shape, write)), component))
    elif component.template is not None:
        factors.append(_template(component, write))
    return _modified(joined(" × ", factors or [math("1")]), OnBins.among(effects_of(component)))


def _modified(formula: Formula, effects: Iterable[Effect]) -> Formula:
    for effect in effects:
        formula = math(effect.pattern(), formula)
    return formula


def _floored(formula: Formula, component: Component) -> Formula:
    return formula if component.floor is None else math("max(@, @)", formula, number_in_math(component.floor))


def _template(component: Component, write: Writer) -> Formula:
    assert component.template is not None
    at = "b" if component.response is None else "t"
    formula = math(f"(@)_{at}", write(component.template)) if component.template.symbols else math(f"T_{at}")
    formula = _floored(_modified(formula, OnTemplate.among(effects_of(component))), component)
    if component.keep_sum:
        formula = math("rescaled(@)", formula)
    if component.response is None:
        return formula
    return math("Σ_t @ @", _modified(math("R_bt"), OnResponse.among(effects_of(component))), formula)


def legend(components: Sequence[Component]) -> Iterator[str]:
    """Paragraphs that define the symbols which the expectations of these components use."""
    if any(component.template is not None and not component.template.symbols for component in components):
        yield "T is a component's nominal template."
    if any(component.response is not None for component in components):
        yield "R is its response, which folds the entries t of the template into the bins b."
    if any(component.keep_sum for component in components):
        yield "rescaled(…) is scaled so that its bins add up to the sum of T."
    effects = [effect for component in components for effect in effects_of(component)]
    formulas: dict[str, set[tuple[str, str]]] = {}
    for effect in sorted(effects, key=lambda effect: list(MODIFIERS).index(effect.modifier.kind)):
        for words, formula, code in effect.legend():
            formulas.setdefault(words, set()).update([(code, formula)] if formula else [])
    for words in sorted(formulas, key=lambda words: not words):  # a formula without words serves the others
        yield from filter(None, [words])
        for code, formula in sorted(formulas[words]):
            yield math(f"@:  {formula}", Formula(code, rf"\text{{{code}}}")) if code else math(formula)
