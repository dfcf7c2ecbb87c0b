"""The results of a run, by name."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from likespec.inference.result import Result
from likespec.report.plain import plain
from likespec.report.spreadsheet import results_csv
from likespec.report.terminal import results_text

FORMAT_VERSION = 1


class Results(Mapping[str, Result]):
    def __init__(self, title: str | None, results: Mapping[str, Result], provenance: Mapping[str, Any]) -> None:
        self.title = title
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

    def __str__(self) -> str:
        return results_text(self.title, self)
