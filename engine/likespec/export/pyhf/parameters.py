"""Gives each parameter the one of pyhf's modifiers that has its constraint term, and the settings that this needs."""

import math
from collections import defaultdict
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.export.findings import Findings
from likespec.export.samples import ROUNDING, Sample, counts_of, entry_name
from likespec.expressions import Node
from likespec.io.histfactory import relative_errors
from likespec.io.pyhf import parameters as implied
from likespec.problems import listed
from likespec.spec.constraints import NormalConstraint, PoissonConstraint
from likespec.spec.types import Parameter, Spec

Modifier = dict[str, Any]
_LUMI = "lumi"
_FAR_SIGMAS = 20  # a constraint term has risen by 200 there
_FAR_FACTOR = 100  # times the factor at which a sample alone would fill the data
_LARGEST_FILLING = 1e300  # keeps a bound finite


class _Use(NamedTuple):
    sample: Sample
    symbol: Node
    modifier: Modifier


class Parameters:
    """A factor's type depends on all its uses, so its modifiers are completed last, by `config`."""

    def __init__(self, spec: Spec, findings: Findings) -> None:
        self._spec, self._findings = spec, findings
        self._uses: dict[str, list[_Use]] = defaultdict(list)
        self._systematics: set[str] = set()
        self._renamed: dict[str, str] = {}

    def factor(self, symbol: Node, sample: Sample) -> Modifier:
        name = symbol.name if symbol.size else entry_name(symbol)
        self._uses[name].append(use := _Use(sample, symbol, {"name": name, "type": None, "data": None}))
        return use.modifier

    def systematic(self, name: str, kind: str, data: Any) -> Modifier:
        self._systematics.add(name)
        return {"name": name, "type": kind, "data": data}

    def config(self, spare: list[Modifier]) -> dict[str, Any]:
        """A constraint term needs a modifier, so `spare` gets one without effect for each idle nuisance."""
        for correlation in self._spec.correlations:
            first = next(p for p in self._spec.parameters.values() if correlation.entries[0] in p.entry_names)
            self._findings.refuse(first.place, f"the correlation of {listed(correlation.entries)}", "HS3 can")
        parts = (part for parameter in self._spec.parameters.values() for part in self._parts(parameter))
        settings = [entry for part in parts if (entry := self._settings(part, spare))]
        poi = self._renamed.get(self._spec.poi or "", self._spec.poi or "")
        if poi and not any(entry["name"] == poi and len(entry["inits"]) == 1 for entry in settings):
            self._findings.note("pyhf cannot take this as a POI, so the measurement has none", [poi])
            poi = ""
        return {"poi": poi, "parameters": settings}

    def _parts(self, parameter: Parameter) -> list[Parameter]:
        """A vector that multiplies bins stays whole; any other falls into scalars."""
        names = parameter.entry_names
        if parameter.is_vector and parameter.name not in self._uses:
            return [_entry(parameter, i, name) for i, name in enumerate(names)]
        if parameter.is_vector and any(name in self._uses or name in self._systematics for name in names):
            self._findings.refuse(parameter.place, f"the use of '{parameter.name}' both bin by bin and by its entries")
        return [parameter]

    def _settings(self, parameter: Parameter, spare: list[Modifier]) -> dict[str, Any] | None:
        name, constraint, uses = parameter.name, parameter.term, self._uses.get(parameter.name, [])
        if not constraint and not uses and name not in self._systematics:
            return None
        try:
            if constraint and not isinstance(constraint, NormalConstraint | PoissonConstraint):
                raise _NoModifier(f"the {constraint.family} constraint term")
            if isinstance(constraint, NormalConstraint) and constraint.sigma_above is not None:
                raise _NoModifier("the asymmetric constraint term")
            if uses and name in self._systematics:
                raise _NoModifier("both a factor and a systematic")
            if uses:
                settings = self._constrained_factor(parameter, uses) if constraint else _free_factor(parameter, uses)
            else:
                settings = self._alpha(parameter, spare)
        except _NoModifier as refusal:
            self._findings.refuse(parameter.place, f"{refusal.args[0]} of '{name}'", *refusal.args[1:])
            return None
        common = {"name": self._renamed.get(name, name), "inits": parameter.value.tolist()}
        return common | {"bounds": self._bounds(parameter, uses)} | settings

    def _alpha(self, parameter: Parameter, spare: list[Modifier]) -> dict[str, Any]:
        constraint = parameter.constraint
        if not isinstance(constraint, NormalConstraint) or constraint.sigma[0] != 1:
            raise _NoModifier(
                "the constraint term", "unless it is a factor, a nuisance needs a normal one with sigma 1"
            )
        if parameter.name not in self._systematics:
            spare.append({"name": parameter.name, "type": "normsys", "data": {"hi": 1.0, "lo": 1.0}})
        return ({"auxdata": constraint.mean.tolist()} if constraint.mean[0] else {}) | _fixed(parameter, [False])

    def _constrained_factor(self, parameter: Parameter, uses: list[_Use]) -> dict[str, Any]:
        constraint = parameter.constraint
        if isinstance(constraint, PoissonConstraint):
            return _shapesys(parameter, constraint, uses)
        assert isinstance(constraint, NormalConstraint)
        in_one_bin = len({use.sample.channel for use in uses}) == len(uses[0].sample.nominal) == 1
        if parameter.is_vector or (in_one_bin and parameter.name != _LUMI):
            return _staterror(parameter, constraint, uses)
        if parameter.name != _LUMI:
            if self._renamed or _LUMI in self._spec.parameters:
                hint = "its only normal factor that spans bins is the one named 'lumi'; write this one as a systematic"
                raise _NoModifier("the normal factor", hint)
            self._renamed[parameter.name] = _LUMI
            self._findings.note("it is renamed 'lumi', pyhf's only normal factor that spans bins", [parameter.name])
        for use in uses:
            use.modifier.update(name=_LUMI, type="lumi")
        return {"auxdata": constraint.mean.tolist(), "sigmas": constraint.sigma.tolist()} | _fixed(parameter, [False])

    def _bounds(self, parameter: Parameter, uses: list[_Use]) -> list[list[float]]:
        """JSON has no infinity, and pyhf's own bounds of [0, 10] and ±5 would cut into the fit."""
        lower, upper, constraint, value = parameter.lower, parameter.upper, parameter.constraint, parameter.value
        if not np.isfinite([lower, upper]).all():
            if isinstance(constraint, NormalConstraint):
                centre, where = constraint.mean, f"{_FAR_SIGMAS}σ out"
                reach = np.abs(value - centre) + _FAR_SIGMAS * constraint.sigma
            elif isinstance(constraint, PoissonConstraint):
                centre = (constraint.observed + 1) / constraint.count
                reach = np.abs(value - centre) + _FAR_SIGMAS * centre
                where = f"over {_FAR_SIGMAS} times the central value"
            else:
                centre, reach = 0 * value, self._far_factor(parameter, uses)
                where = f"±{reach:g}"
            lower = np.where(np.isinf(lower), centre - reach, lower)
            upper = np.where(np.isinf(upper), centre + reach, upper)
            if not parameter.fixed.all():
                self._findings.note(f"pyhf needs bounds, so an open side ends at {where}", [parameter.name])
        return np.column_stack([lower, upper]).tolist()

    def _far_factor(self, parameter: Parameter, uses: list[_Use]) -> float:
        """A power of ten at which the samples that it multiplies are far above the data."""
        ratios = []
        for sample, symbol, _ in uses:
            others = (self._spec.parameters[f.name] for f in sample.factors if f.is_symbol and f is not symbol)
            rates = np.abs(sample.nominal) * math.prod(np.abs(other.value).max() or 1 for other in others)
            ratios += ((counts_of(sample.channel)[rates > 0] + 1) / rates[rates > 0]).tolist()
        filling = (max if parameter.is_vector else min)(ratios, default=1)
        size = min(max(1, filling, *np.abs(parameter.value)), _LARGEST_FILLING)
        return 10.0 ** math.ceil(math.log10(_FAR_FACTOR * size))


class _NoModifier(Exception):
    """The feature of a parameter that no modifier has, and perhaps a hint."""


def _entry(vector: Parameter, index: int, name: str) -> Parameter:
    def picked(record: Any) -> Any:
        values = {field.name: getattr(record, field.name) for field in fields(record)}
        return replace(record, **{k: v[index : index + 1] for k, v in values.items() if isinstance(v, np.ndarray)})

    return replace(
        picked(vector), name=name, is_vector=False, constraint=vector.constraint and picked(vector.constraint)
    )


def _fixed(parameter: Parameter, by_default: list[bool]) -> dict[str, Any]:
    if parameter.fixed.tolist() == by_default:
        return {}
    if parameter.fixed.any() and not parameter.fixed.all():
        raise _NoModifier("the mix of fixed and free entries")
    return {"fixed": bool(parameter.fixed[0])}


def _differing(default: implied.Parameter, **wanted: Floats) -> dict[str, Any]:
    return {
        key: values.tolist()
        for key, values in wanted.items()
        if not np.allclose(getattr(default, key), values, rtol=ROUNDING, atol=0)
    }


def _free_factor(parameter: Parameter, uses: list[_Use]) -> dict[str, Any]:
    for use in uses:
        if parameter.is_vector and use.symbol.entries != range(len(parameter.value)):
            raise _NoModifier("a factor that is a slice")
        use.modifier["type"] = "shapefactor" if parameter.is_vector else "normfactor"
    return _fixed(parameter, [False] * len(parameter.value))


def _shapesys(parameter: Parameter, constraint: PoissonConstraint, uses: list[_Use]) -> dict[str, Any]:
    sample, symbol, modifier = uses[0]
    size = len(constraint.count)
    if len(uses) > 1 or len(sample.nominal) != size or (symbol.size and symbol.entries != range(size)):
        raise _NoModifier("the Poisson factor", "a shapesys has one entry for each bin of a single component")
    errors = np.where(parameter.fixed, 0, np.abs(sample.nominal) / np.sqrt(constraint.count)).tolist()
    modifier.update(type="shapesys", data=errors)
    default = implied.shapesys(sample.nominal.tolist(), errors)
    return _differing(default, factors=constraint.count, auxdata=constraint.observed) | _fixed(parameter, default.fixed)


def _staterror(parameter: Parameter, constraint: NormalConstraint, uses: list[_Use]) -> dict[str, Any]:
    """pyhf gives each channel entries of its own, in the order of the channels' names."""
    by_channel: dict[str, list[_Use]] = defaultdict(list)
    for use in sorted(uses, key=lambda use: use.sample.channel.name):
        by_channel[use.sample.channel.name].append(use)
    relative: list[float] = []
    refusal = _NoModifier("the sharing", "each entry of a staterror belongs to one bin of one channel")
    for in_channel in by_channel.values():
        span = range(len(relative), len(relative) + len(in_channel[0].sample.nominal))
        if parameter.is_vector and any(use.symbol.entries != span for use in in_channel):
            raise refusal
        errors = _shared_out(np.where(parameter.fixed, 0, constraint.sigma)[span], [use.sample for use in in_channel])
        for use, share in zip(in_channel, errors, strict=True):
            use.modifier.update(type="staterror", data=share)
        relative += relative_errors([use.sample.nominal.tolist() for use in in_channel], errors)
    carriers = {frozenset(use.sample.component.name for use in in_channel) for in_channel in by_channel.values()}
    if len(relative) != len(constraint.sigma) or len(carriers) > 1:
        raise refusal
    default = implied.staterror(relative)
    return _differing(default, sigmas=constraint.sigma, auxdata=constraint.mean) | _fixed(parameter, default.fixed)


def _shared_out(sigma: Floats, samples: list[Sample]) -> list[list[float]]:
    """Absolute errors that pool to the relative `sigma`, in the proportions of the samples' own errors if any."""
    nominals = np.array([sample.nominal for sample in samples])
    written = [sample.component.errors for sample in samples]
    shares = np.abs(nominals) if any(errors is None for errors in written) else np.array(written)
    pooled = np.hypot.reduce(shares, axis=0)
    return (shares * sigma * np.abs(nominals.sum(axis=0)) / np.where(pooled > 0, pooled, 1)).tolist()
