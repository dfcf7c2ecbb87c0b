"""A model that can be asked questions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from likespec.api.methods import KindMethods
from likespec.api.results import Results
from likespec.inference.checked_model import CheckedModel
from likespec.inference.earlier_specs import EarlierSpecs
from likespec.inference.points import Points
from likespec.inference.provenance import Inputs, provenance
from likespec.inference.result import Failure, Result
from likespec.inference.session import Session, with_needs
from likespec.model.likelihood import Likelihood
from likespec.problems import InferenceError, InputError, Place, Problems, mistake, suggest
from likespec.spec.choices import chosen_value
from likespec.spec.inferences import build_inference
from likespec.spec.items import Item
from likespec.spec.namespace import Namespace
from likespec.spec.scope import Scope
from likespec.spec.source.schema import check_inference
from likespec.spec.types import Inference, Spec
from likespec.workers.pool import Workers


class Analysis(KindMethods):
    """A checked model. Each kind of inference is a method that takes its options and returns its result.

    The methods raise InputError for a mistake in the options, and InferenceError where there is no answer.
    """

    def __init__(self, spec: Spec, values: Mapping[str, Any] | None = None, workers: Workers | None = None) -> None:
        self.spec, self.workers = spec, workers or Workers()
        self.sweep: Points | None = None
        self._values, self._inputs = values or {}, Inputs(spec)
        self._plain_calls: dict[str, list[Inference]] = {}  # those without options need to be checked only once
        self.model = CheckedModel(spec)

    def likelihood(self, channels: tuple[str, ...] | None = None) -> Likelihood:
        return self.model.likelihood(channels)

    def whole_likelihood(self) -> Likelihood:
        """With the validation channels too, as for drawing data."""
        return self.likelihood() if self.sweep else self.model.whole  # a sweep has none, and says so

    def validate(self) -> None:
        """Raise InputError for any mistake that loading let pass. Only a sweep can have such."""

    def nll(self, values: Mapping[str, Any] | None = None) -> float:
        """−ln L of the observed data with every constant, at the spec's values except for those given."""
        likelihood = self.likelihood()
        table = likelihood.parameters
        if blind := [name for name, parameter in self.spec.parameters.items() if parameter.blind]:
            raise InferenceError(f"'{blind[0]}' is blind, and −ln L at given values would reveal it")
        point = table.start.copy()
        for name, value in (values or {}).items():
            if name not in table.index and name not in self.spec.parameters:
                raise mistake(Place("nll()"), f"unknown parameter '{name}'", suggest(name, table.names))
            if name in table.index and (choices := table.choices.get(table.index[name])):
                value = chosen_value(name, choices, Item(value, Place("nll()"), name), Scope(Namespace()))
            entries = table.index[name] if name in table.index else table.span(name)
            try:
                point[entries] = value
            except (TypeError, ValueError):
                raise mistake(Place("nll()"), f"'{name}' takes one number, or one for each of its entries") from None
        return likelihood.value(point, likelihood.observed) + float(likelihood.constant(point, likelihood.observed)[0])

    def run(self, only: str | Iterable[str] | None = None) -> Results:
        """The spec's inferences, or some of them. One that fails gives a Failure, and the others still run."""
        chosen = chosen_inferences(self.spec.inferences, only)
        origin = provenance(self.spec, self._inputs, self._values)  # first, as files may change during a long run
        return Results(self.model, self.answers(chosen), origin)

    def infer(self, kind: str, **options: Any) -> Result:
        call = {"kind": kind, **{name: value for name, value in options.items() if value is not None}}
        needed = self.inferences_for(call)
        result = self.answers(needed, call)[needed[-1].name]
        if isinstance(result, Failure):
            raise InferenceError(result.reason)
        return result

    def inferences_for(self, call: Mapping[str, Any]) -> list[Inference]:
        """The inference that a method's call asks for, after those that it needs."""
        name = f"{call['kind']}()"
        if len(call) == 1 and name in self._plain_calls:
            return self._plain_calls[name]
        if problems := check_inference(call, Place(name)):
            raise InputError(*problems)
        inference = build_inference(name, call, self.spec, Place(name), EarlierSpecs(self.spec.file))
        needed = with_needs({**self.spec.inferences, name: inference}, [name])
        if len(call) == 1:
            self._plain_calls[name] = needed
        return needed

    def answers(self, inferences: Sequence[Inference], call: Mapping[str, Any] | None = None) -> dict[str, Result]:
        """`call` is what the inferences were made from, if not from the spec: a sweep reads it anew at each point."""
        return Session(self.model, self.workers).run(inferences)


def chosen_inferences(inferences: Mapping[str, Inference], only: str | Iterable[str] | None) -> list[Inference]:
    names = list(inferences) if only is None else [only] if isinstance(only, str) else list(only)
    problems = Problems()
    for name in names:
        if name not in inferences:
            problems.add(Place("--only"), f"there is no inference named '{name}'", suggest(name, inferences))
    problems.raise_any()
    return with_needs(inferences, names)
