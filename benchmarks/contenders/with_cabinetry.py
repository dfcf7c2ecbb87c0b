"""cabinetry's filling, on one of the six regions. It reads the files anew for each histogram, on one core."""

import re
from pathlib import Path
from typing import Any

import cabinetry
import numpy as np

from search import FACTORS, JET_SYSTEMATICS, PROCESSES, RANGES, REGIONS, SIDES, with_replicas_combined
from worker import Answer, Attempt, Attempts

REGION = "CRlow"  # whose cuts are the cheapest: they read the number of jets, and not the jets


def _for_uproot(expression: str) -> str:
    return re.sub(r"\[(\d+)\]", r"[:, \1]", expression.replace("len(jet_pt)", "njet_pt"))


def _config(folder: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """With the name of each histogram's file, less its region and sample, for each variation."""
    region, names = REGIONS[REGION], list(FACTORS)
    x, (low, high) = region.observable, RANGES[region.observable]
    pairs = list(zip(names[::2], names[1::2], strict=True))
    systematics = [
        {"Name": f"{up}_{sample}", "ModifierName": up, "Samples": sample, "Type": "NormPlusShape"}
        | {
            side: {"Weight": f"{process.weight} * ({_for_uproot(FACTORS[name])})"}
            for side, name in (("Up", up), ("Down", down))
        }
        for up, down in pairs
        for sample, process in PROCESSES.items()
    ]
    systematics += [
        {"Name": f"{name}_{sample}", "Samples": sample, "Type": "NormPlusShape"}
        | {side.title(): {"Tree": f"{name}_{side}"} for side in SIDES}
        for name in JET_SYSTEMATICS
        for sample in PROCESSES
    ]
    files = {up: f"_{up}_{{}}_Up" for up, _ in pairs} | {down: f"_{up}_{{}}_Down" for up, down in pairs}
    files |= {f"{name}_{side}": f"_{name}_{{}}_{side.title()}" for name in JET_SYSTEMATICS for side in SIDES}
    samples = [{"Name": name, "Weight": process.weight} for name, process in PROCESSES.items()]
    config = {
        "General": {"Measurement": "search", "InputPath": f"{folder}/{{SamplePath}}", "HistogramFolder": "filled"},
        "Regions": [
            {
                "Name": REGION,
                "Variable": f"where({x} < {high}, {x}, {high} * 0.999999)",
                "Binning": np.linspace(low, high, region.bins + 1).tolist(),
                "Filter": " & ".join(f"({_for_uproot(cut)})" for cut in region.cuts),
            }
        ],
        "Samples": [
            sample | {"Tree": "nominal", "SamplePath": f"{sample['Name']}_*.root"}
            for sample in [{"Name": "data", "Data": True}, *samples]
        ],
        "NormFactors": [],
        "Systematics": systematics,
    }
    return config, files | {"nominal": ""}


def ntuples_cold(model: str) -> Attempts:
    config, files = _config(Path(model).parent)

    def call() -> Answer:
        cabinetry.templates.build(config)
        wanted = [("data", "nominal"), *((sample, variation) for sample in PROCESSES for variation in files)]
        paths = {f"{REGION}/{s}/{v}": f"filled/{REGION}_{s}{files[v].format(s)}.npz" for s, v in wanted}
        return with_replicas_combined({name: np.load(path)["yields"].tolist() for name, path in paths.items()})

    yield Attempt(f"region {REGION}, times {len(REGIONS)}", call, scale=len(REGIONS))
