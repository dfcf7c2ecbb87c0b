"""Uses of sWeights in which the other components would not cancel, or the errors would be wrong."""

import json

import numpy as np
import pytest

import likespec

SOURCE = {"file": "events.npz", "weight": {"from": {"spec": "mass.yaml", "inference": "w"}, "component": "peak"}}
SPECTRUM = {
    "kind": "unbinned",
    "observable": "mass",
    "data": {"file": "events.npz"},
    "signal": {"peak": {"yield": "s", "shape": {"normal": {"mean": 0.5, "sigma": "width"}}}},
    "background": {"rest": {"yield": "b", "shape": "uniform"}},
}
MASS = {
    "likespec": 1,
    "observables": {"mass": {"range": [0, 1]}, "time": {"range": [0, 40]}},
    "parameters": {"s": 800, "b": 1500, "width": {"value": 0.06, "min": 0.01}},
    "channels": {"spectrum": SPECTRUM},
    "inferences": {"w": {"kind": "sweights"}},
}


def decays(**data):
    signal = {"decay": {"shape": {"exponential": {"slope": "-1 / tau"}}}}
    return {"kind": "unbinned", "observable": "time", "extended": False, "data": SOURCE | data, "signal": signal}


@pytest.fixture
def load(tmp_path):
    """The signal lives for 1.5. `score` tells it from the background, and knows nothing of the mass."""
    generator, is_signal = np.random.default_rng(1), np.arange(3000) < 1000
    mass = np.where(is_signal, generator.normal(0.5, 0.06, 3000), generator.uniform(-0.1, 1.1, 3000))
    time, score = generator.exponential(np.where(is_signal, 1.5, 0.4)), generator.normal(np.where(is_signal, 3, -3))
    np.savez(tmp_path / "events.npz", mass=mass, mev=1000 * mass, time=time, score=score)
    (tmp_path / "mass.yaml").write_text(json.dumps(MASS))

    def load(parameters=None, **channels):
        spec = MASS | {"parameters": {"tau": 1, **(parameters or {})}, "channels": channels, "inferences": {}}
        (tmp_path / "time.yaml").write_text(json.dumps(spec | {"define": {"window": "abs(mass - 0.5) < 0.1"}}))
        return likespec.load(tmp_path / "time.yaml")

    return load


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("mass > 0.02", "this cuts on 'mass'"),
        ("window and score > -9", "this cuts on 'mass'"),
        ("abs(mev - 500) < 120", "add up to -.* so the cut depends on"),
    ],
)
def test_a_cut_on_the_mass_is_refused(load, where, message):
    with pytest.raises(likespec.InputError, match=message):
        load(decays=decays(where=where))


@pytest.mark.parametrize("where", ["score > 0", "0 <= mass <= 1 and score > -3", "score > -5"])
def test_other_cuts_pass_beside_the_range_of_the_mass_fit(load, where):
    tau = load(decays=decays(where=where)).fit().parameters["tau"]
    assert abs(tau.value - 1.5) < 3 * tau.error < 0.25


def test_the_events_do_not_count_again_without_their_weights(load):
    analysis = load(MASS["parameters"], decays=decays(), spectrum=SPECTRUM)
    with pytest.raises(likespec.InferenceError, match="count twice"):
        analysis.fit()
    assert analysis.fit(channels=["decays"]).parameters["tau"].value == pytest.approx(1.5, abs=0.2)


def test_a_template_does_not_take_its_errors_from_the_weights_alone(load):
    signal = {"s": {"template": SOURCE, "errors": "from_template", "scale": "tau"}}
    channel = {"kind": "binned", "observable": "time", "bins": [0, 1, 40], "data": [50, 50], "signal": signal}
    with pytest.raises(likespec.InputError, match="understates the errors"):
        load(counts=channel)
