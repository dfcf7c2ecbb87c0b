"""Channels, samples and their modifiers."""

from collections import defaultdict
from typing import Any

from likespec.export.conversion import Conversion
from likespec.export.findings import Findings
from likespec.export.held_choices import with_held_choices
from likespec.export.pyhf.parameters import Parameters
from likespec.export.reading import Source, read_spec
from likespec.export.samples import Sample, counts_of, norms_of, samples_of
from likespec.expressions import Node, evaluate
from likespec.problems import listed
from likespec.spec.types import CountedChannel, Spec

_NORM_FEATURES = {"code1": "the interpolation code1 (κ^θ, as in a percentage)", "combine": "Combine's interpolation"}


def to_pyhf(source: Source, *, approximate_interpolation: bool = False, **options: Any) -> Conversion:
    """A workspace that has the same likelihood under pyhf's default interpolation, code 4 and 4p.

    `source` is what `likespec.load` takes, or a Spec; `options` are those of an `include`. Raises InputError with
    each feature that pyhf cannot express.
    """
    spec, findings = read_spec(source, options), Findings("pyhf", may_approximate=approximate_interpolation)
    spec = with_held_choices(spec, findings)
    parameters = Parameters(spec, findings)
    channels, observations = list[dict[str, Any]](), []
    for channel, _ in findings.channels(spec):
        if not isinstance(channel, CountedChannel):
            findings.refuse(channel.place, f"the {channel.kind} channel '{channel.name}'", "HS3 can")
            continue
        samples = [_sample(sample, spec, parameters, findings) for sample in samples_of(channel, findings)]
        channels.append({"name": channel.name, "samples": samples})
        observations.append({"name": channel.name, "data": counts_of(channel).tolist()})
    config = parameters.config(next((s["modifiers"] for channel in channels for s in channel["samples"]), []))
    workspace = {
        "channels": channels,
        "observations": observations,
        "measurements": [{"name": "measurement", "config": config}],
        "version": "1.0.0",
    }
    return Conversion(workspace, spec.inputs, findings.finish())


def _sample(sample: Sample, spec: Spec, parameters: Parameters, findings: Findings) -> dict[str, Any]:
    component = sample.component
    for formula in (factor for factor in sample.factors if not factor.is_symbol):
        _fold(formula, sample, spec, findings)
    symbols = [factor for factor in sample.factors if factor.is_symbol]
    for repeated in dict.fromkeys(factor.name for factor in symbols if symbols.count(factor) > 1):
        findings.refuse(component.place, f"a power of '{repeated}' in the yield of '{component.name}'")
    if sample.floor is not None:
        change = "the floor is dropped, which matters only where a morphed bin falls below it"
        findings.approximate(component.place, "the 'floor'", [component.name], change)

    modifiers = [parameters.factor(factor, sample) for factor in dict.fromkeys(symbols)]
    changed = defaultdict(list)
    for name, up, down, code in norms_of(component):
        modifiers.append(parameters.systematic(name, "normsys", {"hi": up, "lo": down}))
        changed[code].append(name)
    for code, feature in _NORM_FEATURES.items():
        change = f"the interpolation '{code}' becomes code4, which is the same at θ = 0 and for |θ| ≥ 1"
        findings.approximate(component.place, feature, changed[code], change)
    for name, high, low in sample.shifts:
        modifiers.append(parameters.systematic(name, "histosys", {"hi_data": high.tolist(), "lo_data": low.tolist()}))
    return {"name": component.name, "data": sample.nominal.tolist(), "modifiers": modifiers}


def _fold(formula: Node, sample: Sample, spec: Spec, findings: Findings) -> None:
    """pyhf has no formulas, but one of fixed parameters is a number."""
    used = [spec.parameters[name] for name in sorted({symbol.name for symbol in formula.symbols})]
    if free := [p.name for p in used if not p.fixed.all() or p.name == spec.poi]:
        feature = f"the formula of {listed(free)} in the yield of '{sample.component.name}'"
        findings.refuse(sample.component.place, feature, "it has only products of parameters, while HS3 has formulas")
        return
    value = evaluate(formula, {p.name: p.value if p.is_vector else p.value[0] for p in used})
    sample.nominal = sample.nominal * value
    sample.shifts = [shift._replace(up=shift.up * value, down=shift.down * value) for shift in sample.shifts]
    findings.note("formulas of these fixed parameters are written as numbers", [p.name for p in used])
