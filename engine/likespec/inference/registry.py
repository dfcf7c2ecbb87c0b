"""The kinds of inference. Kind K is the module kinds/K.py with schemas/inferences/K.json; nothing lists them."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any

from likespec.inference.result import Result
from likespec.inference.veil import Veil
from likespec.problems import InferenceError
from likespec.spec.source.inference_schemas import kind_schemas
from likespec.stats.blinding import without_values
from likespec.stats.study import COMMON_OPTIONS, Study


class Kind:
    """Its module has `run(study, **options)`, whose signature gives the defaults and the class of the result."""

    def __init__(self, name: str) -> None:
        self.schema = kind_schemas()[name]
        self._module = import_module(f"likespec.inference.kinds.{name}")
        signature = inspect.signature(self._module.run, eval_str=True)
        self.result: type[Result] = signature.return_annotation
        self.defaults = {
            name: parameter.default
            for name, parameter in signature.parameters.items()
            if parameter.default not in (parameter.empty, None)
        }
        self._takes_earlier = "earlier" in signature.parameters

    def run(self, study: Study, options: Mapping[str, Any], earlier: Mapping[str, Result]) -> Result:
        """The common options have already gone into the study."""
        veil, blindness = Veil(study, self.schema, options), self.result.blindness
        if not veil:
            return self._unveiled(study, options, earlier)
        veil.check(self.result.kind, blindness)
        if blindness == "ignores" or study.setting.is_asimov:
            study.notes += [veil.note_on_made_up_data()] * self.schema.needs_model
            return self._unveiled(study, options, earlier)
        try:
            answer = self._unveiled(study, veil.true_options(), earlier)
        except InferenceError as error:
            raise InferenceError(without_values(str(error), study.spec)) from None
        veil.check_best()
        written = {*study.spec.notes, *(note for term in study.likelihood.terms for note in term.notes)}
        notes = [
            note if note in written else without_values(note, study.spec) for note in (*study.notes, *answer.notes)
        ]
        study.notes.clear()
        return replace(answer.veiled(veil), notes=(*notes, *veil.notes(blindness)))

    def _unveiled(self, study: Study, options: Mapping[str, Any], earlier: Mapping[str, Result]) -> Result:
        arguments = {name: value for name, value in options.items() if name not in COMMON_OPTIONS}
        if self._takes_earlier:
            arguments["earlier"] = earlier
        return self._module.run(study, **arguments)


@cache
def kind_named(name: str) -> Kind:
    """A kind is imported on first use, so that a run pays only for those that it asks for."""
    return Kind(name)
