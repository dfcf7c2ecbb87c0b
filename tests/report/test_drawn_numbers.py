"""The numbers in the artists of figures for a paper, against closed forms."""

import itertools

import numpy as np
import pytest
from matplotlib.colors import to_hex
from scipy import stats

import likespec
from likespec.report.figures.canvas import styled

pytestmark = pytest.mark.core

COUNTS, TEMPLATE, EDGES = np.array([30, 50, 120]), np.array([20, 30, 50]), [0, 1, 2, 4]


def analysis(channels, **rest):
    return likespec.load({"likespec": 1, "parameters": {"mu": 1}, "channels": channels} | rest)


def measured(value, model="mu", sigma=1):
    return {"kind": "gaussian", "measured": [value], "sigma": sigma, "model": model}


def scaled(**plots):
    """A free factor takes up the total, so mu = 2, and the model after the fit is known to 1/√200."""
    top = {"template": TEMPLATE, "scale": "mu", "systematics": {"lumi": "10%"}}
    fitted = {"kind": "binned", "observable": "x", "bins": EDGES, "data": COUNTS, "background": {"top": top}}
    other = {"fakes": {"template": [4, 6]}, "top": {"template": [1, 2], "scale": "mu"}}
    check = {"kind": "binned", "validation": True, "data": [7, 8], "background": other}
    observables = {"x": {"range": [0, 4], "unit": "GeV"}}
    rest = {"observables": observables, "nuisances": {"lumi": "normal"}, "plots": {"lower": "ratio"} | plots}
    return analysis({"fitted": fitted, "check": check}, **rest).fit().plot()


@pytest.fixture(scope="module")
def figures():
    return scaled(experiment="A$B$", status="Internal", lumi=140, energy=13.6)


def points(axes):
    """The places of the last points with error bars, and the two ends of each of their last bars."""
    line, _, bars = axes.containers[-1]
    return np.array(line.get_data(), dtype=float), np.array(bars[-1].get_segments())


def band(axes, places):
    """The bottom and the top of the hatched band at these places, which are inside its steps."""
    (hatched,) = (fill for fill in axes.collections if fill.get_hatch())
    sides = list(itertools.pairwise(hatched.get_paths()[0].vertices))
    return np.array([sorted(a[1] for a, b in sides if (a[0] - x) * (b[0] - x) < 0) for x in places]).T


def keys(plot):
    legend = plot.axes[0].get_legend()
    return {text.get_text(): key for text, key in zip(legend.get_texts(), legend.legend_handles, strict=True)}


def rows(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


@pytest.mark.parametrize(
    ("name", "stage", "mu", "spread"),
    [("channel-fitted", "Post-fit", 2, 200**-0.5), ("channel-fitted-prefit", "Pre-fit", 1, np.log(1.1))],
)
def test_a_channel_has_densities_above_and_ratios_below(figures, name, stage, mu, spread):
    upper, lower = figures[name].axes
    model, widths, sides = mu * TEMPLATE, np.diff(EDGES), np.array([[1 - spread], [1 + spread]])
    (x, heights), _ = points(upper)
    assert heights == pytest.approx(COUNTS / widths)
    assert band(upper, x) == pytest.approx(sides * model / widths, rel=1e-3)
    assert band(lower, x) == pytest.approx(sides * np.ones(3), rel=1e-3)
    (_, ratios), bars = points(lower)
    garwood = stats.gamma.ppf(stats.norm.cdf([-1, 1]), COUNTS[:, None] + [0, 1])
    assert ratios == pytest.approx(COUNTS / model, rel=1e-4)
    assert bars[..., 1] == pytest.approx(garwood / model[:, None], rel=1e-4)
    assert (upper.get_ylabel(), upper.texts[-1].get_text()) == ("Events / GeV", stage)


def test_the_difference_panel_takes_the_background_away():
    (_, excess), _ = points(scaled(lower="difference")["channel-fitted"].axes[1])
    assert excess == pytest.approx((COUNTS - 2 * TEMPLATE) / np.diff(EDGES), abs=1e-2)


def test_the_summary_has_each_total_with_its_correlated_error(figures):
    upper, lower = figures["summary"].axes
    (x, totals), _ = points(upper)
    errors = np.array([200**0.5, 6 * np.hypot(200**-0.5, np.log(1.1))])
    assert totals.tolist() == [200, 15]
    assert band(upper, x) == pytest.approx(np.add([200, 16], [-errors, errors]), rel=1e-3)
    assert [label.get_text() for label in lower.get_xticklabels()] == ["fitted", "check (validation)"]


def test_a_component_has_one_colour(figures):
    stacked = [keys(plot) for name, plot in figures.items() if name.startswith(("channel", "summary"))]
    top, fakes = ({to_hex(k[name].get_facecolor()) for k in stacked if name in k} for name in ("top", "fakes"))
    assert (len(stacked), len(top), len(fakes), top & fakes) == (6, 1, 1, set())


def test_regions_do_not_take_the_label_of_one_channel_for_another():
    def legend(*labels):
        parts = ({"yield": "5 * mu"} | ({"label": label} if label else {}) for label in labels)
        channels = {f"r{i}": {"kind": "counting", "data": 5, "background": {"b": b}} for i, b in enumerate(parts)}
        return list(keys(analysis(channels, plots={"prefit": False}).fit().plot()["regions"]))[-1]

    assert (legend("Top", "Z + jets"), legend(None, "Top")) == ("b", "Top")


def test_every_figure_has_the_banner_as_text(figures):
    for plot in figures.values():
        texts = [text.get_text() for text in plot.texts]
        assert texts == [r"A\$B\$", "Internal", r"$\sqrt{s}$ = 13.6 TeV, 140 fb$^{-1}$"]


def test_a_systematic_is_drawn_before_and_after_its_steps():
    nominal, up, down = np.array([[100.0] * 6, [103, 99, 108, 104, 115, 112], [99, 98, 97, 93, 94, 88]])

    def drawn(**steps):
        jes = {"shape": {"up": up, "down": down}} | steps
        b = {"template": nominal, "errors": [3] * 6, "scale": "mu", "systematics": {"jes": jes}}
        channels = {"c": {"kind": "binned", "data": nominal, "background": {"b": b}}}
        model = analysis(channels, nuisances={"jes": "normal"}, plots={"systematics": True}, inferences={})
        return model, model.run().plot()

    model, found = drawn(smooth=True)
    upper, lower = found["systematic-jes-c-b"].axes
    sides = np.array([model.expected("c", {"jes": at}) for at in (0, 1, -1)])
    assert np.array([steps.get_data().values for steps in upper.patches]) == pytest.approx(sides)
    assert np.array([steps.get_data().values for steps in lower.patches]) == pytest.approx(sides[1:] - 100)
    assert np.array([line.get_ydata() for line in lower.lines[:2]]) == pytest.approx(np.array([up, down]) - 100)
    assert np.abs(np.diff(sides[1], 2)).sum() < np.abs(np.diff(up, 2)).sum() / 2
    assert band(lower, [2]).ravel() == pytest.approx([-3, 3])
    changes = [bars[0].get_width() for bars in drawn()[1]["systematics-c"].axes[0].containers]
    assert changes == pytest.approx([up.mean() - 100, down.mean() - 100])


def test_pages_of_pulls_have_every_nuisance_in_order():
    """A measurement y ± 1 of a unit normal gives y/2 ± 1/√2."""
    channels = {f"c{i}": measured(i / 10, f"n{i}") for i in range(35)} | {"poi": measured(1)}
    found = analysis(channels, nuisances={f"n{i}": "normal" for i in range(35)})
    copy = found.fit().figures_from(None)  # without its 36 channels
    pages = [copy[name].axes[0] for name in ("pulls", "pulls-2")]
    assert [name for axes in pages for name in rows(axes)] == [f"n{i}" for i in range(34, -1, -1)]
    ends = np.concatenate([points(axes)[1][..., 0] for axes in pages])
    assert ends == pytest.approx(np.arange(34, -1, -1)[:, None] / 20 + np.array([-1, 1]) / 2**0.5, abs=1e-4)


def test_tiles_hold_every_notable_correlation():
    size = 26
    matrix = 0.6 ** np.abs(np.subtract.outer(range(size), range(size)))
    channel = {"kind": "gaussian", "measured": np.zeros(size), "covariance": matrix, "model": "v"}
    found = analysis({"c": channel}, parameters={"v": {"value": 0, "size": size}}).information().plot()
    shown = np.zeros((size, size), dtype=bool)
    for axes in (plot.axes[0] for plot in found.values()):
        labels = axes.get_yticklabels(), axes.get_xticklabels()
        cells = np.ix_(*([int(label.get_text()[2:-1]) for label in side] for side in labels))
        assert axes.collections[0].get_array().data == pytest.approx(matrix[cells], abs=1e-6)
        shown[cells] = True
    assert len(found) > 2
    assert (shown | shown.T)[matrix >= 0.1].all()


def test_the_local_p_value_along_a_sweep():
    swept = analysis({"c": measured(3, "mu * m", "m")}, sweep={"m": [3, 1, 2]})
    observed, expected = swept.significance(method="asymptotic").plot()["local-p"].axes[0].lines[:2]
    assert observed.get_xdata().tolist() == [1, 2, 3]
    assert observed.get_ydata() == pytest.approx(stats.norm.sf([3, 1.5, 1]), rel=1e-4)
    assert expected.get_ydata() == pytest.approx(stats.norm.sf(1), rel=1e-4)


def test_the_local_p_value_along_a_search():
    """With unit errors, the significance is the part of the data along the signal's shape."""
    y = 3 * np.exp(-(((x := np.arange(9.0)) - 3) ** 2) / 4)
    channel = measured(0, "mu * exp(-(x - m)**2 / 4)") | {"data": {"columns": {"x": x, "y": y}}, "measured": "y"}
    model = analysis({"c": channel}, poi="mu", parameters={"mu": 1, "m": 4})
    found = model.significance(search={"over": "m", "range": [1, 7]}, method="asymptotic")
    m, p = found.plot()["local-p"].axes[0].lines[0].get_data()
    shapes = np.exp(-((x - m[:, None]) ** 2) / 4)
    assert p == pytest.approx(stats.norm.sf(shapes @ y / np.linalg.norm(shapes, axis=1)), rel=1e-4)


def test_a_forest_has_values_and_errors():
    channels = {
        name: {"kind": "counting", "data": n, "signal": {"s": {"yield": f"10 * {name}"}}}
        for name, n in [("a", 100), ("b", 4)]
    }
    axes = analysis(channels, parameters={"a": 1, "b": 1}).fit().plot()["forest"].axes[0]
    assert rows(axes) == ["a", "b"]
    assert points(axes)[1][..., 0] == pytest.approx(np.array([[9, 11], [0.2, 0.6]]), rel=1e-3)
    assert [text.get_text() for text in axes.texts] == ["10.0 ± 1.0", "0.40 ± 0.20"]


def test_a_spectrum_is_the_inverted_response_for_each_width():
    response, counts, start = np.array([[0.8, 0.1], [0.2, 0.7]]), np.array([90, 160]), np.array([80, 250])
    channel = {"kind": "binned", "data": counts, "signal": {"s": {"template": "xs", "response": response}}}
    plots = {"spectra": {"xs": {"edges": [0, 2, 10], "per_width": True}}}
    found = analysis({"c": channel}, parameters={"xs": {"value": start}}, plots=plots).fit().plot()
    inverse = np.linalg.inv(response)
    ends = (inverse @ counts)[:, None] + np.sqrt(inverse**2 @ counts)[:, None] * [-1, 1]
    upper, lower = found["spectrum-xs"].axes
    assert points(upper)[1][..., 1] == pytest.approx(ends / [[2], [8]], rel=1e-3)
    assert points(lower)[1][..., 1] == pytest.approx(ends / start[:, None], rel=1e-3)
    assert upper.patches[0].get_data().values == pytest.approx(start / [2, 8])


def test_an_envelope_is_the_lowest_of_the_choices():
    """The second choice moves the best mu from 0 to 1, at a cost of 1/4 from the other channel."""
    channels = {"c": measured(0, "mu - pick"), "d": measured(0, "pick", 2)}
    model = analysis(channels, poi="mu", parameters={"mu": 0, "pick": {"choices": [0, 1], "penalty": 0}})
    envelope, *_, first, second = model.scan(range=[-2, 3], points=6).plot()["envelope-pick"].axes[0].lines
    mu = envelope.get_xdata()
    curves = np.array([mu**2, (mu - 1) ** 2 + 0.25])
    assert np.array([first.get_ydata(), second.get_ydata()]) == pytest.approx(curves, abs=1e-5)
    assert envelope.get_ydata() == pytest.approx(curves.min(axis=0), abs=1e-5)


def test_compared_hypotheses_have_their_normal_distributions():
    """Between means of 0 and 2, the statistic is 4y − 4."""
    found = analysis({"c": measured(1.5)}).compare(h0={"mu": 0}, h1={"mu": 2}, method="toys", toys=4000, seed=1)
    axes = found.plot()["statistic"].axes[0]
    histograms = {to_hex(steps.get_edgecolor()): steps.get_data() for steps in axes.patches}
    named = [(name, histograms.get(to_hex(key.get_color()))) for name, key in keys(axes.figure).items()]
    for hypothesis, mean in (("0", -4), ("1", 4)):
        ((shares, edges, _),) = (steps for name, steps in named if steps and hypothesis in name)
        assert np.cumsum(shares)[:-1] == pytest.approx(stats.norm.cdf(edges[1:-1], mean, 4), abs=0.03)
    assert axes.lines[-2].get_xdata() == pytest.approx([2, 2])


def test_the_power_is_that_of_a_normal_test():
    curve, corner = (
        analysis({"c": measured(0, sigma=2)}).power(z=3, power=0.9, method="asymptotic").plot()["power"].axes[0].lines
    )
    assert curve.get_ydata() == pytest.approx(stats.norm.cdf(curve.get_xdata() / 2 - 3), abs=1e-5)
    assert corner.get_xydata()[1] == pytest.approx([2 * (3 + stats.norm.ppf(0.9)), 0.9], rel=1e-4)


@pytest.mark.parametrize(("value", "sigma"), [(5e-45, 1e-45), (1.16592059e-3, 2.2e-10)])
def test_tiny_and_precise_numbers_stay_legible(value, sigma):
    channels = {name: measured(value, name, sigma) for name in ("a", "b")}
    found = analysis(channels, parameters={"a": value, "b": value}).contour(pois=["a", "b"], method="asymptotic")
    (axes,) = (plot := found.plot()["contour"]).axes
    with styled():
        plot.draw_without_rendering()
        low, high = axes.get_xlim()
        ticks = [label for label in axes.get_xticklabels() if low <= label.get_position()[0] <= high]
        texts = [*ticks, axes.xaxis.label, *(a.offsetText for a in (axes.xaxis, axes.yaxis) if a.offsetText.get_text())]
        boxes = [artist.get_window_extent() for artist in (*texts, axes.get_legend())]
    assert len(ticks) > 1
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


@pytest.mark.parametrize("label", [r"'$\frac{a$'", r"'$\nosuch$'", r'"$\beta$"'])
def test_bad_mathtext_is_an_error_at_its_place(tmp_path, label):
    lines = ["likespec: 1", "parameters:", f"  mu: {{value: 1, label: {label}}}", "channels:"]
    (path := tmp_path / "spec.yaml").write_text(
        "\n".join([*lines, "  c: {kind: gaussian, measured: [1], sigma: 1, model: mu}"])
    )
    with pytest.raises(likespec.InputError, match=r"spec\.yaml:3:26: .*not valid mathtext"):
        likespec.load(path)
