"""What a spec says, for a person who has to approve it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from likespec.inference.checked_model import CheckedModel
from likespec.inference.points import point_name
from likespec.inference.provenance import input_name
from likespec.model.channels.kinds.registry import kind_of
from likespec.model.parameters import ParameterTable
from likespec.report.sections import Section, sections_text
from likespec.report.tables import Cell, Table, abridged, facts, is_long
from likespec.review.channel_sections import channel_sections
from likespec.review.choice_tables import choice_section
from likespec.review.flags import flag_table, flags_of
from likespec.review.formulas import constraint_terms, legend
from likespec.review.priors import prior_flags, prior_section
from likespec.review.reach import Touch, is_bin_error, reach_tables, touches_of, where, yields_at
from likespec.review.shape_formulas import densities_in
from likespec.review.subject import Subject
from likespec.review.template_steps import template_section
from likespec.review.words import entries, listed, math, shown, worded
from likespec.review.writing import Writer
from likespec.spec.choices import with_labels
from likespec.spec.items import counted
from likespec.spec.records import Statement
from likespec.spec.types import Parameter, Spec

_MOST_CORRELATIONS = 30


@dataclass(frozen=True)
class Explanation:
    """A paragraph or a cell that is a `Formula` is plain text with its LaTeX beside it. No text is escaped."""

    sections: list[Section]

    def __str__(self) -> str:
        return sections_text(self.sections)


def explain(analysis: Subject, full: bool = False) -> Explanation:
    """A sweep is explained at its first valid point. Unless `full`, what is alike is summed up in one row."""
    if analysis.sweep is None:
        return explain_model(analysis.model, full)
    names = [f"({point_name(point.at)})" for point in analysis.sweep.every]
    remark = f"The analysis is repeated at {counted(len(names), 'point')}: {listed(names, 8)}."
    remark += f" What follows holds at {point_name(analysis.sweep.first_valid)}; --at chooses another point."
    return explain_model(analysis.model, full, [remark])


def explain_model(model: CheckedModel, full: bool = False, remarks: Sequence[str] = ()) -> Explanation:
    spec, likelihood = model.spec, model.whole
    write, touches, yields = Writer(spec), touches_of(spec), yields_at(likelihood, {})
    flags = [*flags_of(spec, likelihood, touches), *prior_flags(model)]
    reach = reach_tables(spec, likelihood, touches, full)
    effects = (
        "+1σ and −1σ give the change of a component's yield when the nuisance moves by its constraint term's width"
    )
    effects += "." if full else ", for the component whose change is the largest share of its channel."
    sections = [
        _overview(spec, remarks),
        Section("To check", ["Bins count from 0." if flags else "Nothing stands out."], [flag_table(flags, full)]),
        _likelihood(spec, likelihood.parameters),
        _parameters(spec, touches, write, full),
        choice_section(likelihood),
        *channel_sections(spec, yields, write, full),
        template_section(spec, full),
        Section("What each nuisance touches", [effects] * any(row[-2] for row in reach[0].rows), reach),
        prior_section(model),
        _inferences(spec),
    ]
    filled = [section._replace(tables=[table for table in section.tables if table.rows]) for section in sections]
    return Explanation([section for section in filled if section.paragraphs or section.tables])


def _overview(spec: Spec, remarks: Sequence[str]) -> Section:
    parameters = spec.parameters.values()
    blind = [name for name, channel in spec.channels.items() if channel.hides_data]
    if blind:
        remarks = [*remarks, f"Blind: Asimov data stand in for the observed data of {listed(blind, None)}."]
    if shifted := [name for name, parameter in spec.parameters.items() if parameter.blind]:
        remarks = [*remarks, f"Blind: the fitted values of {listed(shifted, None)} are shifted by a secret amount."]
    if unfitted := [name for name, channel in spec.channels.items() if channel.validation]:
        remarks = [*remarks, f"For validation, and so predicted but not fitted: {listed(unfitted, None)}."]
    counts = facts(
        ("parameter of interest", spec.poi),
        ("channels", len(spec.channels)),
        ("free parameters", sum(int((~p.fixed).sum()) for p in parameters if p.constraint is None)),
        ("nuisances", sum(int((~p.fixed).sum()) for p in parameters if p.constraint is not None) or None),
        ("fixed parameters", sum(int(p.fixed.sum()) for p in parameters if not p.choices) or None),
        ("discrete parameters", sum(p.choices is not None for p in parameters) or None),
        ("minimizer", spec.minimizer if spec.minimizer == "minuit" else None),
    )
    return Section(
        spec.title or Path(spec.file).name,
        [*filter(None, [spec.description]), *remarks, *_earlier_results(spec)],
        [counts],
    )


def _earlier_results(spec: Spec) -> Iterator[str]:
    if specs := spec.reliance.specs:
        yield f"It rests on the results of {listed((input_name(spec, other.path) for other in specs), None)}."
    yield from (f"The fit {reference} gives constraint terms." for reference in spec.reliance.constraints)
    for name, channel in spec.channels.items():
        if channel.weighting:
            yield f"The events of {name} have {channel.weighting.words}, whose own uncertainty enters the errors."


def _likelihood(spec: Spec, table: ParameterTable) -> Section:
    channels: dict[Statement, list[str]] = {}
    for name, channel in spec.channels.items():
        if not channel.validation:
            channels.setdefault(kind_of(channel).statement(table), []).append(name)
    constraints = constraint_terms(spec)
    paragraphs: list[str] = ["The fit minimises −ln L, which is the sum of these terms."]
    for (words, formula), names in channels.items():
        subject = "The channel" if len(names) == 1 else "Each of the channels"
        paragraphs += [f"{subject} {listed(names, 12)} adds {words}:", math(formula)]
    for words, formula in constraints:
        paragraphs += [f"{words}:", math(formula)]
    write = Writer(spec)
    for name, penalty in spec.penalties.items():
        paragraphs += [f"The penalty {name}, which is no data, adds:", math("½ @", write.factor(penalty.value))]
    components = [component for channel in spec.channels.values() for component in channel.components]
    if components:
        paragraphs.append("The sums over c run over a channel's components, whose ν is in the channel's table.")
    paragraphs += legend(components)
    shapes = [component.shape for component in components if component.shape]
    if shapes:
        paragraphs.append(
            "Every shape is normalised over the range of its observable x, at each value of what it is given."
        )
    densities = list(dict(densities_in(shapes)).items())
    return Section("Likelihood", paragraphs, [Table(("shape", "proportional to"), densities)])


def _parameters(spec: Spec, touches: Mapping[str, list[Touch]], write: Writer, full: bool) -> Section:
    def start(parameter: Parameter) -> tuple[Cell, ...]:
        if choices := parameter.choices:
            return parameter.name, choices.label(parameter.value[0]), "", "fixed" * choices.is_held, parameter.unit
        name = f"{parameter.name}[0…{len(parameter.value) - 1}]" if parameter.is_vector else parameter.name
        is_bounded = np.isfinite([parameter.lower, parameter.upper]).any()
        fixed = "fixed" if parameter.fixed.all() else f"{parameter.fixed.sum()} fixed" * bool(parameter.fixed.any())
        fixed = f"blind, ±{parameter.blind.scale:g}" if parameter.blind else fixed
        bounds = f"[{entries(parameter.lower)}, {entries(parameter.upper)}]" if is_bounded else ""
        return name, entries(parameter.value), bounds, fixed, parameter.unit

    free, constrained = [], []
    bin_errors: dict[tuple[str, str], list[str]] = {}
    for name, parameter in spec.parameters.items():
        remark = parameter.label or parameter.description
        if parameter.constraint is None:
            free.append((*start(parameter), where(touches[name], spec), remark))
        elif is_bin_error(touches[name]) and not full:
            bin_errors.setdefault((touches[name][0].channel, parameter.constraint.family), []).append(name)
        else:
            groups = ", ".join(parameter.groups) or None
            constrained.append((*start(parameter), worded(parameter.constraint.phrase()), groups, remark))
    definitions = [(name, write.body(node)) for name, node in spec.definitions.items()]
    functions = [(function.signature(name), function.words) for name, function in spec.functions.items()]
    errors = [(*key, listed(names, 2)) for key, names in bin_errors.items()]
    if is_long(errors) or is_long(constrained):
        families: dict[str, list[list[str]]] = {}
        for (_, family), names in bin_errors.items():
            families.setdefault(family, []).append(names)
        errors = [(counted(len(each), "channel"), key, listed(chain(*each), 2)) for key, each in families.items()]
    tables = [
        Table(("parameter", "value", "bounds", "", "unit", "touches", ""), free),
        Table(("nuisance", "value", "bounds", "", "unit", "constraint term", "group", ""), constrained),
        Table(("simulation errors of", "constraint term", "nuisances"), errors),
        Table(("nuisance", "with", "correlation"), list(_correlations(spec, None if full else _MOST_CORRELATIONS))),
        Table(("definition", "value"), [*definitions, *functions]),
    ]
    if not full:
        tables[:2] = map(_alike_together, tables[:2])
        tables = [part for table in tables for part in abridged(table, "first rows", "explain --full lists all")]
    return Section("Parameters", [], tables)


def _alike_together(table: Table) -> Table:
    """In a long table, rows that differ only in their names become one."""
    if not is_long(table.rows):
        return table
    alike: dict[tuple[Cell, ...], list[Cell]] = {}
    for name, *cells in table.rows:
        alike.setdefault(tuple(cells), []).append(name)
    return table._replace(rows=[(listed(names, 3), *cells) for cells, names in alike.items()])


def _correlations(spec: Spec, most: int | None) -> Iterator[tuple[Cell, ...]]:
    for correlation in spec.correlations:
        names, matrix = correlation.entries, correlation.matrix
        rows, columns = np.nonzero(np.triu(matrix, 1))
        if most is not None and len(rows) > most:
            yield listed(names, 2), "one another", entries(matrix[rows, columns])
        else:
            yield from ((names[i], names[j], shown(matrix[i, j])) for i, j in zip(rows, columns, strict=True))


def _inferences(spec: Spec) -> Section:
    rows = [
        (name, inference.kind, shown(with_labels(inference.options, spec.parameters))[1:-1])
        for name, inference in spec.inferences.items()
    ]
    return Section("Inferences", [], [Table(("name", "kind", "options"), rows)])
