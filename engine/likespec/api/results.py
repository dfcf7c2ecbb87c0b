"""The results of a run, by name."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from likespec.inference.result import Result
from likespec.outputs import check_output, write_text
from likespec.report.figure_files import Figures, joined
from likespec.report.plain import plain
from likespec.report.spreadsheet import results_csv
from likespec.report.terminal import results_text
from likespec.spec.types import Spec

FORMAT_VERSION = 1


class Results(Mapping[str, Result]):
    def __init__(self, spec: Spec, results: Mapping[str, Result], provenance: Mapping[str, Any]) -> None:
        self.spec, self.title = spec, spec.title
        self.provenance = provenance
        self._results = dict(results)

    def __getitem__(self, name: str) -> Any:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def status(self) -> str:
        return "ok" if all(result.status == "ok" for result in self._results.values()) else "failed"

    def to_dict(self) -> dict[str, Any]:
        return plain(
            {"likespec": FORMAT_VERSION, "status": self.status, "provenance": self.provenance, "results": self}
        )

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n"

    def to_csv(self) -> str:
        """A row for each point of a sweep; without a sweep, a row for each value."""
        return results_csv(self)

    def plot(self) -> Figures:
        """The matplotlib figures of all results, by name."""
        from likespec.report.figures.gallery import figures_by_result

        return joined(figures_by_result(self, self.spec))

    def to_html(self) -> str:
        """One page that needs no other file: the results, their figures, the model and the provenance."""
        from likespec.api.analysis import Analysis
        from likespec.report.figures.gallery import figures_by_result
        from likespec.report.page import page_html
        from likespec.review.explanation import explain

        return page_html(
            title=self.title,
            description=self.spec.description,
            results=self,
            figures=figures_by_result(self, self.spec),
            model=explain(Analysis(self.spec)).sections,
            provenance=self.provenance,
        )

    def report(self, path: str | Path) -> None:
        check_output(Path(path), self.spec.inputs)
        write_text(Path(path), self.to_html(), self.spec.inputs)

    def _repr_html_(self) -> str:
        from likespec.report.page import results_html

        return results_html(self.title, self, self.provenance.get("blind", ()))

    def __str__(self) -> str:
        return results_text(self.title, self)
