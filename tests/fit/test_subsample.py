"""The search for other minima in a large sample, which a part of its events may settle."""

import numpy as np
import pytest

import likespec
from likespec.fit.search import scan, subsample

SIZE = 50_000


def oscillation(waves, start, seed):
    """Times with the density 1 + Σ a cos(f t) on [0, 10], and a model with one such wave."""
    random = np.random.default_rng(seed)
    t = random.uniform(0, 10, 3 * SIZE)
    t = t[2 * random.random(len(t)) < 1 + sum(a * np.cos(f * t) for f, a in waves.items())][:SIZE]
    signal = {"s": {"shape": {"formula": "1 + a * cos(f * t)"}}}
    spec = {
        "likespec": 1,
        "observables": {"t": {"range": [0, 10]}},
        "parameters": {"a": {"value": 0.1, "min": 0, "max": 1}, "f": {"value": start, "min": 3, "max": 8}},
        "channels": {"c": {"kind": "unbinned", "observable": "t", "extended": False, "data": t, "signal": signal}},
    }
    return likespec.load(spec)


@pytest.mark.parametrize(
    ("waves", "start", "is_settled"),
    [
        ({4: 0.5}, 7, True),
        ({4: 0.42, 7: 0.4}, 7, True),  # the subsample alone cannot tell which is deeper
        ({4: 0.04}, 7, False),  # and here it sees nothing
        ({5: 0.4, 5.33: 0.38}, 5.4, False),  # two valleys behind a low ridge
    ],
)
def test_the_lowest_minimum_is_that_of_a_search_of_all_events(waves, start, is_settled, monkeypatch):
    verdicts = []

    def recording(*arguments):
        verdicts.append(subsample.settles_search(*arguments))
        return verdicts[-1]

    monkeypatch.setattr(scan, "settles_search", recording)
    found = oscillation(waves, start, 1).fit()
    monkeypatch.setattr(scan, "settles_search", lambda *_: False)
    assert found.nll == pytest.approx(oscillation(waves, start, 1).fit().nll, abs=1e-3)
    assert all(verdicts) == is_settled
