"""The whole analysis at each point of a sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from likespec.api.analysis import Analysis
from likespec.api.points import find_point, mistakes_at
from likespec.inference.checked_model import CheckedModel
from likespec.inference.draws import as_one_of
from likespec.inference.points import Point, PointResult, Points
from likespec.inference.provenance import Inputs
from likespec.inference.result import Failure, Result
from likespec.inference.swept import swept_result
from likespec.io.data.files import DataFiles
from likespec.model.likelihood import Likelihood
from likespec.problems import InputError, Place, mistake
from likespec.review.hidden_data import hiding
from likespec.spec.types import Inference, Spec
from likespec.workers.pool import Workers

# Points travel in batches, within which what they share is sent once.
_BATCHES_EACH, _BATCHES_ON_A_CLUSTER = 8, 256
_LARGEST_LOCAL_BATCH = 16  # the other cores are idle during the first batch, which shows the pace, and during the last


class _Questions(NamedTuple):
    kinds: dict[str, str]  # of the inferences to answer, by name
    call: Mapping[str, Any] | None  # the options of a method's call, which is the last of them
    points: int


class Sweep(Analysis):
    """Each method gives a result with `points`, of which any may have failed. `at` gives one point's Analysis.

    `spec` is that of the first valid point, with the inputs and notes of all. `specs` has each Spec, or its mistakes.
    """

    def __init__(
        self, points: Sequence[Point], files: DataFiles, values: Mapping[str, Any] | None, workers: Workers
    ) -> None:
        self.points, self.specs = [point.at for point in points], [point.spec for point in points]
        blind = tuple(dict.fromkeys(path for spec in self.specs if isinstance(spec, Spec) for path in spec.blind_files))
        earlier = {one.path: one for spec in self.specs if isinstance(spec, Spec) for one in spec.reliance.specs}
        theirs = (path for other in earlier.values() for path in other.inputs)
        inputs, faulty = tuple(dict.fromkeys([*files.paths, *blind, *theirs])), []
        valid = [spec for spec in self.specs if isinstance(spec, Spec)]
        mixed = tuple(dict.fromkeys(path for spec in valid for path in spec.partly_blind_files))
        _check_same_bins_hidden(valid)
        for at, spec in points:
            try:
                first = replace(
                    _valid(spec), inputs=inputs, blind_files=blind, partly_blind_files=mixed, notes=files.notes
                )
                first = replace(first, reliance=replace(first.reliance, specs=tuple(earlier.values())))
                super().__init__(first, values, workers)
            except InputError as error:
                faulty.append((at, error))
            else:
                self._inputs = Inputs(first, valid)
                self.sweep = Points(points, first_valid=at)
                return
        raise mistakes_at(faulty, len(points))

    def at(self, where: Mapping[str, Any] | None = None, /, **values: Any) -> Analysis:
        """As in `at(mass=500)`, or `at({"point.m1": 700, "point.m2": 300})`."""
        spec = self.specs[find_point(self.points, {**(where or {}), **values})]
        return Analysis(_valid(spec), self._values, self.workers)

    def validate(self) -> None:
        """Raise InputError with the mistakes of all points."""
        faulty = []
        for at, spec in zip(self.points, self.specs, strict=True):
            try:
                CheckedModel(_valid(spec))
            except InputError as error:
                faulty.append((at, error))
        if faulty:
            raise mistakes_at(faulty, len(self.points))

    def likelihood(self, channels: tuple[str, ...] | None = None) -> Likelihood:
        hint = "choose one with --at NAME=VALUE, or .at(NAME=VALUE) in Python"
        raise mistake(Place(self.spec.file), "each point of the sweep has its own likelihood", hint)

    def answers(self, inferences: Sequence[Inference], call: Mapping[str, Any] | None = None) -> dict[str, Result]:
        questions = _Questions({inference.name: inference.kind for inference in inferences}, call, len(self.specs))
        specs = self.specs
        if len(specs) == 1 or not inferences:
            found = _answer_batch(questions, specs[:1], self.workers)
        else:
            most = _BATCHES_ON_A_CLUSTER if self.workers.scheduler else _BATCHES_EACH * max(self.workers.jobs, 2)
            size = min(-(-len(specs) // most), len(specs) if self.workers.scheduler else _LARGEST_LOCAL_BATCH)
            batches = [specs[start : start + size] for start in range(0, len(specs), size)]
            done = self.workers.map(_answer_batch, questions, batches, "sweep", resumable=False)
            found = [answers for batch in done for answers in batch]
        return {
            name: swept_result(kind, list(map(PointResult, self.points, (answers[name] for answers in found))))
            for name, kind in questions.kinds.items()
        }


def _check_same_bins_hidden(specs: Sequence[Spec]) -> None:
    """Otherwise one point would show what another hides, unbeknown to whoever wrote `above`."""
    hidden: dict[str, object] = {}
    for channel in (channel for spec in specs for channel in spec.channels.values() if channel.is_blind_by_signal):
        if hidden.setdefault(channel.name, hiding(channel)) != hiding(channel):
            message = f"'above' hides other bins of '{channel.name}' at each point, so one would show those of another"
            raise mistake(channel.place, message, "hide a 'range' or 'bins' that hold the signal of all points")


def _valid(spec: Spec | InputError) -> Spec:
    if isinstance(spec, InputError):
        raise spec
    return spec


def _answer_batch(
    questions: _Questions, specs: Sequence[Spec | InputError], workers: Workers | None = None
) -> list[dict[str, Result]]:
    found = (_answer_point(questions, spec, workers) for spec in specs)
    return [{name: as_one_of(questions.points, result) for name, result in each.items()} for each in found]


def _answer_point(questions: _Questions, spec: Spec | InputError, workers: Workers | None) -> dict[str, Result]:
    try:
        spec = _valid(spec)
        analysis = Analysis(spec, workers=workers)
        if questions.call is not None:
            return analysis.answers(analysis.inferences_for(questions.call))
        for name, kind in questions.kinds.items():
            if name not in spec.inferences or spec.inferences[name].kind != kind:
                raise mistake(Place(spec.file), f"the {kind} '{name}' must be asked for at every point of the sweep")
        return analysis.answers([spec.inferences[name] for name in questions.kinds])
    except InputError as error:
        reason = "the spec is invalid here: " + "; ".join(str(problem).split("\n")[0] for problem in error.problems)
        return {name: Failure(kind=kind, reason=reason) for name, kind in questions.kinds.items()}
