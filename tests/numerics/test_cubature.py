"""Nested adaptive integrals against closed forms."""

import numpy as np
import pytest

from likespec.numerics.cubature import Axis, Cubature

NO_KNOTS = np.empty(0)


def integral(function, *ranges, cuts=None):
    axes = [Axis(*ends, NO_KNOTS) for ends in ranges]
    axes[-1] = axes[-1]._replace(cuts=cuts)
    return Cubature(lambda point: [function(*point)], 1, axes, 1e-7)(with_rule=True)


@pytest.mark.parametrize(
    ("function", "ranges", "expected", "tolerance"),
    [
        (
            lambda x, y, z: np.sqrt(1 - x * x) * np.cos(y * z),
            [(-1, 1), (0, 1), (0, 1)],
            np.pi / 2 * 0.946083070367183,
            1e-12,
        ),
        (
            lambda x, y: 1 / ((x - 0.3) ** 2 + 1e-8) + y,
            [(0, 1), (0, 1)],
            1e4 * (np.arctan(7e3) + np.arctan(3e3)) + 0.5,
            1e-11,
        ),
        (lambda x, y: np.exp(-x * x - y), [(-np.inf, np.inf), (0, np.inf)], np.sqrt(np.pi), 1e-10),
        (lambda x, y: 1.0 * (x * x + y * y < 1), [(-1.1, 1.2), (-1.3, 1.05)], np.pi, 1e-4),
        (lambda x: 1 / np.sqrt(x), [(0, 4)], 4, 1e-7),
    ],
)
def test_integrals_and_their_rules(function, ranges, expected, tolerance):
    values, _, rule = integral(function, *ranges)
    assert values[0, 0] == pytest.approx(expected, rel=tolerance)
    assert rule.weights @ function(*rule.points) == pytest.approx(values[0, 0], rel=1e-12)


def test_cuts_make_an_edge_exact():
    def rim(outer):
        return [side * np.sqrt(1 - outer[0] ** 2) for side in (-1, 1)]

    found = integral(lambda x, y: 1.0 * (x * x + y * y < 1), (-1.1, 1.2), (-1.3, 1.05), cuts=rim)
    assert found.values[0, 0] == pytest.approx(np.pi, rel=1e-8)


def test_a_peak_on_a_cut_is_seen_however_narrow():
    found = integral(lambda x: 1 + 1e7 * np.exp(-0.5 * ((x - 0.4) / 1e-7) ** 2), (0, 1), cuts=lambda _: [0.4])
    assert found.values[0, 0] == pytest.approx(1 + np.sqrt(2 * np.pi), rel=1e-7)


@pytest.mark.parametrize(
    ("function", "ends"),
    [
        (lambda x: 1 / np.abs(x - 0.3), (0, 1)),
        (lambda x: 1 / (1 + x), (0, np.inf)),
        (lambda x: np.sin(1e9 * x), (0, 1)),
    ],
)
def test_what_misses_its_accuracy_is_no_number(function, ends):
    assert np.isnan(integral(function, ends).values[0, 0])
