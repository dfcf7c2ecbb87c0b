"""Every spec in specs/ runs, and the textbook ones give their closed forms."""

import math
import runpy
import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from scipy.optimize import brentq

import likespec

pytestmark = pytest.mark.core

SPECS = Path(__file__).parents[1] / "specs"
DECAYS = [5.6, 1.3, 2.4, 12.9, 6.8, 1.7, 9.8, 4, 8.1, 3.1]


@cache
def results_of(name):
    if (SPECS / name).with_name("generate.py").exists():  # it writes the data beside itself, so both are copied
        with TemporaryDirectory() as folder:
            shutil.copytree((SPECS / name).parent, folder, dirs_exist_ok=True)
            runpy.run_path(f"{folder}/generate.py")
            return likespec.load(Path(folder, Path(name).name)).run()
    return likespec.load(SPECS / name).run()


@pytest.mark.parametrize("name", sorted(str(path.relative_to(SPECS)) for path in SPECS.rglob("*.yaml")))
def test_example_runs(name):
    results = results_of(name)
    assert len(results) > 0
    assert results.status == "ok", str(results)


@pytest.mark.parametrize(
    ("name", "counts"), [("one_count.yaml", [5]), ("three_counts.yaml", [5, 1, 7]), ("two_counts.yaml", [0, 2])]
)
def test_the_estimate_of_a_rate_is_the_mean_count(name, counts):
    rate, mean = results_of(name)["best"].parameters["rate"], sum(counts) / len(counts)
    assert (rate.value, rate.error) == pytest.approx((mean, math.sqrt(mean / len(counts))), rel=1e-4)


def test_a_window_changes_the_lifetime():
    mean = sum(DECAYS) / len(DECAYS)
    windowed = brentq(lambda tau: tau - 15 / math.expm1(15 / tau) - mean, 1, 100)
    assert results_of("lifetime_open.yaml")["best"].parameters["tau"].value == pytest.approx(mean, rel=1e-6)
    assert results_of("lifetime_window.yaml")["best"].parameters["tau"].value == pytest.approx(windowed, rel=1e-6)
