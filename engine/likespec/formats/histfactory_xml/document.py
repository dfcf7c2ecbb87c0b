"""Translates a <Combination> into a document in the spec language, by way of a pyhf workspace."""

import re
from pathlib import Path
from typing import Any

from likespec.data.files import DataFiles
from likespec.formats.histfactory_xml.channels import ChannelReader, Model
from likespec.formats.histfactory_xml.elements import Element, read_xml
from likespec.formats.histfactory_xml.paths import find_file
from likespec.formats.pyhf import workspace_document
from likespec.problems import Problems, mistake, suggest

_LUMI_RANGE = 5  # standard deviations, as in pyhf

Document = dict[str, Any]


def xml_document(path: Path, files: DataFiles, measurement: str | None = None) -> Document:
    combination = read_xml(path, files, "Combination")
    model, problems = Model(), Problems()
    chosen = _measurement(combination, measurement)
    if not combination.all("Input"):
        raise combination.mistake("<Combination> lists no channel in an <Input>")
    for item in combination.all("Input"):
        with problems.collecting(item.place):
            file = find_file(item.text, [path.parent])
            ChannelReader(read_xml(file, files, "Channel"), [path.parent, file.parent], files, model).read(problems)
    with problems.collecting():
        lumi = _lumi(chosen, model)
    problems.raise_any()

    config = {"poi": _poi(chosen, model), "parameters": [lumi, *model.factors.values()]}
    workspace = {"channels": model.channels, "observations": model.observations}
    workspace["measurements"] = [{"name": chosen.get("Name"), "config": config}]
    document = workspace_document(workspace, combination.place)
    for name, (threshold, is_poisson) in model.stat_errors.items():
        if name in document.get("nuisances", {}):
            _configure_stat_error(document["nuisances"], name, threshold, is_poisson)
    for element in chosen.children:
        with problems.collecting():
            if element.tag == "ParamSetting":
                _apply_setting(element, document)
            elif element.tag == "ConstraintTerm":
                _apply_constraint(element, document)
    problems.raise_any()
    return document


def _measurement(combination: Element, wanted: str | None) -> Element:
    measurements = {element.get("Name"): element for element in reversed(combination.all("Measurement"))}
    if not measurements:
        raise combination.mistake("<Combination> has no <Measurement>")
    if wanted is not None and wanted not in measurements:
        raise mistake(None, f"'{combination.place.file}' has no measurement '{wanted}'", suggest(wanted, measurements))
    return combination.all("Measurement")[0] if wanted is None else measurements[wanted]


def _lumi(measurement: Element, model: Model) -> dict[str, Any]:
    value, relative = measurement.number("Lumi"), measurement.number("LumiRelErr")
    if value <= 0 or relative < 0:
        raise measurement.mistake("'Lumi' must be above 0, and 'LumiRelErr' cannot be negative")
    if value != 1 and model.data_driven:
        message = f'NormalizeByTheory="False" is ambiguous with Lumi="{value:g}": ROOT scales the sample, pyhf does not'
        raise model.data_driven[0].mistake(message, 'scale the histograms to the luminosity and set Lumi="1"')
    sigma = value * relative
    bounds = [max(0.0, value - _LUMI_RANGE * sigma), value + _LUMI_RANGE * sigma]  # equal bounds fix it
    return {"name": "lumi", "inits": [value], "auxdata": [value], "sigmas": [sigma or value], "bounds": [bounds]}


def _poi(measurement: Element, model: Model) -> str | None:
    modifiers = (modifier for c in model.channels for sample in c["samples"] for modifier in sample["modifiers"])
    names = {modifier["name"] for modifier in modifiers}
    for element in measurement.all("POI"):
        for written in element.text.split():
            name = written if written in names else _pyhf_name(written)[0]
            if name not in names:
                raise element.mistake(f"the model has no parameter '{written}'", suggest(written, sorted(names)))
            return name
    return None


def _configure_stat_error(nuisances: Document, name: str, threshold: float, is_poisson: bool) -> None:
    """ROOT holds the factor of a bin whose relative error is below the threshold."""
    entry = nuisances[name]
    sigmas = entry["normal"]["sigma"]
    # An error that equals the threshold must not fall below it by rounding.
    _hold(entry, {i: True for i, sigma in enumerate(sigmas) if sigma < threshold * (1 - 1e-12)})
    if is_poisson:
        del entry["normal"]
        nuisances[name] = {"poisson": {"count": [sigma**-2 for sigma in sigmas]}, **entry}


def _hold(entry: Document, changes: dict[int, bool]) -> None:
    fixed = entry.pop("fixed", False)
    flags = fixed if isinstance(fixed, list) else [fixed] * _size(entry)
    flags = [changes.get(index, flag) for index, flag in enumerate(flags)]
    if any(flags):
        entry["fixed"] = all(flags) or flags


def _size(entry: Document) -> int:
    return len(entry["value"]) if isinstance(entry["value"], list) else 1


def _pyhf_name(written: str) -> tuple[str, int | None]:
    """The parameter that ROOT calls `written`, and the index of its entry."""
    if match := re.fullmatch(r"gamma_(stat_)?(.+)_bin_([0-9]{1,9})", written):
        return ("staterror_" if match[1] else "") + match[2], int(match[3])
    return "lumi" if written == "Lumi" else written.removeprefix("alpha_"), None


def _apply_setting(setting: Element, document: Document) -> None:
    entries = document.get("parameters", {}) | document.get("nuisances", {})
    for written in setting.text.split():
        name, index = (written, None) if written in entries else _pyhf_name(written)
        if name == "lumi" and name not in entries:  # ROOT has it even if it scales nothing
            continue
        if name not in entries or (index or 0) >= _size(entries[name]):
            raise setting.mistake(f"the model has no parameter '{written}'", suggest(name, entries))
        entry = entries[name]
        indices = range(_size(entry)) if index is None else [index]
        if setting.get("Val", ""):
            value, old = setting.number("Val"), entry["value"]
            is_vector = isinstance(old, list)
            entry["value"] = [value if i in indices else v for i, v in enumerate(old)] if is_vector else value
        if setting.flag("Const", "False"):
            _hold(entry, dict.fromkeys(indices, True))


def _apply_constraint(term: Element, document: Document) -> None:
    kind = term.choice("Type", ("Gaussian", "Uniform", "NoConstraint"))
    nuisances = document.get("nuisances", {})
    valid = [name for name, entry in nuisances.items() if name != "lumi" and not isinstance(entry["value"], list)]
    for name in term.text.split():
        if name not in valid:
            raise term.mistake(f"no <OverallSys> or <HistoSys> is named '{name}'", suggest(name, valid))
        if kind != "Gaussian":
            kept = {key: value for key, value in nuisances[name].items() if key != "normal"}
            nuisances[name] = {"uniform": {}, **kept}
