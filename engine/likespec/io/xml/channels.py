"""A <Channel>: its histograms, and the variables that its samples declare."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.io.data.files import DataFiles
from likespec.io.data.table import Histogram
from likespec.io.histfactory import LEAST_WIDTH, positive_factor, relative_errors
from likespec.io.xml.elements import Element
from likespec.io.xml.paths import find_file
from likespec.io.xml.variables import Variable, Variables
from likespec.problems import Problems

_CONSTRAINTS = {"Gaussian": "normal", "Gauss": "normal", "Poisson": "poisson", "Pois": "poisson"}
_EDGE_SLACK = 1e-3  # of the narrowest bin; edges may have been rounded to single precision
_ROUNDING = 1e-12  # an error that equals the threshold must not fall below it


@dataclass(slots=True)
class Sample:
    """Names are ROOT's. A factor is one name, or a name for each bin."""

    template: list[float]
    factors: list[list[str]] = field(default_factory=lambda: [["Lumi"]])  # whatever NormalizeByTheory says
    systematics: dict[str, dict[str, Any]] = field(default_factory=dict)


class Channel:
    """`variables` holds those that exist before any sample, and `terms` the <ConstraintTerm> of each systematic."""

    def __init__(
        self, element: Element, folders: list[Path], files: DataFiles, variables: Variables, terms: dict[str, Element]
    ) -> None:
        self.element, self.variables = element, variables
        self.data: list[float] = []
        self.samples: dict[str, Sample] = {}
        self._folders, self._files, self._terms = folders, files, terms
        self._paths: dict[str, Path] = {}
        self._shape: tuple[int, ...] = ()
        self._edges = np.empty(0)
        self._stat_errors: list[tuple[list[float], list[float]]] = []

    def read(self, problems: Problems) -> None:
        channel = self.element
        observed = [data for data in channel.all("Data") if not data.get("Name", "")]  # those with names are extras
        if len(observed) != 1 or not channel.all("Sample"):
            raise channel.mistake(f"the channel '{channel.name}' needs a <Sample>, and one <Data> without a 'Name'")
        with problems.collecting(observed[0].place):
            self.data = self._histogram(observed[0]).contents.tolist()
            if min(self.data) < 0:
                raise observed[0].mistake("an observed count cannot be negative")
        for sample in channel.all("Sample"):
            with problems.collecting(sample.place):
                if sample.name in self.samples:
                    raise sample.mistake(f"the sample '{sample.name}' is listed twice")
                self.samples[sample.name] = self._sample(sample, problems)
        config = (channel.all("StatErrorConfig") or [Element("StatErrorConfig", {}, channel.place)])[-1]
        family, threshold = _family(config, "Poisson"), config.number("RelErrorThreshold", "0.05")
        if self._stat_errors:
            self._check_stat_name()
            self._constrain(
                self._stat_factors(), relative_errors(*zip(*self._stat_errors, strict=True)), family, threshold
            )

    def _check_stat_name(self) -> None:
        name = f"stat_{self.element.name}"
        for sample in self.element.all("Sample"):
            for modifier in (*sample.all("ShapeSys"), *sample.all("ShapeFactor")):
                if modifier.name == name:
                    message = f"ROOT would mix up the factors of '{name}' with those of the channel's <StatError>"
                    raise modifier.mistake(message, "give it another name")

    def _histogram(self, element: Element, sample: Element | None = None, side: str = "") -> Histogram:
        """A file or folder that is left out is that of the sample, or else of the channel."""
        owners = [owner for owner in (element, sample, self.element) if owner]
        names = [element.get(f"HistoFile{side}", ""), *(owner.get("InputFile", "") for owner in owners)]
        file = next(filter(None, names), None) or element.get("InputFile")
        folders = [element.attributes.get(f"HistoPath{side}"), *(owner.attributes.get("HistoPath") for owner in owners)]
        if element.tag == "StatError" and not folders[0]:  # only here does ROOT not take "" for the top folder
            del folders[:2]
        folder = next((folder.strip() for folder in folders if folder is not None), "")
        name = element.get(f"HistoName{side}", None if sample else self.element.get("HistoName", "") or None)
        if file not in self._paths:
            self._paths[file] = find_file(file, self._folders)
        source = self._paths[file], f"{folder.rstrip('/')}/{name}".lstrip("/")
        histogram, shape = self._files.histogram(*source), self._files.histogram_shape(*source)
        if not self._shape:
            self._shape, self._edges = shape, histogram.edges
        if shape != self._shape:
            found, expected = (" × ".join(map(str, sizes)) for sizes in (shape, self._shape))
            raise element.mistake(f"the histogram '{name}' has {found} bins, but the channel's first has {expected}")
        # ROOT looks up templates by position on the axis, and errors by the number of the bin.
        is_template = element.tag in ("Sample", "HistoSys")
        if is_template and np.abs(histogram.edges - self._edges).max() > _EDGE_SLACK * np.diff(self._edges).min():
            raise element.mistake(f"the histogram '{name}' has other bin edges than the channel's first")
        return histogram

    def _sample(self, element: Element, problems: Problems) -> Sample:
        nominal = self._histogram(element)
        sample = Sample(nominal.contents.tolist())
        # In ROOT's order, as the first mention of a variable gives it its range.
        for tag in ("OverallSys", "NormFactor", "HistoSys", "StatError", "ShapeFactor", "ShapeSys"):
            for modifier in element.all(tag)[-1:] if tag == "StatError" else element.all(tag):
                with problems.collecting(modifier.place):
                    if tag in ("OverallSys", "HistoSys"):
                        self._add_systematic(modifier, element, sample)
                    elif tag != "StatError" or modifier.flag("Activate"):
                        names = self._factor(modifier, element, nominal)
                        if tag == "NormFactor" or names not in sample.factors:
                            sample.factors.append(names)
        return sample

    def _add_systematic(self, modifier: Element, element: Element, sample: Sample) -> None:
        name, term = f"alpha_{modifier.name}", self._terms.get(modifier.name)
        constraint = term.get("Type") if term else "Gaussian"
        if modifier.tag == "HistoSys":
            kind, sides = "shape", [self._histogram(modifier, element, s).contents.tolist() for s in ("High", "Low")]
        elif constraint == "NoConstraint":
            return
        elif term and constraint == "Gamma":
            message = 'Type="Gamma" is not supported: ROOT cuts its auxiliary count off at 10, which distorts the term'
            raise term.mistake(message, 'use Type="LogNormal", or remove the term')
        else:
            kind, sides = "norm", [positive_factor(modifier.number(side)) for side in ("High", "Low")]
        if kind in sample.systematics.setdefault(name, {}):
            raise modifier.mistake(f"the <{modifier.tag}> '{modifier.name}' is listed twice on the sample")
        sample.systematics[name][kind] = dict(zip(("up", "down"), sides, strict=True))
        variable = self.variables.setdefault(name, Variable(name, modifier.name, 0.0, -5.0, 5.0))
        if constraint == "Uniform":
            variable.constrain("uniform")
        variable.constrain("normal", mean=0.0, sigma=1.0)

    def _factor(self, modifier: Element, sample: Element, nominal: Histogram) -> list[str]:
        if modifier.tag == "StatError":
            errors = nominal.errors
            if modifier.get("HistoName", ""):
                errors = self._histogram(modifier, sample).contents * nominal.contents  # stored as fractions
            if errors is None:
                raise modifier.mistake("the sample's histogram stores no errors", "name their 'HistoName'")
            self._stat_errors.append((nominal.contents.tolist(), errors.tolist()))
            return self._stat_factors()
        name = modifier.name
        if modifier.tag == "NormFactor":
            start, lower, upper = map(modifier.number, ("Val", "Low", "High"))
            if not lower <= start <= upper:
                raise modifier.mistake(f"'Val' of '{name}' is not between its 'Low' and 'High'")
            if modifier.flag("Const"):
                hint = f'remove it, and to fix the factor write <ParamSetting Const="True">{name}</ParamSetting>'
                raise modifier.mistake("ROOT does not apply the 'Const' of a <NormFactor>", hint)
            self.variables.setdefault(name, Variable(name, name, start, lower, upper, fixed=lower == upper))
            return [name]
        if modifier.tag == "ShapeSys":
            names = self._per_bin(f"gamma_{name}", name, 10.0)
            self._constrain(names, self._histogram(modifier, sample).contents.tolist(), _family(modifier, "Gaussian"))
            return names
        starts = self._histogram(modifier, sample).contents if modifier.get("HistoName", "") else None
        return self._per_bin(f"gamma_{name}", name, 1000.0, starts, fixed=modifier.flag("Const"))

    def _stat_factors(self) -> list[str]:
        return self._per_bin(f"gamma_stat_{self.element.name}", f"staterror_{self.element.name}", 10.0)

    def _per_bin(
        self, stem: str, short: str, upper: float, starts: Floats | None = None, *, fixed: bool = False
    ) -> list[str]:
        names = ["_".join([f"{stem}_bin", *map(str, index)]) for index in np.ndindex(self._shape)]
        for name, start in zip(names, [1.0] * len(names) if starts is None else starts.tolist(), strict=True):
            self.variables.setdefault(name, Variable(stem, short, start, 0.0, upper, fixed))
        return names

    def _constrain(self, names: list[str], widths: list[float], family: str, threshold: float = 0) -> None:
        for name, width in zip(names, widths, strict=True):
            variable = self.variables[name]
            variable.fixed |= width < max(threshold * (1 - _ROUNDING), LEAST_WIDTH)
            if width >= LEAST_WIDTH:
                variable.upper = 1 + 5 * width
                if family == "poisson":
                    variable.constrain(family, count=width**-2, observed=width**-2)
                variable.constrain(family, mean=1.0, sigma=width)


def _family(element: Element, default: str) -> str:
    return _CONSTRAINTS[element.choice("ConstraintType", _CONSTRAINTS, default)]
