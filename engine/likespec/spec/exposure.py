"""Refuses a channel or template, or a fit in an earlier spec, that uses the data which `blind` hides."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Mask
from likespec.problems import InputError, Problems
from likespec.spec.blinding import data_files
from likespec.spec.channel_rows import selected_rows, stored_as, template_rows
from likespec.spec.components import component_items
from likespec.spec.earlier import results_used
from likespec.spec.earlier_records import StoredCounts, TableRows
from likespec.spec.items import Item
from likespec.spec.scope import Scope
from likespec.spec.shared_data import same_bytes, share_rows
from likespec.spec.types import Channel, CountedChannel

_HINT = "leave them out there with 'where' or 'fit_ranges', or blind them there too"


class _Use(NamedTuple):
    """Data that something shows or depends on."""

    subject: str
    files: Sequence[Path]
    rows: Callable[[], TableRows | None]
    stored_as: StoredCounts | None
    bins: Mask | None  # of those counts, or None for all


def check_unexposed(channels: Mapping[str, Channel], section: Item, scope: Scope, problems: Problems) -> None:
    """Hidden rows are looked up only if something else reads their file, and are forgotten at once."""
    hiding = {name: files for name, c in channels.items() if c.hides_data and (files := data_files(section[name]))}
    if not hiding:
        return
    uses = [*_own_uses(channels, section, scope), *_earlier_uses(scope)]
    for name, files in hiding.items():
        channel, data = channels[name], section[name]["data"]
        hidden, counts = _when_needed(selected_rows, channel, data, scope, True), stored_as(data)
        for use in uses:
            if counts:
                is_exposed = use.stored_as == counts and _overlap(use.bins, channel)
            else:  # the rows of one table lie in the same files, in the same order
                is_alike = len(use.files) == len(files) and all(map(same_bytes, use.files, files))
                is_other = is_alike and use.subject != _subject(channel)
                is_exposed = bool(is_other and (theirs := use.rows()) and share_rows(theirs, hidden()))
            if is_exposed:
                problems.add(section[name]["blind"].key_place, f"{use.subject} uses data that are hidden here", _HINT)


def _subject(channel: Channel) -> str:
    return f"the channel '{channel.name}'"


def _when_needed(look_up: Callable[..., TableRows | None], *arguments: Any) -> Callable[[], TableRows | None]:
    @cache
    def rows() -> TableRows | None:
        with suppress(InputError):  # the file of a blind channel need not be fit to read yet
            return look_up(*arguments)
        return None

    return rows


def _own_uses(channels: Mapping[str, Channel], section: Item, scope: Scope) -> Iterator[_Use]:
    for channel in channels.values():
        entry = section[channel.name]
        if not channel.blind:
            bins = channel.fitted_bins & ~channel.hidden_bins if isinstance(channel, CountedChannel) else None
            rows = _when_needed(selected_rows, channel, entry["data"], scope, False)
            yield _Use(_subject(channel), data_files(entry), rows, stored_as(entry["data"]), bins)
        for item in component_items(entry):
            if item["template"].is_mapping and not item["response"]:
                subject = f"the template of '{item.key}' in '{channel.name}'"
                rows = _when_needed(template_rows, channel, item["template"], scope)
                yield _Use(subject, data_files(item, "template"), rows, stored_as(item["template"]), None)


def _earlier_uses(scope: Scope) -> Iterator[_Use]:
    for reference, result in results_used(scope.names).items():
        for seen in result.seen:
            subject = f"the channel '{seen.channel}', on which {reference} rests,"
            files = [Path(source.file) for source in seen.rows.sources] if seen.rows else []
            bins = ~np.isnan(seen.values[0]) if seen.stored_as else None
            yield _Use(subject, files, partial(getattr, seen, "rows"), seen.stored_as, bins)


def _overlap(bins: Mask | None, channel: Channel) -> bool:
    if bins is None or not isinstance(channel, CountedChannel):
        return True
    return len(bins) != len(channel.hidden_bins) or bool((bins & channel.hidden_bins).any())
