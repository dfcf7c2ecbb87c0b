"""likespec, through its public Python API and its command line."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np

import decays
import likespec
from models import (
    CONTOUR_CL,
    CONTOUR_POIS,
    CORES,
    CURVE_START,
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
    covariance_answer,
    parameters,
)
from posteriors import HIGHEST_FACTOR, share_of_evidence, share_of_samples, spectrum_spec
from small_models import BACKGROUND_ERROR, SIGNAL_ERROR, counting_points, share_of_precision, small_analyses
from worker import Answer, Attempt, Attempts, from_files, output_of

_NORMAL = {"mean": "mean", "sigma": "sigma"}
_SHAPES = {
    "normal": {"normal": _NORMAL},
    "crystal_ball": {"crystal_ball": _NORMAL | {"alpha": "alpha", "n": "n"}},
    "voigt": {"voigt": _NORMAL | {"width": "width"}},
    "decay": {"convolve": [{"formula": "where(x > 0, exp(-x / tau), 0)"}, {"normal": {"mean": 0, "sigma": "sigma"}}]},
}
_PROGRAM = Path(sys.executable).with_name("likespec")
_FIT = {"kind": "fit"}
_CLS = {"kind": "cls", "method": "asymptotic"}
_LIMIT = {"kind": "limit", "method": "asymptotic"}


def fitted(analysis: Any, with_nll: bool = False) -> Answer:
    best = analysis.fit()
    free = {name: parameter for name, parameter in best.parameters.items() if parameter.error}
    return {
        "values": {name: parameter.value for name, parameter in free.items()},
        "errors": {name: parameter.error for name, parameter in free.items()},
    } | ({"nll": best.nll} if with_nll else {})


def _band(result: Any) -> Answer:
    return {"observed": result.observed, "expected": list(result.expected)}


def load(model: str, **options: Any) -> Attempts:
    def call() -> Answer:
        likespec.load({"likespec": 1, "include": [{"file": model, **options}]})
        return {}

    yield Attempt("", call)


def fit(model: str) -> Attempts:
    analysis = likespec.load(model)
    yield Attempt("", lambda: fitted(analysis, with_nll=True))


def cls(model: str) -> Attempts:
    analysis = likespec.load(model)
    yield Attempt("", lambda: _band(analysis.cls(method="asymptotic")))


def limit(model: str) -> Attempts:
    analysis = likespec.load(model)
    yield Attempt("", lambda: _band(analysis.limit(method="asymptotic")))


def _by_toys(result: Any) -> Answer:
    is_imprecise = any("before the usual precision" in note for note in result.notes)
    return {"mean": result.observed, "error": result.observed_error, "toys": result.toys, "is_imprecise": is_imprecise}


def default_limit(model: str, **options: float) -> Attempts:
    analysis = likespec.load({"likespec": 1, "include": [{"file": model, **options}]} if options else model, jobs=1)
    yield Attempt("jobs=1", lambda: _by_toys(analysis.limit()))


def toy_limit(model: str) -> Attempts:
    """The band comes along, and its time counts."""
    analysis = likespec.load(model, jobs=1)
    yield Attempt("", lambda: _by_toys(analysis.limit(method="toys")), share=share_of_precision)


def default_inference(name: str) -> Attempts:
    model, inference = small_analyses()[name]
    analysis = likespec.load({"likespec": 1} | model, jobs=1)
    yield Attempt("jobs=1", lambda: {"notes": analysis.infer(**inference).notes})


def limit_sweep(size: int) -> Attempts:
    signal = {"yield": "r * point.s", "systematics": {"lumi": f"{100 * (SIGNAL_ERROR - 1):g}%"}}
    background = {"yield": "point.b", "systematics": {"rate": f"{100 * (BACKGROUND_ERROR - 1):g}%"}}
    count = {"kind": "counting", "data": "$(point.n)", "signal": {"s": signal}, "background": {"b": background}}
    spec = {"likespec": 1, "tables": {"points": {"columns": counting_points(size)}}, "sweep": {"point": "points"}}
    spec |= {
        "poi": "r",
        "parameters": {"r": {"value": 1, "min": 0}},
        "nuisances": dict.fromkeys(("lumi", "rate"), "normal"),
    }

    def call() -> Answer:
        points = likespec.load(spec | {"channels": {"c": count}}, jobs=CORES).limit(method="asymptotic").points
        return {str(number): _band(point) for number, point in enumerate(points)}

    yield Attempt(f"jobs={CORES}", call)


def impacts(model: str) -> Attempts:
    analysis = likespec.load(model)
    yield Attempt(
        "",
        lambda: {
            name: [one.prefit_up, one.prefit_down]
            for name, one in analysis.impacts().impacts.items()
            if None not in (one.prefit_up, one.prefit_down)
        },
    )


def toy_cls(model: str, toys: int, sample: int) -> Attempts:
    """All the toys: `sample` is for the peers."""
    analysis = likespec.load(model, jobs=CORES)
    yield Attempt(f"jobs={CORES}", lambda: {"observed": analysis.cls(method="toys", toys=toys, seed=1).observed})


def load_and_fit(model: str, small: str) -> Attempts:
    def work(card: str) -> Answer:
        # The peer profiles the nuisances of autoMCStats, and does not list them.
        return {
            field: {name: number for name, number in numbers.items() if not name.startswith("prop_bin")}
            for field, numbers in fitted(likespec.load(card)).items()
        }

    yield from_files(work, model, small)


def load_and_limit(model: str, small: str) -> Attempts:
    yield from_files(lambda card: _band(likespec.load(card).limit(method="asymptotic")), model, small)


def load_and_covariance(model: str, small: str) -> Attempts:
    def work(spec: str) -> Answer:
        best = likespec.load(spec).fit()
        matrix = best.covariance()
        return covariance_answer(matrix.names, [best.parameters[name].value for name in matrix.names], matrix.array)

    yield from_files(work, model, small)


def _event_analysis(events: str, shape: str, formula: bool = False, channels: int = 1) -> Any:
    x = np.load(events)
    share = f" / {channels}" if channels > 1 else ""
    peak = {"formula": "exp(-0.5 * ((x - mean) / sigma)**2)"} if formula else _SHAPES[shape]
    channel = {"kind": "unbinned", "observable": "x", "signal": {"peak": {"yield": f"n_sig{share}", "shape": peak}}}
    if shape != "decay":
        channel["background"] = {"continuum": {"yield": f"n_bkg{share}", "shape": {"exponential": {"slope": "slope"}}}}
    return likespec.load(
        {
            "likespec": 1,
            "observables": {"x": {"range": list(TIME_RANGE if shape == "decay" else MASS_RANGE)}},
            "parameters": {
                name: {"value": start, "min": low, "max": high}
                for name, (start, low, high) in parameters(shape, len(x)).items()
            },
            "channels": {f"part{i}": channel | {"data": part} for i, part in enumerate(np.array_split(x, channels))},
        }
    )


def unbinned(events: str, shape: str, **variation: Any) -> Attempts:
    analysis = _event_analysis(events, shape, **variation)
    yield Attempt("", lambda: fitted(analysis))


def mixing(events: str) -> Attempts:
    decay = {"decay": {"tau": "tau", "dm": "dm", "cos": "tag * (1 - 2 * mistag)"}}
    channel = {
        "kind": "unbinned",
        "observable": ["t", "tag"],
        "given": ["dt"],
        "extended": False,
        "data": {"columns": dict(zip(("t", "tag", "dt"), np.load(events), strict=True))},
        "signal": {"meson": {"shape": {"convolve": [decay, {"normal": {"mean": 0, "sigma": "scale * dt"}}]}}},
    }
    analysis = likespec.load(
        {
            "likespec": 1,
            "observables": {"t": {"range": list(MIXING_RANGE)}, "tag": {"values": [-1, 1]}},
            "parameters": {name: dict(zip(("value", "min", "max"), row, strict=True)) for name, row in MIXING.items()},
            "channels": {"decays": channel},
        }
    )
    yield Attempt("", lambda: fitted(analysis))


def contour(events: str, shape: str) -> Attempts:
    analysis = _event_analysis(events, shape)
    yield Attempt("", lambda: {"area": analysis.contour(pois=CONTOUR_POIS, cl=[CONTOUR_CL]).regions[0].area})


def least_squares(points: str) -> Attempts:
    columns = dict(zip(("x", "y", "dy"), np.load(points), strict=True))
    curve = {"kind": "gaussian", "measured": "y", "sigma": "dy", "model": "a * exp(-b * x) + c"}
    channels = {"curve": curve | {"data": {"columns": columns}}}
    analysis = likespec.load({"likespec": 1, "parameters": CURVE_START, "channels": channels})
    yield Attempt("", lambda: fitted(analysis))


def diphoton(functions: list[str], **options: Any) -> Any:
    """With an envelope of several functions, or with one alone."""
    shapes = {
        "exponential": {"exponential": {"slope": "a"}},
        "power": {"power_law": {"index": "b"}},
        "quadratic": {"chebyshev": {"coefficients": ["c1", "c2"]}},
    }
    free: dict[str, Any] = {"mu": 1, "n_bkg": DIPHOTON_BACKGROUND}
    free |= {name: value for function in functions for name, value in DIPHOTON_FUNCTIONS[function].items()}
    shape: dict[str, Any] = shapes[functions[0]]
    if len(functions) > 1:
        free["family"] = {"choices": functions}
        shape = {"choose": {"by": "family", "among": {name: shapes[name] for name in functions}}}
    shares = np.diff(np.linspace(*DIPHOTON_RANGE, DIPHOTON_BINS + 1) ** (1 + DIPHOTON_FUNCTIONS["power"]["b"]))
    channel = {
        "kind": "binned",
        "observable": "x",
        "bins": DIPHOTON_BINS,
        "data": np.random.default_rng(1).poisson(DIPHOTON_BACKGROUND * shares / shares.sum()),
        "signal": {"peak": {"yield": f"{DIPHOTON_SIGNAL} * mu", "shape": {"normal": DIPHOTON_PEAK}}},
        "background": {"continuum": {"yield": "n_bkg", "shape": shape}},
    }
    spec = {"likespec": 1, "poi": "mu", "observables": {"x": {"range": list(DIPHOTON_RANGE)}}, "parameters": free}
    return likespec.load(spec | {"channels": {"diphoton": channel}}, **options)


def envelope() -> Attempts:
    analysis = diphoton(list(DIPHOTON_FUNCTIONS))
    yield Attempt("", lambda: fitted(analysis, with_nll=True))


def bias_study(toys: int) -> Attempts:
    analysis = diphoton(list(DIPHOTON_FUNCTIONS))

    def call() -> Answer:
        found = {name: analysis.ensemble(truth={"family": name}, toys=toys) for name in DIPHOTON_FUNCTIONS}
        return {
            f"{field} under {name}": (getattr(result, field), getattr(result, f"{field}_error"))
            for name, result in found.items()
            for field in ("bias", "pull_mean", "coverage")
        }

    yield Attempt("", call)


def _angular(data: Any, start: dict[str, float]) -> Any:
    rate = (
        "(1 - FL) * sk**2 * (1 + cl**2) / 2 + 2 * FL * ck**2 * sl**2 + 4 / 3 * AFB * sk**2 * cl"
        " + sk**2 * sl**2 * (S3 * cos(2 * phi) + S9 * sin(2 * phi))"
        " + 4 * sk * ck * sl * cl * (S4 * cos(phi) + S8 * sin(phi))"
        " + 2 * sk * ck * sl * (S5 * cos(phi) + S7 * sin(phi))"
    )
    channel = {"kind": "unbinned", "observable": list(decays.ANGLES), "extended": False, "data": data}
    return likespec.load(
        {
            "likespec": 1,
            "poi": "S5",
            "observables": {name: {"range": list(ends)} for name, ends in decays.ANGLES.items()},
            "parameters": start | {"FL": {"value": start["FL"], "min": 0, "max": 1}},
            "define": {"sk": "sqrt(1 - ck**2)", "sl": "sqrt(1 - cl**2)"},
            "channels": {"decays": channel | {"signal": {"meson": {"shape": {"formula": rate}}}}},
        }
    )


def angular(events: str) -> Attempts:
    analysis = _angular({"file": events}, decays.ANGULAR_START)
    yield Attempt("", lambda: fitted(analysis))


def angular_toys(events: str, toys: int, sample: int) -> Attempts:
    """All the toys: `sample` is for the peer."""

    def call() -> Answer:
        result = _angular({"file": events}, decays.COEFFICIENTS).ensemble(toys=toys)
        return {
            field: (getattr(result, field), getattr(result, f"{field}_error"))
            for field in ("bias", "pull_mean", "coverage")
        }

    yield Attempt("", call)


def dalitz(events: str, simulation: str, floats: bool) -> Attempts:
    """From the files, since loading takes the means over the simulated events."""
    amplitude = "(s13 - s23) * pole(s12, {}, {}) + polar(r, phase) * pole(s13, mass, width)".format(*decays.RHO)
    channel = {"kind": "unbinned", "observable": ["s12", "s13"], "extended": False, "data": {"file": events}}
    channel |= {
        "normalise_on": {"file": simulation},
        "signal": {"meson": {"shape": {"formula": f"abs({amplitude})**2"}}},
    }
    spec: dict[str, Any] = {
        "likespec": 1,
        "observables": {name: {"range": list(decays.DALITZ_RANGE)} for name in ("s12", "s13")},
        "parameters": {
            name: dict(zip(("value", "min", "max"), row, strict=True))
            for name, row in decays.dalitz_parameters(floats).items()
        },
        "define": {"s23": f"{decays.MASS_SUM} - s12 - s13", "pole(s, m, g)": "1 / complex(m**2 - s, -m * g)"},
        "channels": {"plane": channel},
    }
    spec["define"] |= {} if floats else {name: decays.DALITZ_TRUTH[name] for name in ("mass", "width")}
    yield Attempt("", lambda: fitted(likespec.load(spec)))


def _command(spec: dict[str, Any], *options: object) -> Any:
    """Write the spec (JSON is YAML) in the scratch folder, and return what runs it and reads the results."""
    Path("spec.yaml").write_text(json.dumps({"likespec": 1} | spec))
    return lambda: json.loads(output_of(_PROGRAM, "run", "spec.yaml", "--json", "-", *options))["results"]


def _json_band(result: Answer) -> Answer:
    return {"observed": result["observed"], "expected": result["expected"]}


def limit_command(model: str) -> Attempts:
    run = _command({"include": [model], "inferences": {"upper": _LIMIT}})
    yield Attempt("", lambda: _json_band(run()["upper"]))


def counting_command() -> Attempts:
    count = {"kind": "counting", "data": 25, "signal": {"s": {"yield": "mu"}}, "background": {"b": {"yield": 10}}}
    spec = {"parameters": {"mu": 1}, "channels": {"count": count}, "inferences": {"best": _FIT}}
    run = _command(spec)
    yield Attempt("", lambda: {"mu": run()["best"]["parameters"]["mu"]["value"]})


def report_command(model: str) -> Attempts:
    inferences = {"best": _FIT, "ranking": {"kind": "impacts"}, "upper": _LIMIT}
    run = _command({"include": [model], "inferences": inferences}, "--report", "report.html")
    yield Attempt("", lambda: _json_band(run()["upper"]) | {"bytes": Path("report.html").stat().st_size})


def _strength(result: Answer) -> Answer:
    errors = sum(bool(parameter.get("error")) for parameter in result["parameters"].values())
    return {"r": result["parameters"]["r"], "parameters with an error": errors}


def fit_command(model: str) -> Attempts:
    run = _command({"include": [model], "inferences": {"best": _FIT}})
    yield Attempt("", lambda: _strength(run()["best"]))


def fit_report_command(model: str) -> Attempts:
    run = _command({"include": [model], "inferences": {"best": _FIT}}, "--report", "report.html")
    yield Attempt("", lambda: _strength(run()["best"]) | {"bytes": Path("report.html").stat().st_size})


def impacts_command(model: str) -> Attempts:
    run = _command({"include": [model], "inferences": {"best": _FIT, "ranking": {"kind": "impacts", "largest": 30}}})
    yield Attempt("", lambda: {name: [one["up"], one["down"]] for name, one in run()["ranking"]["impacts"].items()})


def explain_command(model: str) -> Attempts:
    yield Attempt("", lambda: {"characters": len(output_of(_PROGRAM, "explain", model))})


def _search(model: str, is_cold: bool) -> Attempt:
    """The whole command fills and fits. The histograms to compare come from its cache, outside the time."""
    histograms: Answer = {}

    def run() -> Answer:
        if is_cold:
            shutil.rmtree("cache", ignore_errors=True)
        output_of(_PROGRAM, "run", model, "--json", "-", "--jobs", CORES)
        return histograms

    def collect() -> None:
        run()
        for region, channel in likespec.load(model).spec.channels.items():
            histograms[f"{region}/data/nominal"] = channel.counts.tolist()
            for component in channel.components:
                histograms[f"{region}/{component.name}/nominal"] = component.template.value.tolist()
                for name, up, down, _ in component.modifiers[0].rows():
                    prefix = f"{region}/{component.name}/{name}"
                    histograms.update({f"{prefix}_up": up.tolist(), f"{prefix}_down": down.tolist()})

    return Attempt(f"--jobs {CORES}", run, warm=collect)


def ntuples_cold(model: str) -> Attempts:
    yield _search(model, is_cold=True)


ntuples_script = ntuples_cold  # the same command, beside another form of the peer


def ntuples_warm(model: str) -> Attempts:
    yield _search(model, is_cold=False)


def sweep(model: str, patchset: str) -> Attempts:
    spec = {
        "sweep": {"point": {"patchset": patchset}},
        "include": [{"file": model, "patchset": patchset, "patch": "$(point)"}],
        "inferences": {"test": _CLS},
    }
    run = _command(spec, "--jobs", CORES)
    yield Attempt(f"--jobs {CORES}", lambda: {one["at"]["point"]: _json_band(one) for one in run()["test"]["points"]})


def posterior(model: str, **_: int) -> Attempts:
    """With the defaults, so the time includes the fit, the test of the tails, and every summary and diagnostic."""
    analysis = likespec.load(model)
    unbounded = [name for name, p in analysis.spec.parameters.items() if not p.constraint and np.isinf(p.upper).all()]
    priors = {name: {"uniform": {"max": HIGHEST_FACTOR}} for name in unbounded}

    def call() -> Answer:
        return {"poi": analysis.spec.poi, "draws": analysis.posterior(priors=priors).draws}

    yield Attempt("", call, share=share_of_samples)


def evidence() -> Attempts:
    """The time includes the whole posterior."""
    analysis = likespec.load(spectrum_spec())

    def call() -> Answer:
        found = analysis.posterior(evidence=True)
        return {"mean": found.log_evidence, "error": found.log_evidence_error}

    yield Attempt("", call, share=share_of_evidence)
