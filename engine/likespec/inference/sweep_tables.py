"""A sweep's results as tables with a row for each point."""

from collections.abc import Sequence

from likespec.inference.points import PointResult, point_name
from likespec.report.tables import Table

_MOST_TABLES, _MOST_NOTES, _MOST_NAMED = 4, 8, 3  # so that a long sweep can still be taken in at a glance


def point_tables(points: Sequence[PointResult]) -> dict[str, Table] | None:
    """Tables by caption, or None where a point has too much to say for a row."""
    rows = [point.result.sweep_rows() for point in points]
    captions = dict.fromkeys(caption for row in rows for caption in row)
    if len(captions) > _MOST_TABLES:
        return None
    # The heading names a method that all points share.
    methods_differ = len({tuple(point.result.methods()) for point in points if point.status == "ok"}) > 1
    remarks = ["".join(point.methods()) * methods_differ if point.status == "ok" else "FAILED" for point in points]
    tables = {}
    for caption in captions or [""]:
        cells = [row.get(caption, {}) for row in rows]
        titles = list(dict.fromkeys(title for line in cells for title in line))
        lines = [
            [*map(str, point.at.values()), *map(line.get, titles), remark]
            for point, line, remark in zip(points, cells, remarks, strict=True)
        ]
        tables[caption] = Table([*points[0].at, *titles, ""], lines)
    return tables


def point_notes(points: Sequence[PointResult]) -> list[str]:
    """Each failure and note once, with the points to which it applies."""
    failures = [(point.reason, point) for point in points if point.status != "ok"]
    notes = [(note, point) for point in points for note in point.notes]
    return [*_grouped("FAILED", failures, len(points)), *_grouped("note", notes, len(points))]


def _grouped(word: str, remarks: list[tuple[str, PointResult]], total: int) -> list[str]:
    names: dict[str, list[str]] = {}
    for text, point in remarks:
        names.setdefault(text, []).append(point_name(point.at))
    commonest = sorted(names, key=lambda text: -len(names[text]))
    lines = [f"{word}{_where(names[text], total)}: {text}" for text in commonest[:_MOST_NOTES]]
    if len(names) > _MOST_NOTES:
        lines.append(f"and {len(names) - _MOST_NOTES} more, which --json and --csv give for each point")
    return lines


def _where(names: list[str], total: int) -> str:
    if len(names) == total:
        return ""
    return f" at {'; '.join(names)}" if len(names) <= _MOST_NAMED else f" at {len(names)} points"
