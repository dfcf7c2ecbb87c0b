"""The Python API."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from likespec.api.methods import KindMethods
from likespec.api.points import find_point, read_points
from likespec.api.provenance import Inputs, provenance
from likespec.api.results import Results
from likespec.inference.result import Failure, Result
from likespec.inference.session import Session
from likespec.io.data.files import DataFiles
from likespec.model.build import build_likelihood
from likespec.model.checks import check_model
from likespec.model.likelihood import Likelihood
from likespec.problems import InferenceError, InputError, Place, Problems, mistake, suggest
from likespec.spec.build import build_spec
from likespec.spec.inferences import build_inference
from likespec.spec.replacement import with_data
from likespec.spec.source.loading import open_documents
from likespec.spec.source.schema import check_inference
from likespec.spec.types import Inference, Spec
from likespec.workers.pool import Workers


def load(
    source: str | Path | Mapping[str, Any],
    *,
    values: Mapping[str, Any] | None = None,
    data: str | Path | None = None,
    at: Mapping[str, Any] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Analysis:
    """Read and check a spec, a model of another program, or a spec given as a dict.

    `values` replace those of parameters and constant definitions. `data` is a folder from `likespec generate`, to
    stand in for the observed data. Long work runs in `jobs` local processes, or on the Dask cluster at the address
    `scheduler`. Raises InputError with every mistake.

    A spec with a sweep gives a Sweep, which is refused only if no point is valid; `at` picks one point instead.
    """
    files, problems, workers = DataFiles(), Problems(), Workers(jobs, scheduler)

    def spec_at(index: int, found: Problems, memo: dict[Any, Any] | None = None) -> Spec:
        spec = build_spec(documents.document(index, found), files, found, memo, values)
        return spec if data is None else with_data(spec, Path(data), files)

    try:
        documents = open_documents(source, files, problems)
        if problems.found or (documents.points is None and at is None):
            return Analysis(spec_at(0, problems), values, workers)
        if documents.points is None or at is not None:
            return Analysis(spec_at(find_point(documents.points, at or {}), problems), values, workers)
        from likespec.api.sweep import Sweep

        memo: dict[Any, Any] = {}
        points = read_points(documents.points, lambda index: spec_at(index, Problems(), memo))
        return Sweep(points, files.paths, values, workers)
    finally:
        files.close()


class Analysis(KindMethods):
    """A checked model. Each kind of inference is a method that takes its options and returns its result.

    The methods raise InputError for a mistake in the options, and InferenceError where there is no answer.
    """

    def __init__(self, spec: Spec, values: Mapping[str, Any] | None = None, workers: Workers | None = None) -> None:
        self.spec = spec
        self.workers = workers or Workers()
        self._values, self._inputs = values or {}, Inputs(spec)
        self._likelihoods: dict[tuple[str, ...] | None, Likelihood] = {}
        check_model(spec, self.likelihood())

    def likelihood(self, channels: tuple[str, ...] | None = None) -> Likelihood:
        if channels not in self._likelihoods:
            self._likelihoods[channels] = build_likelihood(self.spec, channels)
        return self._likelihoods[channels]

    def validate(self) -> None:
        """Raise InputError for any mistake that loading let pass. Only a sweep can have such."""

    def nll(self, values: Mapping[str, Any] | None = None) -> float:
        """−ln L of the observed data with every constant, at the spec's values except for those given."""
        likelihood = self.likelihood()
        table = likelihood.parameters
        point = table.start.copy()
        for name, value in (values or {}).items():
            if name not in table.index and name not in self.spec.parameters:
                raise mistake(Place("nll()"), f"unknown parameter '{name}'", suggest(name, table.names))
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
        return Results(self.spec, self.answers(chosen), origin)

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
        inference = build_inference(name, call, self.spec, Place(name))
        needed = _with_needs({**self.spec.inferences, name: inference}, [name])
        if len(call) == 1:
            self._plain_calls[name] = needed
        return needed

    @cached_property
    def _plain_calls(self) -> dict[str, list[Inference]]:
        """Calls without options, which need to be checked only once."""
        return {}

    def answers(self, inferences: Sequence[Inference], call: Mapping[str, Any] | None = None) -> dict[str, Result]:
        """`call` is what the inferences were made from, if not from the spec: a sweep reads it anew at each point."""
        return Session(self.spec, self.likelihood, self.workers).run(inferences)


def chosen_inferences(inferences: Mapping[str, Inference], only: str | Iterable[str] | None) -> list[Inference]:
    names = list(inferences) if only is None else [only] if isinstance(only, str) else list(only)
    problems = Problems()
    for name in names:
        if name not in inferences:
            problems.add(Place("--only"), f"there is no inference named '{name}'", suggest(name, inferences))
    problems.raise_any()
    return _with_needs(inferences, names)


def _with_needs(inferences: Mapping[str, Inference], names: Iterable[str]) -> list[Inference]:
    """These inferences and the earlier ones that they need, in the spec's order."""
    wanted = set(names)
    for inference in reversed(list(inferences.values())):
        if inference.name in wanted:
            wanted.update(inference.needs)
    return [inference for name, inference in inferences.items() if name in wanted]
