"""The terms of −ln L and the expected counts in them, as `likespec.model` computes them."""

from collections.abc import Iterable, Iterator, Sequence

from likespec.expressions import Node
from likespec.expressions.graph import ONE
from likespec.model.modifiers.effect import Definition, Effect, OnBins, OnResponse, OnTemplate, OnYield
from likespec.model.modifiers.registry import MODIFIERS, effects_of
from likespec.report.sections import Formula
from likespec.review.shape_formulas import shape_formula
from likespec.review.words import joined, math, number_in_math
from likespec.review.writing import Writer
from likespec.spec.records import Statement
from likespec.spec.types import Channel, Component, Spec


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
    if component.shape and not channel.bin_count:
        factors.append(shape_formula(component.shape, write))
        if on_contents := OnTemplate.among(effects_of(component)):
            shifted = _modified(math("T_b"), on_contents)
            factors[-1] = math("@ × (Σ_b @)/(Σ_b T_b),  with the contents T_b shifted alike", factors[-1], shifted)
    elif component.shape:
        factors.append(_floored(math("∫_b @", shape_formula(component.shape, write)), component))
    elif component.template is not None:
        factors.append(_template(component, write))
    return _modified(joined(" × ", factors or [math("1")]), OnBins.among(effects_of(component)))


def _modified(formula: Formula, effects: Iterable[Effect]) -> Formula:
    for pattern in dict.fromkeys(effect.pattern() for effect in effects):  # each sums over all of its nuisances
        formula = math(pattern, formula)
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
    alike: dict[str, list[Definition]] = {}
    for effect in sorted(effects, key=lambda effect: list(MODIFIERS).index(effect.modifier.kind)):
        for definition in effect.legend():
            alike.setdefault(definition.words, []).append(definition)
    for words in sorted(alike, key=lambda words: not words):  # a formula without words serves the others
        formulas = sorted({(d.interpolation, d.formula) for d in alike[words] if d.formula})
        if words:
            yield words + "".join(dict.fromkeys(d.aside for d in alike[words])) + (":" if formulas else "")
        for code, formula in formulas:
            yield math(f"@:  {formula}", Formula(code, rf"\text{{{code}}}")) if code else math(formula)
