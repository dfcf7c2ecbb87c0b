"""The table of jobs: what is timed, on which input, against whom, and the goal."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import agreement
import decays
import inputs
import large_models
from small_models import small_analyses
from worker import Answer

TEMPLATE_PEERS = ("NextStat", "pyhf", "RooFit")
EVENT_PEERS = ("NextStat", "RooFit", "iminuit")
BASELINE = ("baseline",)
COMBINE, RABBIT = ("hep-combine",), ("rabbit",)

LARGE_TIME_LIMIT = 600.0
WARM_UP_SIZE = 5  # channels or nuisances

SBOTTOM, ONE_LEPTON = "sbottom_A_1300.json", "1Lbb_750_100.json.gz"
WORKSPACES = [
    SBOTTOM,
    ONE_LEPTON,
    "sbottom_A_1400.json",
    "sbottom_A_1500.json",
    "sbottom_B_1400.json",
    "sbottom_C_1600.json",
    "1Lbb_700_400.json.gz",
    "ttbar_ljets.json.gz",
    "agc_ml.json.gz",
]


@dataclass(frozen=True)
class Job:
    name: str
    task: str  # the function of each contender
    peers: tuple[str, ...] = ()
    check: Callable[[Answer, Answer], str | None] | None = None  # None compares times alone
    files: dict[str, str] = field(default_factory=dict)  # arguments that are paths inside the public data
    make: Callable[[Path], dict[str, Any]] | None = None  # writes inputs in a folder, and gives their arguments
    kept: Callable[[Path, int], dict[str, Any]] | None = (
        None  # as `make`, from a seed, in a folder that outlives the run
    )
    options: dict[str, Any] = field(default_factory=dict)  # further arguments
    published: Callable[[Path], Answer] | None = None  # what likespec must find, read from the public data
    ratio: float | None = None  # goals: the least ratio, the most time and the most memory
    seconds: float | None = None
    megabytes: float | None = None
    reference: "Job | None" = None  # an earlier job, and the most that likespec may take beside what it took there
    extra_seconds: float | None = None
    memory_growth: float | None = None
    time_limit: float = 30.0  # for one peer


def _template(task: str, file: str, peers: tuple[str, ...], check: Any, **rest: Any) -> Job:
    return Job(f"{task} {file.split('.')[0]}", task, peers, check, {"model": f"histfactory/{file}"}, **rest)


def _events(name: str, shape: str, size: int, peers: tuple[str, ...], task: str = "unbinned", **rest: Any) -> Job:
    make = partial(inputs.events, shape=shape, size=size, parquet="NextStat" in peers)
    return Job(name, task, peers, agreement.area if task == "contour" else agreement.fit, make=make, **rest)


def _least_squares(name: str, size: int, peers: tuple[str, ...], ratio: float) -> Job:
    return Job(name, "least_squares", peers, agreement.fit, make=partial(inputs.points, size=size), ratio=ratio)


def _toys(file: str, toys: int, sample: int, ratio: float) -> Job:
    """`toys` for each hypothesis, of which the peer does `sample`."""
    options = {"toys": toys, "sample": sample}
    return _template("toy_cls", file, ("NextStat",), None, options=options, ratio=ratio, megabytes=500)


def _posterior(file: str, warm_up: int, draws: int) -> Job:
    """The peers run one chain of this length."""
    rest = {"options": {"warm_up": warm_up, "draws": draws}, "ratio": 20, "megabytes": 1000, "time_limit": 600.0}
    return _template("posterior", file, ("NextStat", "NumPyro"), agreement.sampled, **rest)


def _large_inputs(home: Path, seed: int, sort: str, size: int, warm_up: bool) -> dict[str, Any]:
    sizes = {"model": size} | ({"small": WARM_UP_SIZE} if warm_up else {})
    return {argument: str(large_models.kept(home, seed, sort, size)) for argument, size in sizes.items()}


def _large(task: str, size: int, peers: tuple[str, ...] = (), check: Any = None, **rest: Any) -> Job:
    sort, unit = ("precision", "nuisances") if peers == RABBIT else ("combination", "channels")
    kept = partial(_large_inputs, sort=sort, size=size, warm_up=not task.endswith("_command"))
    return Job(f"large {task} {size} {unit}", task, peers, check, kept=kept, time_limit=LARGE_TIME_LIMIT, **rest)


def _ntuples(name: str, task: str, power: int, peers: tuple[str, ...] = (), **rest: Any) -> Job:
    kept = partial(_large_inputs, sort="search", size=10**power, warm_up=False)
    return Job(
        f"ntuples 1e{power} {name}", task, peers, agreement.histograms, kept=kept, time_limit=LARGE_TIME_LIMIT, **rest
    )


def _harvest(data: Path) -> Answer:
    harvest = json.loads((data / "histfactory/1Lbb_patchset/harvest.json").read_text())
    del harvest["C1N2_Wh_hbb_375_50"]  # from a local minimum: see tests/test_published_sweep.py
    return {name: {"observed": point["CLs_obs"], "expected": point["CLs_exp"]} for name, point in harvest.items()}


def _card(name: str) -> dict[str, str]:
    return {"model": f"combine/{name}.txt"}


_TUTORIAL_CARD = "CAT23001/datacard-2-template-analysis"
_SLOWEST_CARDS = [
    _TUTORIAL_CARD,
    "CAT23001/datacard-4-abcd",
    "shapes/simple-shapes-TH1",
    "ci/templ_datacard_largeYields",
]
_CARDS_WITH_A_MASS = {
    "ci/template-analysis_shapeNInterp": 200,
    "ci/template-analysis_shapeInterp": 200,
    "ci/template-analysis_shapeInterp_womcstats": 200,
    "ci/htt_multiple_regions": 125,
}
_DATACARD = {"model": "combine/ci/htt_multiple_regions.txt"}
_PATCHSET = {
    "model": "histfactory/1Lbb_patchset/BkgOnly.json.gz",
    "patchset": "histfactory/1Lbb_patchset/patchset.json.gz",
}
_FIT_100 = _large("fit_command", 100)
_FIT_1000 = _large("fit_command", 1000, seconds=60, megabytes=4000, reference=_FIT_100, memory_growth=12)

JOBS = [
    *(_template("fit", file, TEMPLATE_PEERS, agreement.minimum, ratio=4) for file in WORKSPACES),
    Job(
        "fit simulated, 330 parameters",
        "fit",
        TEMPLATE_PEERS,
        agreement.minimum,
        make=partial(inputs.templates, bins=250, systematics=79),
        ratio=4,
    ),
    *(_template("cls", file, TEMPLATE_PEERS, agreement.band, ratio=8) for file in (SBOTTOM, ONE_LEPTON)),
    *(_template("limit", file, TEMPLATE_PEERS, agreement.band, ratio=30) for file in (SBOTTOM, ONE_LEPTON)),
    _events("unbinned normal 1e3", "normal", 10**3, EVENT_PEERS, ratio=1),
    _events("unbinned normal 1e4", "normal", 10**4, EVENT_PEERS, ratio=3),
    _events("unbinned normal 1e6", "normal", 10**6, EVENT_PEERS, ratio=15, megabytes=300),
    *(
        _events(f"unbinned formula 1e{power}", "normal", 10**power, BASELINE, options={"formula": True}, ratio=1 / 1.3)
        for power in (3, 4, 6)
    ),
    _events("unbinned crystal_ball 1e5", "crystal_ball", 10**5, EVENT_PEERS, ratio=5),
    _events("unbinned voigt 1e5", "voigt", 10**5, EVENT_PEERS, ratio=5),
    _events("unbinned convolve 1e5", "decay", 10**5, ("RooFit",), ratio=2),
    Job(
        "unbinned tagged mixing 1e5",
        "mixing",
        ("RooFit",),
        agreement.fit,
        make=partial(inputs.tagged_decays, size=10**5),
        ratio=10,
        time_limit=120,
    ),
    _events("unbinned 40 channels of 100", "normal", 4000, BASELINE, options={"channels": 40}, ratio=1 / 3),
    Job("angular 1e5", "angular", ("RooFit",), agreement.fit, make=partial(decays.angular_events, size=10**5), ratio=3),
    Job(
        "angular 1,000 toys of 1e3",
        "angular_toys",
        ("RooFit",),
        agreement.ensembles,
        make=partial(decays.angular_events, size=1000),
        options={"toys": 1000, "sample": 200},
        ratio=5,
        time_limit=90,
    ),
    *(
        Job(
            f"dalitz 1e5 on 1e6, {free}",
            "dalitz",
            ("iminuit",),
            agreement.fit,
            make=partial(decays.dalitz_events, size=10**5, simulated=10**6),
            options={"floats": free != "couplings"},
            ratio=5,
        )
        for free in ("couplings", "mass and width too")
    ),
    _least_squares("least_squares 1e2", 10**2, ("iminuit",), ratio=1),
    _least_squares("least_squares 1e5", 10**5, ("iminuit", "SciPy"), ratio=2),
    _events("contour normal 1e4", "normal", 10**4, ("iminuit",), task="contour", ratio=5),
    *(_template("impacts", file, ("NextStat",), agreement.impacts, ratio=10) for file in (SBOTTOM, ONE_LEPTON)),
    _toys(SBOTTOM, toys=2000, sample=40, ratio=50),
    _toys(ONE_LEPTON, toys=500, sample=6, ratio=10),
    _toys("2-bin_1-channel.json", toys=2000, sample=2000, ratio=2),
    *(
        Job(f"toy_limit {name}", "toy_limit", COMBINE, agreement.sampled, _card(name), ratio=5, time_limit=120)
        for name in ("CAT23001/datacard-1-counting-experiment", _TUTORIAL_CARD)
    ),
    *(Job(f"default_limit {name}", "default_limit", files=_card(name), seconds=15) for name in _SLOWEST_CARDS),
    *(
        Job(f"default_limit {name}", "default_limit", files=_card(name), options={"mass": mass}, seconds=15)
        for name, mass in _CARDS_WITH_A_MASS.items()
    ),
    *(_template("default_limit", file, (), None, seconds=15) for file in WORKSPACES if file.startswith("sbottom")),
    _template("default_limit", ONE_LEPTON, (), None, seconds=30, time_limit=240),
    *(Job(f"default {name}", "default_inference", options={"name": name}, seconds=5) for name in small_analyses()),
    Job("limit_sweep 1,000 counts", "limit_sweep", COMBINE, agreement.points, options={"size": 1000}, ratio=2),
    Job("envelope of 3 functions", "envelope", BASELINE, agreement.fit, ratio=1 / 1.5),
    Job(
        "bias_study 3 × 1,000 toys",
        "bias_study",
        ("RooFit",),
        agreement.ensembles,
        options={"toys": 1000},
        ratio=10,
        time_limit=120,
    ),
    _posterior(SBOTTOM, warm_up=400, draws=1500),
    _posterior(ONE_LEPTON, warm_up=300, draws=900),
    Job(
        "evidence 10 parameters", "evidence", ("dynesty",), agreement.sampled, ratio=10, megabytes=1000, time_limit=300
    ),
    _template("load", ONE_LEPTON, ("pyhf",), None, ratio=1),
    Job("load datacard htt_multiple_regions", "load", files=_DATACARD, options={"mass": 125}, seconds=1),
    Job(
        "sweep 1Lbb, 125 points",
        "sweep",
        ("NextStat", "pyhf"),
        agreement.points,
        _PATCHSET,
        published=_harvest,
        ratio=20,
    ),
    _template("report_command", ONE_LEPTON, (), None, seconds=10),
    _template("limit_command", SBOTTOM, TEMPLATE_PEERS, agreement.band, ratio=4),
    Job("counting_command", "counting_command", BASELINE, ratio=1 / 1.5),
    _events("scale 1e7 events", "normal", 10**7, (), megabytes=1000),
    Job(
        "scale 5000 bins, 300 systematics",
        "fit",
        make=partial(inputs.templates, bins=5000, systematics=300),
        seconds=10,
        megabytes=2000,
    ),
    _ntuples("cold, against RDataFrame in Python", "ntuples_script", 6, ("RDataFrame",), ratio=2),
    _ntuples("cold, against compiled RDataFrame", "ntuples_cold", 6, ("RDataFrame",), ratio=2, megabytes=500),
    _ntuples("cold, against cabinetry", "ntuples_cold", 6, ("cabinetry",), ratio=50),
    _ntuples("warm", "ntuples_warm", 6, seconds=1.5),
    _ntuples("cold", "ntuples_cold", 7, megabytes=500),
    _large("load_and_fit", 100, COMBINE, agreement.fit, ratio=2, megabytes=500),
    _large("load_and_limit", 100, COMBINE, agreement.combine_band, ratio=10, megabytes=500),
    _large("load_and_fit", 300, COMBINE, agreement.fit, ratio=5),
    _FIT_100,
    _FIT_1000,
    *(
        _large(task, 1000, reference=_FIT_1000, extra_seconds=60)
        for task in ("impacts_command", "explain_command", "fit_report_command")
    ),
    _large("load_and_covariance", 1000, RABBIT, agreement.covariance, ratio=10, megabytes=2000),
    _large("load_and_covariance", 5000, RABBIT, agreement.covariance, ratio=5, megabytes=2000),
]


def matching(pattern: re.Pattern[str]) -> list[Job]:
    """The jobs of these names, and the earlier ones that their goals refer to."""
    names = {job.name for job in JOBS if pattern.search(job.name)}
    for job in reversed(JOBS):
        if job.name in names and job.reference:
            names.add(job.reference.name)
    return [job for job in JOBS if job.name in names]
