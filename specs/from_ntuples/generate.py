"""Writes the simulated ntuples of search.yaml beside this file. The data hold no signal."""

from pathlib import Path

import awkward as ak
import numpy as np
import uproot

random = np.random.default_rng(2)
# The mean number of jets beyond two, their mean momentum above 25 GeV, and the chance that one is a b jet.
PARTNER, TOP, OTHER_TOP, WJETS = (3.5, 95, 0.45), (2.5, 50, 0.35), (2.5, 52, 0.35), (1.3, 42, 0.06)


def collisions(size, more_jets, mean_pt, b_share):
    jets = 2 + random.poisson(more_jets, size)
    pt = ak.sort(ak.unflatten(25 + random.exponential(mean_pt, jets.sum()), jets), ascending=False)
    btag = np.where(random.random(jets.sum()) < b_share, random.beta(8, 1, jets.sum()), random.beta(1, 6, jets.sum()))
    return {"jet_pt": pt, "jet_btag": ak.unflatten(btag, jets), "met": random.gamma(2.5, mean_pt / 2, size)}


def simulation(size, process):
    events = collisions(size, *process)
    hardness = np.log(ak.to_numpy(ak.sum(events["jet_pt"], axis=1)) / 350)[:, None]
    events["w_mc"] = np.where(random.random(size) < 0.05, -1, 1) / 0.9
    events["w_btag"] = random.normal(1, 0.05, size)
    trees = {
        tree: events | {"jet_pt": events["jet_pt"] * factor, "met": events["met"] * factor}
        for tree, factor in (("nominal", 1), ("jes_up", 1.02), ("jes_down", 0.98))
    }
    trees["nominal"] |= {
        "w_btag_up": events["w_btag"] * 1.03 ** ak.to_numpy(ak.sum(events["jet_btag"] > 0.7, axis=1)),
        "w_scale": 1 + hardness * [0.06, -0.05, 0.02, -0.03],
        "w_pdf": 1 + hardness * 0.03 * np.cos(np.arange(20)),
    }
    return trees


def write(name, trees):
    with uproot.recreate(Path(__file__).with_name(f"{name}.root")) as file:
        for tree, branches in trees.items():
            file.mktree(tree, {key: ak.type(values).content for key, values in branches.items()}).extend(branches)


write("partner", simulation(4000, PARTNER))
write("top_1", simulation(10_000, TOP))
write("top_2", simulation(10_000, TOP))
write("top_other", simulation(20_000, OTHER_TOP))
write("wjets", simulation(12_000, WJETS))
for year in (2017, 2018):
    top, wjets = collisions(random.poisson(2500), *TOP), collisions(random.poisson(1500), *WJETS)
    write(f"data_{year}", {"nominal": {key: ak.concatenate([top[key], wjets[key]]) for key in top}})
