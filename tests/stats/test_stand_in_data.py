"""The expectation at the fit to the open data stands in for blind channels, bins and windows."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import chi2

import likespec

SIGNAL, BACKGROUND = np.array([0, 1, 30, 20]), np.array([400.0, 200, 100, 50])
COUNTS = np.array([520, 271, 999, 777])


def binned(blind, parameters=(), **more):
    channel = {
        "kind": "binned",
        "observable": "x",
        "bins": 4,
        "blind": blind,
        "data": COUNTS.tolist(),
        "signal": {"s": {"template": SIGNAL.tolist(), "scale": "mu"}},
        "background": {"b": {"template": BACKGROUND.tolist(), "scale": "k"}},
        **more,
    }
    return {
        "likespec": 1,
        "poi": "mu",
        "observables": {"x": {"range": [0, 4]}},
        "parameters": {"mu": 1, "k": 1, **dict(parameters)},
        "channels": {"search": channel},
    }


def data_of(analysis):
    return analysis.likelihood().observed[0].counts[0]


@pytest.mark.parametrize("mu", [1, 0])
@pytest.mark.parametrize(
    "blind", [{"bins": [2, 3]}, {"range": [2, 3.01]}, {"above": "5%"}, {"above": 0.35, "bins": [2]}], ids=str
)
def test_blind_bins_follow_the_open_ones(blind, mu):
    def slope(k):
        return (BACKGROUND * (COUNTS / (mu * SIGNAL + k * BACKGROUND) - 1))[:2].sum()

    expected = mu * SIGNAL + brentq(slope, 0.5, 2) * BACKGROUND
    found = data_of(likespec.load(binned(blind), values={"mu": mu}))
    assert found == pytest.approx([*COUNTS[:2], *expected[2:]], rel=1e-4)


def test_a_range_that_ends_on_an_edge_leaves_the_next_bin_open():
    assert (data_of(likespec.load(binned({"range": [2, 3]}))) == COUNTS).tolist() == [True, True, False, True]


def counter(events, **more):
    return {"kind": "counting", "background": {"b": {"yield": events}}, **more}


@pytest.mark.parametrize("blind", [True, {"above": "5%"}, {"bins": [0]}], ids=str)
def test_a_blind_region_follows_its_control_region(blind):
    channels = {
        "control": counter("100 * k", data=150),
        "check": counter("100 * k", data=900, validation=True),
        "search": counter("20 * k * (1 + 0.1 * own)", data=[7, 8], blind=blind, signal={"s": {"yield": "10 * mu"}}),
    }
    nuisances = {"own": {"normal": {"mean": 0, "sigma": 1}, "value": 2}}
    spec = {"likespec": 1, "poi": "mu", "parameters": {"mu": 1, "k": 1}, "nuisances": nuisances, "channels": channels}
    fit = likespec.load(spec).fit()
    # The count is 10 + 20 × 1.5 × 1.2, with `own` at the spec's value, while its auxiliary observation stays 0.
    assert [fit.parameters[name].value for name in ("mu", "k", "own")] == pytest.approx([1.6, 1.5, 0], abs=2e-3)
    assert "the fit to the open data" in fit.notes[0]


def test_a_parameter_of_a_blind_bin_alone_keeps_its_value():
    spec = binned({"bins": [2, 3]}, {"last": 2})
    spec["channels"]["search"]["background"]["c"] = {"template": [0, 0, 0, 10], "scale": "last"}
    with_it, without = (data_of(likespec.load(one)) for one in (spec, binned({"bins": [2, 3]})))
    assert with_it - without == pytest.approx([0, 0, 0, 20], abs=0.02)


def test_open_data_that_leave_the_stand_in_open_are_a_failure():
    channels = {"control": counter("100 * (a + b)", data=150), "search": counter("mu + 20 * a", blind=True)}
    spec = {"likespec": 1, "poi": "mu", "parameters": {"mu": 1, "a": 1, "b": 1}, "channels": channels}
    with pytest.raises(likespec.InferenceError, match=r"no stand-in data for 'search'.*degenerate"):
        likespec.load(spec).fit()


def window(peak="5", weight=None):
    events = np.r_[np.linspace(0.05, 3.95, 50), np.linspace(6.05, 9.95, 30), np.full(17, 5.0)]
    channel = {
        "kind": "unbinned",
        "observable": "x",
        "blind": {"range": [4, 6]},
        "data": {"columns": {"x": events.tolist()}, **({"weight": weight} if weight else {})},
        "signal": {"s": {"yield": "15 * mu", "shape": {"normal": {"mean": peak, "sigma": 0.15}}}},
        "background": {"b": {"yield": "n", "shape": "uniform"}},
    }
    parameters = {"mu": 1, "n": 40, **({"m": 5.1} if peak == "m" else {})}
    observables = {"x": {"range": [0, 10]}}
    return {
        "likespec": 1,
        "poi": "mu",
        "observables": observables,
        "parameters": parameters,
        "channels": {"c": channel},
    }


@pytest.mark.parametrize("weight", [None, 2])
def test_a_window_is_filled_from_its_sidebands(weight):
    fit = likespec.load(window(weight=weight)).fit()
    assert [fit.parameters[name].value for name in ("mu", "n")] == pytest.approx([1, 100 * (weight or 1)], rel=2e-3)
    assert any("sandwich" in note for note in fit.notes) == bool(weight)


def test_the_open_data_choose_among_shapes():
    spec = window()
    slanted = {"exponential": {"slope": "slope"}}
    spec["parameters"] |= {"slope": 0, "family": {"choices": ["flat", "slanted"]}}
    spec["channels"]["c"]["background"]["b"]["shape"] = slanted
    alone = likespec.load(spec).fit().parameters
    spec["channels"]["c"]["background"]["b"]["shape"] = {
        "choose": {"by": "family", "among": {"flat": "uniform", "slanted": slanted}}
    }
    chosen = likespec.load(spec).fit().parameters
    assert [chosen[name].value for name in ("mu", "slope")] == pytest.approx([1, alone["slope"].value], rel=2e-3)


def test_a_hidden_peak_stays_in_its_place():
    fit = likespec.load(window("m")).fit()
    assert [fit.parameters[name].value for name in ("mu", "m")] == pytest.approx([1, 5.1], rel=2e-3)


@pytest.mark.parametrize("spec", [window(), binned({"bins": [2]})], ids=["events", "bins"])
def test_figures_leave_the_blind_part_empty(spec):
    from likespec.report.figures.channels import pictures_of

    (stack,), _ = pictures_of(likespec.load(spec).fit().origin)
    edges = stack.prediction.edges
    low, high = (4, 6) if stack.curves else (2, 3)
    assert (np.isnan(stack.counts) == ((edges[:-1] >= low) & (edges[1:] <= high))).all()


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (binned({"bins": [4]}), "from 0 to 3"),
        (binned({"bins": [-1]}), "from 0 to 3"),
        (binned({"bins": [1.5]}), "from 0 to 3"),
        (binned({"range": [4, 5]}), "hides nothing"),
        (binned({"above": 5}), "write 5% or 0.05"),
        (binned({"above": "5%"}, {"mu": 0}), "would hide nothing"),
        (binned({"bin": [1]}), "bins"),
        (binned({"bins": [1]}, extended=False), "not extended"),
    ],
)
def test_a_slip_leaves_nothing_open(spec, words):
    with pytest.raises(likespec.InputError, match=words):
        likespec.load(spec)


def test_neither_a_sweep_nor_a_setting_opens_bins():
    spec = binned({"above": "5%"})
    spec["channels"]["search"]["signal"]["s"]["scale"] = "mu * size"
    with pytest.raises(likespec.InputError, match="at each point"):
        likespec.load({**spec, "sweep": {"size": [1, 0.15]}})
    with pytest.raises(likespec.InputError, match="could change which bins"):
        likespec.load({**spec, "define": {"size": 1}}, values={"size": 0.01})


def check_gof(found, counts, expected, dof):
    deviance = 2 * (counts * np.log(counts / expected) - counts + expected).sum()
    assert (found.statistic, found.dof, found.p_value) == pytest.approx((deviance, dof, chi2.sf(deviance, dof)), 1e-4)


@pytest.mark.parametrize("scale", ["k", "k * only_hidden"])
def test_goodness_of_fit_is_that_of_the_open_bins(scale):
    spec = binned({"bins": [2, 3]}, {"j": 1}) | {"define": {"only_hidden": [1, 1, "j", "j"]}}
    spec["channels"]["search"]["background"]["b"]["scale"] = scale
    k = brentq(lambda k: (BACKGROUND * (COUNTS / (SIGNAL + k * BACKGROUND) - 1))[:2].sum(), 0.5, 2)
    check_gof(likespec.load(spec).gof(), COUNTS[:2], (SIGNAL + k * BACKGROUND)[:2], 1)


def test_goodness_of_fit_leaves_out_a_blind_channel_and_fits_an_open_signal():
    spec = binned(True)
    assert any("tests nothing" in note for note in likespec.load(spec).gof().notes)
    signal = {"s": {"template": [100, 200, 300], "scale": "mu"}}
    spec["channels"]["other"] = {"kind": "binned", "data": [220, 380, 600], "signal": signal}
    check_gof(likespec.load(spec).gof(), np.array([220, 380, 600]), np.array([200, 400, 600]), 2)


@pytest.mark.parametrize(("bump", "fits"), [(0, True), (60, False)])
def test_goodness_of_fit_of_the_events_beside_a_window(bump, fits):
    events = [*np.linspace(0.01, 3.99, 200), *np.linspace(3, 3.1, bump)]
    channel = {"kind": "unbinned", "observable": "x", "blind": {"range": [1, 2]}, "data": events}
    channel["signal"] = {"s": {"yield": "9 * mu", "shape": {"normal": {"mean": 1.5, "sigma": 0.1}}}}
    channel["background"] = {"b": {"yield": "200 * k", "shape": "uniform"}}
    found = likespec.load(binned(True) | {"channels": {"c": channel}}).gof(toys=100)
    assert found.p_value > 0.5 if fits else found.p_value < 0.05
