"""What a person is shown of results: in a terminal, in a notebook, or on a page."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from likespec.report.html import rendered
from likespec.report.tables import Table
from likespec.report.terminal import printable, table_lines


class Answer(NamedTuple):
    name: str
    kind: str
    methods: list[str]
    failure: str | None
    tables: list[tuple[str, Table]]  # with their captions
    notes: list[str]

    @property
    def subtitle(self) -> str:
        return f"{self.kind} ({', '.join(self.methods)})" if self.methods else self.kind


def answer_text(answer: Answer) -> str:
    lines = [f"FAILED: {answer.failure}"] if answer.failure else []
    for caption, table in answer.tables:
        if table.rows:
            lines += [caption] * bool(caption) + table_lines(table) + [""]
    indented = [line and f"  {line}" for line in (*lines, *answer.notes)]
    return printable("\n".join([f"{answer.name}: {answer.subtitle}", *indented]).rstrip())


def answers_html(title: str | None, answers: Sequence[Answer], blind: Sequence[str] = ()) -> str:
    return rendered("fragment.html", title=title, answers=answers, blind=blind, plots=[], notes=[])


def provenance_table(provenance: Mapping[str, Any]) -> Table:
    return Table((), list(_facts(provenance)))


def _facts(record: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _facts(value, f"{prefix}{key}: ")
        elif value not in (None, [], ()):
            yield f"{prefix}{key}", ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
