"""The numbers behind the figures of channels, against closed forms."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, stats

import likespec
from likespec.model.channels.kinds.counted import CountingKind
from likespec.report.figures.channels import channel_figures, pictures_of
from likespec.report.figures.distributions import exclusion_cdfs
from likespec.report.figures.stacks import count_errors, count_pulls

EVENTS = np.random.default_rng(1).normal(5, 1, 400)


def pictures(channel, parameters, options=None, **rest):
    fit = likespec.load({"likespec": 1, "parameters": parameters, "channels": {"c": channel}, **rest}).fit(
        **options or {}
    )
    return pictures_of(fit.origin)[0]


def peak(**rest):
    shape = {"normal": {"mean": "m", "sigma": 1}}
    channel = {"kind": "unbinned", "observable": "x", "data": EVENTS.tolist()}
    return channel | {"signal": {"s": {"yield": "n", "shape": shape}}} | rest


def test_a_scaled_template_has_the_error_of_its_total():
    channel = {"kind": "binned", "data": [30, 50, 20], "signal": {"s": {"template": [1, 2, 1], "scale": "mu"}}}
    (stack,) = pictures(channel, {"mu": 10})
    assert stack.counts.tolist() == [30, 50, 20]
    assert stack.prediction.parts[0] == pytest.approx([25, 50, 25], rel=1e-5)
    assert stack.prediction.error == pytest.approx([2.5, 5, 2.5], rel=1e-3)


def test_components_keep_their_order_whatever_their_form():
    background = {"computed": {"template": "k * k * v"}, "plain": {"template": [5, 7]}}
    parameters = {"k": 1, "v": {"value": [1, 2], "fixed": True}}
    (stack,) = pictures({"kind": "binned", "data": [9, 15], "background": background}, parameters)
    assert [component.name for component in stack.components] == ["computed", "plain"]
    assert stack.prediction.parts == pytest.approx(np.array([[4, 8], [5, 7]]), rel=1e-4)


def test_a_multinomial_band_is_that_of_a_share():
    components = {"a": {"template": [1, 0], "scale": "r"}, "b": {"template": [0, 1]}}
    (stack,) = pictures({"kind": "binned", "extended": False, "data": [30, 70], "background": components}, {"r": 1})
    assert stack.prediction.parts.sum(axis=0) == pytest.approx([30, 70], rel=1e-5)
    assert stack.prediction.error == pytest.approx([np.sqrt(100 * 0.3 * 0.7)] * 2, rel=1e-3)


def test_data_outside_the_fitted_ranges_are_withheld():
    channel = {"kind": "binned", "observable": "x", "bins": 3, "data": [10, 99, 14], "fit_ranges": [[0, 1], [2, 3]]}
    channel["background"] = {"b": {"yield": "n", "shape": "uniform"}}
    (stack,) = pictures(channel, {"n": 30}, observables={"x": {"range": [0, 3]}})
    assert stack.counts == pytest.approx([10, np.nan, 14], nan_ok=True)
    assert stack.prediction.parts[0] == pytest.approx([12, 12, 12], rel=1e-5)


@pytest.mark.parametrize("extended", [True, False])
@pytest.mark.parametrize("ends", [[-3, 13], [-np.inf, np.inf]])
def test_events_and_their_band(extended, ends):
    parameters = {"m": 4, "n": {"value": 300, "fixed": not extended}}
    (stack,) = pictures(peak(extended=extended), parameters, observables={"x": {"range": ends}})
    edges, parts, error = stack.prediction
    shares, slopes = (np.diff(f(edges, EVENTS.mean())) for f in (stats.norm.cdf, stats.norm.pdf))
    assert stack.counts.sum() == 400
    assert parts[0] == pytest.approx(400 * shares, abs=1e-2)
    assert error == pytest.approx(20 * np.hypot(shares * extended, slopes), abs=1e-3)


def test_many_alike_channels_are_summed_with_their_common_error():
    spec = {"likespec": 1, "parameters": {"m": {"value": 5, "fixed": True}, "n": 90}}
    spec["channels"] = {f"c{i}": peak(data=EVENTS[i::4].tolist()) for i in range(4)}
    total, *singles = pictures_of(likespec.load(spec | {"observables": {"x": {"range": [-3, 13]}}}).fit().origin)[0]
    shares = np.diff(stats.norm.cdf(total.prediction.edges, 5))
    assert (total.counts.sum(), len(singles)) == (400, 4)
    assert total.prediction.parts[0] == pytest.approx(400 * shares, abs=1e-2)
    assert total.prediction.error == pytest.approx(20 * shares, abs=1e-2)


def test_weighted_events_carry_their_squared_weights():
    channel = peak(data={"columns": {"x": EVENTS.tolist(), "w": [0.5] * 400}, "weight": "w"})
    (stack,) = pictures(channel, {"m": 4, "n": 300}, observables={"x": {"range": [-3, 13]}})
    assert (stack.counts.sum(), stack.variances.sum()) == (200, 100)


def test_a_blind_channel_shows_the_asimov_data_of_the_spec():
    (stack,) = pictures(peak(blind=True), {"m": 4, "n": 300}, observables={"x": {"range": [-3, 13]}})
    assert stack.is_asimov
    assert stack.counts == pytest.approx(300 * np.diff(stats.norm.cdf(stack.prediction.edges, 4)), abs=1e-4)


def test_a_fit_to_asimov_data_does_not_show_the_observed_ones():
    channel = {"kind": "binned", "data": [30, 50], "signal": {"s": {"template": [1, 2], "scale": "mu"}}}
    (stack,) = pictures(channel, {"mu": 10}, {"data": {"asimov": {"mu": 3}}})
    assert stack.is_asimov
    assert stack.counts == pytest.approx([3, 6])


def test_a_conditional_shape_is_averaged_over_its_condition():
    shape = {"product": {"x": {"normal": {"mean": 0, "sigma": "s"}, "given": ["s"]}, "s": "uniform"}}
    channel = {"kind": "unbinned", "blind": True, "observable": ["x", "s"], "data": {"file": "absent.csv"}}
    channel["signal"] = {"peak": {"yield": "n", "shape": shape}}
    along_x, along_s = pictures(channel, {"n": 1000}, observables={"x": {"range": [-9, 9]}, "s": {"range": [0.5, 2]}})
    edges = along_x.prediction.edges
    shares = integrate.quad_vec(lambda s: np.diff(stats.norm.cdf(edges / s)) / 1.5, 0.5, 2)[0]
    assert along_x.prediction.parts[0] == pytest.approx(1000 * shares, rel=0.02, abs=0.2)
    assert along_s.prediction.parts[0] == pytest.approx(1000 * np.diff(along_s.prediction.edges) / 1.5, rel=1e-3)


def test_a_line_has_the_textbook_band():
    x, y = np.array([1.0, 2, 3, 5]), np.array([2.1, 3.9, 6.2, 9.7])
    channel = {"kind": "gaussian", "data": {"columns": {"x": x.tolist(), "y": y.tolist()}}, "measured": "y"}
    (points,) = pictures(channel | {"model": "a + b * x", "sigma": 0.2}, {"a": 0, "b": 1})
    grid, line = points.model.x, np.polynomial.Polynomial.fit(x, y, 1)
    assert points.model.y == pytest.approx(line(grid))
    assert points.model.error == pytest.approx(0.2 * np.sqrt((1 + (grid - x.mean()) ** 2 / x.var()) / 4))
    assert points.residuals == pytest.approx((y - line(x)) / 0.2, abs=1e-5)


def test_a_model_of_two_columns_is_shown_row_by_row():
    columns = {"u": [1, 0, 1], "v": [0, 1, 1], "y": [1, 2, 3]}
    channel = {"kind": "gaussian", "data": {"columns": columns}, "measured": "y", "model": "a * u + b * v", "sigma": 1}
    (points,) = pictures(channel, {"a": 0, "b": 0})
    assert points.column is None
    assert points.model.y == pytest.approx([1, 2, 3])


def test_fractions_have_exact_binomial_intervals():
    channel = {"kind": "binomial", "data": {"columns": {"k": [0, 3, 10], "n": [10, 10, 10]}}}
    (points,) = pictures(channel | {"passed": "k", "trials": "n", "model": "p"}, {"p": 0.5})
    exact = [stats.binomtest(k, 10).proportion_ci(0.682689492) for k in (0, 3, 10)]
    assert points.y + points.y_errors * [[-1], [1]] == pytest.approx(np.transpose(exact), abs=1e-6)


def test_counts_have_poisson_intervals_and_pulls():
    # Gehrels, Astrophys. J. 303 (1986) 336, tables 1 and 2.
    assert count_errors(np.array([0.0, 1.0])) == pytest.approx(np.array([[0, 1 - 0.173], [1.841, 2.300]]), abs=1e-3)
    assert count_pulls(np.array([0.0, 5.0]), np.array([2.0, 5.0])) == pytest.approx([-2, 0])
    assert count_pulls(np.array([9.0]), np.array([5.0]), np.array([16.0])) == pytest.approx([1])


def test_a_picture_that_no_figure_draws_is_an_error(monkeypatch):
    monkeypatch.setattr(CountingKind, "pictures", lambda kind, *_: [SimpleNamespace(channel=kind.channel, counts=[5])])
    channel = {"kind": "counting", "data": 5, "signal": {"s": {"yield": "n"}}}
    fit = likespec.load({"likespec": 1, "parameters": {"n": 4}, "channels": {"c": channel}}).fit()
    with pytest.raises(TypeError, match="of the channel 'c'"):
        list(channel_figures(fit.origin))


def test_the_asymptotic_distributions_are_those_of_a_normal_measurement():
    sigma, thresholds = 0.5, np.array([0.5, 3, 6, 10])
    for name, mean in (("signal and background", 1), ("background", 0)):
        best = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000, mean, sigma)
        q = np.where(best > 1, 0, (1 - best) ** 2 - np.minimum(best, 0) ** 2) / sigma**2
        assert exclusion_cdfs(sigma**-2)[name](thresholds) == pytest.approx(
            (q[:, None] <= thresholds).mean(0), abs=1e-3
        )


@pytest.mark.parametrize(("weight", "blind"), [(3, False), (3, True), (1, False)])
def test_asimov_events_are_drawn_with_the_errors_of_their_weights(weight, blind):
    channel = peak(blind=blind, data={"columns": {"x": EVENTS.tolist()}, "weight": weight})
    options = {"data": {"asimov": {}}}
    (stack,) = pictures(channel, {"n": 900, "m": 5}, options, observables={"x": {"range": [0, 10]}})
    assert stack.variances is None if weight == 1 else stack.variances == pytest.approx(3 * stack.counts)
