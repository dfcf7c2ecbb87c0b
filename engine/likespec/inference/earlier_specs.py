"""Runs the inferences of other specs that a spec names under `from`."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from likespec.arrays import Floats
from likespec.expressions.external import PythonFunction
from likespec.inference.checked_model import CheckedModel
from likespec.inference.open_digest import open_digest
from likespec.inference.result import Failure
from likespec.inference.session import Session, blind_channels, with_needs
from likespec.io.data.confinement import check_reach
from likespec.io.data.files import DataFiles
from likespec.model.blinding import nominal_counts
from likespec.model.choices import alternatives_of
from likespec.problems import InferenceError, InputError, Problem, Problems, listed, mistake, suggest
from likespec.spec.build import build_spec
from likespec.spec.components import stat_name
from likespec.spec.earlier_records import EarlierResult, EarlierSpec, Observations, Reference
from likespec.spec.shared_data import observations
from likespec.spec.source.limits import MAX_INCLUDE_DEPTH
from likespec.spec.source.loading import open_documents
from likespec.spec.types import Inference
from likespec.workers.pool import Workers


class EarlierSpecs:
    """A `Resolver`. It reads each spec and runs each inference once, however many ask for it."""

    def __init__(self, root: Any = None, python: Mapping[str, PythonFunction] | None = None) -> None:
        self.python = python
        self._chain = [Path(root)] if isinstance(root, str | Path) else []  # the specs that are being read
        self._runs: dict[tuple[Path, frozenset[Path]], _Run | InputError] = {}

    def __call__(self, reference: Reference, kind: str, hiding: frozenset[Path]) -> EarlierResult:
        path = reference.path
        if "\0" in str(path):
            raise mistake(None, "a path cannot contain a null character")
        check_reach(path)
        if (key := (path.resolve(), hiding)) not in self._runs:
            self._check_chain(path)
            self._chain.append(path)
            try:
                self._runs[key] = _Run(path, self, hiding)
            except InputError as error:
                is_inside = all(problem.place for problem in error.problems)
                more = [Problem(None, f"{path.name} has mistakes, so it gives no result")] * is_inside
                self._runs[key] = InputError(*error.problems, *more)
            finally:
                self._chain.pop()
        if isinstance(run := self._runs[key], InputError):
            raise run
        return run.result(reference, kind)

    def _check_chain(self, path: Path) -> None:
        wholes = [link.resolve() for link in self._chain]
        if path.resolve() in wholes:
            circle = " needs ".join(link.name for link in (*self._chain[wholes.index(path.resolve()) :], path))
            raise mistake(None, f"the references go round in a circle: {circle}")
        if len(wholes) >= MAX_INCLUDE_DEPTH:
            raise mistake(None, f"the specs rest on each other too deeply: the limit is {MAX_INCLUDE_DEPTH} levels")


class _Run:
    def __init__(self, path: Path, earlier: EarlierSpecs, hiding: frozenset[Path]) -> None:
        problems = Problems()
        with closing(DataFiles()) as files:
            files.hide(hiding)
            documents = open_documents(path, files, problems)
            if documents.points is not None:
                raise mistake(None, f"{path.name} has a sweep, so it has no single result", "name a spec without one")
            spec = build_spec(
                documents.document(),
                files,
                problems,
                earlier=earlier,
                keeps_rows=True,
                python=earlier.python,
                nominal_counts=nominal_counts,
            )
        self._spec, self._session = spec, Session(CheckedModel(spec), Workers())
        self._earlier = partial(earlier, hiding=files.hiding)
        self._results: dict[str, EarlierResult] = {}

    def result(self, reference: Reference, kind: str) -> EarlierResult:
        inferences, name = self._spec.inferences, reference.inference
        suited = [key for key, inference in inferences.items() if inference.kind == kind]
        if name not in inferences:
            raise mistake(None, f"{reference.path.name} has no inference named '{name}'", suggest(name, suited))
        if name not in suited:
            message = f"{reference} is of kind '{inferences[name].kind}', but one of kind '{kind}' is needed here"
            raise mistake(None, message, suggest(name, suited))
        if name not in self._results:
            self._results[name] = self._answer(reference, with_needs(inferences, [name]))
        return self._results[name]

    def _answer(self, reference: Reference, needed: list[Inference]) -> EarlierResult:
        spec = self._spec
        if blind := blind_channels(spec, needed[-1]):
            message = f"{reference} rests on stand-in data for {listed(blind)}, which is blind"
            raise mistake(None, message, "give that inference only the open 'channels'")
        answer: Any = self._session.run(needed)[reference.inference]
        if isinstance(answer, Failure):
            raise mistake(None, f"{reference} failed: {answer.reason}")
        parameters = getattr(answer, "parameters", {})
        try:
            sweights = answer.for_fits() if answer.kind == "sweights" else None
        except InferenceError as error:
            raise mistake(None, f"{reference} cannot weight a fit: {error}") from None

        def covariance(names: Sequence[str]) -> Floats:
            try:
                return answer.covariance(names).array
            except InferenceError as error:
                raise mistake(None, f"{reference} gives no covariance: {error}") from None

        likelihood = self._session.model.likelihood(_channels_of(needed[-1]))
        table, is_unused = likelihood.parameters, ~likelihood.used
        if getattr(answer, "choices", None):
            is_unused |= alternatives_of(likelihood).unused_at(table.replaced(table.start, answer.chosen_values()))
        unused = set(itertools.compress(table.names, is_unused))
        fitted_data = tuple(self._observations_in(needed[-1]))
        further = (seen for used, kind in spec.reliance.used.items() for seen in self._earlier(used, kind).seen)
        own = {stat_name(channel) for channel in spec.channels}  # whatever another spec's channels are called
        return EarlierResult(
            notes=answer.notes,
            specs=(
                EarlierSpec(
                    path=Path(spec.file),
                    inputs=spec.inputs,
                    blind_files=spec.blind_files,
                    partly_blind_files=spec.partly_blind_files,
                    open_digest=open_digest([spec]) if spec.partly_blind_files else None,
                ),
                *spec.reliance.specs,
            ),
            observations=fitted_data,
            seen=tuple(dict.fromkeys([*fitted_data, *further])),
            values={
                name: float("nan") if fitted.blind else fitted.value
                for name, fitted in parameters.items()
                if name not in unused
            },
            without_error={
                name: _why_no_error(fitted) for name, fitted in parameters.items() if fitted.blind or not fitted.error
            },
            nuisances=frozenset(
                name
                for name, fitted in parameters.items()
                if fitted.pull is not None and name.partition("[")[0] not in own
            ),
            choices={name: made.label for name, made in (getattr(answer, "choices", None) or {}).items()},
            covariance=covariance,
            sweights=sweights,
        )

    def _observations_in(self, inference: Inference) -> Iterator[Observations]:
        """Asimov data hold none of their own, but their values may come from a fit that does."""
        for reference in self._spec.reliance.constraints:
            yield from self._earlier(reference, "fit").observations
        data = inference.options.get("data", {})
        if not data:
            for name in _channels_of(inference) or self._spec.channels:
                if not self._spec.channels[name].validation:
                    yield observations(self._spec.channels[name])
        elif isinstance(source := data.get("from"), str):
            yield from self._observations_in(self._spec.inferences[source])
        elif source:
            reference = Reference(Path(inference.place.file).parent / source["spec"], source["inference"])
            yield from self._earlier(reference, "fit").observations


def _channels_of(inference: Inference) -> tuple[str, ...] | None:
    return tuple(sorted(inference.options["channels"])) if "channels" in inference.options else None


def _why_no_error(fitted: Any) -> str:
    if fitted.blind:
        return "it is blind"
    return "it is held fixed" if fitted.fixed else "it ends on a bound" if fitted.at_bound else "no parabolic one holds"
