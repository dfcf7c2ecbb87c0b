"""Run by a Python that has ROOT: fits each HS3 file that a request names, and evaluates it at the given points."""

import json
import sys
from pathlib import Path

import ROOT


def fit(path, points):
    workspace = ROOT.RooWorkspace("w")
    if not ROOT.RooJSONFactoryWSTool(workspace).importJSON(path):
        raise ValueError("ROOT did not read the file")
    model = workspace["ModelConfig"]
    auxiliary = {"GlobalObservables": model.GetGlobalObservables()} if model.GetGlobalObservables() else {}
    nll = model.GetPdf().createNLL(workspace["obsData"], **auxiliary)
    levels = []
    for point in points:
        for name, value in point.items():
            workspace[name].setVal(value)
        levels.append(nll.getVal())
    minimizer = ROOT.RooMinimizer(nll)
    minimizer.setPrintLevel(-1)
    minimizer.setEps(1e-3)
    minimizer.setStrategy(2)
    minimizer.migrad()
    minimizer.hesse()
    minimizer.migrad()
    return {"nll": levels, "best": {p.GetName(): p.getVal() for p in minimizer.save().floatParsFinal()}}


if __name__ == "__main__":
    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.WARNING)
    ROOT.RooAbsReal.defaultIntegratorConfig().setEpsRel(1e-10)
    ROOT.RooAbsReal.defaultIntegratorConfig().setEpsAbs(1e-10)
    answers = {}
    for name, (path, points) in json.loads(Path(sys.argv[1]).read_text()).items():
        try:
            answers[name] = fit(path, points)
        except Exception as error:
            answers[name] = {"error": str(error)}
    Path(sys.argv[2]).write_text(json.dumps(answers))
