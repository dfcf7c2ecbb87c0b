"""The generators of the benchmarks' large models, at small sizes."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import likespec


@pytest.fixture
def kept(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("large_models").kept


def test_a_combination_has_its_nuisances_and_its_signal(kept, tmp_path):
    fitted = likespec.load(kept(tmp_path, 3, "combination", 10)).fit().parameters
    simulation = [name for name in fitted if name.startswith("prop_bin")]
    assert len(simulation) == 10 * 20
    assert len(fitted) - len(simulation) == 1 + 50 + 10 * 10
    assert abs(fitted["r"].value - 1) < 4 * fitted["r"].error


def test_the_precision_spec_multiplies_each_bin_by_powers_of_its_ratios(kept, tmp_path):
    spec = kept(tmp_path, 3, "precision", 10)
    arrays = dict(np.load(spec.with_name("spectrum.npz")))
    assert [int(np.ptp(np.flatnonzero(ratio != 1))) < 60 for ratio in arrays["ratios0"]] == [False] * 2 + [True] * 8

    def nll(r, theta):
        counts = [arrays[f"counts{p}"] * np.prod(arrays[f"ratios{p}"] ** theta[:, None], axis=0) for p in range(6)]
        return theta @ theta / 2 - stats.poisson.logpmf(arrays["observed"], r * counts[0] + sum(counts[1:])).sum()

    analysis, theta = likespec.load(spec), np.linspace(-2, 2, 10)
    rise = analysis.nll({"r": 1.001, "theta": theta}) - analysis.nll({"r": 1, "theta": np.zeros(10)})
    assert rise == pytest.approx(nll(1.001, theta) - nll(1, np.zeros(10)), abs=1e-3)


def test_a_model_is_written_once_for_each_seed(kept, tmp_path):
    def observed(home, seed):
        return np.load(kept(tmp_path / home, seed, "precision", 5).with_name("spectrum.npz"))["observed"].tolist()

    assert observed("here", 3) == observed("there", 3) != observed("here", 4)
    kept(tmp_path / "here", 3, "precision", 5).write_text("marked")
    assert kept(tmp_path / "here", 3, "precision", 5).read_text() == "marked"
