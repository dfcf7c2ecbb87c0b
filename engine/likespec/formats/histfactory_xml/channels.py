"""A <Channel> as a channel of a pyhf workspace, with a note of what a workspace cannot say."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from likespec.data.files import DataFiles
from likespec.data.histogram import Histogram
from likespec.formats.histfactory_xml.elements import Element
from likespec.formats.histfactory_xml.paths import find_file
from likespec.problems import Problems

_CONSTRAINTS = ("Gaussian", "Gauss", "Poisson")


@dataclass(slots=True)
class Model:
    """The channels read so far. Names are those that pyhf gives."""

    channels: list[dict[str, Any]] = field(default_factory=list)
    observations: list[dict[str, Any]] = field(default_factory=list)
    factors: dict[str, dict[str, Any]] = field(default_factory=dict)  # the settings of each NormFactor
    stat_errors: dict[str, tuple[float, bool]] = field(default_factory=dict)  # the threshold, and whether Poisson
    shape_systematics: set[str] = field(default_factory=set)
    data_driven: list[Element] = field(default_factory=list)  # the samples that the luminosity does not scale


class ChannelReader:
    def __init__(self, channel: Element, folders: list[Path], files: DataFiles, model: Model) -> None:
        self._channel, self._folders, self._files, self._model = channel, folders, files, model
        self._name = channel.get("Name")
        self._paths: dict[str, Path] = {}
        self._bins: int | None = None

    def read(self, problems: Problems) -> None:
        channel, samples = self._channel, []
        observed = [data for data in channel.all("Data") if not data.get("Name", "")]  # those with names are extras
        if len(observed) != 1:
            problems.add(channel.place, f"the channel '{self._name}' needs one <Data> without a 'Name'")
        for data in observed[:1]:
            with problems.collecting(data.place):
                counts = self._histogram(data).contents.tolist()
                self._model.observations.append({"name": self._name, "data": counts})
        for config in channel.all("StatErrorConfig"):
            with problems.collecting():
                is_poisson = config.choice("ConstraintType", _CONSTRAINTS, "Gaussian") == "Poisson"
                threshold = config.number("RelErrorThreshold", "0.05")
                self._model.stat_errors[f"staterror_{self._name}"] = threshold, is_poisson
        for sample in channel.all("Sample"):
            with problems.collecting(sample.place):
                samples.append(self._sample(sample, problems))
        self._model.channels.append({"name": self._name, "samples": samples})

    def _histogram(self, element: Element, sample: Element | None = None, side: str = "") -> Histogram:
        """A file or folder that is left out is that of the sample, or else of the channel."""
        owners = [owner for owner in (element, sample, self._channel) if owner]
        names = [element.get(f"HistoFile{side}", ""), *(owner.get("InputFile", "") for owner in owners)]
        file = next(filter(None, names), None) or element.get("InputFile")
        folders = [element.attributes.get(f"HistoPath{side}"), *(owner.attributes.get("HistoPath") for owner in owners)]
        folder = next((folder.strip() for folder in folders if folder is not None), "")
        name = element.get(f"HistoName{side}", None if sample else self._channel.get("HistoName", "") or None)
        if file not in self._paths:
            self._paths[file] = find_file(file, self._folders)
        histogram = self._files.histogram(self._paths[file], f"{folder.rstrip('/')}/{name}".lstrip("/"))
        self._bins = self._bins or len(histogram.contents)
        if (bins := len(histogram.contents)) != self._bins:
            raise element.mistake(f"the histogram '{name}' has {bins} bins, but the channel's first has {self._bins}")
        return histogram

    def _sample(self, sample: Element, problems: Problems) -> dict[str, Any]:
        nominal, modifiers = self._histogram(sample), []
        if sample.flag("NormalizeByTheory", "True"):
            modifiers.append({"name": "lumi", "type": "lumi", "data": None})
        else:
            self._model.data_driven.append(sample)
        for element in sample.children:
            with problems.collecting(element.place):
                if element.tag != "StatError" or element.flag("Activate"):
                    name = f"staterror_{self._name}" if element.tag == "StatError" else element.get("Name")
                    kind, data = self._modifier(element, sample, nominal)
                    modifiers.append({"name": name, "type": kind, "data": data})
        return {"name": sample.get("Name"), "data": nominal.contents.tolist(), "modifiers": modifiers}

    def _modifier(self, element: Element, sample: Element, nominal: Histogram) -> tuple[str, Any]:
        match element.tag:
            case "OverallSys":
                factors = {"hi": element.number("High"), "lo": element.number("Low")}
                if min(factors.values()) <= 0:
                    raise element.mistake("'High' and 'Low' of <OverallSys> are factors and must be above 0")
                return "normsys", factors
            case "HistoSys":
                up, down = (self._histogram(element, sample, side).contents.tolist() for side in ("High", "Low"))
                return "histosys", {"hi_data": up, "lo_data": down}
            case "NormFactor":
                self._note_factor(element)
                return "normfactor", None
            case "ShapeFactor":
                return "shapefactor", None
            case "StatError" if not element.get("HistoName", ""):
                if nominal.errors is None:
                    raise element.mistake("the sample's histogram stores no errors", "name their 'HistoName'")
                return "staterror", nominal.errors.tolist()
        errors = np.abs(self._histogram(element, sample).contents * nominal.contents).tolist()  # stored as fractions
        if element.tag == "StatError":
            return "staterror", errors
        if element.get("Name") in self._model.shape_systematics:
            raise element.mistake(f"the <ShapeSys> '{element.get('Name')}' is on two samples, which is not supported")
        self._model.shape_systematics.add(element.get("Name"))
        # On one sample alone, a staterror is a shapesys with a normal constraint.
        is_poisson = element.choice("ConstraintType", _CONSTRAINTS, "Gaussian") == "Poisson"
        return "shapesys" if is_poisson else "staterror", errors

    def _note_factor(self, element: Element) -> None:
        name, start, lower, upper = element.get("Name"), *map(element.number, ("Val", "Low", "High"))
        if not lower <= start <= upper:
            raise element.mistake(f"'Val' of '{name}' is not between its 'Low' and 'High'")
        settings = {"name": name, "inits": [start], "bounds": [[lower, upper]], "fixed": element.flag("Const", "False")}
        if self._model.factors.setdefault(name, settings) != settings:
            raise element.mistake(f"an earlier <NormFactor> gives '{name}' another 'Val', 'Low', 'High' or 'Const'")
