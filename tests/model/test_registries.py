"""Every kind of channel, modifier and constraint has all its traits, and an unknown one is never skipped."""

import inspect
import json
from dataclasses import fields, replace
from pathlib import Path

import pytest

import likespec
from likespec.export.findings import Findings
from likespec.model.build import build_likelihood
from likespec.model.channels.kinds.registry import CHANNELS
from likespec.model.constraints import TERMS
from likespec.model.modifiers.effect import OnBins, OnResponse, OnTemplate, OnYield
from likespec.model.modifiers.registry import MODIFIERS
from likespec.spec import constraints, types
from likespec.spec.channels import READERS


def records(module, base, key):
    classes = (cls for cls in vars(module).values() if inspect.isclass(cls) and issubclass(cls, base))
    return {getattr(cls, key): cls for cls in classes if hasattr(cls, key)}


def test_every_kind_of_channel_has_its_traits():
    schema = json.loads((Path(__file__).parents[2] / "schemas" / "channels.schema.json").read_text(encoding="utf-8"))
    kinds = records(types, types.Channel, "kind")
    assert {*schema["$defs"]["channel"]["properties"]["kind"]["enum"]} == {*kinds} == {*READERS} == {*CHANNELS}
    for name, entry in CHANNELS.items():
        assert not inspect.isabstract(entry)
        assert all([entry.entry, entry.data_fields, kinds[name].outcome])
        assert {*entry.data_fields} <= {field.name for field in fields(kinds[name])}


def test_every_kind_of_modifier_has_its_traits():
    assert {*records(types, types.Modifier, "kind")} == {*MODIFIERS}
    assert len({entry.title for entry in MODIFIERS.values()}) == len(MODIFIERS)
    for entry in MODIFIERS.values():
        assert not inspect.isabstract(entry)
        assert sum(issubclass(entry, place) for place in (OnYield, OnTemplate, OnResponse, OnBins)) == 1


def test_every_family_of_constraints_has_its_traits():
    families = records(constraints, constraints.Constraint, "family")
    assert not any(map(inspect.isabstract, families.values()))
    assert {name for name, family in families.items() if family.has_term} == {*TERMS}


@pytest.mark.parametrize("use", [build_likelihood, Findings("HS3").channels])
def test_an_unknown_kind_is_not_skipped(use):
    written = {"kind": "counting", "data": 3, "signal": {"s": {"yield": "mu"}}}
    spec = likespec.load({"likespec": 1, "parameters": {"mu": 1}, "channels": {"c": written}}).spec
    channel = spec.channels["c"]
    modifier = type("Tilt", (types.Modifier,), {"kind": "tilt"})(nuisances=("mu",))
    modified = replace(channel, components=(replace(channel.components[0], modifiers=(modifier,)),))
    for unknown in (modified, type("Tilted", (type(channel),), {"kind": "tilt"})(**vars(channel))):
        with pytest.raises(KeyError, match="tilt"):
            use(replace(spec, channels={"c": unknown}))
