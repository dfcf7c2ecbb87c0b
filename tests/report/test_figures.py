"""What figures show, and the files that they go to."""

import pickle

import matplotlib
import numpy as np
import pytest
from scipy import stats

import likespec
from likespec.problems import InputError
from likespec.report.figure_files import Figures
from likespec.report.figures.canvas import Plot

pytestmark = pytest.mark.core


def measurement(**rest):
    """One measurement of mu + shift, 0.5 ± 0.6, where the shift is known to 0.8."""
    channel = {"kind": "gaussian", "data": {"columns": {"y": [0.5]}}, "measured": "y", "sigma": 0.6}
    spec = {"likespec": 1, "poi": "mu", "parameters": {"mu": {"value": 1, "label": "Strength", "unit": "fb"}}}
    spec |= {"nuisances": {"shift": "normal"}, "channels": {"c": channel | {"model": "mu + 0.8 * shift"}}}
    return likespec.load(spec | rest)


def counts(channels, **rest):
    return likespec.load({"likespec": 1, "poi": "mu", "parameters": {"mu": 1}, "channels": channels} | rest)


def region(data=12, signal="3 * mu", **rest):
    return {
        "kind": "counting",
        "data": data,
        "signal": {"s": {"yield": signal}},
        "background": {"b": {"yield": 9}},
    } | rest


def legend_of(plot):
    return [text.get_text() for text in plot.axes[0].get_legend().get_texts()]


def test_the_curve_of_a_limit_is_cls():
    plot = measurement().limit(method="asymptotic").plot()["limit"]
    median, observed = plot.axes[0].lines[:2]
    mu = observed.get_xdata()
    assert median.get_ydata() == pytest.approx(2 * stats.norm.sf(mu), abs=1e-5)
    above = mu[mu > 0.5]
    assert observed.get_ydata()[mu > 0.5] == pytest.approx(stats.norm.sf(above - 0.5) / stats.norm.cdf(0.5), abs=1e-5)
    assert plot.axes[0].get_xlabel() == "Strength [fb]"


@pytest.mark.parametrize(
    ("kind", "options"), [("scan", {"values": [3, -2, 0, 1]}), ("interval", {"method": "asymptotic"})]
)
def test_a_profile_is_the_parabola(kind, options):
    mu, delta = measurement().infer(kind, **options).plot()[kind].axes[0].lines[0].get_data()
    assert delta == pytest.approx((mu - 0.5) ** 2, abs=1e-5)


def test_the_bars_of_impacts_are_signed():
    bars = measurement().impacts().plot()["impacts"].axes[0].containers
    assert [bar[0].get_width() for bar in bars] == pytest.approx([-0.8, 0.8, -0.8, 0.8], abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "options", "names"),
    [
        ("fit", {}, ["channel-c", "pulls", "correlations"]),
        ("contour", {"pois": ["mu", "shift"], "method": "asymptotic"}, ["contour"]),
        ("breakdown", {}, ["breakdown"]),
        ("information", {}, ["correlations"]),
        ("cls", {"method": "toys", "toys": 200}, ["toys"]),
        ("significance", {"method": "toys", "toys": 200}, ["toys"]),
        ("significance", {"method": "asymptotic"}, []),
        ("ensemble", {"toys": 100}, ["values", "pulls", "statistic"]),
    ],
)
def test_each_kind_has_its_figures(kind, options, names):
    figures = measurement().infer(kind, **options).plot()
    assert (list(figures), figures.notes) == (names, [])


def test_a_sweep_is_drawn_in_the_order_of_its_coordinate():
    sweep = counts({"c": region(signal="size * mu")}, sweep={"size": [4, 1, 2]})
    axes = sweep.fit().plot()["sweep"].axes[0]
    assert axes.get_xlabel() == "size"
    assert np.array(axes.lines[0].get_data(), dtype=float) == pytest.approx(np.array([[1, 2, 4], [3, 1.5, 0.75]]), 1e-4)
    assert "Expected ± 2σ" in legend_of(sweep.limit(method="asymptotic").plot()["sweep"])


def test_a_plane_has_an_exclusion_contour():
    sweep = counts({"c": region(signal="a * b * mu")}, sweep={"a": [1, 3, 6], "b": [1, 5]})
    assert "Observed 95% CL" in legend_of(sweep.cls(method="asymptotic").plot()["sweep"])


def test_a_large_model_stays_legible():
    background = {
        f"b{i}": {"yield": 20 - i, "systematics": {f"n{j}": "2%" for j in range(i, 40, 15)}} for i in range(15)
    }
    channels = {f"r{i}": region(190 + i, background=background) for i in range(12)}
    figures = counts(channels, nuisances={f"n{j}": "normal" for j in range(40)}).fit().plot()
    assert list(figures) == ["regions-prefit", "regions", "pulls", "pulls-2", "correlations"]
    assert legend_of(figures["regions"]) == ["Data", "Model ± 1σ", "s", *(f"b{i}" for i in range(7)), "Other"]
    colours = [tuple(key.get_facecolor()) for key in figures["regions"].axes[0].get_legend().legend_handles[2:]]
    assert len(set(colours)) == 9
    assert len(figures["pulls"].axes[0].get_yticks()) == 30
    assert figures["correlations"].axes[0].get_yticklabels()[0].get_text() == "mu"


def test_blind_regions_are_kept_apart_and_labelled():
    figures = counts({"open": region(), "closed": region(blind=True)}).fit().plot()
    assert [legend_of(plot)[0] for plot in figures.values()] == ["Data", "Data", "Asimov data", "Asimov data"]


def test_a_figure_says_that_its_data_are_not_observed():
    analysis = counts({"open": region(), "closed": region(blind=True)})
    for options, stamp in (
        ({}, "Blind analysis: Asimov data stand in"),
        ({"data": {"asimov": {"mu": 0}}}, "Asimov data"),
        ({"channels": ["open"]}, ""),
    ):
        assert analysis.limit(method="asymptotic", **options).plot()["limit"].get_suptitle() == stamp


@pytest.mark.filterwarnings("error")
def test_labels_stay_text():
    background = {"b": {"yield": 9, "label": r"\$\frac{$ <b> 質量"}, "_hidden": {"yield": 1}, "$x^{$": {"yield": 1}}
    drawn = counts({"c": region(background=background)}).fit().plot()["regions"].rendered("svg").decode()
    assert r">$\frac{$ &lt;b&gt; 質量<" in drawn
    assert ">_hidden<" in drawn
    assert ">$x^{$<" in drawn


def test_drawing_leaves_matplotlib_as_it_was():
    from matplotlib import pyplot

    with matplotlib.rc_context({"text.usetex": True, "font.size": 3}):
        before = matplotlib.rcParams.copy()
        assert measurement().breakdown().plot()["breakdown"].rendered("png").startswith(b"\x89PNG")
        assert dict.items(matplotlib.rcParams) == dict.items(before)
    assert pyplot.get_fignums() == []


def test_a_pickled_result_leaves_its_model_behind():
    fit = measurement().fit()
    copy = pickle.loads(pickle.dumps(fit))
    assert (copy.origin, copy.parameters) == (None, fit.parameters)
    figures = copy.plot()
    assert list(figures) == ["pulls", "correlations"]
    assert "no longer has its model" in figures.notes[0]


def test_names_neither_leave_the_folder_nor_collide(tmp_path):
    figures, names = Figures(), ["../../a", "/a", "A", "a-2", "a\\..\0", "質" * 300, "質" * 301, "é", "e\u0301"]
    for name in names:
        figures.add(name, Plot("", (1, 1)))
    paths = figures.save(tmp_path / "plots", "png")
    assert len({path.name.casefold() for path in paths}) == len(names)
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == set(paths)
    assert {path.parent for path in paths} == {tmp_path / "plots"}


def test_no_figure_is_written_if_one_would_replace_an_input(tmp_path):
    figures, source = Figures(), tmp_path / "second.pdf"
    for name in ("first", "second"):
        figures.add(name, Plot(""))
    source.write_text("data")
    with pytest.raises(InputError, match="is an input"):
        figures.save(tmp_path, inputs=[source])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["data"]
