"""A sweep's results as tables with a row for each point."""

from collections.abc import Sequence
from typing import Any

from likespec.inference.result import Cell, Table
from likespec.inference.swept import PointResult, point_name

_MOST_TABLES, _MOST_PARAMETERS, _MOST_NOTES, _MOST_NAMED = 4, 6, 8, 3

Rows = dict[str, dict[str, Cell]]  # by caption, the cells that one point adds to each table


def point_tables(points: Sequence[PointResult]) -> dict[str, Table] | None:
    """Tables by caption, or None where a point has too much to say for a row."""
    rows = [_fit_row(point) if point.kind == "fit" and point.status == "ok" else _rows(point) for point in points]
    captions = dict.fromkeys(caption for own in rows for caption in own)
    if len(captions) > _MOST_TABLES or points[0].kind in ("scan", "impacts", "describe"):
        return None
    remarks = [_remark(point) for point in points]
    if len(set(remarks) - {"FAILED"}) == 1:  # the heading names a method that all points share
        remarks = [remark * (remark == "FAILED") for remark in remarks]
    tables = {}
    for caption in captions or [""]:
        cells = [own.get(caption, {}) for own in rows]
        titles = list(dict.fromkeys(title for own in cells for title in own))
        lines = [
            [*map(str, point.at.values()), *map(own.get, titles), remark]
            for point, own, remark in zip(points, cells, remarks, strict=True)
        ]
        tables[caption] = Table([*points[0].at, *titles, ""], lines)
    return tables


def _remark(point: PointResult) -> str:
    return "FAILED" if point.status != "ok" else getattr(point, "method", None) or ""


def _rows(point: PointResult) -> Rows:
    rows: Rows = {}
    for header, lines in point.result.tables():
        for label, *cells in lines:
            if not header:
                rows.setdefault("", {})[str(label)] = cells[0]
            elif isinstance(label, str):
                rows[f"{header[0]} {label}".strip()] = dict(zip(header[1:], cells, strict=False))
            else:
                caption = f"piece {sum(name.startswith('piece ') for name in rows) + 1}"
                rows[caption] = dict(zip(header, [label, *cells], strict=False))
    return rows


def _fit_row(fit: Any) -> Rows:
    free = [(name, own) for name, own in fit.parameters.items() if own.pull is None and not own.fixed]
    caption = f"the first {_MOST_PARAMETERS} of the free parameters" if len(free) > _MOST_PARAMETERS else ""
    return {caption: {**dict(free[:_MOST_PARAMETERS]), **(fit.derived or {}), "−ln L": f"{fit.nll:.3f}"}}


def point_notes(points: Sequence[PointResult]) -> list[str]:
    """Each failure and note once, with the points to which it applies."""
    failures = [(f"FAILED{{}}: {point.reason}", point) for point in points if point.status != "ok"]
    notes = [(f"note{{}}: {note}", point) for point in points for note in point.notes]
    return [*_grouped(failures, len(points)), *_grouped(notes, len(points))]


def _grouped(remarks: list[tuple[str, PointResult]], total: int) -> list[str]:
    names: dict[str, list[str]] = {}
    for text, point in remarks:
        names.setdefault(text, []).append(point_name(point.at))
    commonest = sorted(names, key=lambda text: -len(names[text]))
    lines = [text.replace("{}", _where(names[text], total), 1) for text in commonest[:_MOST_NOTES]]
    if len(names) > _MOST_NOTES:
        lines.append(f"and {len(names) - _MOST_NOTES} more, which --json and --csv give for each point")
    return lines


def _where(names: list[str], total: int) -> str:
    if len(names) == total:
        return ""
    return f" at {'; '.join(names)}" if len(names) <= _MOST_NAMED else f" at {len(names)} points"
