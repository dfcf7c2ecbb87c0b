"""Translates a Combine datacard into a document in the spec language with the same likelihood."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from likespec.documents import LocatedDict
from likespec.io.combine.bin_errors import add_error_nuisances
from likespec.io.combine.card import Card, Column, Declared, Formula
from likespec.io.combine.formulas import starting_values, translated
from likespec.io.combine.header import read_header
from likespec.io.combine.lines import EXPORT_STEPS, lines_of
from likespec.io.combine.parameters import definitions, groups_by_nuisance, sections, starting_value
from likespec.io.combine.processes import Effects, Process, read_process
from likespec.io.combine.shapes import DATA, Shapes
from likespec.io.combine.statements import read_statements
from likespec.io.data.files import DataFiles
from likespec.io.data.text import MIB
from likespec.problems import InputError, Place, Problem, Problems, mistake, placed

MAX_CARD_BYTES = 256 * MIB
_SPEC_KEY = re.compile(r"""likespec["']? ?: *[0-9]""")
_MOST_PROBLEMS = 20  # about histograms, since each looks through a file for the nearest name


def is_datacard(path: Path, files: DataFiles) -> bool:
    """For a file whose suffix does not tell: datacards have any, and only a spec has the key 'likespec'."""
    if path.suffix.lower() == ".root":
        raise mistake(None, f"a model in the ROOT file '{path}' cannot be read", EXPORT_STEPS)
    return not _SPEC_KEY.search(files.text(path, MAX_CARD_BYTES))


def datacard_document(
    path: Path, files: DataFiles, mass: float | None = None, strengths: str = "common"
) -> dict[str, Any]:
    """Every part knows its line in the card. Histograms are written out as lists."""
    place = Place(str(path), source=files.text(path, MAX_CARD_BYTES))
    with placed(place) as problems:
        lines = lines_of(place)
        card = read_header(lines, place, problems)
        read_statements(card, lines, problems)
    strength_of = {c: "r" if strengths == "common" else f"r_{c.process}" for c in card.columns if c.is_signal}
    with np.errstate(all="ignore"):
        processes = _processes(card, strength_of, shapes := Shapes(card, files, mass))
        kept = (process.column for process in chain.from_iterable(processes.values()))
        signals = dict.fromkeys(strength_of[column] for column in kept if column.is_signal)
        constants = {"MH": mass} if mass else {}
        declared, formulas = definitions(card, signals, constants, problems)
        problems.raise_any()
        constants = {name: value for name, value in constants.items() if name not in declared}
        starts = starting_values(formulas, constants | {name: starting_value(d) for name, d in declared.items()})
        channels = LocatedDict(card.place)
        for name, members in processes.items():
            with problems.collecting(card.channels[name]):
                channels.put(name, _channel(card, name, members, shapes), card.channels[name])
                declared |= _error_nuisances(card, members, starts)
    groups = groups_by_nuisance(card, [*declared, *formulas], problems)
    problems.raise_any()
    for name, line in card.flat.items():
        if name not in declared and name not in formulas and name not in card.renamed:
            card.notes[line] = f"the card has no parameter '{name}', so this flatParam has no effect"
    for line in sorted(card.notes, key=lambda line: line.number):
        files.note(line.place(), card.notes[line])
    document = {
        "poi": len(signals) == 1 and next(iter(signals)),
        **sections(card, declared, groups),
        "define": _define(card, formulas, constants),
        "channels": channels,
    }
    return {key: value for key, value in document.items() if value}


def _processes(card: Card, strength_of: Mapping[Column, str], shapes: Shapes) -> dict[str, list[Process]]:
    effects: dict[Column, Effects] = {column: [] for column in card.columns}
    for systematic in card.systematics:
        for column, effect in systematic.effects.items():
            effects[column].append((systematic, effect))
    problems = Problems()
    processes: dict[str, list[Process]] = {name: [] for name in card.channels}
    for column in card.columns:
        with problems.collecting(card.names.place(column.word)):
            if process := read_process(card, column, effects[column], strength_of.get(column, ""), shapes):
                processes[column.channel].append(process)
        if len(set(problems.found)) >= _MOST_PROBLEMS:
            break
    problems.raise_any()
    return processes


def _channel(card: Card, name: str, processes: Sequence[Process], shapes: Shapes) -> LocatedDict:
    if not processes:
        raise mistake(None, f"every rate of the channel '{name}' is 0", "remove the channel")
    channel = LocatedDict(card.channels[name])
    observed, place = card.observed.get(name, (-1.0, channel.place))
    if any(process.nominal for process in processes):
        channel["kind"] = "binned"
        channel.update(_binned_data(name, processes, observed, place, shapes))
    elif observed < 0:
        raise mistake(place, f"the channel '{name}' has no histograms, so it needs an 'observation' of 0 or more")
    else:
        channel["kind"], channel["data"] = "counting", observed
    channel.spots["data"] = place
    for process in sorted(processes, key=lambda process: not process.column.is_signal):
        role = channel.setdefault("signal" if process.column.is_signal else "background", LocatedDict(channel.place))
        role.put(process.column.process, process.entry, card.names.spot(process.column.word))
    return channel


def _binned_data(
    name: str, processes: Sequence[Process], observed: float, place: Place, shapes: Shapes
) -> dict[str, Any]:
    counts, _, edges = shapes.read(name, DATA)
    if observed != -1 and abs(counts.sum() - observed) > 0.005 * observed:
        message = f"the data of the channel '{name}' do not add up to its observation"
        sums = f"their sum is {counts.sum():.7g}, not {observed:g}"
        raise InputError(Problem(place, message, "an observation of -1 takes the sum", quote=sums))
    for process in processes:
        if (bins := len(process.entry.get("template", ()))) != len(counts):
            found = f"{bins} bins" if bins else "no histogram"
            message = f"'{process.column.process}' has {found} in '{name}', but the data have {len(counts)} bins"
            raise mistake(process.entry.place, message)
    is_counted = np.array_equal(edges, np.arange(len(edges))) or not (np.diff(edges) > 0).all()
    return ({} if is_counted else {"bins": edges.tolist()}) | {"data": counts.tolist()}


def _error_nuisances(card: Card, processes: Sequence[Process], starts: Mapping[str, float]) -> dict[str, Declared]:
    rule = card.bin_error_rules.get(processes[0].column.channel)
    if rule is None or processes[0].nominal is None:
        return {}
    nuisances = add_error_nuisances(processes, rule, starts)
    for name in nuisances.keys() & starts.keys():
        raise rule.line.mistake(1, f"autoMCStats makes the nuisance '{name}', but that name is taken")
    return {name: Declared(keys, rule.line) for name, keys in nuisances.items()}


def _define(card: Card, formulas: Mapping[str, Formula], constants: Mapping[str, float]) -> LocatedDict:
    used = {*chain.from_iterable([*map(card.factors, card.columns), *(f.arguments for f in formulas.values())])}
    section = LocatedDict(card.place)
    section.update({name: value for name, value in constants.items() if name in used})
    for name, formula in formulas.items():
        section.put(name, translated(formula), formula.line.spot(), formula.line.spot(4))
    return section
