"""Discrete parameters, against likelihoods that are written out here."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq, minimize
from scipy.special import xlogy
from scipy.stats import chi2, norm

import likespec
from likespec.export.hs3.document import to_hs3
from likespec.fit.minimize import minimize as lowest
from likespec.review.comparison import changes_between
from likespec.review.explanation import explain
from likespec.stats.study import Setting

EDGES = np.linspace(1, 3, 13)
PEAK = np.diff(norm.cdf(EDGES, 1.9, 0.15)) / np.ptp(norm.cdf(EDGES, 1.9, 0.15))
STARTS = {"falling": [-0.8], "power": [-1.5], "curved": [-0.7, 0.1]}
SHAPES = {
    "falling": {"exponential": {"slope": "a"}},
    "power": {"power_law": {"index": "b"}},
    "curved": {"chebyshev": {"coefficients": ["c1", "c2"]}},
}
COUNTS = np.array([333, 268, 251, 204, 203, 199, 160, 121, 96, 98, 79, 76])


def shares(family, values):
    t = EDGES - 2
    primitive = {
        "falling": lambda a: np.exp(a * EDGES),
        "power": lambda b: EDGES ** (b + 1),
        "curved": lambda c1, c2: t + c1 * t**2 / 2 + c2 * (2 * t**3 / 3 - t),
    }[family](*values)
    return np.diff(primitive) / (primitive[-1] - primitive[0])


def fitted(family, counts=COUNTS, mu=None):
    """The deviance, the strength and the expected counts."""

    def rates(x):
        return 80 * (x[0] if mu is None else mu) * PEAK + 2000 * x[1] * shares(family, x[2:])

    def deviance(x):
        expected = np.abs(rates(x))
        return 2 * (expected - counts + xlogy(counts, counts / expected)).sum()

    best = minimize(deviance, [1, 1, *STARTS[family]], method="BFGS", jac="3-point")
    return best.fun, best.x[0], rates(best.x)


def envelope(counts=COUNTS, mu=None):
    return min((fitted(family, counts, mu)[0] + len(own), family) for family, own in STARTS.items())


def document(data=COUNTS, shape=None, kind="binned", **family):
    shape = shape or {"choose": {"by": "family", "among": SHAPES}}
    channel = {
        "kind": kind,
        "observable": "x",
        "data": np.asarray(data).tolist(),
        "signal": {"peak": {"yield": "80 * mu", "shape": {"normal": {"mean": 1.9, "sigma": 0.15}}}},
        "background": {"rest": {"yield": "n", "shape": shape}},
    } | ({"bins": 12} if kind == "binned" else {})
    free = {"mu": 1, "n": 2000, "a": -0.8, "b": -1.5, "c1": -0.7, "c2": 0.1}
    return {
        "likespec": 1,
        "poi": "mu",
        "observables": {"x": {"range": [1, 3]}},
        "parameters": free | {"family": {"choices": list(STARTS), **family}},
        "channels": {"spectrum": channel},
    }


@pytest.fixture(scope="module")
def search():
    return likespec.load(document())


def normal_model(model, measured, parameters, **more):
    channel = {"kind": "gaussian", "measured": measured, "model": model, "sigma": 1}
    return likespec.load({"likespec": 1, "parameters": parameters, "channels": {"rows": channel}, **more})


@pytest.mark.parametrize("penalty", [0, 1, 2.5])
def test_a_fit_takes_the_lowest_penalised_choice(penalty):
    best = likespec.load(document(penalty=penalty)).fit()
    depths = {family: fitted(family)[0] + penalty * len(own) for family, own in STARTS.items()}
    winner = min(depths, key=depths.get)
    assert best.choices["family"].value == winner
    assert best.choices["family"].delta == pytest.approx({f: d - depths[winner] for f, d in depths.items()}, abs=1e-4)
    assert (best.deviance, best.parameters["mu"].value) == pytest.approx(fitted(winner)[:2], abs=1e-4)


@pytest.mark.parametrize("kind", ["binned", "unbinned"])
@pytest.mark.parametrize("family", list(STARTS))
def test_a_held_choice_is_the_plain_model(kind, family):
    data = COUNTS if kind == "binned" else np.random.default_rng(1).triangular(1, 1, 3.5, 300).clip(1, 2.99)
    held = likespec.load(document(data, kind=kind)).fit(fix={"family": family})
    plain = likespec.load(document(data, SHAPES[family], kind)).fit()
    assert held.nll == pytest.approx(plain.nll, abs=1e-6)
    assert held.correlation.names == plain.correlation.names
    assert held.covariance().array == pytest.approx(plain.covariance().array, rel=1e-3)
    assert "family" not in held.parameters
    assert held.choices["family"].delta == {family: 0}


def test_an_interval_and_a_scan_follow_the_envelope(search):
    depth, family = envelope()
    centre = fitted(family)[1]
    ends = [brentq(lambda mu: envelope(mu=mu)[0] - depth - 1, centre, centre + side, xtol=1e-5) for side in (-2, 2)]
    interval = search.interval(method="asymptotic")
    assert [interval.lower, interval.upper] == pytest.approx(ends, abs=1e-3)
    assert len({envelope(mu=mu)[1] for mu in (0, 1, 2.5)}) > 1
    expected = [envelope(mu=mu)[0] - depth for mu in (0, 1, 2.5)]
    assert search.scan(values=[0, 1, 2.5]).delta == pytest.approx(expected, abs=1e-3)


def test_asimov_data_come_from_the_best_choice_and_are_fitted_with_all(search):
    for mu, tested in ((0, 1), (1, 0)):
        asimov = fitted(envelope(mu=mu)[1], mu=mu)[2]
        floor = min(fitted(f, asimov, max(fitted(f, asimov)[1], 0))[0] + len(own) for f, own in STARTS.items())
        root = np.sqrt(envelope(asimov, tested)[0] - floor)
        if tested:
            assert search.cls(method="asymptotic").expected[2] == pytest.approx(2 * norm.sf(root), rel=2e-3)
        else:
            assert search.significance(method="asymptotic").expected_z == pytest.approx(root, rel=1e-3)


def test_unused_parameters_take_no_degrees_of_freedom_and_have_no_impacts(search):
    own = STARTS[family := envelope()[1]]
    test = search.gof(method="asymptotic")
    assert (test.dof, test.statistic) == (12 - 2 - len(own), pytest.approx(fitted(family)[0], abs=1e-4))
    assert len(search.impacts().impacts) == len(search.information().names) - 1 == 1 + len(own)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(-3, 3), st.floats(-2, 2), st.floats(1.5, 4))
def test_an_interval_has_a_piece_for_each_choice_that_fits(first, second, offset):
    analysis = normal_model(
        [f"mu + {offset} * sign", "0.2 * sign"], [first, second], {"mu": 0, "sign": {"choices": [1, -1]}}
    )
    depths = {sign: (second - 0.2 * sign) ** 2 for sign in (-1, 1)}
    rooms = {sign: 1 - depth + min(depths.values()) for sign, depth in depths.items()}
    pieces = sorted(
        [first - offset * s - room**0.5, first - offset * s + room**0.5] for s, room in rooms.items() if room > 0
    )
    found = analysis.interval(method="asymptotic")
    assert np.ravel(found.pieces or [found.lower, found.upper]) == pytest.approx(np.ravel(pieces), abs=5e-3)


def test_a_definition_may_vary_with_a_choice():
    parameters, define = {"size": 5, "sign": {"choices": [1, -1]}}, {"signed": "sign * size"}
    analysis = normal_model(["size", "0.2 * sign"], [5, 0.5], parameters, define=define)
    room = (1 - 0.7**2 + 0.3**2) ** 0.5
    found = analysis.interval(poi="signed", method="asymptotic")
    assert np.ravel(found.pieces) == pytest.approx([-5 - room, -5 + room, 4, 6], abs=2e-3)


def test_toys_of_an_interval_are_drawn_and_fitted_with_the_choices():
    """Against Neyman's construction by hand. The best sign changes near the upper end."""
    analysis = normal_model(["mu + 0.6 * sign", "0.4 * sign"], [0, 0.3], {"mu": 0, "sign": {"choices": [1, -1]}})
    noise = np.random.default_rng(1).normal(size=(2, 200_000))

    def depths(x, y, mu):
        return np.array([(x - mu - 0.6 * s) ** 2 + (y - 0.4 * s) ** 2 for s in (1, -1)])

    def ratio(x, y, mu):
        return depths(x, y, mu).min(axis=0) - (np.abs(y) - 0.4) ** 2

    def excess(mu):
        sign = (1, -1)[depths(0, 0.3, mu).argmin()]
        return np.mean(ratio(mu + 0.6 * sign + noise[0], 0.4 * sign + noise[1], mu) < ratio(0, 0.3, mu)) - 0.6827

    found = analysis.interval(toys=20_000)
    assert found.method == "toys"
    assert found.lower == pytest.approx(brentq(excess, -3, -0.7), abs=4 * found.lower_error)
    assert found.upper == pytest.approx(brentq(excess, 0.7, 3), abs=4 * found.upper_error)


def test_auto_trusts_the_formulas_only_where_no_choice_competes(search):
    assert "hardly tell the choices" in search.significance(toys=100).notes[0]
    clear = normal_model(["mu + sign", "4 * sign"], [0, 4], {"mu": 0, "sign": {"choices": [1, -1]}}).interval()
    assert (clear.method, clear.lower, clear.upper) == ("asymptotic", pytest.approx(-2), pytest.approx(0, abs=1e-4))


def test_truth_is_drawn_and_fix_is_fitted():
    analysis = normal_model(["mu + 0.5 * sign", "0.5 * sign"], [0, 0], {"mu": 0, "sign": {"choices": [1, -1]}})
    wrong = analysis.ensemble(truth={"sign": -1}, fix={"sign": 1}, toys=4000)
    assert wrong.bias == pytest.approx(-1, abs=4 * wrong.bias_error)
    both = analysis.ensemble(truth={"sign": -1}, toys=4000)
    assert both.bias == pytest.approx(-norm.sf(0.5), abs=4 * both.bias_error)


def test_an_f_test_has_no_penalty_and_counts_the_added_parameters():
    x, y = np.arange(8.0), np.array([0.3, 1.9, 2.2, 2.4, 4.9, 6.1, 8.8, 9.9])
    model = [f"c[0] + (order > 0) * c[1] * {at} + where(order > 1, c[2] * {at**2}, 0)" for at in x]
    analysis = normal_model(model, y.tolist(), {"order": {"choices": [0, 1, 2]}, "c": [0, 0, 0]})
    squares = [np.polyfit(x, y, order, full=True)[1][0] for order in range(3)]
    for low, high in ((1, 2), (0, 2)):
        test = analysis.compare(h0={"order": low}, h1={"order": high})
        assert (test.method, test.dof) == ("asymptotic", high - low)
        assert test.p_value == pytest.approx(chi2.sf(squares[low] - squares[high], high - low), rel=1e-4)
    depths = np.array(squares) + range(3)
    assert list(analysis.fit().choices["order"].delta.values()) == pytest.approx(depths - depths.min(), abs=1e-6)


def test_functions_that_are_not_nested_are_compared_by_toys(search):
    test = search.compare(h0={"family": "falling"}, h1={"family": "curved"}, toys=200)
    assert (test.method, test.dof) == ("toys", None)
    assert test.statistic == pytest.approx(fitted("falling")[0] - fitted("curved")[0], abs=1e-4)


def test_each_choice_is_searched_for_other_minima():
    t = np.linspace(0, 6, 25)
    y = 4 * np.sin(-2.6 * t) + 0.3
    model = [f"4 * sin(sign * omega * {at})" for at in t]
    best = normal_model(
        model, y.tolist(), {"omega": {"value": 0.7, "min": 0.3, "max": 4}, "sign": {"choices": [1, -1]}}
    ).fit()
    assert (best.choices["sign"].value, best.parameters["omega"].value) == (-1, pytest.approx(2.6, abs=0.02))


def categories(shifts, measured, shared=()):
    """Category k measures mu + shift and shift / 2, where the shift is one of its choices."""
    parameters = {"mu": 0} | {f"shift{k}": {"choices": own} for k, own in enumerate(shifts)}
    rows = ((k, pair, [f"mu + shift{k}", f"shift{k} / 2", *shared]) for k, pair in enumerate(measured))
    channels = {
        f"part{k}": {"kind": "gaussian", "measured": [*y, *[0] * len(shared)], "model": m, "sigma": 1}
        for k, y, m in rows
    }
    return likespec.load({"likespec": 1, "poi": "mu", "parameters": parameters, "channels": channels})


def depths_of_all(shifts, measured):
    every = np.array(list(itertools.product(*shifts)))
    first, second = measured[..., None, :, 0] - every, measured[..., None, :, 1] - every / 2
    return every, every.shape[1] * first.var(axis=-1) + (second**2).sum(axis=-1)


def test_the_search_of_categories_finds_the_lowest_of_all_combinations():
    generator = np.random.default_rng(3)
    shifts, measured = generator.normal(size=(7, 3)).round(2).tolist(), generator.normal(size=(7, 2))
    analysis = categories(shifts, measured.tolist())
    every, depths = depths_of_all(shifts, measured)
    for k, made in enumerate(analysis.fit().choices.values()):
        expected = [depths[every[:, k] == shift].min() - depths.min() for shift in shifts[k]]
        assert list(made.delta.values()) == pytest.approx(expected, abs=1e-3)
    likelihood = analysis.likelihood()
    setting = Setting(analysis.spec, likelihood, {})
    toys = likelihood.sample(setting.start, 150, generator)
    drawn = np.stack([part.arrays()[0] for part in toys], axis=1)
    found = lowest(setting.objective.on(toys), setting.start)
    assert 2 * found.values == pytest.approx(depths_of_all(shifts, drawn)[1].min(axis=1), abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_an_interval_reaches_combinations_that_differ_in_every_category(seed):
    """All categories shift together at little cost, while one alone disagrees with the others."""
    generator = np.random.default_rng(seed)
    shifts, measured = [[0, 6 + k / 100] for k in range(6)], generator.normal([0, 1.49], [1, 0.03], size=(6, 2))
    every, depths = depths_of_all(shifts, measured)
    is_inside = depths < depths.min() + 1
    centres, halves = (
        (measured[:, 0] - every[is_inside]).mean(axis=1),
        np.sqrt((depths.min() + 1 - depths[is_inside]) / 6),
    )
    assert np.ptp(centres) > 5
    found = categories(shifts, measured.tolist()).interval(method="asymptotic", cl=0.6826895)
    assert (found.lower, found.upper) == pytest.approx(((centres - halves).min(), (centres + halves).max()), abs=1e-3)


def test_the_data_may_be_impossible_under_the_first_choice():
    channel = {"kind": "counting", "data": 3, "signal": {"s": {"yield": "n * k"}}}
    best = likespec.load(
        {"likespec": 1, "parameters": {"n": 5, "k": {"choices": [0, 1]}}, "channels": {"c": channel}}
    ).fit()
    assert (best.choices["k"].value, best.parameters["n"].value) == pytest.approx((1, 3))


def test_categories_are_searched_from_each_valley_of_a_shared_parameter():
    """The starting choices prefer the left bump, and all others together the right one."""
    x, places = np.arange(9.0), np.linspace(0, 8, 4001)
    bumps = 3 * np.exp(-2 * (x - places[:, None]) ** 2)
    ramps, y = np.outer([0, 1, 2], x / 8), 2.4 * (x == 2) + 3 * (x == 6) - x / 8
    channel = {"kind": "gaussian", "data": {"columns": {"x": x.tolist(), "y": y.tolist()}}, "measured": "y", "sigma": 1}
    channels = {f"part{k}": channel | {"model": f"3 * exp(-2 * (x - m)**2) - tilt{k} * x / 8"} for k in range(4)}
    parameters = {"m": {"value": 2, "min": 0, "max": 8}} | {f"tilt{k}": {"choices": [0, 1, 2]} for k in range(4)}
    depths = 4 * ((y - bumps[:, None] + ramps) ** 2).sum(axis=2)
    assert places[depths[:, 0].argmin()] < 4 < places[depths.min(axis=1).argmin()]
    best = likespec.load({"likespec": 1, "parameters": parameters, "channels": channels}).fit()
    assert best.deviance == pytest.approx(depths.min(), abs=1e-3)


def test_too_many_combinations_that_cannot_be_searched_are_refused():
    parameters = {"mu": 0} | {f"s{k}": {"choices": [0, 1]} for k in range(12)}
    row = {"kind": "gaussian", "measured": [0.4], "sigma": 1}
    chain = {f"part{k}": row | {"model": f"mu + s{k} + s{k + 1}"} for k in range(11)}
    with pytest.raises(likespec.InferenceError, match="4,096 combinations"):
        likespec.load({"likespec": 1, "parameters": parameters, "channels": chain}).fit()
    with pytest.raises(likespec.InputError, match="4,096 combinations"):
        normal_model("mu + " + " + ".join(f"s{k}" for k in range(12)), [1], parameters)


def test_a_choice_that_cannot_be_fitted_is_no_silent_loser():
    parameters = {"z": 0, "mu": 0, "kind": {"choices": [0, 1], "penalty": 0}}
    analysis = normal_model(["mu", "where(kind > 0, 1 / sqrt(log(2 + exp(z))), 0.5)"], [0, 0], parameters)
    with pytest.raises(likespec.InferenceError):
        analysis.fit()


def test_numbers_are_keyed_as_written(tmp_path):
    (tmp_path / "spec.yaml").write_text(
        "likespec: 1\nparameters: {k: {choices: [1.50, -2, pi]}, mu: 0}\n"
        "channels: {rows: {kind: gaussian, measured: [3, 0], model: [k, mu], sigma: 1}}\n"
    )
    made = likespec.load(tmp_path / "spec.yaml").fit().choices["k"]
    assert (made.value, list(made.delta)) == (np.pi, ["1.50", "-2", "pi"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shape": {"choose": {"by": "family", "among": {"power": "uniform"}}}}, "no shape for the choice 'falling'"),
        ({"shape": {"choose": {"by": "family", "among": SHAPES | {"pover": "uniform"}}}}, "no choice 'pover'"),
        ({"shape": {"choose": {"by": "mu", "among": SHAPES}}}, "not a parameter with choices"),
        ({"shape": {"exponential": {"slope": "family"}}}, "are names"),
        ({"shape": {"choose": {"by": "family", "among": SHAPES | {"curved": {"formula": "2 - x"}}}}}, "is negative"),
        ({"value": "laurent"}, "no choice 'laurent'"),
        ({"choices": ["falling", "falling"]}, "already"),
        ({"penalty": -1}, "cannot be negative"),
        ({"min": 0}, "takes no 'min'"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(likespec.InputError, match=message):
        likespec.load(document(**change))


def test_questions_without_an_answer_are_refused(search):
    with pytest.raises(likespec.InputError, match="'family' is discrete"):
        search.interval(poi="family")
    with pytest.raises(likespec.InferenceError, match="only some choices of 'family' use 'b'"):
        search.interval(poi="b")
    weighted = document([1.2, 1.5, 2.0, 2.7], kind="unbinned")
    weighted["channels"]["spectrum"]["data"] = {"columns": {"x": [1.2, 1.5, 2.7], "w": [2, 3, 1]}, "weight": "w"}
    with pytest.raises(likespec.InferenceError, match="needs a true likelihood"):
        likespec.load(weighted).fit()


def test_choices_go_by_name_in_python_reviews_and_exports(search):
    plain = likespec.load(document(shape=SHAPES["power"]))
    assert search.nll({"family": "power"}) == pytest.approx(plain.nll())
    assert likespec.load(document(), values={"family": "power"}).nll() == pytest.approx(plain.nll())
    assert "c1, c2" in str(explain(search)).partition("Discrete parameters")[2]
    reordered = likespec.load(document(choices=["falling", "curved", "power"], penalty=2))
    assert list(map(str, changes_between(search.spec, reordered.spec))) == ["parameter family: penalty 1 → 2"]
    with pytest.raises(likespec.InputError, match="discrete parameter 'family'"):
        to_hs3(document())
    written = json.dumps(to_hs3(document(value="curved", fixed=True)).content)
    assert ('"c2"' in written, '"b"' in written, "family" in written) == (True, False, False)


def test_asimov_data_from_a_fit_take_its_choice():
    inferences = {"own": {"kind": "fit", "fix": {"family": "curved"}}}
    inferences["again"] = {"kind": "fit", "data": {"asimov": {}, "from": "own"}}
    again = likespec.load(document(penalty=0) | {"inferences": inferences}).run()["again"]
    assert (again.choices["family"].value, again.deviance) == ("curved", pytest.approx(0, abs=1e-6))
