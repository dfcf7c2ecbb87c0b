"""One data set of a likelihood as tables, which `spec.replacement` reads back."""

from typing import Any

from likespec.model.likelihood import Likelihood
from likespec.model.term import Dataset
from likespec.spec.generated import AUXILIARY_FILE, file_name, headings, spelled
from likespec.spec.types import Spec

Columns = dict[str, Any]


def data_tables(spec: Spec, likelihood: Likelihood, data: Dataset) -> dict[str, Columns]:
    """The columns of each file: one file for each channel, and one for all constraint terms."""
    tables: dict[str, Columns] = {}
    auxiliary: dict[int, float] = {}
    for term, part in likelihood.pairs(data):
        auxiliary |= term.auxiliary(part)
        for name, (columns, outcome, variances) in term.records(part).items():
            channel = spec.channels[name]
            added = dict(zip(headings(channel), (outcome, variances), strict=True))
            named = {spelled(column, channel.column_names): values for column, values in columns.items()}
            tables[file_name(channel)] = {**named, **{key: new for key, new in added.items() if new is not None}}
    if entries := sorted(auxiliary):
        names = [spelled(likelihood.parameters.names[i], spec.parameters) for i in entries]
        tables[AUXILIARY_FILE] = {"nuisance": names, "observed": [auxiliary[i] for i in entries]}
    return tables
