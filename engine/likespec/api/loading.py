"""From a spec, or another program's model, to an Analysis."""

from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from likespec.api.analysis import Analysis
from likespec.api.points import find_point, read_points
from likespec.api.sweep import Sweep
from likespec.documents import collector_paused
from likespec.expressions.external import PythonFunction
from likespec.inference.earlier_specs import EarlierSpecs
from likespec.inference.points import Point
from likespec.io.data.files import DataFiles
from likespec.model.blinding import nominal_counts
from likespec.problems import Problems
from likespec.spec.build import build_spec
from likespec.spec.functions import python_functions
from likespec.spec.replacement import with_data
from likespec.spec.source.loading import open_documents
from likespec.spec.types import Spec
from likespec.workers.pool import Workers


def load(
    source: str | Path | Mapping[str, Any],
    *,
    values: Mapping[str, Any] | None = None,
    data: str | Path | None = None,
    at: Mapping[str, Any] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
) -> Analysis:
    """Read and check a spec, a model of another program, or a spec given as a dict.

    `values` replace those of parameters and constant definitions. `data` is a folder from `likespec generate`, to
    stand in for the observed data. Long work runs in `jobs` local processes, or on the Dask cluster at the address
    `scheduler`. Expressions may call the `functions` by their names; these take and return real numbers, and are
    differentiated numerically. Raises InputError with every mistake.

    A spec with a sweep gives a Sweep, which is refused only if no point is valid; `at` picks one point instead.
    """
    workers = Workers(jobs, scheduler)
    with closing(DataFiles(workers)) as files:
        read = _read(source, files, values, data, at, python_functions(functions))
        if not isinstance(read, Spec):
            return Sweep(read(), files, values, workers)
    return Analysis(read, values, workers)


@collector_paused()
def _read(
    source: str | Path | Mapping[str, Any],
    files: DataFiles,
    values: Mapping[str, Any] | None,
    data: str | Path | None,
    at: Mapping[str, Any] | None,
    python: Mapping[str, PythonFunction],
) -> Spec | Callable[[], list[Point]]:
    """A Spec, whose document is freed before the likelihood is built, or else what reads the points of a sweep."""

    def spec_at(index: int, found: Problems, memo: dict[Any, Any] | None = None) -> Spec:
        spec = build_spec(
            documents.document(index, found),
            files,
            found,
            memo,
            values,
            earlier,
            python=python,
            nominal_counts=nominal_counts,
        )
        return spec if data is None else with_data(spec, Path(data), files)

    problems, earlier = Problems(), EarlierSpecs(source, python)
    documents = open_documents(source, files, problems)
    if problems.found or (documents.points is None and at is None):
        return spec_at(0, problems)
    if documents.points is None or at is not None:
        return spec_at(find_point(documents.points, at or {}), problems)
    memo: dict[Any, Any] = {}
    return partial(read_points, documents.points, lambda index: spec_at(index, Problems(), memo))
