"""One inference's results at the points of a sweep."""

import math
from collections.abc import Iterator

from likespec.inference.points import PointResult, point_name
from likespec.inference.registry import kind_named
from likespec.inference.result import Result, result
from likespec.inference.sweep_tables import point_notes, point_tables
from likespec.report.answers import Answer, answer_text
from likespec.report.exclusion_contours import Contours, coordinates_of, exclusion_contours, is_plane
from likespec.report.figure_files import Figures
from likespec.report.gallery import Gallery
from likespec.report.labels import Labels, joined
from likespec.report.listings import Column, Listing, labelled, path_listing
from likespec.report.origin import Origin
from likespec.report.tables import About, Cell, Table

_BAND_NAMES = ("minus 2 sigma", "minus 1 sigma", "median", "plus 1 sigma", "plus 2 sigma")


@result
class SweptResult(Result):
    kind: str  # type: ignore[misc]
    points: tuple[PointResult, ...]  # in the order of the sweep
    reason: str | None = None  # if any point failed; the others keep their answers
    contours: Contours | None = None  # of a p-value over two coordinates

    @property
    def status(self) -> str:  # type: ignore[override]
        return "ok" if self.reason is None else "failed"

    def methods(self) -> list[str]:
        return sorted({method for point in self.points for method in point.result.methods()})

    def _row_tables(self) -> dict[str, Table] | None:
        return point_tables(self.points) if kind_named(self.kind).result.fits_in_a_row else None

    def answer(self, name: str) -> Answer:
        by_point = ((point_name(point.at), table) for point in self.points for table in point.result.tables())
        tables = list((self._row_tables() or {}).items()) or list(by_point)
        tables += [("exclusion contours", _extents(self.contours))] if self.contours else []
        return Answer(name, self.kind, self.methods(), self.reason, tables, point_notes(self.points))

    def text(self, name: str) -> str:
        if self._row_tables() is None:
            return "\n\n".join(point.result.text(f"{name} at {point_name(point.at)}") for point in self.points)
        return answer_text(self.answer(name)._replace(failure=None))  # the notes name each point that failed

    def listings(self, gallery: Gallery) -> Iterator[Listing]:
        """A row for each point, in which one that failed has no numbers."""
        labels, rows = gallery.labels, [point.result.sweep_rows() for point in self.points]
        axes = [labelled(name, [point.at.get(name) for point in self.points], labels) for name in self.points[0].at]
        for caption in dict.fromkeys(caption for row in rows for caption in row):
            lines = [row.get(caption, {}) for row in rows]
            titles = dict.fromkeys(title for line in lines for title in line)
            columns = [_column(title, [line.get(title) for line in lines], caption, labels) for title in titles]
            words = [f"The {self.kind} along the sweep{': ' * bool(caption)}", labels.worded(caption), "."]
            yield Listing("", joined(*words, *(f" {note}." for note in point_notes(self.points))), axes, columns)
        if contours := self.contours:
            expected = zip((f"expected {name}" for name in _BAND_NAMES), contours.expected, strict=True)
            for name, paths in (("observed", contours.observed), *expected):
                description = f"A path of the {name} exclusion contour at 95% CL."
                yield from (path_listing(name, description, contours.coordinates, path, labels) for path in paths)

    def figures_from(self, origin: Origin | None) -> Figures:
        return super().figures_from(next((point.origin for point in self.points if point.origin), origin))

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.sweeps import sweep_figures

        headlines = [point.result.headline(gallery) for point in self.points]
        if any(headline and math.isfinite(headline.observed) for headline in headlines):
            caption = f"The {self.kind} along the sweep."
            if failed := sum(point.status != "ok" for point in self.points):
                caption += f" Left out, having failed: {failed} of its points."
            places = [point.at for point in self.points]
            gallery.add_all(sweep_figures(caption, places, headlines, gallery.labels, self.contours))


def _column(title: str, cells: list[Cell], caption: str, labels: Labels) -> Column:
    """The numbers under a caption that ends with a parameter, as "limit on mass" does, are in its unit."""
    if isinstance(title, About) and title == title.parts[1]:
        return labelled(title, cells, labels)
    is_measure = not any(isinstance(cell, str | int) for cell in cells)
    unit = labels.unit(caption.parts[1]) if isinstance(caption, About) and not caption.parts[2] and is_measure else None
    return Column(labels.worded(title), cells, unit)


def swept_result(kind: str, points: list[PointResult]) -> SweptResult:
    failed, reason = [point for point in points if point.status != "ok"], None
    if failed:
        count = f"no answer at {len(failed)} of {len(points)} points"
        reason = f"{count}; at {point_name(failed[0].at)}: {failed[0].reason}"
    contours = None
    if points and is_plane(coordinates := coordinates_of([point.at for point in points])):
        gallery = Gallery(None)
        contours = exclusion_contours(coordinates, [point.result.headline(gallery) for point in points])
    return SweptResult(kind=kind, points=tuple(points), reason=reason, contours=contours)


def _extents(contours: Contours) -> Table:
    rows: list[tuple[Cell, ...]] = []
    for name, paths in (("observed", contours.observed), ("expected", contours.expected[2])):
        axes = zip(*(place for path in paths for place in path), strict=True)
        rows.append((name, len(paths), *([f"{min(axis):.5g} to {max(axis):.5g}" for axis in axes] or ["", ""])))
    error = "" if contours.error is None else f"{contours.error:.1%} of a step"
    return Table(("contour", "paths", *contours.coordinates, "interpolated to"), [(*row, error) for row in rows])
