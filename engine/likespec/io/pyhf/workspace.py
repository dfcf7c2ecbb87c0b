"""Translates a pyhf workspace (schema 1.0.0) into a document in the spec language with the same likelihood."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from likespec.io.histfactory import relative_errors
from likespec.io.json_checks import check_version, fields, items, named, numbers, shown
from likespec.io.pyhf import parameters as implied
from likespec.io.pyhf.parameters import Parameter
from likespec.io.pyhf.samples import MODIFIER_TYPES, Sample, read_sample
from likespec.problems import Place, Problems, inside, mistake, placed, suggest

_ALPHAS = {"histosys", "normsys"}
_TYPO_SIMILARITY = 0.85


@dataclass(slots=True)
class _Channel:
    name: str
    place: Place
    data: list[float]
    samples: dict[str, Sample] = field(default_factory=dict)
    first_entries: dict[str, int] = field(default_factory=dict)  # of each staterror that other channels share


def is_workspace(content: Any) -> bool:
    """Whether parsed JSON is meant as a workspace. A spec's channels are a mapping, never a list."""
    return isinstance(content, dict) and "likespec" not in content and isinstance(content.get("channels"), list)


def workspace_document(
    workspace: dict[str, Any], place: Place, measurement: str | None = None, memo: dict[Any, Any] | None = None
) -> dict[str, Any]:
    """The keys poi, parameters, nuisances and channels. The document shares its lists with the workspace.

    With one `memo` for several calls, a sample that is the same object gives the same component object.
    A background-only workspace, whose POI no sample carries, gives no `poi`.
    """
    with placed(place):
        fields(workspace, "the workspace", ("channels", "observations", "measurements"), ("version",))
        check_version(workspace)
    problems = Problems()
    with problems.collecting(place):
        channels = _channels(workspace, place, {} if memo is None else memo, problems)
    with problems.collecting(place):
        config, config_place = _config(workspace, measurement, place, problems)
    problems.raise_any()

    parameters = _parameters(channels, problems)
    settings = dict(named(config["parameters"], "parameter", config_place, problems))
    for name, parameter in parameters.items():
        if name in settings or parameter.kind not in _ALPHAS:
            with problems.collecting(inside(config_place, f"parameter '{name}'")):
                parameter.configure(settings.get(name))
    with problems.collecting(config_place):
        poi = _poi(config["poi"], parameters)
    problems.raise_any()
    document = {
        "poi": poi,
        "parameters": {name: p.entry() for name, p in parameters.items() if not p.is_constrained},
        "nuisances": {name: p.entry() for name, p in parameters.items() if p.is_constrained},
        "channels": {channel.name: _channel_entry(channel, poi) for channel in channels},
    }
    return {key: value for key, value in document.items() if value}


def _config(
    workspace: dict[str, Any], wanted: str | None, place: Place, problems: Problems
) -> tuple[dict[str, Any], Place]:
    measurements = dict(named(items(workspace["measurements"], "'measurements'"), "measurement", place, problems))
    name = next(iter(measurements), "") if wanted is None else wanted
    if name not in measurements:
        raise mistake(None, f"the workspace has no measurement '{name}'", suggest(name, measurements))
    measurement = fields(measurements[name], f"the measurement '{name}'", ("name", "config"))
    config = fields(measurement["config"], f"the config of the measurement '{name}'", ("poi", "parameters"))
    items(config["parameters"], f"'parameters' of the measurement '{name}'", may_be_empty=True)
    return config, inside(place, f"measurement '{name}'")


def _channels(workspace: dict[str, Any], place: Place, memo: dict[Any, Any], problems: Problems) -> list[_Channel]:
    observations = dict(named(items(workspace["observations"], "'observations'"), "observation", place, problems))
    channels = []
    for name, entry in named(items(workspace["channels"], "'channels'"), "channel", place, problems):
        channel = _Channel(name, inside(place, f"channel '{name}'"), [])
        with problems.collecting(channel.place):
            channel.data = _observed(name, observations)
        with problems.collecting(channel.place):
            fields(entry, "the channel", ("name", "samples"))
            _add_samples(channel, items(entry["samples"], "'samples'"), memo, problems)
        channels.append(channel)
    return channels


def _observed(channel: str, observations: dict[str, Any]) -> list[float]:
    if channel not in observations:
        raise mistake(None, f"no observation is named '{channel}'", suggest(channel, observations))
    counts = numbers(fields(observations[channel], "the observation", ("name", "data"))["data"], "the observed 'data'")
    if min(counts) < 0:
        raise mistake(None, f"an observed count cannot be negative, but one is {min(counts):g}")
    return counts


def _add_samples(channel: _Channel, entries: list[Any], memo: dict[Any, Any], problems: Problems) -> None:
    for name, entry in named(entries, "sample", channel.place, problems):
        key = ("pyhf sample", id(entry))
        if key not in memo:
            place = inside(channel.place, f"sample '{name}'")
            with problems.collecting(place):
                memo[key] = read_sample(entry, place), entry  # holding the entry keeps its id from being reused
        if key in memo:
            sample = channel.samples[name] = memo[key][0]
            if channel.data and len(sample.template) != len(channel.data):
                message = f"'data' has length {len(sample.template)}, but the observation has {len(channel.data)} bins"
                problems.add(inside(channel.place, f"sample '{name}'"), message)


def _uses(channels: Sequence[_Channel], kind: str, name: str) -> Iterator[tuple[Sample, Place]]:
    for channel in channels:
        for sample_name, sample in channel.samples.items():
            if name in sample.modifiers[kind]:
                yield sample, inside(channel.place, f"sample '{sample_name}'", f"modifier '{name}'")


def _parameters(channels: Sequence[_Channel], problems: Problems) -> dict[str, Parameter]:
    """In pyhf's order: by type, then by name."""
    samples = [sample for channel in channels for sample in channel.samples.values()]
    per_bin = _per_bin(channels, problems)
    parameters: dict[str, Parameter] = {}
    for kind in MODIFIER_TYPES:
        for name in sorted(set().union(*(sample.modifiers[kind] for sample in samples))):
            if name not in parameters and (kind, name) in per_bin:
                parameters[name] = per_bin[kind, name]
            elif name not in parameters:
                parameters[name] = implied.free_factor(kind, 1) if kind == "normfactor" else implied.unit_normal(kind)
            elif {kind, other := parameters[name].kind} != _ALPHAS:
                _, place = next(_uses(channels, kind, name))
                hint = "only a normsys and a histosys may share a name"
                problems.add(place, f"'{name}' names both a {kind} and a {other}", hint)
    return parameters


def _carriers(channels: Sequence[_Channel], kind: str) -> dict[str, list[Sample]]:
    carriers = defaultdict(list)
    for channel in channels:
        for sample in channel.samples.values():
            for name in sample.modifiers[kind]:
                carriers[name].append(sample)
    return carriers


def _per_bin(channels: Sequence[_Channel], problems: Problems) -> dict[tuple[str, str], Parameter]:
    """By type and name."""
    parameters = _staterrors(channels)
    for name, samples in _carriers(channels, "shapefactor").items():
        bins = len(samples[0].template)
        if any(len(sample.template) != bins for sample in samples):
            place = next(at for sample, at in _uses(channels, "shapefactor", name) if len(sample.template) != bins)
            problems.add(place, f"this shapefactor is shared with a channel that has another number of bins, {bins}")
        parameters["shapefactor", name] = implied.free_factor("shapefactor", bins)
    for name, (sample, *others) in _carriers(channels, "shapesys").items():
        if others:
            _, place = list(_uses(channels, "shapesys", name))[1]
            problems.add(place, "a shapesys belongs to one sample, but this name is already used on another")
        parameters["shapesys", name] = implied.shapesys(sample.template, sample.modifiers["shapesys"][name])
    return parameters


def _staterrors(channels: Sequence[_Channel]) -> dict[tuple[str, str], Parameter]:
    """A name in several channels has separate entries for each, in the order of the channels' names."""
    relative: dict[str, list[float]] = defaultdict(list)
    starts = []
    for channel in sorted(channels, key=lambda channel: channel.name):
        for name, samples in _carriers([channel], "staterror").items():
            starts.append((channel, name, len(relative[name])))
            errors = [sample.modifiers["staterror"][name] for sample in samples]
            relative[name] += relative_errors([sample.template for sample in samples], errors)
    for channel, name, start in starts:
        if len(relative[name]) > len(channel.data):
            channel.first_entries[name] = start
    return {("staterror", name): implied.staterror(sigmas) for name, sigmas in relative.items()}


def _poi(name: Any, parameters: dict[str, Parameter]) -> str | None:
    if name is not None and not isinstance(name, str):
        raise mistake(None, f"'poi' must be a name, not {shown(name)}")
    if not name:
        return None
    if name in parameters:
        if len(parameters[name].inits) > 1:
            raise mistake(None, f"the POI '{name}' has one entry per bin, but must be a single number")
        return name
    if difflib.get_close_matches(_letters(name), map(_letters, parameters), cutoff=_TYPO_SIMILARITY):
        raise mistake(None, f"no modifier is named like the POI '{name}'", suggest(name, parameters))
    return None


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _channel_entry(channel: _Channel, poi: str | None) -> dict[str, Any]:
    sides: dict[str, dict[str, Any]] = {"signal": {}, "background": {}}
    for name, sample in channel.samples.items():
        sides["signal" if sample.carries(poi) else "background"][name] = sample.component(channel.first_entries)
    return {"kind": "binned", "data": channel.data} | {side: parts for side, parts in sides.items() if parts}
