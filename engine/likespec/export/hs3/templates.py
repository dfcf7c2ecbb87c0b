"""Counting and template channels as a histfactory_dist."""

from collections import Counter
from collections.abc import Mapping

from likespec.export.hs3.floors import around_floor
from likespec.export.hs3.norms import norm_factor
from likespec.export.hs3.objects import Entry, Objects, claim
from likespec.export.samples import Sample, norms_of, samples_of
from likespec.expressions import Node, take
from likespec.spec.types import CountedChannel

_INTERPOLATIONS: dict[str, Entry] = {"code4": {}, "code1": {"interpolation": 1}}


class Templates:
    """Every constraint is a named distribution. For an implied one ROOT would set the bounds, or fix the parameter."""

    def __init__(self, channel: CountedChannel, objects: Objects, constraints: Mapping[str, str]) -> None:
        self._channel, self._objects, self._constraints = channel, objects, constraints
        self._per_bin: dict[Node, Entry] = {}
        self._labels: set[str] = set()
        self.named_constraints: set[str] = set()

    def distribution(self, axis: Entry) -> str:
        unlifted = samples_of(self._channel, self._objects.findings)
        samples = [self._sample(part) for sample in unlifted for part in around_floor(sample, self._objects)]
        return self._objects.distribution(
            f"model_{self._channel.name}", "histfactory_dist", axes=[axis], samples=samples
        )

    def _sample(self, sample: Sample) -> Entry:
        component, modifiers = sample.component, []
        factors = Counter(sample.factors)
        for norm in norms_of(component):
            if norm.interpolation in _INTERPOLATIONS and norm.nuisance in self._constraints:
                data = {"hi": norm.up, "lo": norm.down}
                modifiers.append(self._systematic("normsys", norm.nuisance, data) | _INTERPOLATIONS[norm.interpolation])
            else:
                factors[norm_factor(norm)] += 1
        for name, up, down in sample.shifts:
            if name in self._constraints:
                sides = {"hi": {"contents": up.tolist()}, "lo": {"contents": down.tolist()}}
                modifiers.append(self._systematic("histosys", name, sides))
            else:
                feature = f"a shape systematic of '{component.name}' on '{name}', which has no constraint term"
                self._objects.findings.refuse(component.place, feature, "ROOT would add one")
        modifiers = [self._factor(factor**power, sample) for factor, power in factors.items()] + modifiers
        return {
            "name": claim(component.name, self._labels),
            "data": {"contents": sample.nominal.tolist()},
            "modifiers": modifiers,
        }

    def _systematic(self, kind: str, nuisance: str, data: Entry) -> Entry:
        name, constraint = self._objects.variable(nuisance), self._constraints[nuisance]
        self.named_constraints.add(constraint)
        return {"name": name, "type": kind, "parameter": name, "constraint_name": constraint, "data": data}

    def _factor(self, factor: Node, sample: Sample) -> Entry:
        label, place = f"{self._channel.name}_{sample.component.name}_factor", sample.component.place
        if factor.size is None:
            name = self._objects.argument(factor, label, place)
            if factor.is_symbol:
                return {"name": name, "type": "normfactor", "parameter": name}
            return {"name": name, "type": "custom"}
        if factor not in self._per_bin:
            entries = [self._objects.named(take(factor, i), f"{label}_{i}", place) for i in range(factor.size)]
            name = self._objects.fresh(factor.name if factor.is_symbol else label)
            self._per_bin[factor] = {"name": name, "type": "shapefactor", "parameters": entries}
        return self._per_bin[factor]
