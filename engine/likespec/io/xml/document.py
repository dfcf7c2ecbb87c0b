"""Translates a <Combination> into a document in the spec language, with the likelihood that ROOT builds from it."""

import re
from copy import deepcopy
from pathlib import Path
from typing import Any

from likespec.expressions import quoted
from likespec.io.data.files import DataFiles
from likespec.io.expressions import mentions, translate
from likespec.io.histfactory import code4_formula, dips_below_zero
from likespec.io.xml.channels import Channel, Sample
from likespec.io.xml.elements import Element, read_xml
from likespec.io.xml.paths import find_file
from likespec.io.xml.variables import Entry, Parameters, Variable, Variables, merge
from likespec.problems import Problems, mistake, suggest

_TERMS = ("Gaussian", "Uniform", "LogNormal", "Gamma", "NoConstraint")
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
_DEPENDENT = re.compile(rf"(\w+)(?:\[({_NUMBER}(?:,{_NUMBER}){{0,2}})\])?(?:,|$)")


def xml_document(path: Path, files: DataFiles, measurement: str | None = None) -> dict[str, Any]:
    combination, problems = read_xml(path, files, "Combination"), Problems()
    chosen = _measurement(combination, measurement)
    if not combination.all("Input"):
        raise combination.mistake("<Combination> lists no channel in an <Input>")
    common: Variables = {}
    functions: dict[str, str] = {}
    for function in combination.all("Function"):
        with problems.collecting(function.place):
            _read_function(function, common, functions)
    _add_lumi(chosen, common)
    terms, channels = _constraint_terms(chosen), dict[str, Channel]()
    for item in combination.all("Input"):
        with problems.collecting(item.place):
            file = find_file(item.text, [path.parent])
            element = read_xml(file, files, "Channel")
            if element.name in channels:
                raise item.mistake(f"the channel '{element.name}' is listed twice")
            channels[element.name] = Channel(element, [path.parent, file.parent], files, deepcopy(common), terms)
            channels[element.name].read(problems)
    variables: Variables = {}
    for _, channel in sorted(channels.items()):  # ROOT keeps the variable of the first channel by name
        with problems.collecting(channel.element.place):
            merge(variables, channel.variables)
    problems.raise_any()

    factors = {name for c in channels.values() for s in c.samples.values() for names in s.factors for name in names}
    used = _with_dependents(factors, functions)
    variables = {name: v for name, v in variables.items() if name not in functions and (name in used or v.family)}
    for setting in chosen.all("ParamSetting"):
        with problems.collecting():
            _apply_setting(setting, variables, files)
    _note_terms(terms, variables, files)
    parameters, poi = Parameters(variables, set(functions)), _poi(chosen, variables)
    document: Entry = {"poi": poi and parameters.name(poi)}
    with problems.collecting(combination.place):
        document |= parameters.sections()
    document |= {"define": {name: text for name, text in functions.items() if name in used}, "channels": {}}
    for name, channel in channels.items():
        entry: Entry = {"kind": "binned", "data": channel.data}
        document["channels"][name] = entry
        for label, sample in channel.samples.items():
            names = _with_dependents({names[0] for names in sample.factors} | set(sample.systematics), functions)
            with problems.collecting(channel.element.place):
                component = _component(sample, parameters, terms)
                entry.setdefault("signal" if poi in names else "background", {})[label] = component
    problems.raise_any()
    return {key: value for key, value in document.items() if value}


def _measurement(combination: Element, wanted: str | None) -> Element:
    measurements = {element.get("Name"): element for element in reversed(combination.all("Measurement"))}
    if not measurements:
        raise combination.mistake("<Combination> has no <Measurement>")
    if wanted is not None and wanted not in measurements:
        raise mistake(None, f"'{combination.place.file}' has no measurement '{wanted}'", suggest(wanted, measurements))
    return combination.all("Measurement")[0] if wanted is None else measurements[wanted]


def _read_function(function: Element, variables: Variables, functions: dict[str, str]) -> None:
    """A <Function> takes the place of the <NormFactor> of its name."""
    listed, dependents = "".join(function.get("Dependents").split()), []
    while listed:
        if not (match := _DEPENDENT.match(listed)) or not (match[2] or match[1] in variables | functions):
            raise function.mistake(f"'Dependents' must declare its variables as name[value,low,high]: '{listed[:60]}'")
        if match[2] and match[1] not in variables | functions:
            *given, upper = map(float, match[2].split(","))
            lower = given[-1] if given else upper
            value = given[0] if len(given) == 2 else (lower + upper) / 2
            if not lower <= value <= upper:
                raise function.mistake(f"the value of '{match[1]}' is not in its range")
            variables[match[1]] = Variable(match[1], match[1], value, lower, upper, fixed=lower == upper)
        dependents.append(match[1])
        listed = listed[match.end() :]
    text = translate(function.get("Expression"), dependents, from_root=True, numbered=dependents)
    for name in mentions(text):
        if name not in dependents:
            raise function.mistake(f"'{name}' is not among the 'Dependents'", suggest(name, dependents))
    if function.name not in variables:
        functions.setdefault(function.name, text)


def _add_lumi(measurement: Element, variables: Variables) -> None:
    value, relative = measurement.number("Lumi", "1"), measurement.number("LumiRelErr", "0.1")
    if value <= 0 or relative < 0:
        raise measurement.mistake("'Lumi' must be above 0, and 'LumiRelErr' cannot be negative")
    lumi = variables.setdefault("Lumi", Variable("Lumi", "lumi", value, 0.0, 10 * value))
    if relative:
        lumi.constrain("normal", mean=value, sigma=value * relative)
    lumi.fixed |= not relative


def _constraint_terms(measurement: Element) -> dict[str, Element]:
    terms: dict[str, Element] = {}
    for term in measurement.all("ConstraintTerm"):
        kind, width = term.choice("Type", _TERMS), term.number("RelativeUncertainty", "0")
        if kind not in ("Gaussian", "NoConstraint") and width <= 0:
            raise term.mistake(f"a {kind} term needs a 'RelativeUncertainty' above 0")
        term.attributes["Type"] = "Gaussian" if kind == "NoConstraint" and width else kind  # as ROOT reads it
        for name in filter(str.strip, term.words):
            if terms.setdefault(name, term).attributes != term.attributes:
                raise term.mistake(f"an earlier <ConstraintTerm> gives '{name}' another constraint")
    return terms


def _with_dependents(names: set[str], functions: dict[str, str]) -> set[str]:
    for name, text in reversed(functions.items()):  # a function uses only earlier ones
        if name in names:
            names = names.union(mentions(text))
    return names


def _poi(measurement: Element, variables: Variables) -> str | None:
    scalars = [name for name, variable in variables.items() if name == variable.stem]
    for element in measurement.all("POI"):
        for name in element.text.split():
            if name not in scalars:
                raise element.mistake(f"the model has no single parameter '{name}'", suggest(name, scalars))
            return name
    return None


def _note_terms(terms: dict[str, Element], variables: Variables, files: DataFiles) -> None:
    for name, term in terms.items():
        if term.get("Type") == "NoConstraint":
            files.note(term.place, f"as in ROOT, this term removes any <OverallSys> {name!r}, and frees nothing")
        elif f"alpha_{name}" not in variables:
            files.note(term.place, f"the model has no systematic {name!r}, so the term does not apply to it")


def _apply_setting(setting: Element, variables: Variables, files: DataFiles) -> None:
    """As in ROOT, a name that the model lacks has no effect, and neither has Const="true"."""
    is_fixed = setting.get("Const", "") == "True"
    if setting.flag("Const") and not is_fixed:
        files.note(setting.place, f'as in ROOT, Const="{setting.get("Const")}" fixes nothing: write "True"')
    for name in filter(str.strip, setting.words):
        variable = variables.get(name)
        constrained = variables.get("Lumi" if name == "nominalLumi" else name.removeprefix("nom_"))
        if variable:
            variable.fixed |= is_fixed
            variable.value = setting.number("Val", repr(variable.value))
            if not variable.lower <= variable.value <= variable.upper:
                raise setting.mistake(
                    f"'Val' is outside [{variable.lower:g}, {variable.upper:g}], the range of '{name}'"
                )
        elif not (constrained and constrained.arguments):
            files.note(setting.place, f"as in ROOT, the setting passes over {name!r}, which the model does not have")
        elif setting.get("Val", ""):
            constrained.arguments["observed" if constrained.family == "poisson" else "mean"] = setting.number("Val")


def _component(sample: Sample, parameters: Parameters, terms: dict[str, Element]) -> Entry:
    """A norm that `systematics` cannot express becomes a factor of `scale`."""
    systematics, formulas = {}, []
    for written, effects in sample.systematics.items():
        name, term = parameters.name(written), terms.get(written.removeprefix("alpha_"))
        if norm := effects.get("norm"):
            x = quoted(name)
            if term and term.get("Type") == "LogNormal":
                width = term.number("RelativeUncertainty")
                x = f"(({1 + width!r} ** {x} - 1) / {width!r})"
            if x != quoted(name) or dips_below_zero(**norm):
                formulas.append(code4_formula(x, **effects.pop("norm")))
        if effects:
            systematics[name] = effects
    factors = [*map(parameters.factor, sample.factors), *([f"max({' * '.join(formulas)}, 0)"] if formulas else [])]
    component: Entry = {"template": sample.template, "scale": " * ".join(factors)}
    component |= {"systematics": systematics} if systematics else {}
    return component | ({"floor": 0} if any("shape" in effects for effects in systematics.values()) else {})
