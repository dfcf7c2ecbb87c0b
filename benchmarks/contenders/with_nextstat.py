"""NextStat, through its native calls and on all cores."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import nextstat
import numpy as np

from models import CORES, MASS_RANGE, limit_grid, parameters, read_text
from posteriors import share_of_samples
from worker import Answer, Attempt, Attempts, as_script, output_of

SWEEP_SAMPLE = 3
_MOST_DENSE = 100  # parameters whose dense metric a short warm-up can learn

_TUNED = {"m": 50, "smooth_bounds": True}  # on templates, up to twice as fast as the defaults and nearer the minimum
_PEAKS = {
    "normal": ("gaussian", ["mean", "sigma"]),
    "crystal_ball": ("crystal_ball", ["mean", "sigma", "alpha", "n"]),
    "voigt": ("voigtian", ["mean", "sigma", "width"]),
}

nextstat.set_threads(CORES)


def _workspace(model: str) -> Any:
    return nextstat.HistFactoryModel.from_workspace(read_text(model))


def _fit(model: Any, **settings: Any) -> Answer:
    best, names = nextstat.MaximumLikelihoodEstimator(**settings).fit(model), model.parameter_names()
    return {
        "values": dict(zip(names, best.parameters, strict=True)),
        "errors": dict(zip(names, best.uncertainties, strict=True)),
        "nll": best.nll,
    }


def fit(model: str) -> Attempts:
    workspace = _workspace(model)
    yield Attempt("m=50, smooth_bounds", lambda: _fit(workspace, **_TUNED))


def cls(model: str) -> Attempts:
    """Without the band, in the peer's favour: only `cls_curve` gives one, and takes twice as long."""
    workspace = _workspace(model)
    yield Attempt("hypotest, no band", lambda: {"observed": nextstat.hypotest(1.0, workspace)})


def limit(model: str) -> Attempts:
    """A scan shares its fits between the six limits, and is several times faster than `method="root"`."""
    workspace = _workspace(model)
    grid = limit_grid(workspace.suggested_bounds()[workspace.poi_index()][1])
    fields = ("observed", "expected")
    yield Attempt("scan", lambda: dict(zip(fields, nextstat.upper_limits(workspace, grid), strict=True)))


def limit_command(model: str) -> Attempts:
    def call() -> Answer:
        scan = ["--scan-start", 0, "--scan-stop", 10, "--scan-points", 51]
        program = Path(sys.executable).with_name("nextstat")
        result = json.loads(output_of(program, "upper-limit", "--input", model, "--threads", CORES, *scan))
        return {"observed": result["obs_limit"], "expected": result["exp_limits"]}

    yield Attempt("upper-limit, scan", call)
    yield as_script(__name__, "limit", model=model)


def impacts(model: str) -> Attempts:
    """It sets a nuisance to ±1, not to its best fit ±1, so only those that are not pulled can be compared."""
    workspace = _workspace(model)

    def call() -> Answer:
        unpulled = (one for one in nextstat.ranking(workspace) if abs(one["pull"]) < 0.05)
        return {one["name"]: [one["delta_mu_up"], one["delta_mu_down"]] for one in unpulled}

    yield Attempt("ranking", call)


def toy_cls(model: str, toys: int, sample: int) -> Attempts:
    workspace = _workspace(model)
    yield Attempt(
        f"{sample} toys, scaled" if sample < toys else "",
        lambda: {"observed": nextstat.hypotest_toys(1.0, workspace, n_toys=sample, seed=1)},
        scale=toys / sample,
        overhead=lambda: nextstat.hypotest(1.0, workspace),
    )


def sweep(model: str, patchset: str) -> Attempts:
    """Reading and patching are left out, in the peer's favour."""
    background, patches = read_text(model), json.loads(read_text(patchset))
    sample = patches["patches"][:: len(patches["patches"]) // SWEEP_SAMPLE][:SWEEP_SAMPLE]
    texts = {
        (name := patch["metadata"]["name"]): nextstat.apply_patchset(
            background, json.dumps(patches | {"patches": [patch]}), patch_name=name
        )
        for patch in sample
    }

    def call() -> Answer:
        return {name: {"observed": nextstat.hypotest(1.0, nextstat.from_pyhf(text))} for name, text in texts.items()}

    yield Attempt(f"{len(sample)} points, scaled", call, scale=len(patches["patches"]) / len(sample))


def _process(count: str, unit: float, kind: str, names: list[str]) -> Answer:
    pdf = {"type": kind, "observable": "x", "params": names}
    return {"name": kind, "pdf": pdf, "yield": {"type": "scaled", "base_yield": unit, "scale": count}}


def unbinned(events: str, shape: str) -> Attempts:
    """Yields are in units of the sample's size: given in events, they hardly leave their starting values."""
    size = len(np.load(events, mmap_mode="r"))
    units = {"n_sig": size, "n_bkg": size}
    channel = {
        "name": "events",
        "data": {"file": str(Path(events).with_suffix(".parquet")), "format": "parquet"},
        "observables": [{"name": "x", "bounds": MASS_RANGE}],
        "processes": [_process("n_sig", size, *_PEAKS[shape]), _process("n_bkg", size, "exponential", ["slope"])],
    }
    rows = {name: [number / units.get(name, 1) for number in row] for name, row in parameters(shape, size).items()}
    listed = [{"name": name, "init": start, "bounds": bounds} for name, (start, *bounds) in rows.items()]
    config = {"schema_version": "nextstat_unbinned_spec_v0", "model": {"parameters": listed}, "channels": [channel]}
    Path("unbinned.json").write_text(json.dumps(config))
    model = nextstat.UnbinnedModel.from_config("unbinned.json")

    def call(**settings: Any) -> Answer:
        best = _fit(model, **settings)
        return {key: {name: best[key][name] * units.get(name, 1) for name in rows} for key in ("values", "errors")}

    yield Attempt("defaults", call)
    yield Attempt("m=50, smooth_bounds", lambda: call(**_TUNED))


def posterior(model: str, warm_up: int, draws: int) -> Attempts:
    workspace = _workspace(model)

    def call(metric: str) -> Answer:
        settings = {"n_chains": 1, "n_warmup": warm_up, "n_samples": draws, "init_strategy": "mle", "metric": metric}
        found = nextstat.sample(workspace, method="nuts", **settings)
        return {"poi": workspace.parameter_names()[workspace.poi_index()], "draws": found["posterior"]}

    for metric in ("diagonal", "dense")[: 1 if workspace.n_params() > _MOST_DENSE else 2]:
        yield Attempt(f"{metric} metric", partial(call, metric), share=share_of_samples)
