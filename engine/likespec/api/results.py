"""The results of a run as text, CSV, figures and a page."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, cast

from likespec.api.array_files import write_arrays
from likespec.api.spreadsheet import results_csv
from likespec.inference.run import Run
from likespec.inference.swept import SweptResult
from likespec.outputs import check_output, write_text
from likespec.report.answers import Answer, answers_html, provenance_table
from likespec.report.figure_files import Figures, joined
from likespec.report.gallery import Gallery
from likespec.report.html import rendered
from likespec.report.origin import Origin
from likespec.report.terminal import printable

if TYPE_CHECKING:
    from likespec.api.publication import Saved

_SYSTEMATICS = ""  # in the place of an inference's name


class Results(Run):
    def to_csv(self) -> str:
        """A row for each point of a sweep; without a sweep, a row for each value."""
        return results_csv(self)

    def save_arrays(self, folder: str | Path) -> list[Path]:
        """Write INFERENCE.parquet for each result that has `arrays`, and return the files."""
        return write_arrays(self, Path(folder), self.spec.inputs)

    def save_tables(self, folder: str | Path, keep: Iterable[Path] = ()) -> "Saved":
        """Write LaTeX tables, unless one would replace an input or a file to `keep`."""
        from likespec.api.publication import save_tables

        return save_tables(self, Path(folder), keep)

    def save_hepdata(self, folder: str | Path, keep: Iterable[Path] = ()) -> "Saved":
        """Write a submission to HEPData, in the same way."""
        from likespec.api.publication import save_hepdata

        return save_hepdata(self, Path(folder), keep)

    def plot(self) -> Figures:
        """The matplotlib figures of all results, by name."""
        return joined(self._figures())

    def _figures(self) -> dict[str | None, Figures]:
        """If no fit shows the channels, they come first, under None, with the data that the first inference sees."""
        from likespec.inference.kinds.interval import IntervalResult, draw_forest

        spec = self.spec
        origins = {name: self[name].origin or Origin(spec, spec.inferences[name].options, None) for name in self}
        found: dict[str | None, Figures] = {}
        if not any(result.draws_channels and result.origin for result in self.values()):
            first = next(iter(origins.values()), Origin(spec, {}, None))
            found[None] = channels = Gallery(first)
            channels.add_channels(first)
        found |= {name: self[name].figures_from(origin) for name, origin in origins.items()}
        alike: dict[object, dict[str, IntervalResult]] = {}
        for name, result in self.items():
            if isinstance(result, IntervalResult) and math.isfinite(result.value):
                alike.setdefault((result.cl, Gallery(origins[name]).stamp), {})[name] = result
        for intervals in (group for group in alike.values() if len(group) > 1):
            with (gallery := cast(Gallery, found[next(iter(intervals))])).attempt():
                draw_forest(gallery, intervals)
        found[_SYSTEMATICS] = systematics = Gallery(Origin(spec, {"channels": ()}, None))
        systematics.add_systematics()
        return found

    def to_html(self) -> str:
        """One page that needs no other file: the results, their figures, the model and the provenance."""
        from likespec.review.explanation import explain_model

        return rendered(
            "page.html",
            title=self.title or self.provenance.get("spec") or "Results",
            description=self.spec.description,
            blind=self.provenance.get("blind", ()),
            answers=self._answers(),
            is_swept=any(isinstance(result, SweptResult) for result in self.values()),
            figures=self._figures(),
            model=explain_model(self.model).sections,
            provenance=provenance_table(self.provenance),
        )

    def _answers(self) -> list[Answer]:
        return [result.answer(name) for name, result in self.items()]

    def report(self, path: str | Path) -> None:
        check_output(Path(path), self.spec.inputs)
        write_text(Path(path), self.to_html(), self.spec.inputs)

    def _repr_html_(self) -> str:
        return answers_html(self.title, self._answers(), self.provenance.get("blind", ()))

    def __str__(self) -> str:
        parts = [printable(self.title)] if self.title else []
        return "\n\n".join([*parts, *(result.text(name) for name, result in self.items())])
