"""Print RooFit's best fits of a range of the peak problems as JSON, with null where MIGRAD fails."""

import json
import sys

import ROOT
from hard_models import PEAK_BOUNDS, PEAK_RANGE, peak_problem


def fit(seed: int) -> dict[str, float] | None:
    events, start = peak_problem(seed)
    workspace = ROOT.RooWorkspace()
    workspace.factory(f"x{list(PEAK_RANGE)}")
    for name, bounds in PEAK_BOUNDS.items():
        workspace.factory(f"{name}{[float(start[name]), *bounds]}")
    workspace.factory("SUM::model(n_sig * Gaussian(x, mean, sigma), n_bkg * Exponential(x, slope))")
    data = ROOT.RooDataSet.from_numpy({"x": events}, [workspace["x"]])
    best = workspace["model"].fitTo(data, Save=True, PrintLevel=-1, PrintEvalErrors=-1)
    return {name: workspace[name].getVal() for name in start} if best.statusCodeHistory(0) <= 1 else None


if __name__ == "__main__":
    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.FATAL)
    print(json.dumps([fit(seed) for seed in range(int(sys.argv[1]), int(sys.argv[2]))]))
