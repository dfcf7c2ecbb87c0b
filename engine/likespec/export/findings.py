"""What a target format cannot express, and what changes on the way to it."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from likespec.model.channels.kinds.base import ExportForm
from likespec.model.channels.kinds.registry import kind_of
from likespec.model.modifiers.registry import effects_of
from likespec.problems import Place, Problems, listed
from likespec.spec.items import counted
from likespec.spec.types import Channel, Spec

_MOST_REFUSALS = 50  # of more, those with the same words become one


class Findings:
    def __init__(self, target: str, *, may_approximate: bool = False) -> None:
        self.target, self.may_approximate = target, may_approximate
        self._problems = Problems()
        self._changes: dict[str, list[str]] = defaultdict(list)

    def refuse(self, place: Place, feature: str, hint: str | None = None) -> None:
        self._problems.add(place, f"{self.target} cannot express {feature}", hint)

    def note(self, change: str, names: Collection[str]) -> None:
        """`change` befalls the things with these names."""
        if names:
            self._changes[change] += names

    def approximate(self, place: Place, feature: str, names: Collection[str], change: str) -> None:
        if self.may_approximate:
            self.note(change, names)
        elif names:
            self.refuse(place, f"{feature} of {listed(names)}", f"with --approximate-interpolation, {change}")

    def finish(self) -> tuple[str, ...]:
        """The notes, unless something was refused."""
        if len(found := self._problems.found) > _MOST_REFUSALS:
            alike = defaultdict(list)
            for problem in dict.fromkeys(found):
                alike[problem.message].append(problem)
            self._problems.found = [
                replace(first, message=first.message + f", and in {counted(len(rest), 'more place')}" * bool(rest))
                for first, *rest in alike.values()
            ]
        self._problems.raise_any()
        return tuple(f"{listed(names)}: {change}" for change, names in self._changes.items())

    def channels(self, spec: Spec) -> list[tuple[Channel, ExportForm]]:
        """Those that have a form in which they are written; the others are refused."""
        if not spec.channels:
            self.refuse(Place(spec.file), "a model without channels")
        for name, parameter in spec.parameters.items():
            if parameter.blind:
                self.refuse(parameter.place, f"the blind parameter '{name}'", "a fit of the file would show its value")
        for name, penalty in spec.penalties.items():
            self.refuse(penalty.place, f"the penalty '{name}'", "export the model without it")
        forms = [(channel, kind_of(channel).export_form()) for channel in spec.channels.values()]
        for channel, form in forms:
            self._check(channel, form)
        return [(channel, form) for channel, form in forms if form and not channel.hides_data]

    def _check(self, channel: Channel, form: ExportForm | None) -> None:
        place, name, kind = channel.place, channel.name, kind_of(channel)
        if channel.validation:
            self.refuse(place, f"the validation channel '{name}'", "remove it, or fit it like the others")
        if channel.hides_data:
            self._problems.may_quote = False
            message = f"the channel '{name}' is blind, but an exported file holds the observed data"
            self._problems.add(place, message, "unblind it, or give it data from 'likespec generate'")
        if form is None:
            self.refuse(place, f"the {channel.kind} channel '{name}'")
        if len(kind.fitted_ends()):
            self.refuse(place, f"the 'fit_ranges' of '{name}'")
        if channel.weighting:
            self.refuse(place, f"the sWeights of '{name}', whose uncertainty enters the errors")
        elif kind.has_squared_weights():
            self.refuse(place, f"the weighted data of the {channel.kind} channel '{name}'")
        within = " in a channel of templates" * (form == "templates")
        for component in channel.components:
            for effect in effects_of(component):
                if isinstance(feature := effect.exported(), str):
                    self.refuse(component.place, f"{feature} of '{component.name}'{within}")
