"""Random Combine datacards: likespec's likelihood against hep-combine's.

Each seed gives a card and its histograms. The two programs must have the same parameters, and the same differences of
−ln L between random points. The exit status is 1 if a card differs, unless hep-combine is known to depart from Combine
on it.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import uproot
from scipy.optimize import minimize_scalar
from uproot.writing.identify import to_TAxis, to_TH1x

import likespec

PEER = ["hep-combine==2.0.1"]
POINTS = 8
TOLERANCE = 1e-4  # of 1 + |Δ ln L|; Combine's templates are in single precision
PROCESSES = ["sig", "top", "dy", "qcd"]

# Run by the peer's Python: a card and points in, −ln L at each point out.
PEER_PROGRAM = """
import json, sys, hep_combine
for line in sys.stdin:
    card, points = json.loads(line)
    try:
        model = hep_combine.Model.load(card)
        held = [{name: point.get(name, 1.0) for name in model.names} for point in points]
        answer = {"names": model.names, "nll": [model.fit(fixed=point).nll for point in held]}
    except Exception as error:
        answer = {"refusal": str(error)}
    print(json.dumps(answer), flush=True)
"""


class RandomCard:
    def __init__(self, seed: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        has_shapes = self.chance(0.7)
        # The number of bins of each channel, or 0 for a counting one.
        self.bins = {f"ch{i}": int(rng.integers(2, 6)) * has_shapes for i in range(rng.integers(1, 4))}
        if len(self.bins) > 1 and self.chance(0.2):
            self.bins["ch1"] = 0
        self.columns = [
            (channel, process)
            for channel in self.bins
            for process in PROCESSES
            if process == "top" or (channel, process) == ("ch0", "sig") or self.chance(0.7)
        ]
        self.with_errors = [channel for channel, bins in self.bins.items() if bins and self.chance(0.6)]
        self.dip = self.pick(0, 0, -0.05)  # the content of negative bins, for a process of size 1
        self.histograms: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self.rates = {column: self.nominal(*column) for column in self.columns}
        self.lines = [*self.header(), *self.factors(), *self.shapes(), *self.parameters(), *self.edits()]
        for channel in self.with_errors:
            self.lines.append(f"{channel} autoMCStats {self.pick(0, 3, 10, 50)} {self.pick(0, 1)} {self.pick(1, 1, 2)}")

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def nominal(self, channel: str, process: str) -> float:
        """The rate of a column. Any histogram but that of 'top' may have empty and negative bins."""
        size = 40 if process == "top" else self.pick(2, 10)
        contents = size * self.rng.uniform(0.5, 1.5, self.bins[channel] or 1)
        errors = contents * 10 ** self.rng.uniform(-1.5, 0.1, len(contents))
        for j in range(1, len(contents)):
            if process != "top" and self.chance(0.25):
                contents[j], errors[j] = self.pick((0, 0), (0, 0.3), (self.dip * size, 0.1 * size), (contents[j], 0))
        if self.bins[channel]:
            self.histograms[f"{channel}/{process}"] = contents, errors
        return round(contents.sum(), 4)

    def header(self) -> Iterator[str]:
        yield from ("imax *", "jmax *", "kmax *")
        observed = []
        for channel, bins in self.bins.items():
            counts = self.rng.poisson(55, bins or 1).astype(float)
            observed.append(counts.sum())
            if bins:
                self.histograms[f"{channel}/data_obs"] = counts, np.sqrt(counts)
                yield f"shapes * {channel} shapes.root $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC"
            elif self.bins["ch0"]:
                yield f"shapes * {channel} FAKE"
        yield row("bin", self.bins)
        yield row("observation", observed)
        yield row("bin", [channel for channel, _ in self.columns])
        yield row("process", [process for _, process in self.columns])
        yield row("process", [PROCESSES.index(process) for _, process in self.columns])
        yield row("rate", [-1 if self.bins[c] and self.chance(0.5) else self.rates[c, p] for c, p in self.columns])

    def kappa(self) -> str:
        down, up = np.exp(self.rng.normal(0, 0.15, 2))
        return f"{down:.3f}/{up:.3f}" if self.chance(0.4) else f"{up:.3f}"

    def factors(self) -> Iterator[str]:
        for name, kind in {"n0": "lnN", "n1": "lnN", "n2": self.pick("lnN", "lnU")}.items():
            entries = [self.kappa() if p == "top" else self.pick("-", "-", "1", self.kappa()) for _, p in self.columns]
            yield row(f"{name} {kind}", entries)
        column, count = self.pick(*self.columns), self.pick(2, 7, 40)
        if self.chance(0.4):
            entries = [f"{self.rates[column] / count:.6f}" if other == column else "-" for other in self.columns]
            yield row(f"side gmN {count}", entries)

    def shapes(self) -> Iterator[str]:
        kind = self.pick("shape", "shape", "shapeN")
        for name in ("s0", "s1", "s2")[: self.rng.integers(4) if self.bins["ch0"] else 0]:
            is_optional, entries = self.chance(0.3), []
            for channel, process in self.columns:
                if self.bins[channel] and self.chance(0.6):
                    nominal, errors = self.histograms[f"{channel}/{process}"]
                    for side in ("Up", "Down"):
                        varied = nominal * np.exp(self.rng.normal(0, self.pick(0.05, 0.3), len(nominal)))
                        varied[-1] += self.pick(0, 0, 0.2)
                        self.histograms[f"{channel}/{process}_{name}{side}"] = varied, errors
                    entries.append(self.pick(1, 1, 0.5, 2))
                else:
                    entries.append(self.kappa() if is_optional and self.chance(0.5) else "-")
            yield row(f"{name} {kind}{'?' * is_optional}", entries)

    def parameters(self) -> Iterator[str]:
        def where() -> str:
            channel, process = self.pick(*self.columns)
            return f"{self.pick(channel, '*', 'ch*')} {process}"

        if self.chance(0.5):
            yield f"k rateParam {where()} {self.pick(1, 1.3)} {self.pick('', '[0,4]')}"
            if self.chance(0.4):
                yield self.pick("k param 1.1 0.2", "k param 1 -0.1/+0.2", "k param 1 0.3 [0,3]", "k extArg 0.8 [0,2]")
        if self.chance(0.4):
            yield f"e extArg 1.2 {self.pick('', '[0.1,3]', '[const]')}"
            yield f"p param 0.5 {self.pick('0.1', '-0.1/+0.15')}"
            formula = self.pick("@0*@1", "@0/(1+@1)", "TMath::Exp(-@1)*@0", "pow(@0,@1)", "sqrt(@0)+@1^2", "max(@0,@1)")
            yield f"f rateParam {where()} {formula} e,p"

    def edits(self) -> Iterator[str]:
        for number in range(self.pick(0, 0, 1, 2)):
            channel, process = self.pick(*self.columns)
            where = f"{self.pick(process, '*', f'({process}|dy)')} {self.pick(channel, '*', 'ch.*')}"
            name, new = f"n{number}", f"new{number}"
            yield (
                "nuisance edit "
                + self.pick(
                    f"add {where} {new} lnN {self.kappa()}",
                    f"add {where} {name} lnN {self.kappa()} overwrite",
                    f"drop {where} {name}",
                    f"rename {where} {name} {new}",
                    f"rename {where} {name} n{1 - number}",
                    f"split {where} {name} {new}a {new}b {self.kappa()} {self.kappa()}",
                    f"merge {where} {new} {name}",
                    f"flip {where} {name} {self.pick('p2n', 'n2p')}",
                    f"freeze {name}",
                )
                + " ifexists"
            )
        if self.chance(0.1):
            yield "nuisance edit " + self.pick("rename n2 other", "changepdf n2 lnU")

    def departure(self) -> str | None:
        """What hep-combine does not treat as Combine's source does."""
        if any(contents.min() < 0 for name, (contents, _) in self.histograms.items() if name[:3] in self.with_errors):
            return "a negative bin under autoMCStats"
        text = "\n".join(self.lines)
        if re.search(r"rename .* n\d n\d", text):
            return "a rename onto an existing nuisance"
        if "shapeN" in text and re.search(r"autoMCStats \d+ \d 2", text):
            return "shapeN in hist-mode 2"
        return None

    def write(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        with uproot.recreate(folder / "shapes.root") as file:
            for name, (contents, errors) in self.histograms.items():
                axis = to_TAxis("xaxis", "", len(contents), 0, len(contents))
                file[name] = to_TH1x(None, "", np.pad(contents, 1), 1, 1, 1, 1, 1, np.pad(errors**2, 1), axis)
        (folder / "card.txt").write_text("\n".join(self.lines) + "\n")
        return folder / "card.txt"


def row(start: str, entries: Any) -> str:
    return " ".join([start, *map(str, entries)])


def random_point(spec: Any, rng: np.random.Generator) -> dict[str, float]:
    point = {}
    for name, parameter in spec.parameters.items():
        start = float(parameter.value[0])
        value = start * rng.uniform(0.7, 1.3) if start else rng.normal(0, 0.4 if name.startswith("prop_") else 1)
        point[name] = start if parameter.fixed else float(np.clip(value, parameter.lower[0], parameter.upper[0]))
    return point


def in_counts(spec: Any, point: dict[str, float]) -> dict[str, float]:
    """Combine's Poisson nuisances of autoMCStats are counts, and ours are factors."""
    return {name: value * getattr(spec.parameters[name].constraint, "count", [1])[0] for name, value in point.items()}


def profiled(analysis: Any, point: dict[str, float], names: set[str]) -> float:
    """−ln L at its minimum over nuisances that each act on one bin."""
    point = dict(point)
    for name in names:

        def nll(x: float, name: str = name) -> float:
            value = analysis.nll(point | {name: x})
            return value if math.isfinite(value) else 1e9 * (100 - x)  # leads back to a total above 0

        point[name] = minimize_scalar(nll, bounds=(-50, 50), method="bounded").x
    return analysis.nll(point)


def compare(card: RandomCard, folder: Path, peer: subprocess.Popen[str]) -> tuple[str, str]:
    """The verdict, and its details."""
    path = card.write(folder)
    try:
        analysis = likespec.load(path)
    except likespec.InputError as error:
        return "refused by likespec", str(error)
    points = [random_point(analysis.spec, card.rng) for _ in range(POINTS)]
    # Combine raises a bin's total to 1e-9 where ours is invalid.
    points = [point for point in points if math.isfinite(analysis.nll(point))]
    theirs = [in_counts(analysis.spec, point) for point in points]
    print(json.dumps([str(path), theirs]), file=peer.stdin, flush=True)
    answer = json.loads(peer.stdout.readline())
    if "refusal" in answer:
        return "refused by hep-combine", answer["refusal"]
    # hep-combine has no parameter for the nuisance of a whole bin, but profiles it.
    pooled = {name for name in analysis.spec.parameters if re.fullmatch(r"prop_.*_bin\d+", name)}
    if lone := [name for name in set(analysis.spec.parameters) ^ {*answer["names"], *pooled} if "prop_" in name]:
        return "differ", f"only one program has {', '.join(sorted(lone))}"
    ours = np.array([profiled(analysis, point, pooled) for point in points])
    gaps = np.abs(np.diff(ours) - np.diff(answer["nll"])) / (1 + np.abs(np.diff(ours)))
    return "agree" if len(gaps) and gaps.max() < TOLERANCE else "differ", f"by {gaps.max(initial=0):.2g}"


def peer_python() -> str:
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from install import pip_peers

    return pip_peers("combine", PEER) or sys.exit(1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cards", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="that of the first card")
    parser.add_argument("--python", help="one that has hep-combine; by default it is installed under benchmarks/.peers")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the cards")
    options = parser.parse_args()
    command, verdicts = [options.python or peer_python(), "-c", PEER_PROGRAM], Counter()
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer,
    ):
        for seed in range(options.seed, options.seed + options.cards):
            card = RandomCard(seed)
            verdict, details = compare(card, (options.keep or Path(scratch)) / str(seed), peer)
            if verdict == "differ" and card.departure():
                verdict = f"differ by {card.departure()}"
            elif verdict != "agree":
                print(f"seed {seed}: {verdict}: {details}")
            verdicts[verdict] += 1
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    return int(verdicts["differ"] + verdicts["refused by likespec"] > 0)


if __name__ == "__main__":
    sys.exit(main())
