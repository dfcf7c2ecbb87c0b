"""A spec with discrete parameters, for formats that have none."""

from dataclasses import replace

from likespec.export.findings import Findings
from likespec.spec.choices import under_choices, uses_of
from likespec.spec.types import Spec


def with_held_choices(spec: Spec, findings: Findings) -> Spec:
    """The model of the choices that `fixed: true` holds, without what only the others use. Open ones are refused."""
    discrete = {name: parameter for name, parameter in spec.parameters.items() if parameter.choices}
    if not discrete:
        return spec
    for name, parameter in discrete.items():
        assert parameter.choices
        if parameter.choices.is_held:
            findings.note(f"only the choice {parameter.choices.label(parameter.value[0])} is written", [name])
        else:
            hint = "export one choice, by giving it 'value' and 'fixed: true'"
            findings.refuse(parameter.place, f"the discrete parameter '{name}'", hint)
    chosen = under_choices(spec, {name: float(parameter.value[0]) for name, parameter in discrete.items()})
    before, after = (_names_in(some) for some in (spec, chosen))
    dropped = {name for name in before - after if name in spec.parameters and not spec.parameters[name].term}
    dropped = (dropped - {spec.poi}) | discrete.keys()
    return replace(chosen, parameters={name: p for name, p in spec.parameters.items() if name not in dropped})


def _names_in(spec: Spec) -> set[str]:
    """A component of no yield is still written, and so are the parameters of its shape."""
    nodes, entries = uses_of(spec.channels, is_pruned=False)
    return {free.name for node in nodes for free in node.symbols} | set(entries)
