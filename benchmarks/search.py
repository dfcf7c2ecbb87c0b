"""The simulated search that the `ntuples` jobs fill, in the words of each contender. It needs 2,706 histograms."""

from typing import NamedTuple


class Process(NamedTuple):
    simulated: float  # its share of the simulated events
    seen: float  # and of the data, which are a tenth as many
    more_jets: float  # the mean number beyond two
    jet_scale: float  # GeV
    tag_rate: float
    separation: float  # of the classifier, before it is mapped to [0, 1]

    @property
    def weight(self) -> str:
        return f"w_mc * w_pileup * w_trigger * w_lep * w_btag * {self.norm!r}"

    @property
    def norm(self) -> float:
        return self.seen / self.simulated / 10


class Region(NamedTuple):
    observable: str
    bins: int
    cuts: tuple[str, ...]


PROCESSES = {
    "signal": Process(0.1, 0.006, 3.4, 70.0, 0.42, 1.4),
    "ttbar": Process(0.4, 0.54, 2.5, 52.0, 0.31, -0.4),
    "wjets": Process(0.2, 0.26, 1.1, 41.0, 0.06, -1.3),
    "zjets": Process(0.1, 0.064, 1.3, 37.0, 0.08, -1.4),
    "single_top": Process(0.1, 0.1, 1.7, 45.0, 0.24, -0.8),
    "diboson": Process(0.1, 0.03, 0.9, 43.0, 0.11, -0.3),
}
RANGES = {"score": (0, 1), "ht": (150, 750), "met": (0, 250), "mt": (0, 220)}
REGIONS = {
    "SR4": Region("score", 10, ("len(jet_pt) == 4", "n_b >= 2", "met > 35")),
    "SR5": Region("score", 10, ("len(jet_pt) == 5", "n_b >= 2", "met > 35")),
    "SR6": Region("score", 10, ("len(jet_pt) >= 6", "n_b >= 2", "jet_pt[0] > 75")),
    "CRtop": Region("ht", 20, ("len(jet_pt) >= 4", "n_b == 1", "jet_pt[1] > 45")),
    "CRW": Region("met", 20, ("n_b == 0", "mt > 45", "lep_pt > 32")),
    "CRlow": Region("mt", 20, ("len(jet_pt) <= 3", "n_b >= 1", "abs(lep_eta) < 2")),
}
ARRAY_SIZES = {"w_lep_up": 4, "w_lep_down": 4, "w_btag_up": 9, "w_btag_down": 9, "w_scale": 8, "w_pdf": 30}
SIDES = ("up", "down")
JET_SYSTEMATICS = ("jes", "jer")  # each side is a tree
TREES = ["nominal", *(f"{name}_{side}" for name in JET_SYSTEMATICS for side in SIDES)]
# The factors on the weight for each side of a systematic.
REWEIGHTS = {
    **{name: [f"w_{name}_{side} / w_{name}" for side in SIDES] for name in ("pileup", "trigger")},
    **{
        f"{name}{i}": [f"w_{name}_{side}[{i}] / w_{name}" for side in SIDES]
        for name in ("lep", "btag")
        for i in range(ARRAY_SIZES[f"w_{name}_up"])
    },
    **{f"scale{i}": [f"w_scale[{2 * i}]", f"w_scale[{2 * i + 1}]"] for i in range(4)},
    "slope": ["1 + ht / 25000", "1 - ht / 25000"],
}
# Every reweighted histogram of a process in a region.
FACTORS = {
    **{f"{name}_{side}": factors[i] for name, factors in REWEIGHTS.items() for i, side in enumerate(SIDES)},
    **{f"pdf_{i}": f"w_pdf[{i}]" for i in range(ARRAY_SIZES["w_pdf"])},
}


def spec() -> dict[str, object]:
    def components(names: list[str]) -> dict[str, object]:
        scales = {"signal": "mu", "ttbar": "k_ttbar", "wjets": "k_wjets"}
        return {n: {"template": {"sample": n}, "errors": "from_template", "scale": scales.get(n, 1)} for n in names}

    def channel(region: Region) -> dict[str, object]:
        binning = {"kind": "binned", "observable": region.observable, "bins": region.bins, "overflow": True}
        model = {"signal": components(["signal"]), "background": components(list(PROCESSES)[1:])}
        return binning | {"where": " and ".join(region.cuts), "data": {"sample": "data"}} | model

    samples = {name: {"file": f"{name}_*.root", "tree": "nominal"} for name in ("data", *PROCESSES)}
    shapes = {name: {"up": {"reweight": up}, "down": {"reweight": down}} for name, (up, down) in REWEIGHTS.items()}
    shapes |= {name: {side: {"tree": f"{name}_{side}"} for side in SIDES} for name in JET_SYSTEMATICS}
    shapes |= {"pdf": {"replicas": {"reweight": "w_pdf"}}}
    return {
        "likespec": 1,
        "poi": "mu",
        "parameters": {"mu": 1, "k_ttbar": 1, "k_wjets": 1},
        "observables": {name: {"range": ends} for name, ends in RANGES.items()},
        "samples": samples | {name: samples[name] | {"weight": process.weight} for name, process in PROCESSES.items()},
        "channels": {name: channel(region) for name, region in REGIONS.items()},
        "systematics": {name: {"shape": shape} for name, shape in shapes.items()},
        "inferences": {"best": {"kind": "fit"}},
    }


def with_replicas_combined(histograms: dict[str, list[float]]) -> dict[str, list[float]]:
    """From histograms named REGION/PROCESS/VARIATION, with `pdf_up` as likespec makes it from the replicas."""
    answer = {name: bins for name, bins in histograms.items() if "/pdf_" not in name}
    for prefix in [name.removesuffix("pdf_0") for name in histograms if name.endswith("/pdf_0")]:
        replicas = [histograms[f"{prefix}pdf_{i}"] for i in range(ARRAY_SIZES["w_pdf"])]
        answer[f"{prefix}pdf_up"] = [
            nominal + (sum((value - nominal) ** 2 for value in values) / len(values)) ** 0.5
            for nominal, *values in zip(histograms[f"{prefix}nominal"], *replicas, strict=True)
        ]
    return answer
