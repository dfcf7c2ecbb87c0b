"""CLs where a signal can take the shape of the background, so that the Asimov statistic is 0."""

import pytest

import likespec
from likespec.problems import InferenceError
from likespec.stats.asymptotics import log_cls


@pytest.mark.parametrize("q_asimov", [0, 1e-12, 1e-8, 1e-7, 1e-5])
def test_cls_has_no_jump_towards_an_asimov_statistic_of_zero(q_asimov):
    """The tails are exp(−(q ± q_A)² / 8 q_A) to leading order, and their ratio is exp(−q/2)."""
    assert log_cls(6.0, q_asimov) == pytest.approx(-3, abs=1e-4)


def test_no_limit_comes_from_a_value_that_mimics_the_background():
    """At w = 1 the peak is flat, so any mu up to all 196 events fits the Asimov data of the background exactly."""
    channels = {
        f"c{at}": {
            "kind": "counting",
            "data": count,
            "signal": {"s": {"yield": f"mu * w**{(at - 2) ** 2} / (1 + 2 * w + 2 * w**4)"}},
            "background": {"b": {"yield": "b"}},
        }
        for at, count in enumerate([20, 38, 80, 38, 20])
    }
    parameters = {"mu": {"value": 90, "min": 0}, "b": {"value": 20, "min": 0}, "w": {"value": 0.5, "min": 0, "max": 1}}
    analysis = likespec.load({"likespec": 1, "poi": "mu", "parameters": parameters, "channels": channels})
    for kind, options in (("limit", {}), ("cls", {"at": 170})):
        with pytest.raises(InferenceError, match="can mimic the background alone"):
            analysis.infer(kind, method="asymptotic", **options)
