"""Simulated models as large as the largest fits of the LHC experiments: a combination, and a precision measurement."""

import argparse
import json
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import search_ntuples

DEFAULT_SEED = 7

CHANNEL_BINS, CHANNEL_PROCESSES = 20, 8
CHANNELS_PER_ANALYSIS = 5
EVENTS_PER_COUNT = 50  # simulated ones
DOWN_OVER_UP = -0.8
# The nuisances of each kind: how many are common to all channels, and as many again in each analysis; then how many of
# the common ones, and of its analysis's own, act on one process.
NUISANCES = {"lnN": (30, 8, 6), "shape": (20, 3, 4)}

SPECTRUM_BINS, SPECTRUM_EVENTS = 2880, 1e8
SPECTRUM_SHARES = np.array([0.88, 0.05, 0.03, 0.02, 0.015, 0.005])  # of each process, the signal first
WIDE_SHARE = 0.2  # of the nuisances act on all bins, and the others on one slice
SLICE_BINS = 60


def _cosine(random: np.random.Generator, bins: int, most_radians: float = 9.0) -> np.ndarray:
    phase, span = random.uniform([0.0, 1.0], [2 * np.pi, most_radians])
    return np.cos(np.linspace(phase, phase + span, bins))


@dataclass(frozen=True)
class Process:
    counts: np.ndarray
    kappas: dict[str, float]
    shifts: dict[str, np.ndarray]  # relative, at +1σ

    def counts_at(self, pulls: dict[str, float]) -> np.ndarray:
        norm = np.prod([kappa ** pulls[name] for name, kappa in self.kappas.items()])
        return norm * self.counts * (1 + sum(pulls[name] * shift for name, shift in self.shifts.items()))


def _acting(random: np.random.Generator, kind: str, analysis: int) -> Iterator[str]:
    pool, common, own = NUISANCES[kind]
    for owner, count in (("common", common), (f"analysis{analysis}", own)):
        yield from (f"{owner}_{kind}{number}" for number in random.permutation(pool)[:count])


def _processes(random: np.random.Generator, analysis: int) -> Iterator[Process]:
    """A peak, and then falling backgrounds."""
    x = np.linspace(0.0, 1.0, CHANNEL_BINS)
    peak = 0.05 + 3.0 * np.exp(-(((x - random.uniform(0.3, 0.9)) / 0.1) ** 2) / 2)
    falling = random.uniform([5.0, 0.0], [80.0, 3.0], (CHANNEL_PROCESSES - 1, 2))
    for counts in [peak, *(height * np.exp(-slope * x) for height, slope in falling)]:
        yield Process(
            counts,
            {name: round(random.uniform(1.01, 1.08), 3) for name in _acting(random, "lnN", analysis)},
            {name: 0.04 * _cosine(random, CHANNEL_BINS) for name in _acting(random, "shape", analysis)},
        )


def _histograms(processes: list[Process], observed: np.ndarray) -> dict[str, Any]:
    from uproot.writing.identify import to_TAxis, to_TH1x

    contents = {"data_obs": (observed.astype(float), observed.astype(float))}
    for number, process in enumerate(processes):
        variances = process.counts / EVENTS_PER_COUNT
        contents[f"process{number}"] = process.counts, variances
        for name, shift in process.shifts.items():
            for side, size in (("Up", 1.0), ("Down", DOWN_OVER_UP)):
                contents[f"process{number}_{name}{side}"] = process.counts * (1 + size * shift), variances
    axis = to_TAxis("xaxis", "", CHANNEL_BINS, 0.0, 1.0)
    return {
        name: to_TH1x(None, "", np.r_[0, counts, 0], 1, 1, 1, 1, 1, np.r_[0, variances, 0], axis, axis, axis)
        for name, (counts, variances) in contents.items()
    }


def _card_lines(channels: dict[str, list[Process]]) -> Iterator[list[str]]:
    columns = [(name, number) for name in channels for number in range(CHANNEL_PROCESSES)]
    yield from (["imax", "*"], ["jmax", "*"], ["kmax", "*"])
    yield ["shapes * * shapes.root", "$CHANNEL/$PROCESS", "$CHANNEL/$PROCESS_$SYSTEMATIC"]
    yield ["bin", *channels]
    yield ["observation", *["-1"] * len(channels)]
    yield ["bin", *(name for name, _ in columns)]
    yield ["process", *(f"process{number}" for _, number in columns)]
    yield ["process", *(str(number) for _, number in columns)]
    yield ["rate", *["-1"] * len(columns)]
    effects = defaultdict(list)
    for column, (channel, number) in enumerate(columns):
        for name, kappa in channels[channel][number].kappas.items():
            effects[name, "lnN"].append((column, str(kappa)))
        for name in channels[channel][number].shifts:
            effects[name, "shape"].append((column, "1"))
    for start, entries in effects.items():
        cells = ["-"] * len(columns)
        for column, entry in entries:
            cells[column] = entry
        yield [*start, *cells]
    yield ["*", "autoMCStats", "0"]


def combination(folder: Path, size: int, random: np.random.Generator) -> None:
    """A Combine datacard of `size` channels and its ROOT file, with data drawn at r = 1 and at random pulls."""
    import uproot

    channels = {f"channel{i}": list(_processes(random, i // CHANNELS_PER_ANALYSIS)) for i in range(size)}
    pulls: dict[str, float] = defaultdict(random.standard_normal)
    with uproot.recreate(folder / "shapes.root") as file:
        for name, processes in channels.items():
            observed = random.poisson(sum(process.counts_at(pulls) for process in processes))
            file.mkdir(name).update(_histograms(processes, observed))
    with (folder / "card.txt").open("w") as card:
        card.writelines(" ".join(words) + "\n" for words in _card_lines(channels))


def _precision_spec(size: int) -> dict[str, Any]:
    def array(name: str) -> dict[str, str]:
        return {"file": "spectrum.npz", "name": name}

    signal, *backgrounds = (
        {
            "template": array(f"counts{number}"),
            "morphing": {"logarithmic": True},
            "systematics": {"theta": {"shape": {"up": array(f"ratios{number}"), "relative": True}}},
        }
        for number in range(len(SPECTRUM_SHARES))
    )
    spectrum = {
        "kind": "binned",
        "data": array("observed"),
        "signal": {"process0": signal | {"scale": "r"}},
        "background": {f"process{number}": sample for number, sample in enumerate(backgrounds, 1)},
    }
    return {
        "likespec": 1,
        "parameters": {"r": 1},
        "nuisances": {"theta": {"normal": {"mean": 0, "sigma": 1}, "size": size}},
        "channels": {"spectrum": spectrum},
        "inferences": {"best": {"kind": "fit"}},
    }


def precision(folder: Path, size: int, random: np.random.Generator) -> None:
    """A spec and its arrays: ν[b] = Σ_p counts[p, b] Π_k ratios[p, k, b]^θ[k], with r on the first process."""
    flat = SPECTRUM_EVENTS / SPECTRUM_BINS * SPECTRUM_SHARES
    counts = [height * (1 + 0.5 * _cosine(random, SPECTRUM_BINS)) for height in flat]
    ratios = np.ones((len(counts), size, SPECTRUM_BINS), np.float32)
    wide = round(WIDE_SHARE * size)
    for nuisance in range(wide):
        strengths = random.normal(1e-3, 3e-4, (len(counts), 1))
        ratios[:, nuisance] = 1 + strengths * _cosine(random, SPECTRUM_BINS, most_radians=400.0)
    slices = ratios.reshape(len(counts), size, -1, SLICE_BINS)
    for nuisance, where in enumerate(random.integers(slices.shape[2], size=size - wide), wide):
        slices[:, nuisance, where] = 1 + 2e-3 * _cosine(random, SLICE_BINS)
    pulls = random.standard_normal(size)
    expected = sum(nominal * np.exp(pulls @ np.log(ratio)) for nominal, ratio in zip(counts, ratios, strict=True))
    np.savez(
        folder / "spectrum.npz",
        observed=random.poisson(expected),
        **{f"counts{number}": nominal for number, nominal in enumerate(counts)},
        **{f"ratios{number}": ratio for number, ratio in enumerate(ratios)},
    )
    (folder / "spec.yaml").write_text(json.dumps(_precision_spec(size), indent=1))  # JSON is YAML


SORTS = {
    "search": (search_ntuples.write, "spec.yaml"),
    "combination": (combination, "card.txt"),
    "precision": (precision, "spec.yaml"),
}


def kept(home: Path, seed: int, sort: str, size: int) -> Path:
    """The model's file. It is written in a folder of its own under `home`, unless it is there already."""
    write, model = SORTS[sort]
    folder = home / f"{sort}_{size}_seed_{seed}"
    if not folder.is_dir():
        print(f"Writing {folder}", file=sys.stderr)
        draft = folder.with_suffix(".draft")  # so that an interrupted run leaves no half of a model
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        write(draft, size, np.random.default_rng([seed, size]))
        draft.rename(folder)
    return folder / model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sort", choices=SORTS)
    parser.add_argument(
        "size", type=int, help="channels of a combination, nuisances of a precision measurement, or events"
    )
    parser.add_argument("home", type=Path, help="the folder under which to write it")
    parser.add_argument("--seed", type=int, default=DEFAULT_SEED)
    print(kept(**vars(parser.parse_args())))
