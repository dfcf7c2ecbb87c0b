"""The families of hard models: their likelihoods, written without likespec, are those of their specs."""

import importlib
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "benchmarks" / "reliability"


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("families/*.py")))
def test_a_family_has_the_likelihood_of_its_spec(name, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    family, running, hard_fits = map(importlib.import_module, ("family", "running", "hard_fits"))
    problem = family.drawn(name, 1, is_small=True)
    analysis = running.load(problem)
    best, true = analysis.fit(), analysis.fit(fix=problem.truth)
    point = {parameter: estimate.value for parameter, estimate in best.parameters.items()}
    rise = hard_fits.height(problem, problem.truth) - hard_fits.height(problem, point)
    assert true.nll - best.nll == pytest.approx(rise, abs=1e-4)
