"""Read specs of the family of peaks as JSON, and print RooFit's best fits, with null where MIGRAD fails."""

import json
import sys

import numpy as np
import ROOT


def fit(spec: dict) -> dict[str, float] | None:
    workspace = ROOT.RooWorkspace()
    workspace.factory(f"x{spec['observables']['mass']['range']}")
    for name, parameter in spec["parameters"].items():
        workspace.factory(f"{name}{[parameter[key] for key in ('value', 'min', 'max')]}")
    workspace.factory("SUM::model(n_sig * Gaussian(x, mean, sigma), n_bkg * Exponential(x, slope))")
    data = ROOT.RooDataSet.from_numpy({"x": np.array(spec["channels"]["sample"]["data"])}, [workspace["x"]])
    best = workspace["model"].fitTo(data, Save=True, PrintLevel=-1, PrintEvalErrors=-1)
    return {name: workspace[name].getVal() for name in spec["parameters"]} if best.statusCodeHistory(0) <= 1 else None


if __name__ == "__main__":
    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.FATAL)
    print(json.dumps([fit(spec) for spec in json.load(sys.stdin)]))
