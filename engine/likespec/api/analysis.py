"""A model that can be asked questions."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from likespec.api.evaluation import Evaluator, point_with
from likespec.api.function import LikelihoodFunction
from likespec.api.methods import KindMethods
from likespec.api.results import Results
from likespec.arrays import Floats
from likespec.inference.checked_model import CheckedModel
from likespec.inference.earlier_specs import EarlierSpecs
from likespec.inference.points import Points
from likespec.inference.provenance import Inputs, provenance
from likespec.inference.result import Failure, Result
from likespec.inference.session import Session, with_needs
from likespec.model.likelihood import Likelihood
from likespec.problems import InferenceError, InputError, Place, Problems, suggest
from likespec.spec.inferences import build_inference
from likespec.spec.source.schema import check_inference
from likespec.spec.types import Inference, Spec
from likespec.stats.study import Setting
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
        self._refuse_if_blind()
        point = point_with(values, likelihood.parameters, Place("nll()"))
        return likelihood.value(point, likelihood.observed) + float(likelihood.constant(point, likelihood.observed)[0])

    def function(
        self, *, fix: Mapping[str, Any] | None = None, channels: Sequence[str] | None = None
    ) -> LikelihoodFunction:
        """−ln L as a plain function of the free parameters. The options are those of a fit."""
        self._refuse_if_blind()
        call = {"kind": "fit", **_given({"fix": fix, "channels": channels})}
        options = self._inference("function()", call).options
        likelihood = self.likelihood(tuple(sorted(options["channels"])) if "channels" in options else None)
        with np.errstate(all="ignore"):
            setting = Setting(self.model.with_stand_ins, likelihood, options)
        return LikelihoodFunction(setting.objective, setting.start)

    def expected(
        self, channel: str, values: Mapping[str, Any] | None = None, *, component: str | None = None, at: Any = None
    ) -> Floats:
        """The count in each bin, or the model in each row, at the spec's values except for those given.

        An unbinned channel gives its total, or with `at` its events for each unit of the observables there.
        """
        return self._evaluator.expected(channel, values, component, at)

    def density(self, channel: str, component: str, at: Any, values: Mapping[str, Any] | None = None) -> Floats:
        """A component's probability density. `at` holds values of the observable, or of each under its name."""
        return self._evaluator.density(channel, component, at, values)

    @cached_property
    def _evaluator(self) -> Evaluator:
        if self.sweep:
            self.likelihood()  # which says that a point must be chosen
        return Evaluator(self.spec)

    def _refuse_if_blind(self) -> None:
        if blind := [name for name, parameter in self.spec.parameters.items() if parameter.blind]:
            raise InferenceError(f"'{blind[0]}' is blind, and −ln L at given values would reveal it")

    def run(self, only: str | Iterable[str] | None = None) -> Results:
        """The spec's inferences, or some of them. One that fails gives a Failure, and the others still run."""
        chosen = chosen_inferences(self.spec.inferences, only)
        origin = provenance(self.spec, self._inputs, self._values)  # first, as files may change during a long run
        return Results(self.model, self.answers(chosen), origin)

    def infer(self, kind: str, **options: Any) -> Result:
        call = {"kind": kind, **_given(options)}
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
        needed = with_needs({**self.spec.inferences, name: self._inference(name, call)}, [name])
        if len(call) == 1:
            self._plain_calls[name] = needed
        return needed

    def _inference(self, name: str, call: Mapping[str, Any]) -> Inference:
        if problems := check_inference(call, Place(name)):
            raise InputError(*problems)
        return build_inference(name, call, self.spec, Place(name), EarlierSpecs(self.spec.file))

    def answers(self, inferences: Sequence[Inference], call: Mapping[str, Any] | None = None) -> dict[str, Result]:
        """`call` is what the inferences were made from, if not from the spec: a sweep reads it anew at each point."""
        return Session(self.model, self.workers).run(inferences)


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def chosen_inferences(inferences: Mapping[str, Inference], only: str | Iterable[str] | None) -> list[Inference]:
    names = list(inferences) if only is None else [only] if isinstance(only, str) else list(only)
    problems = Problems()
    for name in names:
        if name not in inferences:
            problems.add(Place("--only"), f"there is no inference named '{name}'", suggest(name, inferences))
    problems.raise_any()
    return with_needs(inferences, names)
