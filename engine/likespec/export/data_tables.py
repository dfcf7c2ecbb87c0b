"""One data set of a likelihood as tables, which `spec.replacement` reads back."""

from typing import Any

import numpy as np

from likespec.model.channels.binned.terms import fitted_bins
from likespec.model.channels.unbinned.event_sum import WEIGHTS
from likespec.model.channels.unbinned.events import VARIANCES
from likespec.model.channels.unbinned.group import EventGroup
from likespec.model.likelihood import Dataset, Likelihood
from likespec.model.term import Data
from likespec.spec.replacement import AUXILIARY_FILE, file_name, outcome_column, variance_column
from likespec.spec.types import BinnedChannel, BinomialChannel, CountingChannel, GaussianChannel, Spec, UnbinnedChannel

Columns = dict[str, Any]


def data_tables(spec: Spec, likelihood: Likelihood, data: Dataset, is_asimov: bool = False) -> dict[str, Columns]:
    """The columns of each file: one file for each channel, and one for all pull terms."""
    tables: dict[str, Columns] = {}
    auxiliary: dict[int, float] = {}
    for term, own in zip(likelihood.terms, data, strict=True):
        channels = [spec.channels[name] for name in term.channels]
        if not channels:
            auxiliary.update(zip(term.parameters, own["auxiliary"][0], strict=True))
        elif isinstance(term, EventGroup):
            tables |= {file_name(one.channel): _listed(one.channel, part, is_asimov) for one, part in term.split(own)}
        elif "counts" in own:
            tables |= _counted(channels, own["counts"][0], own.get("variances", own["counts"])[0])
        else:
            tables[file_name(channels[0])] = _listed(channels[0], own, is_asimov)
    if entries := sorted(auxiliary):
        names = likelihood.parameters.names
        tables[AUXILIARY_FILE] = {"nuisance": [names[i] for i in entries], "observed": [auxiliary[i] for i in entries]}
    return tables


def _counted(channels: list[Any], counts: Any, variances: Any) -> dict[str, Columns]:
    """Bins outside the fitted ranges are left empty."""
    tables = {}
    channel: BinnedChannel | CountingChannel
    for channel in channels:
        fitted = fitted_bins(channel)
        whole, squares = np.zeros((2, len(fitted)))
        squares[fitted], variances = np.split(variances, [fitted.sum()])
        whole[fitted], counts = np.split(counts, [fitted.sum()])
        edges = channel.edges if isinstance(channel, BinnedChannel) else None
        columns = {} if edges is None else {"from": edges[:-1], "to": edges[1:]}
        weighted = {} if np.array_equal(squares, whole) else {variance_column(channel): squares}
        tables[file_name(channel)] = {**columns, outcome_column(channel): whole, **weighted}
    return tables


def _listed(channel: Any, data: Data, is_asimov: bool) -> Columns:
    outcome = outcome_column(channel)
    match channel:
        case UnbinnedChannel():
            events = {x.name: data[x.name][0] for x in channel.observables}
            if WEIGHTS not in data:
                return events
            events[outcome] = data[WEIGHTS][0]
            if is_asimov:
                events[variance_column(channel)] = data.get(VARIANCES, data[WEIGHTS])[0]
            return {name: column[events[outcome] != 0] for name, column in events.items()}
        case BinomialChannel():
            return {"trials": channel.trials, **channel.columns, outcome: data["passed"][0]}
    assert isinstance(channel, GaussianChannel)
    uncertain = {
        name: channel.columns[name] + errors * data["offsets"][0, :, position]
        for position, (name, errors) in enumerate(channel.column_errors.items())
    }
    return {**channel.columns, **uncertain, outcome: data["measured"][0]}
