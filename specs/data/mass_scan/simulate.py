"""Writes the simulated inputs of mass_scan.yaml beside this script: background only, in an invented search."""

from pathlib import Path

import numpy as np
import uproot
from scipy.stats import norm

HERE = Path(__file__).parent
EDGES = np.array([200.0, 400, 600, 850, 1150, 1600])
REGIONS = [f"SR{i}" for i in range(1, 4)] + [f"CR{i}" for i in range(1, 10)]
SAMPLES = {"ttbar": 900, "wjets": 600, "zjets": 350, "single_top": 160, "diboson": 90, "ttV": 40, "multijet": 60}
SHAPES = [("jet_scale", "ttbar", 0.04), ("shower", "wjets", -0.06)]  # with the tilt for 1σ
MASSES = range(400, 1400, 20)


def write(name, header, rows):
    (HERE / name).write_text("".join(",".join(map(str, row)) + "\n" for row in [header, *rows]))


generator = np.random.default_rng(60)
histograms, tilt = {}, np.linspace(-1, 1, len(EDGES) - 1)
for region in REGIONS:
    for sample, size in SAMPLES.items():
        falling = -np.diff(np.exp(-EDGES / generator.uniform(250, 400)))
        events = size * generator.uniform(0.2, 1.8) * (0.3 if region.startswith("SR") else 2)
        histograms[f"{region}/{sample}"] = events * falling / falling.sum()
    histograms[f"{region}/data"] = generator.poisson(sum(histograms[f"{region}/{sample}"] for sample in SAMPLES))
    for name, sample, size in SHAPES:
        for side, sign in (("up", 1), ("down", -1)):
            histograms[f"{region}/{sample}_{name}_{side}"] = histograms[f"{region}/{sample}"] * (1 + sign * size * tilt)
for share, region in zip((0.5, 0.3, 0.2), REGIONS, strict=False):
    for mass in MASSES:
        events = 600 * share * (400 / mass) ** 3
        histograms[f"{region}/signal_{mass}"] = events * np.diff(norm.cdf(EDGES, mass, 0.15 * mass))
with uproot.recreate(HERE / "histograms.root", compression=uproot.ZLIB(9)) as file:
    file.update({name: (values.round(3).astype(np.float32), EDGES) for name, values in histograms.items()})

norms = []
for name in (f"syst{i}" for i in range(1, 58)):
    for sample in generator.choice(list(SAMPLES), 2, replace=False):
        up, down = (
            generator.uniform(0.01, 0.04) * generator.choice([-1, 1]) * np.array([1, generator.uniform(-1.2, -0.8)])
        )
        norms.append((name, sample, f"{1 + up:.3f}", f"{1 + down:.3f}"))
write("regions.csv", ("name",), [[name] for name in REGIONS])
write("norms.csv", ("name", "sample", "up", "down"), norms)
write("shapes.csv", ("name", "sample"), [row[:2] for row in SHAPES])
write("systematics.csv", ("name",), [[name] for name in ["lumi", *dict.fromkeys(row[0] for row in [*SHAPES, *norms])]])
write("masses.csv", ("mass",), [[mass] for mass in MASSES])
