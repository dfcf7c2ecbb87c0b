"""The results of a run by name, with what they came from."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from likespec.inference.checked_model import CheckedModel
from likespec.inference.fields import plain
from likespec.inference.result import Result

FORMAT_VERSION = 1


class Run(Mapping[str, Result]):
    def __init__(self, model: CheckedModel, results: Mapping[str, Result], provenance: Mapping[str, Any]) -> None:
        self.model, self.spec, self.title = model, model.spec, model.spec.title
        self.provenance = provenance
        self._results = dict(results)

    def __getitem__(self, name: str) -> Any:
        """Any, since only the spec says of which kind it is."""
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
