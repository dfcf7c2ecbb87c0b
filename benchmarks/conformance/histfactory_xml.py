"""Compare the likelihoods of random HistFactory models with ROOT's, read from the XML and from ROOT's HS3 export.

    python benchmarks/conformance/histfactory_xml.py [--models N] [--seed S] [--root PYTHON] [--keep FOLDER]

The free parameters, their starts and ranges, and differences of −ln L must agree. The exit status is 1 otherwise.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Container
from pathlib import Path
from typing import Any

import numpy as np
import uproot
from uproot.writing.identify import to_TAxis, to_TH1x, to_TH2x, to_TH3x

import likespec
from likespec.problems import InputError

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import install

SHAPES = [(1,), (2,), (3,), (3,), (5,), (2, 3), (3, 2), (2, 3, 2)]
SYSTEMATICS = ["jes", "pdf", "lumi", "k"]
# Relative. Poisson terms with counts of 10⁸ carry rounding errors, and ROOT exports errors with seven digits.
TOLERANCE = {"XML": 1e-7, "HS3": 1e-5}
Shape = tuple[int, ...]


def tag(name: str, body: str = "", **attributes: object) -> str:
    written = "".join(f' {key}="{value}"' for key, value in attributes.items() if value is not None)
    return f"<{name}{written}>{body}</{name}>\n"


class RandomModel:
    def __init__(self, seed: int, home: Path) -> None:
        self.rng, self.folder = np.random.default_rng(seed), home / str(seed)
        self.histograms: dict[str, Any] = {}
        self.names = ["Lumi", "k", "absent", "jes", *(f"alpha_{name}" for name in SYSTEMATICS)]
        self.shapes: dict[str, Shape] = {}  # of each channel and each factor of bins
        self.uniform: set[str] = set()
        self.is_exportable = True

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def sometimes(self, chance: float) -> bool:
        return bool(self.rng.random() < chance)

    def store(self, contents: np.ndarray, errors: np.ndarray | None = None) -> str:
        """Bins have unequal widths."""
        name, shape = f"h{len(self.histograms)}", contents.shape
        axes = [to_TAxis(f"{'xyz'[i]}axis", "", n, 0, n * n, np.arange(n + 1.0) ** 2) for i, n in enumerate(shape)]
        values, squares = (
            np.pad(a * 1.0, 1).ravel("F") for a in (contents, contents * 0 if errors is None else errors**2)
        )
        build, moments = {1: (to_TH1x, 4), 2: (to_TH2x, 7), 3: (to_TH3x, 11)}[len(shape)]
        self.histograms[name] = build(name, "", values, 1.0, *[0.0] * moments, squares, *axes)
        return name

    def widths(self, shape: Shape) -> np.ndarray:
        return self.rng.choice([0, 0.01, 0.04, 0.08, 0.2, 0.4], shape, p=[0.1, 0.1, 0.2, 0.2, 0.2, 0.2])

    def shared(self, stem: str, shape: Shape) -> str:
        """A name for all channels of one dimension, whatever their sizes, or of this shape."""
        name = stem + "".join(map(str, shape if shape[1:] else ()))
        self.shapes[name] = shape
        return name

    def sample(self, name: str, channel: str, shape: Shape) -> str:
        rng, pick, sometimes = self.rng, self.pick, self.sometimes
        nominal = rng.uniform(30, 80, shape) if name == "main" else rng.uniform(1, 12, shape)
        if name != "main":
            nominal *= rng.choice([1, 0, -0.2], shape, p=[0.8, 0.1, 0.1])
        parts = [tag("NormFactor", Name="mu", Val=1, Low=0, High=10)] if name == "signal" else []
        factors = [factor for factor in ("k", "scale", "function") if sometimes(0.2)]
        if sometimes(0.03):
            factors += pick(["k", "k"], ["Lumi"])
            self.is_exportable = False  # the export drops a repeated factor
        for factor in factors:
            parts.append(tag("NormFactor", Name=factor, Val=pick(1, 1.2), Low=pick(0, 0.5), High=pick(2, 5)))
        for systematic in SYSTEMATICS:
            if sometimes(0.3):
                up, down = pick(1.1, 1.3, 0.9, 1, 2, 9), pick(0.9, 0.7, 1.05, 1, *([] if name == "main" else [0, 0.01]))
                parts.append(tag("OverallSys", Name=systematic, High=up, Low=down))
            if sometimes(0.2):
                spread = 0.1 if name == "main" else pick(0, 0.2, 0.9)
                up, down = (self.store(nominal + spread * rng.uniform(-1, 1, shape) * (nominal + 1)) for _ in "ud")
                parts.append(tag("HistoSys", Name=systematic, HistoNameHigh=up, HistoNameLow=down))
        if sometimes(0.6):
            relative = self.store(self.widths(shape)) if sometimes(0.3) else None
            parts.append(tag("StatError", Activate=pick("True", "True", "true", "False"), HistoName=relative))
        if sometimes(0.25):
            label, kind = f"{channel}_{pick('a', 'b')}", "Gaussian" if channel == "b" else "Poisson"
            self.shapes[label] = shape
            parts.append(tag("ShapeSys", Name=label, HistoName=self.store(self.widths(shape)), ConstraintType=kind))
        if sometimes(0.1):
            label = self.shared("errors", shape)
            parts.append(tag("ShapeSys", Name=label, HistoName=self.store(self.widths(shape))))
        if sometimes(0.15):
            label = self.shared("free", shape)
            start = self.store(rng.uniform(0.5, 2, shape)) if sometimes(0.4) else None
            parts.append(tag("ShapeFactor", Name=label, HistoName=start, Const=pick(None, None, "True")))
        rng.shuffle(parts)
        histogram = self.store(nominal, self.widths(shape) * np.abs(nominal + 0.5))
        keys = {"Name": name, "HistoName": histogram, "NormalizeByTheory": pick(None, "True", "False")}
        return tag("Sample", "".join(parts), **keys)

    def channel(self, name: str) -> str:
        pick, shape = self.pick, self.pick(*SHAPES)
        self.shapes[name] = shape
        self.names.append(f"gamma_stat_{name}_bin_" + "_".join(str(self.rng.integers(n)) for n in shape))
        parts = [tag("Data", HistoName=self.store(self.rng.poisson(70, shape) * (self.rng.random(shape) > 0.1)))]
        if self.sometimes(0.7):
            kind, threshold = pick(None, "Gaussian", "Gauss", "Poisson", "Pois"), pick(None, 0, 0.03, 0.1)
            parts.append(tag("StatErrorConfig", ConstraintType=kind, RelErrorThreshold=threshold))
        parts += [self.sample(sample, name, shape) for sample in ["signal", "main", "top", "fake"][: pick(2, 3, 4)]]
        return tag("Channel", "".join(parts), Name=name, InputFile="histograms.root")

    def measurement(self) -> str:
        pick, parts = self.pick, [tag("POI", "mu")]
        for _ in range(pick(0, 1, 2)):
            parts.append(tag("ParamSetting", f"{pick(*self.names)} {pick(*self.names)}", Const=pick("True", "False")))
        if self.sometimes(0.3):
            name = pick("Lumi", "k", "alpha_jes", "nom_alpha_pdf", "nominalLumi")
            parts.append(tag("ParamSetting", name, Val=0.9, Const=pick(None, "True")))
        for name in SYSTEMATICS:
            if self.sometimes(0.12):
                kind = pick("NoConstraint" if name == "pdf" else "Uniform", "NoConstraint", "LogNormal", "Gaussian")
                width = pick(None, None, 0.2) if kind == "NoConstraint" else 0.2
                parts.append(tag("ConstraintTerm", name, Type=kind, RelativeUncertainty=width))
                self.uniform |= {f"alpha_{name}"} if kind == "Uniform" else set()
        return tag("Measurement", "".join(parts), Name="m", Lumi=pick(1, 1, 1.7), LumiRelErr=pick(0, 0.02, 0.1))

    def write(self) -> None:
        folder = self.folder
        folder.mkdir(parents=True)
        parts = []
        if self.sometimes(0.3):
            parts.append(tag("Function", Name="function", Expression="sqrt(p+@1)", Dependents="p[1,0.5,3],q[0,2]"))
        for name in self.rng.permutation(["a", "b", "SR"])[: self.pick(1, 2, 3)]:
            (folder / f"{name}.xml").write_text(self.channel(name))
            parts.append(tag("Input", f"{name}.xml"))
        (folder / "top.xml").write_text(tag("Combination", "".join(parts) + self.measurement(), OutputFilePrefix="out"))
        with uproot.recreate(folder / "histograms.root") as file:
            file.update(self.histograms)


def our_name(name: str, model: RandomModel, ours: Container[str]) -> str:
    """What the XML reader calls ROOT's variable. It numbers bins with the last axis fastest."""
    if match := re.fullmatch(r"gamma_(stat_)?(.+)_bin_([0-9_]+)", name):
        index = list(map(int, match[3].split("_")))
        position = np.ravel_multi_index(index, model.shapes[match[2]]) if index[1:] else index[0]
        return f"{'staterror_' if match[1] else ''}{match[2]}[{position}]"
    return name if name in ours else {"Lumi": "lumi"}.get(name, name.removeprefix("alpha_"))


def deviation(model: RandomModel, answer: dict[str, Any], route: str) -> float:
    """The largest relative difference."""
    analysis = likespec.load(model.folder / ("top.xml" if route == "XML" else "hs3.json"))
    table = analysis.likelihood().parameters
    rows = zip(table.names, table.fixed, table.start, table.lower, table.upper, strict=True)
    ours = {name: row for name, fixed, *row in rows if not fixed}
    names = {name: our_name(name, model, table.names) if route == "XML" else name for name in answer["ranges"]}
    if different := set(names.values()) ^ set(ours):
        raise ValueError(f"free on one side only: {sorted(different)}")
    for name, row in answer["ranges"].items():
        if not np.allclose(ours[names[name]], row):
            raise ValueError(f"{name} has the start and range {ours[names[name]]}, not {row}")
    # ROOT's stand-in for a uniform term is a normal one of width 100.
    uniform = [name for name in model.uniform if name in names and route == "XML"]
    pairs = []
    for point, theirs in answer["points"]:
        if theirs is not None:
            nll = analysis.nll({names[name]: value for name, value in point.items()})
            pairs.append((nll + sum(point[name] ** 2 / 2e4 for name in uniform), theirs))
    changes = np.array(pairs) - pairs[0]
    return float(np.max(np.abs(changes[:, 0] - changes[:, 1]) / (1 + np.abs(changes[:, 1]))))


def verdict(model: RandomModel, route: str) -> tuple[str, float | str]:
    """With the deviation, or else the cause."""
    answer = json.loads((model.folder / "root.json").read_text())
    if sum(value is not None for _, value in answer["points"]) < 2:
        return "invalid in ROOT", 0.0
    if route == "HS3" and not (model.is_exportable and (model.folder / "hs3.json").exists()):
        return "beyond ROOT's export", 0.0
    try:
        found = deviation(model, answer, route)
    except InputError as error:
        return "refused", error.problems[0].message
    except ValueError as error:
        return "differ", str(error)
    return ("agree", found) if found <= TOLERANCE[route] else ("differ", f"by {found:.3g}")


def compare(models: list[RandomModel]) -> bool:
    tally: Counter[tuple[str, str]] = Counter()
    worst = dict.fromkeys(TOLERANCE, 0.0)
    for model, route in itertools.product(models, TOLERANCE):
        outcome, detail = verdict(model, route)
        tally[route, outcome] += 1
        if isinstance(detail, str):
            print(f"seed {model.folder.name}, {route}: {outcome}: {detail}")
        else:
            worst[route] = max(worst[route], detail)
    for route in TOLERANCE:
        counts = ", ".join(f"{count} {outcome}" for (of, outcome), count in sorted(tally.items()) if of == route)
        print(f"{route}: {counts}; largest difference of those that agree {worst[route]:.1e}")
    return not any(outcome == "differ" for _, outcome in tally)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="of the first model; the others follow it")
    parser.add_argument("--root", help="a Python that has ROOT; by default ROOT is installed under benchmarks/.peers")
    parser.add_argument("--keep", type=Path, help="write the models to this new folder")
    options = parser.parse_args()
    if not (python := options.root or install.root()):
        return 2
    with tempfile.TemporaryDirectory() as scratch:
        home = (options.keep or Path(scratch)).resolve()
        models = [RandomModel(options.seed + i, home) for i in range(options.models)]
        for model in models:
            model.write()
        command = [python, Path(__file__).with_name("with_root.py"), *(model.folder for model in models)]
        path = os.pathsep.join([str(Path(python).parent), os.environ["PATH"]])
        subprocess.run(command, env=os.environ | {"PATH": path}, stdout=subprocess.DEVNULL, check=True)
        return 0 if compare(models) else 1


if __name__ == "__main__":
    sys.exit(main())
