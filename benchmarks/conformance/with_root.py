"""ROOT's side of histfactory_xml.py. For each folder, write its free parameters, −ln L at random points, and HS3."""

import json
import math
import os
import random
import sys
from contextlib import suppress
from pathlib import Path

import ROOT

POINTS = 12


def evaluate() -> dict[str, object]:
    factory = ROOT.RooStats.HistFactory
    measurement = factory.ConfigParser().GetMeasurementsFromXML("top.xml")[0]
    measurement.CollectHistograms()
    workspace = factory.HistoToWorkspaceFactoryFast.MakeCombinedModel(measurement)
    with suppress(Exception):  # it cannot export a LogNormal term
        Path("hs3.json").write_text(str(ROOT.RooJSONFactoryWSTool(workspace).exportJSONtoString()))
    rng = random.Random(Path.cwd().name)
    model, data = workspace["simPdf"], workspace["obsData"]
    nll = model.createNLL(data)
    free = {variable.GetName(): variable for variable in model.getParameters(data) if not variable.isConstant()}
    ranges = {name: (variable.getVal(), variable.getMin(), variable.getMax()) for name, variable in free.items()}
    points = []
    for reach in [0, *(rng.uniform(0.05, 0.9) for _ in range(POINTS))]:
        point = {}
        for name, (start, lower, upper) in ranges.items():
            span = 5 * (free[name].getError() or 1)  # much further out, ROOT's constraint terms underflow
            end = rng.choice([max(lower, start - span), min(upper, start + span)])
            point[name] = start + reach * rng.random() * (end - start)
            free[name].setVal(point[name])
        ROOT.RooAbsReal.clearEvalErrorLog()
        value = nll.getVal()
        points.append((point, value if math.isfinite(value) and not ROOT.RooAbsReal.numEvalErrors() else None))
    return {"ranges": ranges, "points": points}


if __name__ == "__main__":
    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.FATAL)
    ROOT.RooAbsReal.setEvalErrorLoggingMode(ROOT.RooAbsReal.CountErrors)
    for folder in map(Path, sys.argv[1:]):
        os.chdir(folder)
        Path("root.json").write_text(json.dumps(evaluate()))
