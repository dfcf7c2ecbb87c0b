"""The whole file: one analysis, whose likelihood is a product over channels."""

from collections.abc import Iterable
from importlib import metadata
from typing import Any

from likespec.export.conversion import Conversion
from likespec.export.findings import Findings
from likespec.export.held_choices import with_held_choices
from likespec.export.hs3.channels import WRITERS
from likespec.export.hs3.constraints import declare_parameters, write_constraints
from likespec.export.hs3.objects import Entry, Objects, claim
from likespec.export.reading import Source, read_spec
from likespec.spec.types import Spec


def to_hs3(source: Source, *, approximate_interpolation: bool = False, **options: Any) -> Conversion:
    """An HS3 file from which ROOT makes the usual ModelConfig, simPdf and obsData.

    `source` is what `likespec.load` takes, or a Spec; `options` are those of an `include`. Raises InputError with
    each feature that HS3, as ROOT reads it, cannot express.
    """
    spec, findings = read_spec(source, options), Findings("HS3", may_approximate=approximate_interpolation)
    spec = with_held_choices(spec, findings)
    objects = Objects(spec, findings)
    pdf, data, category, configuration = map(objects.fresh, ("simPdf", "obsData", "channelCat", "ModelConfig"))
    distributions, data_sets = _channels(spec, objects)
    parameters = declare_parameters(objects)
    pois = [objects.names[spec.poi]] if spec.poi in objects.mentioned else []
    if spec.poi and not pois:
        findings.note("a POI must be a parameter, so the analysis has none", [spec.poi])
    name = f"{pdf}_{data}"
    index = {"index_cat": category, "indices": list(range(len(data_sets))), "labels": [*data_sets]}
    others = [other for other in parameters if other not in pois and "const" not in objects.variables[other]]
    roles = {"parameters_of_interest": pois, "nuisance_parameters": others, "global_observables": objects.auxiliary}
    domains = [_domain(f"{name}_{role}", members, objects) for role, members in roles.items() if members]
    analysis = {"name": name, "likelihood": name, "parameters_of_interest": pois}
    content = {
        "metadata": {"hs3_version": "0.2", "packages": [{"name": "likespec", "version": metadata.version("likespec")}]},
        "analyses": [analysis | {"domains": [domain["name"] for domain in domains]}],
        "likelihoods": [{"name": name, "distributions": distributions, "data": [f"{data}_{c}" for c in data_sets]}],
        "distributions": objects.distributions,
        "functions": objects.functions,
        "domains": [*domains, _domain("default_domain", objects.variables, objects)],
        "parameter_points": [
            {"name": "default_values", "parameters": _picked(objects.variables, objects, "value", "const")}
        ],
        "data": [{"name": f"{data}_{label}", **entry} for label, entry in data_sets.items()],
        "misc": {
            "ROOT_internal": {
                "ModelConfigs": {name: {"mcName": configuration, "pdfName": pdf}},
                "combined_distributions": {pdf: {**index, "distributions": distributions}},
                "combined_datasets": {data: index},
            }
        },
    }
    return Conversion({key: value for key, value in content.items() if value}, spec.inputs, findings.finish())


def _channels(spec: Spec, objects: Objects) -> tuple[list[str], dict[str, Entry]]:
    """The distributions, and the data sets by label.

    Each channel is multiplied by the constraints of its own parameters, as ROOT may overlook those in another.
    """
    constraints, labels = write_constraints(spec, objects), set[str]()
    written, needed = {}, {}
    for channel, form in objects.findings.channels(spec):
        label, start = claim(channel.name, labels), len(objects.mentioned)
        written[label] = WRITERS[form](channel, objects, constraints)
        needed[label] = {constraints[name] for name in objects.mentioned[start:] if name in constraints}
    used = set().union(*needed.values())
    idle = [name for name in constraints if constraints[name] not in used]
    objects.findings.note("no channel depends on these, so ROOT leaves their constraint terms out of its fit", idle)
    distributions: list[str] = []
    for label, part in written.items():
        extra = set() if distributions else {constraints[name] for name in idle}
        name, rest = part.distribution, sorted((needed[label] | extra) - part.constraints)
        distributions.append(
            objects.distribution(f"{name}_constrained", "product_dist", factors=[name, *rest]) if rest else name
        )
    return distributions, {label: channel.data for label, channel in written.items()}


def _domain(name: str, members: Iterable[str], objects: Objects) -> Entry:
    return {"name": name, "type": "product_domain", "axes": _picked(members, objects, "min", "max")}


def _picked(names: Iterable[str], objects: Objects, *keys: str) -> list[Entry]:
    return [{key: value for key, value in objects.variables[name].items() if key in ("name", *keys)} for name in names]
