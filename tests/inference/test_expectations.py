"""What a fit expects of each channel, validation channels included."""

import math

import numpy as np
import pytest
import yaml

import likespec
from likespec.cli.main import main
from likespec.model.channels.binned import tiles

TEMPLATE, ERRORS = np.array([60.0, 30]), np.array([6.0, 1.5])


def model(**check):
    predicted = {"template": TEMPLATE.tolist(), "errors": ERRORS.tolist(), "scale": "k * (1 + 0.1 * own)"}
    return {
        "likespec": 1,
        "parameters": {"k": 1},
        "nuisances": {"own": "normal"},
        "channels": {
            "control": {"kind": "counting", "data": [130, 170], "background": {"b": {"yield": "100 * k"}}},
            "check": {"kind": "binned", "validation": True, "data": [500, 1], "background": {"b": predicted}, **check},
        },
    }


def assert_is(found, expected, covariance):
    assert found.expected == pytest.approx(expected, rel=1e-3)
    assert found.errors == pytest.approx(np.sqrt(np.diag(covariance)), rel=2e-3)
    assert (found.total, found.total_error) == pytest.approx((sum(expected), math.sqrt(np.sum(covariance))), rel=2e-3)


@pytest.mark.parametrize("check", [{}, {"blind": True}])
@pytest.mark.parametrize("options", [{}, {"channels": ["control"]}])
def test_a_validation_channel_is_predicted_and_moves_nothing(options, check):
    fit = likespec.load(model(**check)).fit(**options)
    prior = 0.01 * np.outer(TEMPLATE, TEMPLATE) + np.diag(ERRORS**2)
    assert_is(fit.channels["control"].before, [100], [[0]])
    assert_is(fit.channels["control"].after, [150], [[75]])
    assert_is(fit.channels["check"].before, TEMPLATE, prior)
    assert_is(fit.channels["check"].after, 1.5 * TEMPLATE, 1.5**2 * prior + 75e-4 * np.outer(TEMPLATE, TEMPLATE))
    assert fit.yields["check"]["b"].postfit.value == pytest.approx(135, rel=1e-3)


def test_it_is_drawn_explained_and_generated_but_not_tested_or_exported(tmp_path, capsys):
    (path := tmp_path / "spec.yaml").write_text(yaml.safe_dump(model()))
    analysis = likespec.load(path)
    assert analysis.gof(method="asymptotic").dof == 1
    assert "channel-check" in analysis.fit().plot()
    assert main(["explain", str(path)]) == main(["generate", str(path), "--asimov", "-o", str(tmp_path / "made")]) == 0
    assert likespec.load(path, data=tmp_path / "made").spec.channels["check"].counts == pytest.approx(TEMPLATE)
    assert main(["convert", str(path), "--to", "pyhf"]) == 2
    out, err = capsys.readouterr()
    assert ("predicted but not fitted: check" in out, "validation channel 'check'" in err) == (True, True)
    with pytest.raises(likespec.InputError, match="nothing to fit"):
        analysis.fit(channels=["check"])


@pytest.mark.parametrize(
    "channel",
    [
        {"kind": "gaussian", "measured": [9, 8], "sigma": 1, "model": "k"},
        {"kind": "unbinned", "observable": "x", "data": [0.5], "background": {"b": {"yield": "k", "shape": "uniform"}}},
    ],
)
def test_other_kinds_of_channel_are_drawn_too(channel):
    spec = model() | {"observables": {"x": {"range": [0, 1]}}}
    spec["channels"]["check"] = channel | {"validation": True}
    fit = likespec.load(spec).fit()
    assert fit.parameters["k"].value == pytest.approx(1.5, rel=1e-3)
    assert "channel-check" in fit.plot()


def test_a_channel_that_is_not_extended_keeps_its_total():
    parts = {"a": {"template": [1, 0], "scale": "f"}, "b": {"template": [0, 1], "scale": "1 - f"}}
    channel = {"kind": "binned", "extended": False, "data": [30, 70], "background": parts}
    fit = likespec.load({"likespec": 1, "parameters": {"f": 0.5}, "channels": {"c": channel}}).fit()
    after = fit.channels["c"].after
    assert [*after.expected, *after.errors, after.total_error] == pytest.approx([30, 70, 21**0.5, 21**0.5, 0], abs=0.01)


def test_bins_outside_the_fit_ranges_are_predicted():
    channel = {"kind": "binned", "observable": "x", "bins": 2, "fit_ranges": [[0, 1]], "data": [16, 99]}
    channel["background"] = {"b": {"template": [1, 2], "scale": "n"}}
    spec = {"likespec": 1, "observables": {"x": {"range": [0, 2]}}, "parameters": {"n": 9}, "channels": {"c": channel}}
    assert_is(likespec.load(spec).fit().channels["c"].after, [16, 32], 16 * np.outer([1, 2], [1, 2]))


def test_tiles_give_what_the_covariance_implies(monkeypatch):
    monkeypatch.setattr(tiles, "_WORTH_CUTTING", 1)
    monkeypatch.setattr(tiles, "_MOST_WINDOWS", 3)
    monkeypatch.setattr(tiles, "_GIVES_UP_AT", 0)
    generator, size = np.random.default_rng(3), 12
    templates, channels = generator.uniform(50, 90, (3, size)), {}
    for number, template in enumerate(templates):
        part = {"template": template.tolist(), "errors": (0.1 * template).tolist(), "scale": "k"}
        channels[f"c{number}"] = {
            "kind": "binned",
            "data": generator.poisson(template).tolist(),
            "background": {"b": part},
        }
    analysis = likespec.load({"likespec": 1, "parameters": {"k": 1}, "channels": channels})
    assert len(analysis.likelihood().terms[0].tiles) > 3
    fit = analysis.fit()
    for name, template in zip(channels, templates, strict=True):
        names = ["k", *(f"{name}_stat[{i}]" for i in range(size))]
        k, *factors = (fit.parameters[entry].value for entry in names)
        jacobian = np.column_stack([template * factors, np.diag(k * template)])
        assert_is(fit.channels[name].after, k * template * factors, jacobian @ fit.covariance(names).array @ jacobian.T)
