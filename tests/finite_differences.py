"""The check that every likelihood's derivatives must pass."""

from functools import partial

import numpy as np

from likespec.model.term import Order, Relaxation, Yields


def hessians(total):
    """Those of an evaluation as dense matrices, or none if it has none."""
    return total.hessian.among(np.arange(total.gradient.shape[1] * (total.order >= Order.GAUSS_NEWTON)))


def all_yields(likelihood, point):
    labels, values, jacobians = zip(*likelihood.yields(point, likelihood.observed), strict=True)
    return Yields([label for some in labels for label in some], np.concatenate(values), np.concatenate(jacobians))


def assert_derivatives(likelihood, point, data=None, step=1e-5, tolerance=2e-6):
    """Exact derivatives match central differences, and a batch of points gives what each gives alone."""
    data = likelihood.observed if data is None else data
    point = np.asarray(point, dtype=float)
    evaluate = partial(likelihood.evaluate, relaxation=Relaxation(weights_at=point))
    exact = evaluate(point[None], data, Order.HESSIAN)
    assert np.isfinite(exact.value[0])
    units = 1 / np.sqrt(np.abs(hessians(exact)[0].diagonal()) + 1 / (1 + point**2))
    moves = np.diag(step * units)
    above, below = (evaluate(point + side * moves, data, Order.GRADIENT) for side in (1, -1))
    slopes = (above.value - below.value) / (2 * step)
    bends = (above.gradient - below.gradient) / (2 * step) * units
    noise = tolerance * (1 + np.abs(slopes).max()) + 1e-15 * abs(exact.value[0]) / step
    np.testing.assert_allclose(exact.gradient[0] * units, slopes, rtol=tolerance, atol=noise)
    np.testing.assert_allclose(hessians(exact)[0] * np.outer(units, units), bends, rtol=tolerance, atol=noise)

    batch = evaluate(np.stack([point + moves[0], point]), data, Order.HESSIAN)
    np.testing.assert_allclose(batch.value[1], exact.value[0], rtol=1e-9, atol=1e-9)
    scaled = np.stack([hessians(batch)[1], hessians(exact)[0]]) * np.outer(units, units)
    np.testing.assert_allclose(*scaled, rtol=1e-7, atol=1e-7)
