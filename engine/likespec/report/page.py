"""Results as HTML: a whole page that needs nothing else, or a fragment for a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

from likespec.inference.result import Failure, Result, Table
from likespec.inference.swept import SweptResult, point_name
from likespec.report.figure_files import Figures
from likespec.report.sections import Section, filled_columns
from likespec.report.sweep_text import point_notes, point_tables
from likespec.report.terminal import printable

if TYPE_CHECKING:
    from likespec.report.figures.canvas import Plot


class _Answer(NamedTuple):
    name: str
    kind: str
    failure: str | None
    tables: list[tuple[str, Table]]  # with their captions
    notes: list[str]
    figures: Figures


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("likespec.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["filled"] = filled_columns
    return environment


def _rendered(template: str, **values: Any) -> str:
    return printable(_templates().get_template(template).render(values))


def _answer(name: str, result: Result, figures: Figures | None = None) -> _Answer:
    tables, notes = [("", table) for table in result.tables()], [f"note: {note}" for note in result.notes]
    answers: Sequence[Any] = [result]
    if isinstance(result, SweptResult):
        answers, notes = result.points, point_notes(result.points)
        by_point = ((point_name(point.at), table) for point in answers for table in point.result.tables())
        tables = list((point_tables(answers) or {}).items()) or list(by_point)
    methods = ", ".join(sorted({getattr(answer, "method", None) or "" for answer in answers} - {""}))
    failure = result.reason if isinstance(result, Failure | SweptResult) else None
    shown = Figures() if figures is None else figures
    return _Answer(name, result.kind + f" ({methods})" * bool(methods), failure, tables, notes, shown)


def results_html(title: str | None, results: Mapping[str, Result], blind: Sequence[str] = ()) -> str:
    answers = [_answer(name, result) for name, result in results.items()]
    return _rendered("fragment.html", title=title, answers=answers, blind=blind, plots=[], notes=[])


def figures_html(plots: Iterable[Plot], notes: Sequence[str] = ()) -> str:
    return _rendered("fragment.html", title=None, answers=[], blind=[], plots=list(plots), notes=notes)


def page_html(
    *,
    title: str | None,
    description: str | None,
    results: Mapping[str, Result],
    figures: Mapping[str | None, Figures],
    model: Sequence[Section],
    provenance: Mapping[str, Any],
) -> str:
    """`figures` are by inference, with those that belong to none under None."""
    return _rendered(
        "page.html",
        title=title or provenance.get("spec") or "Results",
        description=description,
        blind=provenance.get("blind", ()),
        answers=[_answer(name, result, figures.get(name)) for name, result in results.items()],
        channels=figures.get(None),
        is_swept=any(isinstance(result, SweptResult) for result in results.values()),
        model=model,
        provenance=Table((), list(_facts(provenance))),
    )


def _facts(record: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _facts(value, f"{prefix}{key}: ")
        elif value not in (None, [], ()):
            yield f"{prefix}{key}", ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
