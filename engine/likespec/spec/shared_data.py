"""Whether two channels hold the same data, whatever their files are called."""

import filecmp
import itertools
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from likespec.arrays import Floats
from likespec.problems import Problems
from likespec.spec.earlier import Constrained, reference_in
from likespec.spec.earlier_records import Observations, TableRows
from likespec.spec.items import Item
from likespec.spec.types import Channel, UnbinnedChannel

_BY_CHANCE = 1e-5  # an agreement that is less likely than this is taken for a copy
_LEAST_SHARED = 3  # values; fewer may be an end of the range, or a mark for a missing value
_DIGITS = 7  # those of single precision, to which any numbers may have been rounded
_same_bytes = partial(filecmp.cmp, shallow=False)


def observations(channel: Channel) -> Observations:
    if isinstance(channel, UnbinnedChannel):
        values = tuple(channel.events.values())
    else:
        outcome, fitted = getattr(channel, channel.outcome), getattr(channel, "fitted", None)
        values = () if outcome is None else (outcome if fitted is None else np.where(fitted, outcome, np.nan),)
    return Observations(channel=channel.name, values=values, rows=channel.rows)


def check_counted_once(channels: Iterable[Channel], fits: Sequence[Constrained], problems: Problems) -> None:
    own = list(map(observations, channels)) if fits else []
    for position, (item, result, _) in enumerate(fits):
        subject = f"a constraint from the fit {reference_in(item)} would count data twice"
        if pair := _first_shared(result.observations, own):
            hint = "fit both in one spec, with 'include'" + _rename_hint(*pair)
            found = f"its channel '{pair[0].channel}' and the channel '{pair[1].channel}' here have the same data"
            problems.add(item.place, f"{subject}: {found}", hint)
        for other in fits[:position]:
            if pair := _first_shared(result.observations, other.result.observations):
                found = f"the fit {reference_in(other.item)} rests on the data of its channel '{pair[0].channel}' too"
                problems.add(item.place, f"{subject}: {found}", "take all from one fit" + _rename_hint(*pair))


def check_weights_apart(channels: Iterable[Channel], section: Item, problems: Problems) -> None:
    """The errors of two fits to the same events are correlated in a way that neither knows."""
    sources = {channel.weighting.sweights: channel.name for channel in channels if channel.weighting}
    for one, other in itertools.combinations(sources, 2):
        if (one.fit, one.channel) != (other.fit, other.channel) and _share_rows(one.rows, other.rows):
            message = f"these sWeights and those of '{sources[one]}' come from different fits to the same events"
            problems.add(section[sources[other]]["data"]["weight"].place, message, "take both from one inference")


def _rename_hint(one: Observations, other: Observations) -> str:
    is_by_name = one.channel == other.channel and not _are_same(one, other, is_namesake=False)
    return "; if they only agree by chance, rename one of the channels" if is_by_name else ""


def _first_shared(
    some: Sequence[Observations], others: Sequence[Observations]
) -> tuple[Observations, Observations] | None:
    pairs = itertools.product(some, others)
    return next(((a, b) for a, b in pairs if _are_same(a, b, is_namesake=a.channel == b.channel)), None)


def _share_rows(one: TableRows | None, other: TableRows | None) -> bool | None:
    """None unless both are rows of one table."""
    if one and other and one.has_table_of(other, _same_bytes):
        return bool(np.isin(one.numbers, other.numbers, kind="table").any())
    return None


def _are_same(one: Observations, other: Observations, is_namesake: bool) -> bool:
    if (verdict := _share_rows(one.rows, other.rows)) is not None:
        return verdict
    pairs = itertools.product(one.values, other.values)
    return any(_are_equal(a, b, is_namesake) or _share_values(a, b) for a, b in pairs)


def _are_equal(one: Floats, other: Floats, is_namesake: bool) -> bool:
    """Entry by entry. Two counts of about n agree with the probability 1/√(4πn + 1)."""
    if one.shape != other.shape:
        return False
    both = ~np.isnan(one + other)
    values = one[both]
    if not len(values) or not np.array_equal(values, other[both]):
        return False
    scaled = np.abs(values) / min(_resolution(values), 1)
    return is_namesake or bool(-0.5 * np.log1p(4 * np.pi * scaled).sum() < np.log(_BY_CHANCE) and np.ptp(values) > 0)


def _share_values(one: Floats, other: Floats) -> bool:
    """Whether they have more values in common than their rounding explains, in any order."""
    from scipy.special import pdtrc

    samples = [np.unique(values[~np.isnan(values)], return_counts=True) for values in (one, other)]
    shared = np.intersect1d(samples[0][0], samples[1][0], assume_unique=True)
    if len(shared) < _LEAST_SHARED:
        return False
    # The chance that two entries agree is bounded by how often those of one sample do, or by their last digit.
    sizes = [int(counts.sum()) for _, counts in samples]
    ties = [counts @ (counts - 1.0) / size / (size - 1) for (_, counts), size in zip(samples, sizes, strict=True)]
    spread = min(float(np.diff(np.quantile(values, [0.25, 0.75]))[0]) for values, _ in samples)
    chance = max(*ties, _resolution(shared) / spread)
    return bool(pdtrc(len(shared) - 1, 2 * chance * sizes[0] * sizes[1]) < _BY_CHANCE)


def _resolution(values: Floats) -> float:
    """The unit of their last digit."""
    largest = np.floor(np.log10(np.abs(values).max() or 1))
    for unit in 10 ** (largest - np.arange(_DIGITS)):
        if np.allclose(values / unit, np.round(values / unit), rtol=0, atol=1e-6):
            break
    return float(unit)
