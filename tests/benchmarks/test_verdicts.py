"""The benchmarks' verdicts, on made-up timings: nothing is timed here."""

import importlib
import math
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return SimpleNamespace(
        **{name: importlib.import_module(name) for name in ("agreement", "contest", "jobs", "models", "table")}
    )


def outcome(bench, ours, *peers):
    job = bench.jobs.Job("job", "fit", ratio=4, megabytes=300)
    named = zip(("likespec", "NextStat", "pyhf"), (ours, *peers), strict=False)
    timings = {name: [bench.contest.Timing(status, seconds=s, megabytes=100)] for name, (status, s) in named}
    return bench.contest.Outcome(job, timings)


@pytest.mark.parametrize(
    ("ours", "peers", "ratio", "met"),
    [
        (("ok", 2), [("ok", 10), ("ok", 6)], (3, False), False),
        (("ok", 2), [("ok", 10), ("differs", 1)], (5, False), True),
        (("ok", 2), [("timeout", 10), ("failed", None)], (5, True), True),
        (("ok", 2), [("timeout", 6), ("ok", 10)], (3, True), None),
        (("ok", 2), [("differs", 10)], None, None),
        (("differs", 2), [("ok", 10)], None, False),
    ],
)
def test_only_peers_with_the_same_answer_set_the_ratio(bench, ours, peers, ratio, met):
    found = outcome(bench, ours, *peers)
    assert bench.table.ratio(found) == ratio
    assert bench.table.met(found) is met
    assert bench.table.row(found).count("|") == len(bench.table.HEADER) + 1


@pytest.mark.parametrize(
    ("name", "value", "error", "same"),
    [
        ("mu", 1.04, 0.52, True),
        ("mu", 1.06, 0.5, False),
        ("mu", 1.0, 0.6, False),
        ("mu", math.nan, 0.5, False),
        ("other", 1.0, 0.5, False),
    ],
)
def test_fits_agree_within_a_tenth_of_an_error(bench, name, value, error, same):
    ours = {"values": {"mu": 1.0}, "errors": {"mu": 0.5}}
    assert (bench.agreement.fit(ours, {"values": {name: value}, "errors": {name: error}}) is None) is same


def test_a_sweep_must_have_every_published_point(bench):
    point = {"observed": 0.5, "expected": [0.1, 0.2, 0.4, 0.6, 0.9]}
    assert bench.agreement.points({"a": point, "b": point}, {"a": point}) is None
    assert "no result for b" in bench.agreement.points({"a": point}, {"a": point, "b": point})
    assert "a expected[4]" in bench.agreement.points({"a": point}, {"a": point | {"expected": [0.1, 0.2, 0.4, 0.6, 1]}})


@pytest.mark.parametrize(
    ("status", "seconds", "megabytes", "met"),
    [("ok", 41, 101, True), ("ok", 39, 101, False), ("ok", 41, 99, False), ("timeout", 41, 101, None)],
)
def test_goals_beside_a_reference(bench, status, seconds, megabytes, met):
    job = bench.jobs.Job("job", "fit", reference=bench.jobs.Job("other", "fit"), extra_seconds=60, memory_growth=12)
    ours = bench.contest.Timing("ok", seconds=100, megabytes=1200)
    reference = bench.contest.Timing(status, seconds=seconds, megabytes=megabytes)
    assert bench.table.met(bench.contest.Outcome(job, {"likespec": [ours]}, reference)) is met


def test_a_chosen_job_comes_after_those_that_it_refers_to(bench):
    assert [job.name for job in bench.jobs.matching(re.compile("explain_command"))] == [
        "large fit_command 100 channels",
        "large fit_command 1000 channels",
        "large explain_command 1000 channels",
    ]


@pytest.mark.parametrize(
    ("with_r", "between_nuisances", "difference"),
    [(0.305, 0.9, None), (0.32, 0.9, "correlation of r and a"), (0.3, 0.0, "error of the sum")],
)
def test_covariances_agree_off_the_diagonal_too(bench, with_r, between_nuisances, difference):
    def answer(ra, ab):
        matrix = np.array([[1, ra, 0], [ra, 1, ab], [0, ab, 1]])
        return bench.models.covariance_answer(["r", "a", "b"], [1, 0, 0], matrix)

    found = bench.agreement.covariance(answer(0.3, 0.9), answer(with_r, between_nuisances))
    assert (found and found.split(" is ")[0]) == difference


def test_a_band_is_compared_at_the_quantiles_of_combine(bench):
    def unit_normal_limits(quantiles):
        return {"observed": 2.0, "expected": [stats.norm.isf(0.05 * p, loc=stats.norm.ppf(p)) for p in quantiles]}

    ours = unit_normal_limits(stats.norm.cdf([-2, -1, 0, 1, 2]))
    assert bench.agreement.combine_band(ours, unit_normal_limits([0.025, 0.16, 0.5, 0.84, 0.975])) is None
    assert "expected[4]" in bench.agreement.combine_band(ours, unit_normal_limits([0.025, 0.16, 0.5, 0.84, 0.978]))
