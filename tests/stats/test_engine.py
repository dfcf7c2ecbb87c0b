from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from likespec.model.build import build_likelihood
from likespec.problems import InferenceError
from likespec.stats.study import Setting
from likespec.stats.toys.engine import run_toys
from likespec.stats.toys.rejection import critical_values
from likespec.stats.toys.tails import tail_probability, toy_tail
from likespec.workers.pool import Workers
from stats.counting_models import counting

TRUTH = np.array([2.0])


@pytest.fixture
def study():
    spec = counting(3, 3).spec
    objective = Setting(spec, build_likelihood(spec), {}).objective
    return SimpleNamespace(objective=objective, notes=[], workers=Workers())


def count(objective, truth):
    return objective.data[0].counts


def fails_at_twelve(objective, truth):
    return np.where(count(objective, truth) == 12, np.nan, 0)


def fails_at_five(objective, truth):
    return np.where(count(objective, truth) == 5, np.nan, 0)


def test_a_toy_depends_on_its_seed_stream_and_number_alone(study):
    whole = run_toys(study, count, TRUTH, 10000, seed=3, stream=0)
    assert whole.mean() == pytest.approx(5, abs=0.1)
    assert np.array_equal(whole[4000:9000], run_toys(study, count, TRUTH, 5000, seed=3, stream=0, first=4000))
    for other in ({"seed": 4, "stream": 0}, {"seed": 3, "stream": "other"}):
        assert not np.array_equal(whole[:50], run_toys(study, count, TRUTH, 50, **other))


def test_failed_toys_are_counted_and_too_many_fail(study):
    values = run_toys(study, fails_at_twelve, TRUTH, 5000, seed=1, stream=0)
    assert f"{np.isnan(values).sum()} of 5000 toys failed" in study.notes[0]
    with pytest.raises(InferenceError, match="too many"):
        run_toys(study, fails_at_five, TRUTH, 5000, seed=1, stream=0)


def test_ties_count_in_the_tail():
    tail = tail_probability(np.array([0, 2 - 1e-8, 2, np.inf]), 2)
    assert tail[:2] == pytest.approx((0.75, np.sqrt(0.75 * 0.25 / 4)))


def test_toys_are_added_until_the_precision_or_the_cap(study):
    tail, _ = toy_tail(study, count, TRUTH, 11, toys=None, seed=1, stream=0)
    assert 0.02 < tail.error / tail.p <= 0.04
    assert not study.notes
    tail, values = toy_tail(study, count, TRUTH, 11, toys=None, seed=1, stream=0, cap=3000)
    assert len(values) == 3000
    assert "cap of 3000" in study.notes[0]


def test_a_tail_that_failed_toys_could_double_is_only_a_bound():
    values = np.concatenate([np.zeros(992), np.full(3, 9.0), np.full(5, np.nan)])
    tail = tail_probability(values, 5.0)
    assert tail.is_bound
    assert stats.binom.cdf(8, 1000, tail.p) == pytest.approx(0.05)


def test_failed_toys_may_not_rival_the_tail_of_a_critical_value():
    values = np.concatenate([np.arange(9950.0), np.full(50, np.nan)])
    assert critical_values(values, 0.1)[1] == 8954
    with pytest.raises(InferenceError, match="too many to trust"):
        critical_values(values, 0.003)
