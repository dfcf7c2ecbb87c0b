"""Running inferences in order, sharing what they have in common."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any
from weakref import ref

import numpy as np

from likespec.expressions.interpolation import Curve, watching_ends
from likespec.inference.checked_model import CheckedModel
from likespec.inference.registry import kind_named
from likespec.inference.result import Failure, Result
from likespec.problems import InferenceError, listed
from likespec.report.origin import Origin
from likespec.spec.earlier_records import Reliance
from likespec.spec.types import Inference, Spec
from likespec.stats.blinding import has_open_data, on_open_data
from likespec.stats.study import COMMON_OPTIONS, LowerMinimum, Setting, Study
from likespec.workers.digest import made_from
from likespec.workers.pool import Workers
from likespec.workers.threads import one_blas_thread

_MOST_RESTARTS = 8  # each finds a lower minimum; so many mean a rough likelihood, which needs a grid


class Session:
    """One run."""

    def __init__(self, model: CheckedModel, workers: Workers) -> None:
        self.model = model
        self.workers = workers
        self.results: dict[str, Result] = {}
        self._settings: dict[str, Setting] = {}
        self._keys: dict[str, str] = {}  # of each inference's setting
        self._restarts = 0

    @property
    def spec(self) -> Spec:
        return self.model.with_stand_ins

    def run(self, inferences: Iterable[Inference]) -> dict[str, Result]:
        """If one finds a lower minimum than the best fit, all that rest on that fit are done again."""
        inferences = list(inferences)
        with self.workers.run(), one_blas_thread(), np.errstate(all="ignore"):
            while pending := [inference for inference in inferences if inference.name not in self.results]:
                inference = pending[0]
                try:
                    with watching_ends() as misses:
                        self.results[inference.name] = self._answer(inference)
                except LowerMinimum as lower:
                    key = self._keys[inference.name]
                    self._restarts += 1
                    self._settings[key].restart_from(lower.point)
                    for stale in (i for i in inferences if self._keys.get(i.name) == key or i.needs):
                        self.results.pop(stale.name, None)
                except InferenceError as error:
                    self.results[inference.name] = Failure(kind=inference.kind, reason=str(error) + _beyond(misses))
        return {inference.name: self.results[inference.name] for inference in inferences}

    def _answer(self, inference: Inference) -> Result:
        options, notes = self._with_earlier_fit(inference)
        kind = kind_named(inference.kind)
        shuns = not (kind.result.takes_stand_ins or "data" in options) and blind_channels(self.model.spec, inference)
        leaves_out = bool(shuns) and has_open_data(self.model.spec, options)
        if shuns and not leaves_out:
            notes.append("no data are open, so this tests nothing: stand-in data agree with the model")
        key = self._keys[inference.name] = "open " * leaves_out + _setting_key(options)
        likelihood = None
        if leaves_out:
            spec, likelihood, options = on_open_data(self.model.spec, options)
        else:
            spec = self.spec
        if key not in self._settings:
            channels = tuple(sorted(options["channels"])) if "channels" in options else None
            likelihood = likelihood or self.model.likelihood(channels)
            made_from(likelihood, (_model_alone(spec), channels))
            self._settings[key] = Setting(spec, likelihood, options)
        setting = self._settings[key]
        study = Study(spec, setting, options.get("poi", spec.poi), self.workers)
        if setting.seed is not None:
            if self._restarts > _MOST_RESTARTS:
                raise InferenceError(
                    "the likelihood has many minima, and lower ones keep turning up; search with a 'grid'"
                )
            study.notes.append(
                "the likelihood has several minima: the fit was restarted from a lower one than the first"
            )
        answer = kind.run(study, options, self.results)
        origin = Origin(spec, options, setting.seed, ref(study.likelihood))
        return replace(answer, notes=tuple(dict.fromkeys([*study.notes, *notes, *answer.notes])), origin=origin)

    def _with_earlier_fit(self, inference: Inference) -> tuple[Mapping[str, Any], list[str]]:
        """Its options, with the values of the fit that its Asimov data come `from` written out, and notes on that."""
        data = inference.options.get("data", {})
        if "from" not in data:
            return inference.options, []
        values, notes = inference.earlier_values, []
        if values is None:
            fit: Any = self.results[name := data["from"]]
            if isinstance(fit, Failure):
                raise InferenceError(f"its Asimov data need the values of '{name}', which failed: {fit.reason}")
            for key in (key for key, fitted in fit.parameters.items() if fitted.blind and key not in data["asimov"]):
                raise InferenceError(f"'{key}' is blind, so '{name}' has no value for it; give one under 'asimov'")
            values = {key: fitted.value for key, fitted in fit.parameters.items()} | fit.chosen_values()
            notes = [f"the Asimov data are made at the values of '{name}'"]
            if blind := blind_channels(self.model.spec, self.model.spec.inferences[name]):
                notes.append(f"'{name}' rests on stand-in data for {listed(blind)}")
        return {**inference.options, "data": {"asimov": {**values, **data["asimov"]}}}, notes


def _beyond(misses: Iterable[Curve]) -> str:
    return "".join(f"; '{curve.name}' was needed outside its table, where the model is invalid" for curve in misses)


def blind_channels(spec: Spec, inference: Inference) -> list[str]:
    """Those whose stand-in data it fits, or a fit that its Asimov data come from."""
    if data := inference.options.get("data"):
        return blind_channels(spec, spec.inferences[source]) if isinstance(source := data.get("from"), str) else []
    channels = (spec.channels[name] for name in inference.options.get("channels", spec.channels))
    return [channel.name for channel in channels if channel.hides_data and not channel.validation]


def with_needs(inferences: Mapping[str, Inference], names: Iterable[str]) -> list[Inference]:
    """These inferences and the earlier ones that they need, in the spec's order."""
    wanted = set(names)
    for inference in reversed(list(inferences.values())):
        if inference.name in wanted:
            wanted.update(inference.needs)
    return [inference for name, inference in inferences.items() if name in wanted]


def _model_alone(spec: Spec) -> Spec:
    """Without the places of its data. The numbers of a channel's rows would tell how many hidden ones lie between."""
    channels = {
        name: replace(channel, rows=None) if channel.rows else channel for name, channel in spec.channels.items()
    }
    spec = replace(spec, file="", inputs=(), blind_files=(), partly_blind_files=(), reliance=Reliance())
    return replace(spec, channels=channels, inferences={})


def _setting_key(options: Mapping[str, Any]) -> str:
    shared = {name: value for name, value in options.items() if name in COMMON_OPTIONS and name != "poi"}
    return json.dumps(shared, sort_keys=True) if shared else ""
