"""A pyhf workspace as a RooWorkspace, built by ROOT's own HistFactory."""

from typing import Any

import ROOT

_HistFactory = ROOT.RooStats.HistFactory


def _histogram(name: str, contents: list[float], errors: list[float] | None = None) -> Any:
    histogram = ROOT.TH1D(name, name, len(contents), 0, len(contents))
    histogram.SetDirectory(ROOT.nullptr)
    ROOT.SetOwnership(histogram, False)  # HistFactory deletes it
    for index, content in enumerate(contents):
        histogram.SetBinContent(index + 1, content)
        histogram.SetBinError(index + 1, errors[index] if errors else 0.0)
    return histogram


def _sample(channel: str, entry: dict[str, Any], settings: dict[str, Any]) -> Any:
    sample, label = _HistFactory.Sample(entry["name"]), f"{channel}_{entry['name']}"
    sample.SetNormalizeByTheory(False)
    errors = None
    for modifier in entry["modifiers"]:
        name, data = modifier["name"], modifier["data"]
        match modifier["type"]:
            case "lumi":
                sample.SetNormalizeByTheory(True)
            case "normfactor":
                setting = settings.get(name, {})
                sample.AddNormFactor(name, *setting.get("inits", [1.0]), *setting.get("bounds", [[0.0, 10.0]])[0])
            case "normsys":
                sample.AddOverallSys(name, data["lo"], data["hi"])
            case "histosys":
                shape = _HistFactory.HistoSys()
                shape.SetName(name)
                shape.SetHistoLow(_histogram(f"{label}_{name}_low", data["lo_data"]))
                shape.SetHistoHigh(_histogram(f"{label}_{name}_high", data["hi_data"]))
                sample.AddHistoSys(shape)
            case "staterror":
                errors = data
                sample.ActivateStatError()
            case other:
                raise NotImplementedError(f"the benchmark does not translate {other}")
    sample.SetHisto(_histogram(label, entry["data"], errors))
    return sample


def build(document: dict[str, Any]) -> Any:
    """The combined RooWorkspace, with its `ModelConfig` and `obsData`."""
    config = document["measurements"][0]["config"]
    settings = {setting["name"]: setting for setting in config["parameters"]}
    lumi = settings.get("lumi", {"sigmas": [0.1], "fixed": True})
    measurement = _HistFactory.Measurement("measurement", "")
    measurement.SetPOI(config["poi"])
    measurement.SetLumi(1.0)
    measurement.SetLumiRelErr(lumi["sigmas"][0])
    if lumi.get("fixed"):
        measurement.AddConstantParam("Lumi")
    observed = {observation["name"]: observation["data"] for observation in document["observations"]}
    for entry in document["channels"]:
        channel = _HistFactory.Channel(entry["name"])
        channel.SetData(_histogram(f"{entry['name']}_data", observed[entry["name"]]))
        channel.SetStatErrorConfig(0.0, "Gaussian")
        for sample in entry["samples"]:
            channel.AddSample(_sample(entry["name"], sample, settings))
        measurement.AddChannel(channel)
    workspace = _HistFactory.HistoToWorkspaceFactoryFast.MakeCombinedModel(measurement)
    for function in workspace.allFunctions():
        if isinstance(function, ROOT.PiecewiseInterpolation):
            function.setPositiveDefinite(False)  # pyhf's model does not floor a morphed sample at zero
    return workspace
