"""sWeights, and fits with them, against the stacked equations written out in NumPy and against pseudo-experiments."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.optimize import root
from scipy.special import erfc, ndtr
from scipy.stats import norm

import likespec
from likespec.cli.main import main
from likespec.export import to_hs3
from likespec.model.sweights import solved_shares

WEIGHT = {"from": {"spec": "mass.yaml", "inference": "weights"}, "component": "peak"}


def draw(seed, signal=900, background=900):
    """Masses reach beyond the fitted [0, 1], and times beyond [0, 4]. `kind` is 0 or 1 at random."""
    generator = np.random.default_rng(seed)
    s, b = generator.poisson([signal, background])
    mass = np.concatenate([generator.normal(0.5, 0.12, s), generator.exponential(0.8, b) - 0.05])
    time = np.concatenate([generator.exponential(1.5, s), generator.exponential(0.4, b)])
    order = generator.permutation(s + b)
    return {"mass": mass[order], "time": time[order], "kind": generator.integers(2, size=s + b)}


def save(folder, events, **specs):
    np.savez(folder / "events.npz", **events)
    for name, spec in specs.items():
        (folder / f"{name}.yaml").write_text(json.dumps(spec))


def mass_channel(suffix="", **data):
    return {
        "kind": "unbinned",
        "observable": "mass",
        "data": {"file": "events.npz", **data},
        "signal": {"peak": {"yield": f"s{suffix}", "shape": {"normal": {"mean": 0.5, "sigma": "width"}}}},
        "background": {"rest": {"yield": f"b{suffix}", "shape": {"exponential": {"slope": "slope"}}}},
    }


def mass_spec(**data):
    return {
        "likespec": 1,
        "observables": {"mass": {"range": [0, 1]}},
        "parameters": {"s": 800, "b": 700, "width": {"value": 0.1, "min": 0.01}, "slope": -1},
        "channels": {"spectrum": mass_channel(**data)},
        "inferences": {"best": {"kind": "fit"}, "weights": {"kind": "sweights"}},
    }


def time_channel(weight=WEIGHT, tau="tau", **data):
    return {
        "kind": "unbinned",
        "observable": "time",
        "extended": False,
        "data": {"file": "events.npz", "weight": weight, **data},
        "signal": {"decay": {"shape": {"exponential": {"slope": f"-1 / {tau}"}}}},
    }


def time_spec(**channels):
    return {
        "likespec": 1,
        "observables": {"time": {"range": [0, 4]}},
        "parameters": {"tau": {"value": 1, "min": 0.05}},
        "channels": channels or {"decays": time_channel()},
        "inferences": {"best": {"kind": "fit"}},
    }


def pdfs(mass, width, slope):
    peak = np.exp(-0.5 * ((mass - 0.5) / width) ** 2) / (width * np.sqrt(2 * np.pi) * (2 * ndtr(0.5 / width) - 1))
    return np.column_stack([peak, slope * np.exp(slope * mass) / np.expm1(slope)])


def by(function, values, step=1e-5):
    shifts = step * np.diag(np.maximum(np.abs(values), 0.1))
    return np.stack([(function(values + h) - function(values - h)) / (2 * h.sum()) for h in shifts], axis=-1)


def mass_terms(mass, values):
    """Each event's terms of the equations for (s, b, width, slope) and W, what they equal, and the weights."""

    def density(p):
        return pdfs(mass, *p[2:]) @ p[:2]

    shares, (a, b, c) = pdfs(mass, *values[2:4]) / density(values[:4])[:, None], 1e-3 * values[4:7]
    products = 1e3 * np.column_stack([shares[:, 0] ** 2, shares.prod(axis=1), shares[:, 1] ** 2])
    terms = np.hstack([by(lambda p: np.log(density(p)), values[:4]), products])
    return terms, np.array([1, 1, 0, 0, *values[4:7]]), shares @ np.linalg.inv([[a, b], [b, c]])


def time_score(time, tau):
    return by(lambda p: -time / p[0] - np.log(p[0] * -np.expm1(-4 / p[0])), np.array([tau]))[:, 0]


def solved(equations, start, other_variance=0):
    """`equations` gives the terms of all events, and what their sums equal."""

    def excess(values):
        terms, targets = equations(values)
        return terms.sum(axis=0) - targets

    values = root(excess, start, method="lm", options={"eps": 1e-10}).x
    terms, inverse = equations(values)[0], np.linalg.inv(by(excess, values, 1e-4))
    return values, inverse @ (terms.T @ terms + other_variance) @ inverse.T


def reference(events, last_terms, start, in_mass_fit=True):
    """`last_terms` gives those of the weighted fit from the events, their weights and its parameters."""
    kept = (events["mass"] >= 0) & (events["mass"] <= 1) & in_mass_fit
    events = {name: column[kept] for name, column in events.items()}

    def equations(values):
        terms, targets, weights = mass_terms(events["mass"], values)
        last, more = last_terms(events, weights * (events["time"] <= 4)[:, None], values[7:])
        return np.column_stack([terms, *last]), np.append(targets, more)

    half = kept.sum() / 2
    values, covariance = solved(equations, [half, half, 0.12, -1.2, 700 / half, 300 / half, 700 / half, *start])
    return values[7:], covariance[7:, 7:]


def lifetime(events, weights, values):
    return [weights[:, 0] * time_score(events["time"], values[0])], [0]


def check(folder, names, expected, spec="time.yaml"):
    fit, (values, covariance) = likespec.load(folder / spec).fit(), expected
    errors = np.sqrt(np.diag(covariance))
    assert np.abs([fit.parameters[name].value for name in names] - values).max() < 0.003 * errors.min()
    assert fit.covariance(names).array / np.outer(errors, errors) == pytest.approx(
        covariance / np.outer(errors, errors), abs=2e-3
    )


def test_weights_follow_their_formula_and_know_their_rows(tmp_path):
    save(tmp_path, events := draw(1), mass=mass_spec(where="kind == 1"))
    results = likespec.load(tmp_path / "mass.yaml").run()
    s, b, *shape = (results["best"].parameters[name].value for name in ("s", "b", "width", "slope"))
    (rows,) = np.nonzero((events["kind"] == 1) & (events["mass"] >= 0) & (events["mass"] <= 1))
    shares = pdfs(events["mass"][rows], *shape)
    shares /= (shares @ [s, b])[:, None]
    covariance, found = np.linalg.inv(shares.T @ shares), results["weights"]
    assert found.arrays["row"].tolist() == rows.tolist()
    assert found.arrays["weight.peak"] == pytest.approx(shares @ covariance[0], abs=1e-4)
    assert found.arrays["weight.peak"] + found.arrays["weight.rest"] == pytest.approx(1)
    assert found.components["rest"].sum == pytest.approx(b, abs=0.03)
    assert found.components["rest"].sum_of_squares == pytest.approx(covariance[1, 1], rel=1e-4)
    assert not any("refitted" in note for note in found.notes)


def test_a_yield_that_is_held_is_refitted_for_the_weights(tmp_path):
    spec = mass_spec()
    spec["parameters"] |= {"width": {"value": 0.12, "fixed": True}, "slope": {"value": -1.25, "fixed": True}}
    save(tmp_path, draw(2), mass=spec)
    analysis = likespec.load(tmp_path / "mass.yaml")
    held = analysis.sweights(fix={"s": 0})
    assert held.components["peak"].sum == pytest.approx(analysis.fit().parameters["s"].value, abs=0.05)
    assert any("refitted" in note for note in held.notes)


@pytest.mark.parametrize("start", [(0, 1e5), (1e8, 1), (1e-3, 1e-3), (-1e3, 1e5)])
def test_the_yields_are_found_from_afar(start):
    mass = draw(2, 50_000, 50_000)["mass"]
    shares = solved_shares(pdfs(mass[(mass >= 0) & (mass <= 1)], 0.12, -1.25), np.array(start))
    assert shares.sum(axis=0) == pytest.approx(1, abs=1e-9)


def test_cuts_and_ranges_on_both_sides_keep_the_rows_matched(tmp_path):
    events = draw(3) | {"quality": np.random.default_rng(0).random(len(draw(3)["mass"]))}
    in_mass_fit = events["quality"] > 0.2
    unusable = events | {"time": np.where(in_mass_fit, events["time"], np.nan)}  # in rows that have no weight
    save(tmp_path, unusable, mass=mass_spec(where="quality > 0.2"), time=time_spec(a=time_channel(where="kind == 1")))

    def terms(events, weights, values):
        return lifetime(events, weights * events["kind"][:, None], values)

    check(tmp_path, ["tau"], reference(events, terms, [1.5], in_mass_fit))


def test_channels_that_share_their_weights_share_their_uncertainty(tmp_path):
    halves = {f"kind{i}": time_channel(where=f"kind == {i}") for i in (0, 1)}
    save(tmp_path, events := draw(4), mass=mass_spec(), time=time_spec(**halves))
    check(tmp_path, ["tau"], reference(events, lifetime, [1.5]))


def test_two_components_of_the_same_events_are_correlated(tmp_path):
    spec = time_spec(signal=time_channel(), other=time_channel(WEIGHT | {"component": "rest"}, "short"))
    spec["parameters"]["short"] = {"value": 0.5, "min": 0.05}
    save(tmp_path, events := draw(5), mass=mass_spec(), time=spec)

    def terms(events, weights, values):
        return [weights[:, i] * time_score(events["time"], values[i]) for i in (0, 1)], [0, 0]

    check(tmp_path, ["tau", "short"], reference(events, terms, [1.5, 0.4]))


@pytest.mark.parametrize("bins", [None, 4])
def test_an_extended_fit_has_the_whole_error_of_the_yield(tmp_path, bins):
    channel = time_channel() | {"extended": True} | ({"kind": "binned", "bins": bins} if bins else {})
    channel["signal"]["decay"]["yield"] = "n"
    spec = time_spec(decays=channel)
    spec["parameters"]["n"] = 500
    save(tmp_path, events := draw(6), mass=mass_spec(), time=spec)

    def terms(events, weights, values):
        # In bins of equal width, an exponential's share is its value at their lower edges over the sum of those.
        time = np.floor(events["time"])
        in_bins = by(lambda p: -time / p[0] - np.log(np.exp(-np.arange(4) / p[0]).sum()), values[:1])[:, 0]
        score = in_bins if bins else time_score(events["time"], values[0])
        return [weights[:, 0] * score, weights[:, 0] / 1000], [0, values[1] / 1000]

    check(tmp_path, ["tau", "n"], reference(events, terms, [1.5, 800]))


def test_two_channels_of_one_fit_with_a_constraint_term(tmp_path):
    spec = mass_spec()
    spec["parameters"] = {"s0": 400, "b0": 400, "s1": 400, "b1": 400, "slope": -1}
    spec["nuisances"] = {"width": {"normal": {"mean": 0.125, "sigma": 0.01}}}
    spec["channels"] = {f"c{i}": mass_channel(i, where=f"kind == {i}") for i in (0, 1)}
    spec["inferences"] = {f"c{i}": {"kind": "sweights", "channel": f"c{i}"} for i in (0, 1)}
    users = {name: time_channel(WEIGHT | {"from": {"spec": "mass.yaml", "inference": name}}) for name in ("c0", "c1")}
    save(tmp_path, events := draw(7), mass=spec, time=time_spec(**users))
    mass, time, kind = (column[(events["mass"] >= 0) & (events["mass"] <= 1)] for column in events.values())

    def equations(values):
        terms, targets = np.zeros((len(mass), 13)), np.zeros(13)
        for i, entries in enumerate(([0, 1, 10, 11, 2, 3, 4], [5, 6, 10, 11, 7, 8, 9])):
            (rows,) = np.nonzero(kind == i)
            terms[np.ix_(rows, entries)], targets[entries], weights = mass_terms(mass[rows], values[entries])
            terms[rows, 12] = weights[:, 0] * (time[rows] <= 4) * time_score(time[rows], values[12])
        targets[10] = (values[10] - 0.125) / 0.01**2
        return terms, targets

    start = [*[450, 330, 1.6, 0.7, 1.9] * 2, 0.12, -1.2, 1.5]
    values, covariance = solved(equations, start, np.diag((np.arange(13) == 10) / 0.01**2))
    check(tmp_path, ["tau"], (values[12:], covariance[12:, 12:]))


@pytest.mark.parametrize("kind", [{}, {"kind": "binned", "bins": 400}])
def test_rows_are_counted_through_several_files_with_arrays(tmp_path, kind):
    events, files = draw(12), {"file": "part*.parquet"}
    table = pa.table({**events, "jets": [[30.0] * n for n in events["kind"]]})
    for name, part in (("part1", table[:700]), ("part2", table[700:])):
        pq.write_table(part, tmp_path / f"{name}.parquet")
    channel = time_channel(where="len(jets) > 0", **files) | kind
    save(tmp_path, {}, mass=mass_spec(**files), time=time_spec(decays=channel))

    def terms(events, weights, values):
        time = (np.floor(100 * events["time"]) + 0.5) / 100 if kind else events["time"]
        return lifetime({"time": time}, weights * events["kind"][:, None], values)

    check(tmp_path, ["tau"], reference(events, terms, [1.5]))


@pytest.mark.parametrize(
    "binning",
    [
        {"observable": ["time", "kind"], "bins": [4, 2]},
        {"bins": {"start": 20, "min_background": 60}, "overflow": True},
        {"bins": 8, "fit_ranges": [[0, 1], [2, 4]]},
    ],
)
def test_each_event_is_placed_in_the_bin_that_counts_it(tmp_path, binning):
    size = {"template": {"file": "events.npz"}, "scale": "tau"}
    spec = time_spec(decays=time_channel() | {"kind": "binned", "signal": {}, "background": {"all": size}} | binning)
    spec["observables"]["kind"] = {"range": [-0.5, 1.5]}
    save(tmp_path, draw(14), mass=mass_spec(), time=spec)
    channel = likespec.load(tmp_path / "time.yaml").spec.channels["decays"]
    weights = channel.weighting.sweights.weights[channel.weighting.events, 0]
    assert np.bincount(channel.weighting.slots, weights, channel.bins) == pytest.approx(channel.counts)


def test_a_mass_fit_that_is_conditional_on_a_column(tmp_path):
    spec = mass_spec()
    spec["channels"]["spectrum"]["given"] = ["kind"]
    spec["channels"]["spectrum"]["signal"]["peak"]["shape"]["normal"]["sigma"] = "width * (1 + kind / 5)"
    save(tmp_path, events := draw(13), mass=spec)
    results = likespec.load(tmp_path / "mass.yaml").run()
    s, b, width, slope = (results["best"].parameters[name].value for name in ("s", "b", "width", "slope"))
    rows = results["weights"].arrays["row"]
    shares = pdfs(events["mass"][rows], width * (1 + events["kind"][rows] / 5), slope)
    shares /= (shares @ [s, b])[:, None]
    expected = shares @ np.linalg.inv(shares.T @ shares)[0]
    assert results["weights"].arrays["weight.peak"] == pytest.approx(expected, abs=1e-4)


def test_the_mixing_example():
    specs = Path(__file__).parents[2] / "specs"
    mass, time, error, tag = np.loadtxt(specs / "data/mixing/candidates.csv", delimiter=",", skiprows=1).T

    def smeared(rate, t):
        """exp(−rate t) for t > 0, convolved with each event's normal, and its integral up to t."""
        value = 0.5 * np.exp((rate * error) ** 2 / 2 - rate * t) * erfc((rate * error - t / error) / 2**0.5)
        return value, (ndtr(t / error) - value) / rate

    def log_pdf(p):
        dm, tau, mistag = p
        even, odd = smeared(1 / tau, time)[0], smeared(1 / tau - 1j * dm, time)[0].real
        pdf = (even + tag * (1 - 2 * mistag) * odd) / (smeared(1 / tau, 12)[1] - smeared(1 / tau, 0.3)[1])
        return np.log(np.where((time >= 0.3) & (time <= 12), pdf, 1))

    def shapes(p):
        x, (mean, width, slope) = (mass - 5.15) / 0.3, p
        return np.column_stack([norm.pdf(x, mean, width), slope * np.exp(slope * x) / np.expm1(slope)])

    def equations(values):
        shares, (a, b, c) = shapes(values[2:5]) / (shapes(values[2:5]) @ values[:2])[:, None], 1e-3 * values[5:8]
        products = 1e3 * np.column_stack([shares[:, 0] ** 2, shares.prod(axis=1), shares[:, 1] ** 2])
        weights = shares @ np.linalg.inv([[a, b], [b, c]])[0]
        scores = by(lambda p: np.log(shapes(p[2:]) @ p[:2]), values[:5])
        terms = np.hstack([scores, products, weights[:, None] * by(log_pdf, values[8:])])
        return terms, np.array([1, 1, 0, 0, 0, *values[5:8], 0, 0, 0])

    values, covariance = solved(equations, [3000, 3000, 0.43, 0.067, -0.75, 0.27, 0.06, 0.27, 0.507, 1.52, 0.2])
    check(specs, ["dm", "tau", "mistag"], (values[8:], covariance[8:, 8:]), "mixing.yaml")


def test_the_weights_are_those_of_the_best_choice(tmp_path):
    spec, among = mass_spec(), {"flat": "uniform", "falling": {"exponential": {"slope": "slope"}}}
    spec["parameters"]["form"] = {"choices": list(among)}
    spec["channels"]["spectrum"]["background"]["rest"]["shape"] = {"choose": {"by": "form", "among": among}}
    save(tmp_path, events := draw(10), mass=spec, time=time_spec())
    check(tmp_path, ["tau"], reference(events, lifetime, [1.5]))


def test_a_kink_that_moves_in_the_weighted_fit(tmp_path):
    """The median of a Laplace distribution of unit width, from n events, has the error 1/√n before any weights."""
    events = draw(11, 2000, 20)
    events["time"] = np.random.default_rng(1).laplace(2, 0.2, len(events["time"]))
    spec = time_spec()
    spec["channels"]["decays"]["signal"]["decay"]["shape"] = {"formula": "exp(-abs(time - tau) / 0.2)"}
    earlier = mass_spec()
    earlier["parameters"] |= {"b": {"value": 20, "min": 0}, "slope": {"value": -1.25, "fixed": True}}
    save(tmp_path, events, mass=earlier, time=spec)
    assert likespec.load(tmp_path / "time.yaml").fit().parameters["tau"].error == pytest.approx(
        0.2 / 2000**0.5, rel=0.05
    )


def test_errors_match_the_spread_of_pseudo_experiments(tmp_path):
    """A yield, since its error is a third larger with the uncertainty of the shapes than without."""
    channel = time_channel() | {"extended": True}
    channel["signal"]["decay"]["yield"] = "n"
    spec = time_spec(decays=channel)
    spec["parameters"]["n"] = 500
    pulls = []
    for seed in range(100, 220):
        save(tmp_path, draw(seed, background=2000), mass=mass_spec(), time=spec)
        fitted = likespec.load(tmp_path / "time.yaml").fit().parameters
        truths = {"n": 900 * -np.expm1(-4 / 1.5), "tau": 1.5}
        pulls.append([(fitted[name].value - truth) / fitted[name].error for name, truth in truths.items()])
    assert np.std(pulls, axis=0) == pytest.approx(1, abs=0.15)
    assert np.mean(pulls, axis=0) == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize(
    ("channel", "message"),
    [
        (time_channel(WEIGHT | {"component": "peek"}), "no component 'peek'; did you mean 'peak'"),
        (time_channel(file="copy.npz"), "belong to the rows of another table"),
        (time_channel(where="mass > 1"), "none of the rows"),
        (time_channel(column="4 * mass"), "were made from 'mass'"),
        (time_channel(WEIGHT | {"from": {"spec": "mass.yaml", "inference": "best"}}), "is of kind 'fit'"),
        (time_channel() | {"blind": True}, "blind"),
        (time_channel() | {"kind": "binned", "bins": 4, "blind": {"bins": [1]}}, "can hide none"),
        (time_channel() | {"blind": {"range": [1, 2]}}, "can hide none"),
    ],
)
def test_mistakes_in_a_weight(tmp_path, channel, message):
    save(tmp_path, draw(8), mass=mass_spec(), time=time_spec(decays=channel))
    shutil.copy(tmp_path / "events.npz", tmp_path / "copy.npz")
    with pytest.raises(likespec.InputError, match=f"time.yaml:1:.*{message}"):
        likespec.load(tmp_path / "time.yaml")


def test_weights_of_two_fits_to_the_same_events_are_refused(tmp_path):
    spec = mass_spec()
    spec["inferences"]["held"] = {"kind": "sweights", "fix": {"width": 0.1}}
    other = time_channel(WEIGHT | {"from": {"spec": "mass.yaml", "inference": "held"}}, where="kind == 1")
    save(tmp_path, draw(8), mass=spec, time=time_spec(one=time_channel(where="kind == 0"), other=other))
    with pytest.raises(likespec.InputError, match="different fits to the same events"):
        likespec.load(tmp_path / "time.yaml")


def test_diff_sees_another_component_and_another_mass_fit(tmp_path, capsys):
    held = mass_spec() | {"inferences": {"weights": {"kind": "sweights", "fix": {"width": 0.12}}}}
    others = {"rest": {"component": "rest"}, "other": {"from": {"spec": "held.yaml", "inference": "weights"}}}
    others = {name: time_spec(decays=time_channel(WEIGHT | change)) for name, change in others.items()}
    save(tmp_path, draw(8), mass=mass_spec(), held=held, time=time_spec(), **others)
    for name in others:
        assert main(["diff", str(tmp_path / "time.yaml"), str(tmp_path / f"{name}.yaml")]) == 1
        shown = capsys.readouterr().out
        assert "decays: weights" in shown
        assert "source of the weights" in shown


def test_blind_parameters(tmp_path):
    blind, earlier, spec = {"phrase": "quiet", "scale": 0.5}, mass_spec(), time_spec()
    spec["parameters"]["tau"]["blind"] = blind
    save(tmp_path, draw(8), mass=earlier, time=time_spec(), blind=spec)
    true, shifted = (likespec.load(tmp_path / f"{name}.yaml").fit().parameters["tau"] for name in ("time", "blind"))
    assert shifted.error == true.error
    assert 0 < abs(shifted.value - true.value) <= 0.5
    earlier["parameters"]["s"] = {"value": 800, "blind": blind}  # which the weights would add up to
    save(tmp_path, draw(8), mass=earlier)
    with pytest.raises(likespec.InputError, match="'s' is blind"):
        likespec.load(tmp_path / "time.yaml")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"extended": False}, {}, "is not extended"),
        ({"kind": "binned", "bins": 10}, {"channel": "spectrum"}, "is of kind 'binned'"),
        ({"data": {"file": "events.npz", "weight": "1 + kind"}}, {}, "holds weighted events"),
        ({"blind": True}, {}, "is blind"),
        ({}, {"data": {"asimov": {}}}, "Asimov data have no events"),
    ],
)
def test_channels_without_sweights(tmp_path, change, options, message):
    spec = mass_spec() | {"inferences": {}}
    spec["channels"]["spectrum"] |= change
    save(tmp_path, draw(8), mass=spec)
    with pytest.raises((likespec.InputError, likespec.InferenceError), match=message):
        likespec.load(tmp_path / "mass.yaml").sweights(**options)


def test_what_would_lose_the_uncertainty_of_the_weights_is_refused(tmp_path):
    save(tmp_path, draw(8), mass=mass_spec(), time=time_spec())
    analysis = likespec.load(tmp_path / "time.yaml")
    with pytest.raises(likespec.InferenceError, match="no Asimov data, since the events of 'decays' have sWeights"):
        analysis.fit(data={"asimov": {}})
    with pytest.raises(likespec.InferenceError, match="true likelihood"):
        analysis.interval()
    with pytest.raises(likespec.InputError, match="the sWeights of 'decays'"):
        to_hs3(tmp_path / "time.yaml")


def test_the_command_writes_the_weights_of_a_sweep(tmp_path):
    save(tmp_path, events := draw(9), mass=mass_spec(where="kind >= least") | {"sweep": {"least": [0, 1]}})
    assert main(["run", str(tmp_path / "mass.yaml"), "--jobs", "1", "--arrays", str(tmp_path / "out")]) == 0
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["weights.parquet"]
    table = {name: np.array(c) for name, c in pq.read_table(tmp_path / "out/weights.parquet").to_pydict().items()}
    assert (events["mass"][table["row"]] == table["event.mass"]).all()
    assert set(events["kind"][table["row"][table["at.least"] == 1]]) == {1}
