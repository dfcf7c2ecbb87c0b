"""pyhf on JAX, in double precision and with exact gradients."""

import json
from typing import Any

import jax
import numpy as np
import pyhf

from models import limit_grid, read_text
from worker import Answer, Attempt, Attempts, as_script


def build(document: Answer, optimizer: Any = "scipy") -> tuple[Any, Any]:
    pyhf.set_backend("jax", optimizer, precision="64b")
    workspace = pyhf.Workspace(document, validate=False)
    pdf = workspace.model(validate=False)
    return pyhf.tensorlib.astensor(workspace.data(pdf)), pdf


def _cls(data: Any, pdf: Any) -> Answer:
    observed, expected = pyhf.infer.hypotest(1.0, data, pdf, return_expected_set=True)
    return {"observed": observed, "expected": list(expected)}


def load(model: str) -> Attempts:
    """On NumPy, which builds fastest, and checking the workspace as likespec does."""

    def call() -> Answer:
        pyhf.Workspace(json.loads(read_text(model))).model(validate=False)
        return {}

    yield Attempt("numpy", call)


def fit(model: str) -> Attempts:
    """SciPy's minimum with errors from JAX's Hessian: many times faster than Minuit, pyhf's own way to errors."""
    data, pdf = build(json.loads(read_text(model)))
    free = np.flatnonzero(np.logical_not(pdf.config.suggested_fixed()))
    names = [pdf.config.par_names[index] for index in free]
    hessian = jax.jit(jax.hessian(lambda point: -pdf.logpdf(point, data)[0]))

    def call() -> Answer:
        best, twice_nll = pyhf.infer.mle.fit(data, pdf, return_fitted_val=True)
        errors = np.sqrt(np.diag(np.linalg.inv(np.asarray(hessian(best))[np.ix_(free, free)])))
        values = dict(zip(names, np.asarray(best)[free], strict=True))
        return {"values": values, "errors": dict(zip(names, errors, strict=True)), "nll": twice_nll / 2}

    yield Attempt("scipy, JAX Hessian", call, warm=call)


def cls(model: str) -> Attempts:
    data, pdf = build(json.loads(read_text(model)))
    yield Attempt("scipy", lambda: _cls(data, pdf), warm=lambda: _cls(data, pdf))


def limit(model: str) -> Attempts:
    """The scan makes fewer tests than the TOMS 748 search."""
    data, pdf = build(json.loads(read_text(model)))
    grid = pyhf.tensorlib.astensor(limit_grid(pdf.config.suggested_bounds()[pdf.config.poi_index][1]))

    def call() -> Answer:
        observed, expected = pyhf.infer.intervals.upper_limits.upper_limit(data, pdf, scan=grid)
        return {"observed": observed, "expected": list(expected)}

    yield Attempt("scipy, scan", call, warm=lambda: _cls(data, pdf))


def limit_command(model: str) -> Attempts:
    yield as_script(__name__, "limit", model=model)


def sweep(model: str, patchset: str) -> Attempts:
    """Every point is a new model, so its compilation counts. Reading the files and starting JAX do not."""
    background, patches = json.loads(read_text(model)), json.loads(read_text(patchset))["patches"]
    patch = pyhf.patchset.Patch(patches[0])
    small = pyhf.simplemodels.uncorrelated_background([5.0], [20.0], [3.0])

    def warm() -> None:
        pyhf.set_backend("jax", precision="64b")
        _cls([20.0, *small.config.auxdata], small)

    yield Attempt("1 point, scaled", lambda: {patch.name: _cls(*build(patch.apply(background)))}, warm, len(patches))
