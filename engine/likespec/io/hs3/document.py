"""Translates one analysis of an HS3 file into a document in the spec language with the same likelihood."""

from typing import Any

from likespec.io.hs3.catalogue import Catalogue, Entry, names_in
from likespec.io.hs3.channels import Channels
from likespec.io.hs3.constraints import Constraints
from likespec.io.hs3.data import Data, read_data
from likespec.io.hs3.formulas import Formulas
from likespec.io.hs3.variables import number, read_variables
from likespec.io.json_checks import fields, items
from likespec.problems import Place, Problems, mistake, suggest

_POI_KEYS = ("parameters_of_interest", "parameter_of_interest")


def hs3_document(content: dict[str, Any], place: Place, analysis: str | None = None) -> dict[str, Any]:
    """Only the objects that the analysis needs are read. The document shares its lists with `content`."""
    catalogue = Catalogue(content, place)
    name = catalogue.analysis_name(analysis)
    with catalogue.reading("analysis", name) as entry:
        if "prior" in entry:
            raise mistake(None, "an analysis with a 'prior' is not supported", "remove it to use the likelihood alone")
        fields(entry, "the analysis", ("name", "likelihood"), (*_POI_KEYS, "domain", "domains", "init"))
        poi = next((poi for key in _POI_KEYS for poi in names_in(entry.get(key, []), f"'{key}'")), None)
        formulas = Formulas(catalogue, read_variables(catalogue, entry))
        constraints = Constraints(formulas)
        channels = Channels(formulas, constraints, poi)
        with catalogue.reading("likelihood", entry["likelihood"]) as likelihood:
            _read_likelihood(likelihood, formulas, channels, constraints)
        parameters = _parameters(formulas, channels)
        if poi is not None and poi not in parameters:
            message = f"the likelihood has no parameter '{poi}', which is the parameter of interest"
            raise mistake(None, message, suggest(poi, parameters))
    terms = constraints.terms
    document = {
        "title": f"HS3 analysis {name}",
        "poi": poi,
        "observables": channels.observables,
        "parameters": {name: entry for name, entry in parameters.items() if name not in terms},
        "nuisances": {name: terms[name] | entry for name, entry in parameters.items() if name in terms},
        "correlations": constraints.correlations,
        "define": formulas.definitions,
        "channels": channels.entries,
    }
    return {key: value for key, value in document.items() if value}


def _read_likelihood(likelihood: Entry, formulas: Formulas, channels: Channels, constraints: Constraints) -> None:
    fields(likelihood, "the likelihood", ("name", "distributions", "data"), ("aux_distributions",))
    distributions = names_in(items(likelihood["distributions"], "'distributions'"), "'distributions'")
    if len(items(likelihood["data"], "'data'", may_be_empty=True)) != len(distributions):
        raise mistake(None, "the likelihood needs one item of 'data' for each of its 'distributions'")
    problems = Problems()
    for distribution, data in zip(distributions, likelihood["data"], strict=True):
        with problems.collecting():
            channels.add(distribution, _data(data, formulas))
    with problems.collecting():
        for name in names_in(likelihood.get("aux_distributions", []), "'aux_distributions'"):
            constraints.add(name)
    constraints.read(problems)
    problems.raise_any()
    for name, channel in constraints.channels.items():
        channels.put(name, channel)


def _data(item: Any, formulas: Formulas) -> Data:
    if not isinstance(item, str):
        return Data(value=number(item, "an item of 'data' that is no name"))
    with formulas.catalogue.reading("data set", item) as entry:
        return read_data(entry, formulas)


def _parameters(formulas: Formulas, channels: Channels) -> dict[str, dict[str, Any]]:
    parameters, problems = {}, Problems()
    for name in formulas.used:
        if name not in channels.observables:
            with problems.collecting():
                formulas.value_of(name)
                parameters[name] = formulas.variables[name].entry()
    problems.raise_any()
    return parameters
