"""Fits at a given value of a definition find the lowest of all points that give it, as a dense scan of them does."""

import numpy as np
import pytest

import likespec
from likespec.expressions import symbol
from likespec.fit.objective import Objective
from likespec.model.build import build_likelihood
from likespec.model.derived import Derived
from likespec.stats.ties import Ties

STANDARD = np.array([100.0, 80, 60, 40])
LINE, ANGLES = np.linspace(-6, 6, 6001), np.linspace(0, 2 * np.pi, 6001)
BOTH_SIGNS = np.outer([-1, 1], np.geomspace(0.1, 9, 6000)).ravel()
DEFINITIONS = {"added": "a + b", "product": "a * b", "squared": "a**2 + b**2"}
LEVEL_SETS = {
    "added": lambda value: (LINE, value - LINE),
    "product": lambda value: (BOTH_SIGNS, value / BOTH_SIGNS),
    "squared": lambda value: (value**0.5 * np.cos(ANGLES), value**0.5 * np.sin(ANGLES)),
}


class Couplings:
    """Counts that are quadratic in two couplings."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        linear, squares = rng.normal(0, 8, (2, 4)).round(1), rng.uniform(2, 15, (2, 4)).round(1)
        self.terms = np.vstack([STANDARD, linear, squares, rng.normal(0, 4, 4).round(1)])
        self.counts = rng.poisson(self.expected(*rng.normal(0, 1.2, 2)))
        template = "t0 + a * t1 + b * t2 + a**2 * t3 + b**2 * t4 + a * b * t5"
        channel = {"kind": "binned", "data": self.counts.tolist(), "signal": {"s": {"template": template}}}
        define = {f"t{i}": term.tolist() for i, term in enumerate(self.terms)} | DEFINITIONS
        self.analysis = likespec.load(
            {"likespec": 1, "parameters": {"a": 0, "b": 0}, "define": define, "channels": {"c": channel}}
        )

    def expected(self, a, b):
        return np.stack([1 + 0 * a, a, b, a * a, b * b, a * b], axis=-1) @ self.terms

    def lowest(self, name, value, counts):
        expected = self.expected(*LEVEL_SETS[name](value))
        return 2 * (expected - counts + counts * np.log(counts / expected)).sum(axis=-1).min()


@pytest.mark.parametrize(
    ("seed", "name", "value"),
    [(4, "added", 0), (11, "added", 1.5), (0, "product", 3), (7, "product", -3), (0, "squared", 6), (9, "squared", 6)],
)
def test_a_scan_changes_to_the_lower_valley(seed, name, value):
    model = Couplings(seed)
    delta = model.analysis.scan(poi=name, values=[value]).delta[0]
    assert model.analysis.fit().deviance + delta == pytest.approx(model.lowest(name, value, model.counts), abs=0.01)


@pytest.mark.parametrize(("name", "value"), [("added", 0.3), ("product", 0.5), ("squared", 2)])
def test_toys_find_the_lower_valley_too(name, value):
    model, a, b = Couplings(4), symbol("a"), symbol("b")
    likelihood = build_likelihood(model.analysis.spec)
    table, toys = likelihood.parameters, likelihood.sample(np.zeros(2), 40, np.random.default_rng(1))
    function = Derived({"added": a + b, "product": a * b, "squared": a**2 + b**2}[name], table)
    objective = Objective(likelihood, toys, ~table.fixed, table.lower, table.upper)
    found = Ties(objective, [function], np.array([value]), np.array([0.5])).lowest(np.array([1.0, 0.5]))
    expected = [model.lowest(name, value, counts) for counts in likelihood.terms[0].counts(toys[0])]
    assert 2 * found.values == pytest.approx(expected, abs=0.01)


def measured(values, sigma, **define):
    channel = {"kind": "gaussian", "measured": values, "sigma": sigma, "model": "m"}
    parameters = {"m": {"value": 1, "size": len(values)}}
    return likespec.load({"likespec": 1, "parameters": parameters, "define": define, "channels": {"c": channel}})


def test_a_product_has_two_branches_although_the_model_is_linear():
    a = BOTH_SIGNS
    expected = [((a - 0.1) ** 2 + ((value / a + 0.5) / 0.2) ** 2).min() for value in (-2, 0.5, 2)]
    scan = measured([0.1, -0.5], [1, 0.2], g="m[0] * m[1]").scan(poi="g", values=[-2, 0.5, 2])
    assert scan.delta == pytest.approx(expected, abs=1e-3)


def test_a_sum_of_squares_at_zero():
    result = measured([2, 2], [1, 0.7], g="sum(m**2)").significance(poi="g", method="asymptotic")
    assert result.z == pytest.approx(np.hypot(2, 2 / 0.7), abs=3e-5)
    assert result.expected_z is not None


def test_a_definition_with_a_kink():
    analysis = measured([1, 1.2], 0.5, gap="abs(m[0] - m[1])", largest="max(m)")
    interval = analysis.interval(poi="gap", method="asymptotic")
    assert (interval.lower, interval.upper) == pytest.approx((0, 0.2 + 0.5**0.5), abs=1e-4)
    assert analysis.scan(poi="largest", values=[0.5]).delta == pytest.approx([1 + 1.4**2], abs=1e-5)


def test_a_definition_whose_parameters_are_all_held():
    with pytest.raises(likespec.InferenceError, match="no fitted parameter changes"):
        measured([1, 2, 3], 1, g="m[0] + m[1]").interval(poi="g", fix={"m[0]": "best", "m[1]": "best"})
