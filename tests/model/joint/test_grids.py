"""Histograms and binned channels in several observables."""

import numpy as np
import pytest
import uproot
from scipy import integrate, stats

from finite_differences import assert_derivatives
from likespec.fit.search.landscape import landscape_of
from likespec.problems import InputError
from small_specs import one_channel

OBSERVABLES = {"x": {"range": [0, 2]}, "y": {"range": [0, 3]}, "z": {"range": [0, 1]}, "tag": {"values": [-1, 1]}}
EDGES = {"x": [0, 0.5, 2], "y": [0, 1, 1.5, 3], "z": [0, 0.5, 1]}
RANDOM = np.random.default_rng(8)
EVENTS = dict(zip("xyz", RANDOM.random((3, 200)) * [[2], [3], [1]], strict=True))
SIMULATED = dict(zip("xyzw", RANDOM.random((4, 900)) ** 1.5 * [[2], [3], [1], [1]], strict=True))


def counted(events, names, weights=None):
    return np.histogramdd([events[name] for name in names], [EDGES[name] for name in names], weights=weights)[0]


def channel_of(kind, names, components, parameters, nuisances=None, **more):
    channel = {"kind": kind, "observable": list(names), "data": {"columns": EVENTS}, "background": components, **more}
    return one_channel(channel, parameters, observables=OBSERVABLES, nuisances=nuisances or {})


def written(form, names, folder):
    contents = counted(SIMULATED, names, SIMULATED["w"])
    if form == "root":
        with uproot.recreate(folder / "h.root") as file:
            file["h"] = (contents, *(np.array(EDGES[name], dtype=float) for name in names))
        return contents, {"file": str(folder / "h.root"), "name": "h"}
    np.save(folder / "h.npy", contents)
    sources = {"array": {"file": str(folder / "h.npy")}, "events": {"columns": SIMULATED, "weight": "w"}}
    return contents, sources.get(form, (contents if form == "nested" else contents.ravel()).tolist())


@pytest.mark.parametrize("names", ["yx", "xyz"])
@pytest.mark.parametrize("form", ["nested", "flat", "root", "array", "events"])
def test_every_form_of_contents(form, names, tmp_path):
    contents, source = written(form, names, tmp_path)
    edges, counts = [EDGES[name] for name in names], counted(EVENTS, names)
    shape = {"histogram": {"contents": source} | ({} if form == "root" else {"edges": edges})}
    unbinned = channel_of("unbinned", names, {"b": {"yield": "n", "shape": shape}}, {"n": 200}).likelihood()
    volumes = np.prod(np.meshgrid(*map(np.diff, edges), indexing="ij"), axis=0)
    expected = 200 - (counts * np.log(200 * contents / contents.sum() / volumes)).sum()
    assert unbinned.value(unbinned.parameters.start, unbinned.observed) == pytest.approx(expected)

    bins = {} if form == "root" else {"bins": edges}
    best = channel_of("binned", names, {"b": {"template": source, "scale": "k"}}, {"k": 1}, **bins).fit()
    assert best.nll == pytest.approx(-stats.poisson.logpmf(counts, contents * 200 / contents.sum()).sum())


@pytest.mark.parametrize("names", ["y", "xy"])
@pytest.mark.parametrize("interpolation", ["code0", "code2", "code4p"])
def test_shape_systematics_act_as_on_templates(names, interpolation):
    contents, edges = counted(SIMULATED, names) / 4, [EDGES[name] for name in names]
    up, down = (contents * np.random.default_rng(seed).uniform(0.8, 1.3, contents.shape) for seed in (1, 2))
    systematics = {
        "a": {"shape": {"up": up.tolist(), "down": down.tolist()}, "interpolation": interpolation, "norm": "5%"},
        "v": {"shape": {"up": [up.ravel().tolist(), down.ravel().tolist()]}},
    }
    edges = edges if len(names) > 1 else edges[0]
    shaped = {"yield": f"k * {contents.sum()}", "shape": {"histogram": {"contents": contents.tolist(), "edges": edges}}}
    nuisances = {"a": "normal", "v": {"normal": {"mean": 0, "sigma": 1}, "size": 2}}
    template = {"template": contents.tolist(), "scale": "k", "systematics": systematics}
    events = channel_of(
        "unbinned", names, {"b": shaped | {"systematics": systematics}}, {"k": 1}, nuisances
    ).likelihood()
    bins = channel_of("binned", names, {"b": template}, {"k": 1}, nuisances, bins=edges).likelihood()
    points = [np.array(point) for point in ([1.0, 0, 0, 0], [0.9, 0.6, -0.3, 1.2], [1.2, -1.4, 0.5, 0.1])]
    gaps = [events.value(point, events.observed) - bins.value(point, bins.observed) for point in points]
    assert np.ptp(gaps) < 1e-9
    assert_derivatives(events, points[1])


@pytest.mark.parametrize(
    ("shape", "pdf"),
    [
        ({"formula": "1 + a * x * y**2"}, lambda y, x: 1 + 0.7 * x * y * y),
        ({"formula": "1 / (a + (x - y)**2)", "efficiency": "1 + x"}, lambda y, x: (1 + x) / (0.7 + (x - y) ** 2)),
        (
            {"product": {"x": "uniform", "y": {"exponential": {"slope": "-a * x - 1"}, "given": ["x"]}}},
            lambda y, x: stats.expon.pdf(y * (0.7 * x + 1)) * (0.7 * x + 1) / -np.expm1(-3 * (0.7 * x + 1)),
        ),
        (
            {"histogram": {"contents": [[1, 2], [3, 5]]}, "efficiency": "a + y"},
            lambda y, x: [[1, 2], [3, 5]][int(x > 1)][int(y > 1.5)] * (0.7 + y),
        ),
    ],
)
def test_shapes_are_integrated_over_cells(shape, pdf):
    analysis = channel_of("binned", "xy", {"b": {"yield": 50, "shape": shape}}, {"a": 0.7}, bins=[[0, 0.5, 2], 2])
    cells = [(a, b, c, c + 1.5) for a, b in ((0, 0.5), (0.5, 1), (1, 2)) for c in (0, 1.5)]
    areas = np.array([integrate.dblquad(pdf, *cell)[0] for cell in cells])
    areas, likelihood = np.append(areas[:2], areas[2:4] + areas[4:]), analysis.likelihood()
    expected = likelihood.terms[0].expected_counts(likelihood.parameters.start)["sample"]
    np.testing.assert_allclose(expected, 50 * areas / areas.sum(), rtol=1e-8)
    assert_derivatives(likelihood, [0.8])


def test_an_efficiency_in_bins_of_one_observable():
    shape = {"exponential": {"slope": "a"}, "efficiency": "exp(-y)"}
    likelihood = channel_of("binned", "y", {"b": {"yield": 1, "shape": shape}}, {"a": 0.5}, bins=3).likelihood()
    expected = likelihood.terms[0].expected_counts(likelihood.parameters.start)["sample"]
    np.testing.assert_allclose(expected, np.diff(stats.truncexpon.cdf([0, 1, 2, 3], 1.5, scale=2)))


def test_a_histogram_in_a_discrete_observable():
    shape = {"histogram": {"contents": [[1, 3], [2, 4]]}}
    events = {"data": [[0.2, -1], [1.7, 1], [0.4, 0]]}
    likelihood = channel_of(
        "unbinned", ["x", "tag"], {"b": {"yield": "n", "shape": shape}}, {"n": 1}, **events
    ).likelihood()
    assert likelihood.value(np.ones(1), likelihood.observed) == pytest.approx(1 - np.log(0.1 * 0.4))
    assert "1 events outside" in likelihood.terms[0].notes[0]


def test_nuisances_of_a_histogram_are_not_scanned():
    sides = {"up": [[1, 3], [2, 5]], "down": [[2, 3], [2, 4]]}
    component = {
        "yield": 200,
        "shape": {"histogram": {"contents": [[1, 3], [2, 4]]}},
        "systematics": {"a": {"shape": sides}},
    }
    landscape = landscape_of(channel_of("unbinned", "xy", {"b": component}, {}, {"a": "normal"}).likelihood())
    assert landscape.interpolated.all() and not landscape.suspects.any()


def test_a_root_histogram_must_have_the_channels_axes(tmp_path):
    source = written("root", "xy", tmp_path)[1]
    for data, bins, message in (
        (source | {"weight": 1}, [3, 2], "has 2 × 3 bins"),
        (source, [2, 3], "has an edge at 0.5"),
    ):
        with pytest.raises(InputError, match=message):
            channel_of("binned", "xy", {"b": {"template": [1] * 6, "scale": "k"}}, {"k": 1}, bins=bins, data=data)


def test_conditional_factor_in_cells():
    conditional = {"x": {"normal": {"mean": 1, "sigma": "s * (1 + y)"}, "given": ["y"]}, "y": "uniform"}
    plain = {"x": {"formula": "exp(-s * x**3)"}, "y": "uniform"}
    shape = {"sum": [{"fraction": 0.5, "product": conditional}, {"product": plain}]}
    analysis = channel_of(
        "binned", "xy", {"b": {"yield": 1, "shape": shape}}, {"s": 0.4}, bins=[EDGES["x"], EDGES["y"]]
    )

    def density(y, x):
        peak = stats.norm(1, 0.4 * (1 + y))
        return (peak.pdf(x) / (1 - 2 * peak.cdf(0)) + np.exp(-0.4 * x**3) / area) / 6

    area = integrate.quad(lambda x: np.exp(-0.4 * x**3), 0, 2)[0]
    first = analysis.fit(fix={"s": 0.4}).channels["sample"].after.expected[0]
    assert first == pytest.approx(integrate.dblquad(density, 0, 0.5, 0, 1)[0], rel=1e-7)


def test_shape_systematic_moves_events_out_of_the_range():
    shape = {"histogram": {"contents": [10, 30, 60], "edges": [0, 1, 3, 4]}}
    component = {"yield": 50, "shape": shape, "systematics": {"shift": {"shape": {"up": [5, 20, 75]}}}}
    analysis = channel_of("unbinned", "x", {"b": component}, {}, {"shift": "normal"})
    after = analysis.fit(fix={"shift": 1}).yields["sample"]["b"].postfit.value
    assert after == pytest.approx(50 * (5 + 20 / 2) / (10 + 30 / 2))
