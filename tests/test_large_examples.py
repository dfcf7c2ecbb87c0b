"""The three large examples, against their likelihoods written out here or in pyhf."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import least_squares
from scipy.special import xlogy

import likespec

SPECS = Path(__file__).parents[1] / "specs"


def table(name):
    return np.genfromtxt(SPECS / "data" / name, delimiter=",", names=True, dtype=None, encoding="utf-8")


@pytest.mark.parametrize("name", ["reactor", "double_beta", "mass_scan"])
def test_specs_are_short(name):
    assert len((SPECS / f"{name}.yaml").read_text(encoding="utf-8").splitlines()) < 60


def test_reactor_fit():
    nu, detectors, counts = (table(f"reactor/{name}.csv") for name in ("spectra", "detectors", "counts"))
    nominal, up, down = (np.loadtxt(SPECS / f"data/reactor/response{side}.txt") for side in ("", "_up", "_down"))
    spectra = np.column_stack([nu[name] for name in ("U235", "U238", "Pu239", "Pu241")])
    correlation = np.eye(4)
    correlation[np.ix_([0, 2, 3], [0, 2, 3])] = 0.8 + 0.2 * np.eye(3)
    mixing = np.diag([0.025, 0.08, 0.03, 0.03]) @ np.linalg.cholesky(correlation)

    def residuals(x):
        s2, dm2, scale = x[:3]
        even = scale**2 * (15 - 10 * scale**2 + 3 * scale**4) / 8
        response = nominal + scale * (up - down) / 2 + even * ((up + down) / 2 - nominal)
        parts = [x[2:]]
        for (name, baseline, exposure, accidentals), efficiency in zip(detectors, x[3:6], strict=True):
            true = spectra @ (1 + mixing @ x[6:]) * (1 - s2 * np.sin(1.267 * dm2 * baseline / nu["E"]) ** 2)
            rate, n = exposure / baseline**2 * 1.003**efficiency * response @ true + accidentals / 12, counts[name]
            parts.append(np.sign(n - rate) * np.sqrt(2 * (rate - n + xlogy(n, n / rate))))
        return np.concatenate(parts)

    expected = least_squares(residuals, [0.085, 2.5, *[0] * 8], xtol=1e-12, ftol=1e-12)
    analysis = likespec.load(SPECS / "reactor.yaml")
    best = analysis.run("best")["best"]
    assert best.deviance == pytest.approx(2 * expected.cost, abs=1e-4)
    assert [best.parameters[name].value for name in ("s2", "dm2")] == pytest.approx(expected.x[:2], rel=1e-3)
    assert best.derived["theta"].value == pytest.approx(np.degrees(np.arcsin(np.sqrt(expected.x[0])) / 2), rel=1e-3)
    assert analysis.fit(fix={"s2": 0.085, "dm2": 2.5}).deviance - best.deviance < stats.chi2.ppf(0.9, 2)


def test_double_beta_likelihood():
    partitions, events = table("double_beta/partitions.csv"), table("double_beta/events.csv")
    rate, index, efficiency, shift = 0.8, 0.0023, -0.7, 0.3
    values = {"rate": rate, "index": index, "efficiency": efficiency, "shift": shift}
    log_likelihood = stats.norm.logpdf(efficiency) + stats.norm.logpdf(shift, 0, 0.2)
    for number, exposure, nominal, percent, resolution, error in partitions:
        width = values[f"resolution_{number}"] = resolution + 0.01 * number
        signal = np.log(2) * 6.022e23 / 0.0756e26 * rate * exposure * nominal * (1 + percent / 100) ** efficiency
        energies, total = events["E"][events["partition"] == number], signal + index * 260 * exposure
        density = signal * stats.norm.pdf(energies, 2039.06 + shift, width) + index * exposure
        log_likelihood += stats.poisson.logpmf(len(energies), total) + np.log(density / total).sum()
        log_likelihood += stats.norm.logpdf(resolution, width, error)
    assert likespec.load(SPECS / "double_beta.yaml").nll(values) == pytest.approx(-log_likelihood, rel=1e-10)


def mass_scan_workspace(mass):
    file = pytest.importorskip("uproot").open(SPECS / "data/mass_scan/histograms.root")
    norms, shapes, regions = (table(f"mass_scan/{name}.csv") for name in ("norms", "shapes", "regions"))
    lumi = {"name": "luminosity", "type": "normsys", "data": {"hi": 1.017, "lo": 1 / 1.017}}

    def read(region, name):
        return file[f"{region}/{name}"].values().tolist()

    def background(region, name):
        modifiers = [{"name": n, "type": "normsys", "data": {"hi": u, "lo": d}} for n, s, u, d in norms if s == name]
        for shape in shapes["name"][shapes["sample"] == name]:
            sides = {"hi_data": read(region, f"{name}_{shape}_up"), "lo_data": read(region, f"{name}_{shape}_down")}
            modifiers.append({"name": shape, "type": "histosys", "data": sides})
        return {"name": name, "data": read(region, name), "modifiers": [lumi, *modifiers]}

    channels, data = [], {}
    for region in regions["name"]:
        names = ("ttbar", "wjets", "zjets", "single_top", "diboson", "ttV", "multijet")
        samples = [background(region, name) for name in names]
        if region.startswith("SR"):
            modifiers = [lumi, {"name": "mu", "type": "normfactor", "data": None}]
            samples.append({"name": "heavy", "data": read(region, f"signal_{mass}"), "modifiers": modifiers})
        channels.append({"name": region, "samples": samples})
        data[region] = read(region, "data")
    file.close()
    return {"channels": channels}, data


def test_pyhf_excludes_the_limit_of_the_mass_scan():
    pyhf = pytest.importorskip("pyhf")
    analysis = likespec.load(SPECS / "mass_scan.yaml", at={"mass": 1000})
    assert len(analysis.spec.channels) == 12 and len(analysis.spec.parameters) == 61
    spec, counts = mass_scan_workspace(1000)
    model = pyhf.Model(spec, poi_name="mu", validate=False)
    data = [n for region in model.config.channels for n in counts[region]] + model.config.auxdata
    limit = analysis.limit(method="asymptotic").observed
    assert float(pyhf.infer.hypotest(limit, data, model)) == pytest.approx(0.05, rel=5e-3)
