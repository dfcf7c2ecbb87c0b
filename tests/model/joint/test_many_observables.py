"""Formulas in so many observables that the usual meshes would not fit in memory."""

import numpy as np
import pytest
from scipy import stats

from likespec.problems import InferenceError
from small_specs import one_channel


def correlated(count):
    """1 + u x0 x1 + u x2 x3 + ... on [−1, 1], where the mean of x0 x1 is u / 9."""
    names = [f"x{number}" for number in range(count)]
    formula = "1 + " + " + ".join(f"u * {a} * {b}" for a, b in zip(names[::2], names[1::2], strict=True))
    channel = {"kind": "unbinned", "observable": names, "data": [[0.1] * count]}
    channel["signal"] = {"s": {"yield": 20_000, "shape": {"formula": formula}}}
    return one_channel(channel, {"u": 0.15}, observables={name: {"range": [-1, 1]} for name in names})


def test_information_in_six():
    assert correlated(6).information(at={"u": 0}).errors["u"] == pytest.approx((20_000 * 3 / 9) ** -0.5, rel=1e-6)


def test_toys_but_no_asimov_data_in_twelve():
    likelihood = correlated(12).likelihood()
    (toys,) = likelihood.sample(likelihood.parameters.start, 1, np.random.default_rng(1))
    products = np.concatenate([toys.columns[k][0] * toys.columns[k + 1][0] for k in range(0, 12, 2)])
    assert abs(products.mean() - 0.15 / 9) < 4 * stats.sem(products)
    with pytest.raises(InferenceError, match="too many points"):
        likelihood.asimov(likelihood.parameters.start)
