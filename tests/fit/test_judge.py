import numpy as np
import pytest

import likespec
from likespec.fit.objective import Objective
from likespec.fit.solvers.minuit import judged
from likespec.numerics.covariance import DenseRoot


def test_each_verdict_of_migrad_is_its_own():
    channel = {"kind": "gaussian", "data": {"columns": {"y": [1, 3]}}, "measured": "y", "model": "m", "sigma": 1}
    likelihood = likespec.load({"likespec": 1, "parameters": {"m": 0}, "channels": {"rows": channel}}).likelihood()
    table = likelihood.parameters
    objective = Objective(likelihood, likelihood.observed, ~table.fixed, table.lower, table.upper)
    for claim in (5.0, 2.0, 1.9, 2.0):
        is_valid, lower = judged(objective, objective.at(np.array([claim])), DenseRoot(np.array([[0.5**0.5]])))
        assert is_valid
        assert lower is None if claim == 2 else lower == pytest.approx([2])
