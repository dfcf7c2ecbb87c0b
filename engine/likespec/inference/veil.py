"""Keeps the values of blind parameters out of a result. Whatever a kind does not vouch for is refused or left out."""

import dataclasses
import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from likespec.problems import InferenceError, listed
from likespec.spec.blinding import parameter_names
from likespec.spec.source.inference_schemas import KindSchema
from likespec.stats.blinding import blind_entries, revealing_channels
from likespec.stats.study import Study

T = TypeVar("T")

# What a kind does with a blind parameter:
#   refuses   nothing is known, so it fails
#   profiles  it may vary one, but reports nothing of it. As its parameter of interest, one is refused
#   shifts    it reports values of one, which its `veiled` shifts
#   ignores   its numbers do not rest on the observed data
Blindness = Literal["refuses", "profiles", "shifts", "ignores"]

_MAY_NAME = ("poi", "pois", "derived", "grid", "data", "priors", "truth", "at", "channel", "channels")  # options
_ON_BOUND = 1e-6  # of the scale of the shift
_DIGITS = 12  # below that scale; further ones would be the rounding of the shift itself


class Veil:
    """The blind parameters of one inference. It is false if that has none."""

    def __init__(self, study: Study, schema: KindSchema, options: Mapping[str, Any]) -> None:
        self._study, self._schema, self.options = study, schema, options
        self._is_blind = blind_entries(study)
        self._entries = {study.parameters.names[entry]: int(entry) for entry in np.flatnonzero(self._is_blind)}
        self._left_out: list[str] = []
        self._channels: list[str] = []
        self._is_idle = np.zeros(len(self._is_blind), dtype=bool)  # the best choices leave it at the spec's value

    def __bool__(self) -> bool:
        return bool(self._entries)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def reveals(self, name: str) -> bool:
        """Whether this is a blind parameter, or a definition that depends on one."""
        definitions, table = self._study.spec.definitions, self._study.parameters
        if name in definitions:
            return bool((table.entries_in([definitions[name]]) & self._is_blind).any())
        return name in self

    def in_yields_of(self, channel: str) -> list[str]:
        """The blind parameters that change a channel's yields, and not only its shapes."""
        owners, components = self._study.parameters.owners, self._study.spec.channels[channel].components
        used = parameter_names(tuple((part.scale, part.events, part.modifiers) for part in components))
        return [name for name, entry in self._entries.items() if owners[entry].name in used]

    # Before the inference.

    def check(self, kind: str, blindness: Blindness) -> None:
        study = self._study
        if blindness == "refuses":
            raise InferenceError(f"{self._subject()} blind, and an inference of kind '{kind}' could reveal the value")
        held = [name for name, entry in self._entries.items() if not study.objective.free[entry]]
        named = _names_in({key: value for key, value in self.options.items() if key not in _MAY_NAME})
        if tested := [*held, *filter(self.reveals, named)]:
            raise InferenceError(
                f"'{tested[0]}' is blind, so it cannot be held or tested at a value, which would reveal its own"
            )
        for name in self.options.get("pois", ()):
            if self.reveals(name) and name not in self:
                raise InferenceError(f"'{name}' depends on a blind parameter, whose value it would reveal")
        if blindness != "ignores" and self._schema.poi != "none" and self.reveals(poi := study.poi_name):
            if poi not in self:
                raise InferenceError(f"'{poi}' depends on a blind parameter, whose value it would reveal")
            if blindness == "profiles":
                raise InferenceError(
                    f"'{poi}' is blind, so there are no limits or tests of it, which would reveal its value"
                )

    def true_options(self) -> Mapping[str, Any]:
        """Values of a blind parameter of interest are written as they are reported: with the shift."""
        study, options = self._study, dict(self.options)
        if study.poi_name not in self or study.setting.is_asimov:
            return options
        owner, entry = study.parameters.owners[study.poi], study.poi
        assert owner.blind
        for key, value in self.options.items():
            if self._schema.options.get(key, {}).get("x-read") in ("poi_values", "range"):
                room = min(np.min(value) - study.parameters.lower[entry], study.parameters.upper[entry] - np.max(value))
                if room < owner.blind.scale:  # whether the shift takes them across a bound would tell its sign
                    raise InferenceError(
                        f"'{study.poi_name}' is blind, so '{key}' must stay its 'scale' away from its bounds"
                    )
                options[key] = (np.array(value) - self._shift(study.poi_name)).tolist()
        return options

    # After it.

    def check_best(self) -> None:
        """A value that a bound or an edge holds is known, and a note or a missing error would say so."""
        setting = self._study.setting
        is_held = np.zeros(len(self._is_blind), dtype=bool)
        if None in setting.minima:
            best = setting.minima[None].best
            is_held, self._is_idle = best.at_bound, ~best.objective.free_at(best.point)
        if setting.certified and setting.certified[0].edges:
            is_held = is_held | ~setting.certified[1].meaningful
        for entry in np.flatnonzero(is_held & self._is_blind):
            raise self.withheld(self._study.parameters.names[entry])

    def _shift(self, name: str) -> float:
        table, entry = self._study.parameters, self._entries[name]
        owner, channels = table.owners[entry], self._study.spec.channels
        assert owner.blind
        # Stand-in data give back the spec's value, and so their shift. It must not be that of the real data.
        stand_in = any(
            channels[channel].hides_data for term in self._study.likelihood.terms for channel in term.channels
        )
        seed = f"{owner.blind.phrase}\n{owner.blind.scale!r}\n{name[len(owner.name) :]}\n{stand_in}"
        uniform = int.from_bytes(hashlib.sha256(seed.encode(errors="replace")).digest()[:8]) / 2**64
        return owner.blind.scale * (2 * uniform - 1)

    def shifted(self, name: str, values: ArrayLike | None) -> Any:
        """The values of any parameter as they may be reported, as plain numbers or lists."""
        if values is None or name not in self:
            return values
        table, entry, numbers = self._study.parameters, self._entries[name], np.asarray(values, dtype=float)
        blind = table.owners[entry].blind
        assert blind
        if self._is_idle[entry]:
            raise InferenceError(f"the best choices do not use the blind '{name}', whose value would reveal the shift")
        if (np.minimum(numbers - table.lower[entry], table.upper[entry] - numbers) <= _ON_BOUND * blind.scale).any():
            raise self.withheld(name)
        return np.round(numbers + self._shift(name), _DIGITS - math.floor(math.log10(blind.scale))).tolist()

    def derived(self, estimates: Mapping[str, T] | None) -> Mapping[str, T] | None:
        """Without the definitions that depend on a blind parameter."""
        self._left_out += filter(self.reveals, estimates or ())
        return {name: item for name, item in (estimates or {}).items() if not self.reveals(name)} or None

    def by_channel(self, parts: Mapping[str, T]) -> Callable[[], Mapping[str, T]]:
        """What gives the parts of the channels that depend on no blind parameter."""
        self._channels = withheld = revealing_channels(self._study)
        return lambda: {name: part for name, part in parts.items() if name not in withheld}

    def only(self, answer: T, *kept: str, **changed: Any) -> T:
        """A record with the fields that it inherits, these fields as they are, and these others. The rest go."""
        own = type(answer).__annotations__
        for field in dataclasses.fields(answer):  # type: ignore[arg-type]
            if field.name not in (*kept, *changed) and (field.name in own or field.name == "arrays"):
                if field.repr and getattr(answer, field.name) is not None:
                    self._left_out.append(field.name)
            elif field.name not in changed:
                changed[field.name] = getattr(answer, field.name)
        return type(answer)(**changed)

    def notes(self, blindness: Blindness) -> Iterator[str]:
        if blindness == "shifts":
            yield f"{self._subject()} blind: the values are shifted by a secret amount, and the errors are true"
        if self._channels:
            yield f"left out, since they would reveal it: the yields and figures of {listed(self._channels)}"
        if self._left_out:
            yield f"left out, since they could reveal a blind parameter: {listed(self._left_out)}"

    def note_on_made_up_data(self) -> str:
        return f"{self._subject()} blind, but not shifted here, since the data are not the observed ones"

    @staticmethod
    def withheld(name: str) -> InferenceError:
        return InferenceError(
            f"the answer is withheld, since it reaches an end of the allowed values of the blind '{name}', which would "
            "reveal the shift; widen its bounds"
        )

    def _subject(self) -> str:
        return f"{listed(self._entries)} {'is' if len(self._entries) == 1 else 'are'}"


def _names_in(options: Any) -> Iterator[str]:
    if isinstance(options, str):
        yield options
    elif isinstance(options, Mapping | list | tuple):
        for part in options.items() if isinstance(options, Mapping) else options:
            yield from _names_in(part)
