"""From an expanded document that fits the schema to the Spec, with every check of meaning."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from likespec.documents import BROKEN
from likespec.expressions import is_text
from likespec.expressions.complexes import is_complex
from likespec.expressions.external import PythonFunction
from likespec.expressions.interpolation import watching_ends
from likespec.io.data.files import DataFiles
from likespec.problems import Place, Problem, Problems, suggest
from likespec.spec.blinding import hiding_files, without_traces
from likespec.spec.channel_rows import stored_as, with_rows
from likespec.spec.channels import READERS
from likespec.spec.components import stat_name, stat_parameter
from likespec.spec.correlations import Statement, build_correlations
from likespec.spec.definitions import build_definitions, check_unused, functions_of, order_definitions, written_forms
from likespec.spec.earlier import RESOLVER, Constrained, earlier_correlations, with_earlier_values, with_reliance
from likespec.spec.earlier_records import Resolver
from likespec.spec.exposure import check_unexposed
from likespec.spec.filling import fill_histograms
from likespec.spec.functions import beyond_ends, is_signature
from likespec.spec.inferences import check_poi_name, read_inference
from likespec.spec.items import Item
from likespec.spec.limits import check_bins, check_entries
from likespec.spec.namespace import DEFINITION, OBSERVABLE, PARAMETER, Namespace
from likespec.spec.observables import build_observable, declare_given, given_column
from likespec.spec.parameters import build_nuisance, build_parameter, entry_hint, find_entry, with_settings
from likespec.spec.penalties import build_penalties
from likespec.spec.plots import check_appearance, read_plots
from likespec.spec.scope import Scope
from likespec.spec.shared_data import check_counted_once, check_nuisances_once, check_weights_apart
from likespec.spec.source.loading import Document
from likespec.spec.source.revised import Revisions
from likespec.spec.source.samples import with_whole_sources
from likespec.spec.types import Channel, Correlation, Definitions, Inference, Parameter, Spec

_MOST_ROWS_SHOWN = 3
_SECTIONS = {"observables": OBSERVABLE, "parameters": PARAMETER, "nuisances": PARAMETER, "define": DEFINITION}


def build_spec(
    document: Document,
    files: DataFiles,
    problems: Problems,
    memo: dict[Any, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    earlier: Resolver | None = None,
    keeps_rows: bool = False,
    python: Mapping[str, PythonFunction] | None = None,
    nominal_counts: Callable[..., Any] | None = None,
) -> Spec:
    """Raises InputError with every mistake, those already in `problems` too.

    Keep `memo` from one point of a sweep to the next, and entries that did not change give the same objects again.
    `settings` replace the values of parameters, of their entries and of constant definitions. `earlier` gives the
    results of other specs. With `keeps_rows`, binned channels too know the rows of their events. `python` holds
    the functions that were given through the API. Without `nominal_counts`, `blind: {above}` hides all bins.
    """
    revisions = Revisions() if memo is None else memo.setdefault(Revisions, Revisions())
    check_appearance(root := Item(document.content, document.place), problems)
    root = with_whole_sources(root, revisions, problems)
    if any(root[section].value is BROKEN for section in (*_SECTIONS, "channels")):
        problems.raise_any()
    files.hide(hiding_files(root["channels"]))
    tables = dict.fromkeys(entry.key for entry in root["tables"]) | dict(document.tables)
    names = Namespace(files=files, memo=memo, tables={k: None if t is BROKEN else t for k, t in tables.items()})
    names.meanings[RESOLVER] = earlier
    names.python, names.nominal_counts = python or {}, nominal_counts
    # A limit on size ends the work at once.
    with problems.collecting(), watching_ends() as misses, np.errstate(all="ignore"):
        spec = _Builder(root, names, problems, settings or {}, keeps_rows).build()
    if any(" nan" in problem.message for problem in problems.found):
        problems.found += beyond_ends(misses, functions_of(names))
    problems.found = _once_per_loop(list(map(files.without_row, problems.found)))
    problems.raise_any()
    return spec


def _once_per_loop(found: list[Problem]) -> list[Problem]:
    """Of the mistakes that the rows of a loop make at one written place, the first few."""
    by_place: dict[Hashable, list[Problem]] = {}
    for problem in dict.fromkeys(found):
        by_place.setdefault(problem.written_at or problem, []).append(problem)
    for alike in by_place.values():
        if len(alike) > _MOST_ROWS_SHOWN and alike[0].place and alike[0].place.within:
            last = alike[_MOST_ROWS_SHOWN - 1]
            alike[_MOST_ROWS_SHOWN - 1 :] = [replace(last, message=f"{last.message}, and more rows have mistakes here")]
    return [problem for alike in by_place.values() for problem in alike]


class _Builder:
    def __init__(
        self, root: Item, names: Namespace, problems: Problems, settings: Mapping[str, Any], keeps_rows: bool
    ) -> None:
        self.keeps_rows = keeps_rows
        self.fits: list[Constrained] = []  # those of other specs that give constraint terms
        self.root = root
        self.names = names
        self.problems = problems
        self.scope = Scope(names)
        self.settings = {name: Item(value, Place("--set"), name) for name, value in settings.items()}
        self.entries = 0
        self._or_broken = partial(names.or_broken, problems)

    def build(self) -> Spec:
        root, names, problems = self.root, self.names, self.problems
        names.meanings.update({("table", title): table for title, table in names.tables.items()})
        clashes = self._declare()
        given = list(declare_given(root["channels"], names))
        order_definitions(root["define"], names, problems)
        build_definitions(names, self.settings, problems, varying=False)
        self._observables(given)
        correlations = self._parameters()
        build_definitions(names, self.settings, problems, varying=True)
        penalties = {}
        with problems.collecting():
            penalties = build_penalties(root["penalties"], self.scope)
        channels = self._channels()
        failed = (entry for entry in root["channels"] if entry.key not in channels)
        check_unused(names, problems, columns_known=not any(e.value is BROKEN or e["data"].is_mapping for e in failed))
        self._check_settings()
        located = self._with_storage(channels) if self.fits or self.keeps_rows else channels
        check_counted_once(located.values(), self.fits, problems)
        with problems.collecting():
            check_nuisances_once(names.parameters.values(), self.fits, problems)
        check_weights_apart(channels.values(), root["channels"], problems)
        spec = Spec(
            file=root.place.file,
            title=_text(root["title"]),
            description=_text(root["description"]),
            poi=_text(root["poi"]) or _sole_free_parameter(names.parameters),
            minimizer="minuit" if root["minimizer"].value == "minuit" else "newton",
            observables=names.observables,
            parameters=names.parameters,
            correlations=correlations,
            definitions=Definitions(
                (name, node)
                for name in names.definitions
                if (node := names.nodes.get(name)) and not is_text(node) and not is_complex(node)
            ),
            penalties=penalties,
            functions=functions_of(names),
            written=written_forms(names),
            channels=located if self.keeps_rows else channels,
            inferences={},
            inputs=names.files.paths,
            notes=names.files.notes,
        )
        inferences = self._inferences(spec)
        if not names.broken:
            with problems.collecting():
                spec = replace(spec, plots=read_plots(root, spec))
        for entry in clashes:
            if ("ambiguous", entry.key) not in names.uses:
                sorts = " and ".join(names.sorts[entry.key])
                problems.add(entry.key_place, f"'{entry.key}' is ambiguous: it is {sorts}", "rename one of them")
        spec = without_traces(replace(spec, inferences=inferences), root["channels"], names)
        check_unexposed(channels, root["channels"], self.scope, problems)
        return with_reliance(spec, root, names, self.fits)

    def _declare(self) -> list[Item]:
        """Note what sort of thing each name is. Returns the entries that repeat a name of another sort."""
        names, clashes = self.names, []
        for section, sort in _SECTIONS.items():
            for entry in self.root[section]:
                if sort == DEFINITION and is_signature(entry.key):
                    continue
                sorts = names.sorts.setdefault(entry.key, [])
                if sort in sorts:
                    hint = "a nuisance takes 'value', 'min', 'max' and 'fixed' beside its constraint term"
                    self.problems.add(entry.key_place, f"'{entry.key}' is both a parameter and a nuisance", hint)
                elif sorts:
                    clashes.append(entry)
                if sorts or entry.value is BROKEN:
                    names.broken.add(entry.key)
                sorts += [] if sort in sorts else [sort]
        return clashes

    def _intact(self, section: str) -> list[Item]:
        return [entry for entry in self.root[section] if entry.key not in self.names.broken]

    def _observables(self, given: list[Item]) -> None:
        for entry in self._intact("observables"):
            with self._or_broken(entry.key):
                built = self.names.reuse(("observable", entry.key), entry, partial(build_observable, entry, self.scope))
                self.names.observables[entry.key] = self.names.meanings[entry.key] = built
        for item in given:
            built = self.names.reuse(("given", item.value), item, partial(given_column, item))
            self.names.observables[item.value] = self.names.meanings[item.value] = built

    def _parameters(self) -> tuple[Correlation, ...]:
        declared = [*self.root["parameters"], *self.root["nuisances"]]
        for count, entry in enumerate(declared, 1):  # too many names are refused before any is built
            check_entries(entry, count)
        covariances = []
        for section, builder in (("parameters", build_parameter), ("nuisances", partial(build_nuisance, alike={}))):
            for written in self._intact(section):
                with self._or_broken((entry := written).key):
                    if entry["from"]:
                        entry = with_earlier_values(entry, section == "nuisances", self.names, self.fits)
                    build = partial(builder, entry, self.scope)
                    parameter, correlation = self.names.reuse((section, entry.key), entry, build)
                    self._add(parameter, entry)
                    if correlation is not None:
                        covariances.append(Statement(entry["normal"]["covariance"], parameter.entry_names, correlation))
                check_entries(entry, self.entries)
        with self.problems.collecting():
            covariances += earlier_correlations(self.fits)
            return build_correlations(self.root["correlations"], covariances, self.scope)
        return ()

    def _add(self, parameter: Parameter, entry: Item) -> None:
        for name in parameter.entry_names:
            if name in self.names.meanings:
                raise entry.key_mistake(f"'{name}' names both a parameter and an entry of a vector", "rename one")
        self.entries += len(parameter.value)
        self.names.meanings["unset", parameter.name] = parameter
        if self.settings:
            build = partial(with_settings, parameter, self.settings, self.scope)
            values = [repr(item.value) for item in self.settings.values()]
            parameter = self.names.reuse(
                ("set", parameter.name), Item(parameter, entry), build, [*self.settings, *values]
            )
        self.names.add_parameter(parameter)

    def _channels(self) -> dict[str, Channel]:
        channels, bins = {}, 0
        fill_histograms(self.root["channels"], self.scope, self.problems, self._channel)
        for entry in self.root["channels"]:
            with self._or_broken(f"channel {entry.key}", stat_name(entry.key)):
                build = partial(self._channel, entry)
                channel = channels[entry.key] = self.names.reuse(("channel", entry.key), entry, build)
                bins += channel.bin_count
            check_bins(entry, bins)
        # Only now, so that no expression finds these names in one channel and misses them in another.
        for entry in self.root["channels"]:
            if built := channels.get(entry.key):
                with self._or_broken(stat_name(entry.key)):
                    self._add_stat(entry, built)
                check_entries(entry, self.entries)
        return channels

    def _channel(self, entry: Item) -> Channel:
        channel = READERS[entry["kind"].value].build(entry, self.scope)
        return with_rows(channel, entry["data"], self.scope, self.keeps_rows or bool(self.fits))

    def _with_storage(self, channels: Mapping[str, Channel]) -> dict[str, Channel]:
        section = self.root["channels"]
        return {name: replace(c, stored_as=stored_as(section[name]["data"])) for name, c in channels.items()}

    def _add_stat(self, entry: Item, channel: Channel) -> None:
        pooled = tuple(component for component in channel.components if component.errors is not None)
        name = stat_name(entry.key)
        if pooled and name in self.names.sorts:
            message = f"the 'errors' of this channel become the nuisance '{name}', but that name is taken"
            raise entry.key_mistake(message, "rename one of them")
        if pooled:
            build = partial(stat_parameter, entry, pooled, self.scope)
            self._add(self.names.reuse(("stat", name), Item(name, entry), build, pooled), entry)

    def _check_settings(self) -> None:
        names = self.names
        constants = [
            name for name in names.definitions if name in names.nodes and not names.definitions[name].parameter
        ]
        for name, item in self.settings.items():
            if name in constants or names.is_broken(name) or find_entry(name, names.parameters):
                continue
            if name in names.sorts:
                self.problems.add(item.place, f"'{name}' is neither a parameter nor a constant, so it cannot be set")
            else:
                hint = entry_hint(name, names.parameters) if "[" in name else None
                hint = hint or suggest(name, [*names.parameters, *constants])
                self.problems.add(item.place, f"unknown parameter '{name}'", hint)

    def _inferences(self, spec: Spec) -> dict[str, Inference]:
        if self.root["poi"]:
            with self._or_broken("the poi"):
                check_poi_name(self.root["poi"].intact(), spec, self.scope)
        inferences: dict[str, Inference] = {}
        kinds: dict[str, str | None] = {}
        for entry in self.root["inferences"]:
            with self.problems.collecting():
                inferences[entry.key] = read_inference(entry, spec, self.scope, kinds)
            kinds[entry.key] = entry["kind"].value
        return inferences


def _text(item: Item) -> str | None:
    return item.value if isinstance(item.value, str) else None


def _sole_free_parameter(parameters: Mapping[str, Parameter]) -> str | None:
    unconstrained = (parameter for parameter in parameters.values() if parameter.constraint is None)
    free = [name for p in unconstrained for name, fixed in zip(p.entry_names, p.fixed, strict=True) if not fixed]
    return free[0] if len(free) == 1 else None
