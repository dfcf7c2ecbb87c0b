"""Sparse Hessians against NumPy's dense algebra on the same matrices."""

import numpy as np
import pytest

from likespec.numerics import curvature
from likespec.numerics.cells import block, cells
from likespec.numerics.fronts import fronts_of, neighbourly_order
from likespec.numerics.sparse_curvature import Sparsity, sparsity_of
from likespec.problems import InferenceError

pytestmark = pytest.mark.core


def random_hessian(seed):
    """A sum of positive blocks over random cliques, some with separable members, and a diagonal."""
    random = np.random.default_rng(seed)
    size = int(random.integers(5, 70))
    separable, wide = random.random(size) < 0.3, np.flatnonzero(random.random(size) < 0.08)
    cliques = [np.union1d(wide, random.choice(size, random.integers(1, 6))) for _ in range(random.integers(1, 25))]
    sparsity = Sparsity(fronts_of(cliques, separable), size)
    total, dense = sparsity.zeros(2), np.zeros((2, size, size))
    for clique in cliques:
        shared, lone = clique[~separable[clique]], clique[separable[clique]]
        slopes = random.normal(size=(2, len(clique) + 2, size)) * np.isin(np.arange(size), shared)
        slopes[:, np.arange(len(lone)), lone] = random.normal(size=len(lone))
        dense += (matrix := slopes.mT @ slopes)
        for rows, columns in ((shared, shared), (lone, shared), (shared, lone)):
            total.add(block(rows, columns), matrix[:, rows[:, None], columns])
        total.add(cells(lone, lone), matrix[:, lone, lone])
    everything, diagonal = np.arange(size), random.uniform(0.1, 2, size)
    total.add(cells(everything, everything), diagonal)
    return total, dense + np.diag(diagonal), separable, random


@pytest.mark.parametrize("seed", range(40))
def test_every_operation_agrees_with_dense_algebra(seed):
    total, matrices, separable, random = random_hessian(seed)
    matrix, size = matrices[0], len(separable)
    hessian, some = total.curvature(np.ones(size), separable), np.flatnonzero(random.random(size) < 0.5)
    vectors, active, damping = random.normal(size=(3, size)), random.random(size) < 0.8, 0.3 * (seed % 2)
    lifted, inverse = matrix + damping * np.diag(matrix.diagonal()), np.zeros((size, size))
    inverse[np.ix_(active, active)] = np.linalg.inv(lifted[np.ix_(active, active)])
    factor = hessian.factor(active, damping)
    covariance, root = factor.covariance(), factor.covariance().root
    moves = root.coloured(np.eye(root.width))
    assert factor.is_positive
    for found, expected in [
        (total.among(some), matrices[:, some[:, None], some]),
        (hessian.diagonal, matrix.diagonal()),
        ([hessian.row(position) for position in range(size)], matrix),
        (hessian.matvec(vectors[0]), matrix @ vectors[0]),
        (factor.solve(vectors[0]), inverse @ vectors[0]),
        (covariance.times(vectors), vectors @ inverse),
        (covariance.errors, np.sqrt(inverse.diagonal())),
        (covariance.among(some), inverse[np.ix_(some, some)]),
        (root.rows(some) @ root.rows(some).T, inverse[np.ix_(some, some)]),
        (covariance.propagated(vectors), np.sqrt(np.diag(vectors @ inverse @ vectors.T))),
        (moves @ lifted @ moves.T, np.eye(active.sum())),
        (root.whitened(vectors), vectors @ moves.T),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_a_factor_is_positive_only_if_the_active_part_of_the_matrix_is(seed):
    total, matrices, separable, random = random_hessian(seed)
    everything, spoilt = np.arange(len(separable)), random.integers(len(separable), size=1)
    # This much less on its diagonal makes the matrix singular.
    margin = 1 / np.linalg.inv(matrices[0])[spoilt, spoilt]
    for change, is_positive in ((-0.99 * margin, True), (-0.02 * margin, False), (np.array([np.nan]), False)):
        total.add(cells(spoilt, spoilt), change)
        hessian = total.curvature(np.ones(len(separable)), separable)
        assert hessian.factor(everything >= 0).is_positive == is_positive
        assert hessian.factor(everything != spoilt).is_positive


def test_a_flat_direction_across_fronts_is_named():
    cliques = [np.array([0, 1, 2]), np.array([2, 3, 4]), np.array([4, 5, 6])]
    total = Sparsity(fronts_of(cliques, nothing := np.zeros(7, dtype=bool)), 7).zeros(1)
    # Only θ₁ − θ₂ and θ₂ − θ₃ are measured among those three.
    for clique, slopes in zip(cliques, ([[1, 0, 0], [0, 1, -1]], [[1, -1, 0], [0, 0, 1]], np.eye(3)), strict=True):
        total.add(block(clique, clique), np.transpose(slopes) @ slopes)
    hessian = total.curvature(np.ones(7), nothing)
    assert hessian.flat_parameters(~nothing, 1e-13).tolist() == [1, 2, 3]
    assert hessian.flat_parameters(np.arange(7) != 2, 1e-13).tolist() == []


def test_an_entry_outside_of_the_cliques_cannot_get_lost():
    total = Sparsity(fronts_of([np.arange(3), np.arange(3, 6)], np.zeros(6, dtype=bool)), 6).zeros(1)
    with pytest.raises(ValueError, match="outside of the cliques"):
        total.add(block(np.arange(2, 4), np.arange(2, 4)), np.ones((2, 2)))


@pytest.mark.parametrize("layout", ["nested", "chain"])
def test_storage_grows_in_proportion_whatever_the_order_of_the_cliques(layout):
    def stored(count):
        starts = 20 + 10 * (np.arange(count) // 5 * 5 if layout == "nested" else np.arange(count))
        cliques = [np.append(np.arange(20), start + np.arange(50)) for start in starts]
        shuffled = [cliques[at] for at in np.random.default_rng(1).permutation(count)]
        return sparsity_of(shuffled, np.zeros(starts[-1] + 50, dtype=bool)).starts[-1]

    assert stored(1000) < 12 * stored(100)


def test_cliques_that_share_rare_parameters_come_to_stand_together():
    groups = np.random.default_rng(0).permutation(np.arange(40) // 4)
    order = neighbourly_order([np.array([0, 1 + group, 11 + at]) for at, group in enumerate(groups)], 51)
    assert sorted(order) == list(range(40))
    assert np.count_nonzero(np.diff(groups[order])) == 9


def test_too_many_coupled_parameters_are_refused_before_any_matrix_is_made():
    size = int(curvature.MAX_CELLS**0.5) + 1
    with pytest.raises(InferenceError, match="more than the limit of 150,000,000"):
        sparsity_of([np.arange(size)], np.zeros(size, dtype=bool))
