"""RooFit and RooStats with Minuit2, on the vectorised `cpu` backend and on `codegen` with its exact gradients."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import ROOT

import decays
from contenders import histfactory
from models import (
    DIPHOTON_BACKGROUND,
    DIPHOTON_BINS,
    DIPHOTON_FUNCTIONS,
    DIPHOTON_PEAK,
    DIPHOTON_RANGE,
    DIPHOTON_SIGNAL,
    MASS_RANGE,
    MIXING,
    MIXING_RANGE,
    TIME_RANGE,
    limit_grid,
    parameters,
    read_text,
)
from worker import Answer, Attempt, Attempts, as_script

BAND = (-2, -1, 0, 1, 2)

_PEAKS = {
    "normal": "Gaussian::peak(x, mean, sigma)",
    "crystal_ball": "CBShape::peak(x, mean, sigma, alpha, n)",
    "voigt": "Voigtian::peak(x, mean, width, sigma)",
}

ROOT.gROOT.SetBatch(True)
ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.FATAL)
ROOT.Math.MinimizerOptions.SetDefaultStrategy(0)
ROOT.Math.MinimizerOptions.SetDefaultPrintLevel(-1)


def _restorer(variables: Any) -> Any:
    """What puts values and step sizes back, so that no repeat starts from the last one's minimum."""
    start = variables.snapshot()
    return lambda: variables.assign(start)


def _fits(pdf: Any, data: Any, backends: list[str], **options: Any) -> Attempts:
    """Building the likelihood, and compiling it for `codegen`, are not timed."""
    restore = _restorer(pdf.getParameters(data))

    def call(nll: Any, strategy: int) -> Answer:
        restore()
        minimizer = ROOT.RooMinimizer(nll)
        minimizer.setPrintLevel(-1)
        minimizer.setStrategy(strategy)
        if minimizer.migrad() > 1:  # 1 only says that an estimate of the covariance was made positive
            raise RuntimeError("MIGRAD failed")
        minimizer.hesse()
        best = minimizer.save()
        found = {one.GetName().removeprefix("alpha_"): one for one in best.floatParsFinal()}
        return {
            "values": {name: one.getVal() for name, one in found.items()},
            "errors": {name: one.getError() for name, one in found.items()},
        }

    for backend in backends:
        restore()
        nll = pdf.createNLL(data, EvalBackend=backend, **options)
        for strategy in (0, 1):  # 0 is faster, but can stop short of the minimum
            warm = partial(call, nll, 0) if (backend, strategy) == ("codegen", 0) else None
            yield Attempt(f"{backend}, strategy {strategy}", partial(call, nll, strategy), warm)


def fit(model: str) -> Attempts:
    """On templates `codegen` is as fast as `cpu` or up to twice as fast."""
    workspace = histfactory.build(json.loads(read_text(model)))
    config = workspace["ModelConfig"]
    options = {"GlobalObservables": config.GetGlobalObservables(), "Offset": "initial"}
    yield from _fits(config.GetPdf(), workspace["obsData"], ["codegen"], **options)


def _tests(model: str, grid_for: Any, read: Any) -> Attempts:
    """Asymptotic CLs with q̃ at each point of `grid_for(bound of the POI)`; `read` takes the answer from the scan."""
    workspace = histfactory.build(json.loads(read_text(model)))
    signal = workspace["ModelConfig"]
    poi = signal.GetParametersOfInterest().first()
    background = signal.Clone("background")
    for config, strength in ((background, 0.0), (signal, 1.0)):
        poi.setVal(strength)
        config.SetSnapshot({poi})
    restore = _restorer(workspace.allVars())
    ROOT.RooStats.AsymptoticCalculator.SetPrintLevel(-1)

    def call() -> Answer:
        restore()
        calculator = ROOT.RooStats.AsymptoticCalculator(workspace["obsData"], background, signal)
        calculator.SetOneSided(True)
        calculator.SetQTilde(True)
        inverter = ROOT.RooStats.HypoTestInverter(calculator)
        inverter.SetConfidenceLevel(0.95)
        inverter.UseCLs(True)
        grid = grid_for(poi.getMax())
        inverter.SetFixedScan(len(grid), grid[0], grid[-1], len(grid) > 1)
        return read(inverter.GetInterval())

    yield Attempt("AsymptoticCalculator", call)


def cls(model: str) -> Attempts:
    def read(scan: Any) -> Answer:
        test, band = scan.GetResult(0), ROOT.RooStats.AsymptoticCalculator.GetExpectedPValues
        expected = [band(test.NullPValue(), test.AlternatePValue(), sigmas, True) for sigmas in BAND]
        return {"observed": scan.CLs(0), "expected": expected}

    return _tests(model, lambda _: [1.0], read)


def limit(model: str) -> Attempts:
    def read(scan: Any) -> Answer:
        return {"observed": scan.UpperLimit(), "expected": [scan.GetExpectedUpperLimit(sigmas) for sigmas in BAND]}

    return _tests(model, limit_grid, read)


def limit_command(model: str) -> Attempts:
    yield as_script(__name__, "limit", model=model)


def unbinned(events: str, shape: str) -> Attempts:
    x = np.load(events)
    workspace = ROOT.RooWorkspace()
    workspace.factory(f"x{list(TIME_RANGE if shape == 'decay' else MASS_RANGE)}")
    for name, row in parameters(shape, len(x)).items():
        workspace.factory(f"{name}{list(row)}")
    if shape == "decay":
        lines = ["Decay::peak(x, tau, GaussModel(x, 0, sigma), SingleSided)", "SUM::model(n_sig * peak)"]
    else:
        lines = [_PEAKS[shape], "SUM::model(n_sig * peak, n_bkg * Exponential(x, slope))"]
    for line in lines:
        workspace.factory(line)
    data = ROOT.RooDataSet.from_numpy({"x": x}, [workspace["x"]])
    backends = ["cpu"] if shape in ("decay", "voigt") else ["cpu", "codegen"]  # codegen lacks those two
    yield from _fits(workspace["model"], data, backends, Offset="initial")


def mixing(events: str) -> Attempts:
    """Both classes that have this shape. `codegen` has neither, and on `cpu` MIGRAD fails with both in ROOT 6.40."""
    t, tag, dt = np.load(events)
    workspace = ROOT.RooWorkspace()
    lines = [
        f"t{list(MIXING_RANGE)}",
        f"dt[{dt.min() / 2}, {2 * dt.max()}]",
        "tag[mixed=-1, unmixed=1]",
        "flavour[B=1, Bbar=-1]",
        *(f"{name}{list(row)}" for name, row in MIXING.items()),
        "GaussModel::resolution(t, 0, scale, dt)",
        "expr::amplitude('tag * (1 - 2 * mistag)', tag, mistag)",
        "BDecay::RooBDecay(t, tau, 0, 1, 0, amplitude, 0, dm, resolution, SingleSided)",
        "BMixDecay::RooBMixDecay(t, tag, flavour, tau, dm, mistag, 0, resolution, SingleSided)",
    ]
    for line in lines:
        workspace.factory(line)
    columns = {"t": t, "tag": tag.astype(np.int32), "dt": dt}
    data = ROOT.RooDataSet.from_numpy(columns, [workspace[name] for name in columns])
    restore = _restorer(workspace.allVars())
    for name in ("RooBDecay", "RooBMixDecay"):
        restore()
        options = {"ConditionalObservables": {workspace["dt"]}, "Offset": "initial"}
        for attempt in _fits(workspace[name], data, ["legacy"], **options):
            yield replace(attempt, setting=f"{name}, {attempt.setting}")


def bias_study(toys: int) -> Attempts:
    """Toys of each function, each fitted with all three, with the strength free and held at its truth.

    Densities are taken at the centres of the bins, which is fastest. `codegen` would compile anew for each toy.
    """
    ROOT.gInterpreter.Declare(Path(__file__).with_name("bias_loop.cxx").read_text())
    workspace = ROOT.RooWorkspace()
    workspace.factory(f"x{list(DIPHOTON_RANGE)}").setBins(DIPHOTON_BINS)
    starts = {name: value for own in DIPHOTON_FUNCTIONS.values() for name, value in own.items()}
    steps = {"mu": 0.35, "n_bkg": 160, "a": 6e-4, "b": 0.08, "c1": 0.012, "c2": 0.013}  # their errors
    for name, value in ({"mu": 1.0, "n_bkg": DIPHOTON_BACKGROUND} | starts).items():
        variable = workspace.factory(f"{name}[{value}]")
        variable.setConstant(False)
        variable.setError(steps[name])
    workspace.factory(f"prod::n_sig(mu, {DIPHOTON_SIGNAL})")
    workspace.factory(f"Gaussian::peak(x, {DIPHOTON_PEAK['mean']}, {DIPHOTON_PEAK['sigma']})")
    shapes = ("Exponential(x, a)", "PowerSum(x, {1}, {b})", "Chebychev(x, {c1, c2})")
    for name, shape in zip(DIPHOTON_FUNCTIONS, shapes, strict=True):
        workspace.factory(f"SUM::{name}(n_sig * peak, n_bkg * {shape})")
    restore = _restorer(workspace.allVars())

    def call(loop: Any, count: int) -> Answer:
        answer = {}
        for seed, name in enumerate(DIPHOTON_FUNCTIONS, 1):
            values, errors, ratios = np.array(loop.run(name, count, seed)).reshape(-1, 3).T
            for field, sample in (("bias", values - 1), ("pull_mean", (values - 1) / errors), ("coverage", ratios < 1)):
                answer[f"{field} under {name}"] = (sample.mean(), sample.std() / np.sqrt(count))
        return answer

    for backend in ("cpu", "legacy"):
        restore()
        penalties = [len(own) / 2 for own in DIPHOTON_FUNCTIONS.values()]
        loop = ROOT.BiasLoop(workspace, list(DIPHOTON_FUNCTIONS), penalties, backend)
        yield Attempt(f"{backend}, strategy 0", partial(call, loop, toys), partial(call, loop, 2))


def _angular(events: str, start: dict[str, float]) -> tuple[Any, Any]:
    """A RooRealSumPdf of products, so that RooFit keeps their values and integrates along one angle at a time."""
    workspace = ROOT.RooWorkspace()
    angles = [workspace.factory(f"{name}{list(ends)}") for name, ends in decays.ANGLES.items()]
    for name, value in start.items():
        workspace.factory(f"{name}[{value}, {0 if name == 'FL' else -1}, 1]").setError(0.01)
    workspace.factory("PolyVar::FT(FL, {1, -1})")
    for name, factors in decays.ANGULAR_TERMS.items():
        used = [(angle, factor) for angle, factor in zip(decays.ANGLES, factors, strict=True) if factor != "1"]
        for angle, factor in used:
            workspace.factory(f"expr::{name}_{angle}('{factor}', {angle})")
        workspace.factory(f"prod::f_{name}({', '.join(f'{name}_{angle}' for angle, _ in used)})")
    workspace.factory(f"ASUM::model({', '.join(f'{name} * f_{name}' for name in decays.ANGULAR_TERMS)})")
    return workspace, ROOT.RooDataSet.from_numpy(dict(np.load(events)), angles)


def angular(events: str) -> Attempts:
    workspace, data = _angular(events, decays.ANGULAR_START)
    yield from _fits(workspace["model"], data, ["cpu"], Offset="initial")


def angular_toys(events: str, toys: int, sample: int) -> Attempts:
    """One generator and one likelihood serve all toys. Each is fitted with S5 free, and held at its truth."""
    workspace, data = _angular(events, decays.COEFFICIENTS)
    pdf, poi, truth = workspace["model"], workspace["S5"], decays.COEFFICIENTS["S5"]
    restore, nll = _restorer(pdf.getParameters(data)), pdf.createNLL(data, EvalBackend="cpu")
    generator = pdf.prepareMultiGen(data.get(), NumEvents=data.numEntries())

    def call(count: int) -> Answer:
        rows = []
        for _ in range(count):
            restore()
            nll.setData(toy := pdf.generate(generator), False)
            minimizer = ROOT.RooMinimizer(nll)
            minimizer.setPrintLevel(-1)
            minimizer.migrad()
            minimizer.hesse()
            value, error, lowest = poi.getVal(), poi.getError(), nll.getVal()
            poi.setVal(truth)
            poi.setConstant(True)
            minimizer.migrad()
            rows.append((value - truth, (value - truth) / error, 2 * (nll.getVal() - lowest) < 1))
            poi.setConstant(False)
            nll.setData(data, False)
            del toy
        columns = zip(("bias", "pull_mean", "coverage"), np.array(rows).T, strict=True)
        return {field: (column.mean(), column.std() / np.sqrt(count)) for field, column in columns}

    yield Attempt("cpu, strategy 0", partial(call, sample), partial(call, 2), scale=toys / sample)
