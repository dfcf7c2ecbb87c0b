"""Writes the search of search.py as ROOT files, two for each sample, with its spec."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from search import ARRAY_SIZES, PROCESSES, SIDES, TREES, Process, spec

BASKET_ENTRIES = 20_000
NEGATIVE_SHARE = 0.08
# What each tree does to the jets: a factor on their momenta, and a change of their resolution.
JET_CHANGES = dict(zip(TREES, [(1.0, 0.0), (1.025, 0.0), (0.975, 0.0), (1.0, 0.04), (1.0, -0.04)], strict=True))


class Collisions:
    """Events before their jets are measured."""

    def __init__(self, process: Process, size: int, random: np.random.Generator) -> None:
        self.jets = 2 + random.poisson(process.more_jets, size)
        self.true_pt = 25 + process.jet_scale * random.standard_exponential(self.jets.sum())
        self.mismeasured = random.standard_normal(len(self.true_pt))
        self.neutrino = random.gamma(2.4, 0.6 * process.jet_scale, size)
        self.opening = np.sin(random.uniform(0, np.pi / 2, size))
        self.classifier = process.separation + 1.1 * random.standard_normal(size)
        self.unchanged = {
            "event": random.integers(10**12, size=size),
            "n_b": random.binomial(self.jets, process.tag_rate).astype(np.int32),
            "lep_pt": np.float32(25 + 0.75 * process.jet_scale * random.standard_exponential(size)),
            "lep_eta": np.float32(random.uniform(-2.5, 2.5, size)),
            "lep_phi": np.float32(random.uniform(-np.pi, np.pi, size)),
        }

    def measured(self, tree: str) -> dict[str, Any]:
        import awkward as ak

        factor, smearing = JET_CHANGES[tree]
        pt = np.float32(self.true_pt * factor * np.exp((0.1 + smearing) * self.mismeasured))
        ht, met = np.add.reduceat(pt, np.cumsum(self.jets) - self.jets), self.neutrino * np.sqrt(factor)
        return self.unchanged | {
            "jet_pt": ak.sort(ak.unflatten(pt, self.jets), ascending=False),
            "ht": ht,
            "met": np.float32(met),
            "mt": np.float32(2 * self.opening * np.sqrt(met * self.unchanged["lep_pt"])),
            "score": np.float32(0.5 + 0.5 * np.tanh(0.5 * self.classifier + 0.2 * np.log(ht / 300))),
        }


def _nominal_weights(size: int, random: np.random.Generator) -> dict[str, Any]:
    widths = {"w_pileup": 0.2, "w_trigger": 0.02, "w_lep": 0.03, "w_btag": 0.1}
    weights = {name: random.lognormal(-(width**2) / 2, width, size) for name, width in widths.items()}
    weights["w_mc"] = np.sign(random.random(size) - NEGATIVE_SHARE) / (1 - 2 * NEGATIVE_SHARE)
    return {name: np.float32(values) for name, values in weights.items()}


def _varied_weights(events: dict[str, Any], random: np.random.Generator) -> dict[str, Any]:
    """Each variation leans on the events' features in a way of its own, the same in all files, and has some noise."""
    features = np.stack(
        [events["n_b"] - 1, np.log(events["ht"] / 300), np.log(events["lep_pt"] / 55), events["ht"] > 0]
    )
    fixed = np.random.default_rng(0)

    def logarithms(count: int, width: float) -> np.ndarray:
        noise = random.standard_normal((features.shape[1], count))
        return width * (features.T @ fixed.standard_normal((len(features), count)) + noise)

    varied = {
        name: np.exp(logarithms(ARRAY_SIZES[name], width)) for name, width in (("w_scale", 0.025), ("w_pdf", 0.015))
    }
    for name in ("w_pileup", "w_trigger", "w_lep", "w_btag"):
        shifts = logarithms(ARRAY_SIZES.get(f"{name}_up", 1), 0.01)
        for side, sign in zip(SIDES, (1, -1), strict=True):
            weights = events[name][:, None] * np.exp(sign * shifts)
            varied[f"{name}_{side}"] = weights if weights.shape[1] > 1 else weights[:, 0]
    return {name: np.float32(values) for name, values in varied.items()}


def _append(file: Any, tree: str, branches: dict[str, Any]) -> None:
    def type_of(values: Any) -> Any:
        return np.dtype((values.dtype, values.shape[1:])) if isinstance(values, np.ndarray) else "var * float32"

    if tree not in file:
        file.mktree(tree, {name: type_of(values) for name, values in branches.items()})
    file[tree].extend(branches)


def _baskets(total: int) -> list[int]:
    return [min(BASKET_ENTRIES, total - first) for first in range(0, total, BASKET_ENTRIES)]


def write(folder: Path, size: int, random: np.random.Generator) -> None:
    """`size` is the number of simulated events in the nominal trees."""
    import uproot

    for half in "ab":
        with uproot.recreate(folder / f"data_{half}.root") as file:
            for process in PROCESSES.values():
                for entries in _baskets(random.poisson(size * process.seen / 20)):
                    _append(file, "nominal", Collisions(process, entries, random).measured("nominal"))
        for name, process in PROCESSES.items():
            with uproot.recreate(folder / f"{name}_{half}.root") as file:
                for entries in _baskets(round(size * process.simulated / 2)):
                    collisions, weights = Collisions(process, entries, random), _nominal_weights(entries, random)
                    for tree in TREES:
                        events = collisions.measured(tree) | weights
                        _append(file, tree, events | (_varied_weights(events, random) if tree == "nominal" else {}))
    (folder / "spec.yaml").write_text(json.dumps(spec(), indent=1))  # JSON is YAML
