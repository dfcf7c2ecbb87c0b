"""Whether two channels hold the same data, whatever their files are called."""

import filecmp
import itertools
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from likespec.arrays import Floats
from likespec.problems import Problems, listed
from likespec.spec.earlier import Constrained, reference_in
from likespec.spec.earlier_records import Observations, TableRows
from likespec.spec.items import Item
from likespec.spec.types import Channel, CountedChannel, Parameter, UnbinnedChannel

_BY_CHANCE = 1e-5  # an agreement that is less likely than this is taken for a copy
_LEAST_SHARED = 3  # values; fewer may be an end of the range, or a mark for a missing value
_LEAST_DISTINCT = 20  # different values, which no two samples hold equally often by chance
_DIGITS = 7  # those of single precision, to which any numbers may have been rounded
_NEGLIGIBLE_CORRELATION = 0.01  # leaving it out moves an error by less than a lock notices


def same_bytes(one: str | Path, other: str | Path) -> bool:
    return Path(one).samefile(other) or filecmp.cmp(one, other, shallow=False)


def observations(channel: Channel) -> Observations:
    if isinstance(channel, UnbinnedChannel):
        values = tuple(channel.events.values())
    else:
        outcome = getattr(channel, channel.outcome)
        is_shown = channel.fitted_bins & ~channel.hidden_bins if isinstance(channel, CountedChannel) else True
        values = () if outcome is None else (np.where(is_shown, outcome, np.nan),)
    return Observations(
        channel=channel.name,
        values=values,
        rows=channel.rows,
        stored_as=channel.stored_as,
        written=replace(channel.place, file=os.path.realpath(channel.place.file)),
    )


def check_counted_once(channels: Iterable[Channel], fits: Sequence[Constrained], problems: Problems) -> None:
    own = [observations(channel) for channel in channels if fits and not channel.validation]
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


def check_nuisances_once(parameters: Iterable[Parameter], fits: Sequence[Constrained], problems: Problems) -> None:
    """A name stands for one quantity, so its second constraint term would lose its correlation with what is taken."""
    own = {name for p in parameters if fits and p.term for name in itertools.compress(p.entry_names, ~p.fixed)}
    earlier: set[str] = set()
    for fit in fits:
        others = own.union(*(other.result.nuisances for other in fits if other is not fit))
        shared = _correlated_among(fit, sorted((fit.result.nuisances & others) - set(fit.entries.values())))
        subject = f"the fit {reference_in(fit.item)} correlates {listed(fit.entries.values())} with"
        if here := [name for name in shared if name in own]:
            hint = "take that 'from' the same fit too, or rename it if it is another quantity"
            problems.add(fit.item.place, f"{subject} {listed(here)}, which has another constraint term here", hint)
        elif twice := [name for name in shared if name in earlier]:
            hint = "fit both in one spec, with 'include', or rename it if they are different quantities"
            problems.add(fit.item.place, f"{subject} {listed(twice)}, as another fit does with what it gives", hint)
        earlier.update(shared)


def _correlated_among(fit: Constrained, names: list[str]) -> list[str]:
    if not (names := [name for name in names if name not in fit.result.without_error]):
        return []
    covariance, count = fit.result.covariance([*names, *fit.entries.values()]), len(names)
    errors = np.sqrt(np.diag(covariance))
    correlations = (covariance / np.outer(errors, errors))[:count, count:]
    return list(itertools.compress(names, np.abs(correlations).max(axis=1) > _NEGLIGIBLE_CORRELATION))


def check_weights_apart(channels: Iterable[Channel], section: Item, problems: Problems) -> None:
    """The errors of two fits to the same events are correlated in a way that neither knows."""
    sources = {channel.weighting.sweights: channel.name for channel in channels if channel.weighting}
    for one, other in itertools.combinations(sources, 2):
        if (one.fit, one.channel) != (other.fit, other.channel) and share_rows(one.rows, other.rows):
            message = f"these sWeights and those of '{sources[one]}' come from different fits to the same events"
            problems.add(section[sources[other]]["data"]["weight"].place, message, "take both from one inference")


def _rename_hint(one: Observations, other: Observations) -> str:
    is_by_name = one.channel == other.channel and not hold_same_data(one, replace(other, channel=""))
    return "; if they only agree by chance, rename one of the channels" if is_by_name else ""


def _first_shared(
    some: Sequence[Observations], others: Sequence[Observations]
) -> tuple[Observations, Observations] | None:
    pairs = itertools.product(some, others)
    return next(((a, b) for a, b in pairs if hold_same_data(a, b)), None)


def share_rows(one: TableRows | None, other: TableRows | None) -> bool | None:
    """None unless both are rows of one table."""
    if one and other and one.has_table_of(other, same_bytes):
        return bool(np.isin(one.numbers, other.numbers, kind="table").any())
    return None


def hold_same_data(one: Observations, other: Observations) -> bool:
    if (verdict := share_rows(one.rows, other.rows)) is not None:
        return verdict
    pairs = itertools.product(one.values, other.values)
    origins = ((one.channel, other.channel), (one.written, other.written), (one.stored_as, other.stored_as))
    is_namesake = any(its and its == theirs for its, theirs in origins)
    return any(_are_equal(a, b, is_namesake) or _share_values(a, b) for a, b in pairs)


def _are_equal(one: Floats, other: Floats, is_namesake: bool) -> bool:
    """In any order. In units of their last digit, two counts near n agree with the probability 1/√(4πn + 1)."""
    if one.shape != other.shape or not (both := ~np.isnan(one + other)).any():
        return False
    one, other = one[both], other[both]
    if not np.array_equal(np.sort(one), np.sort(other)):
        return False
    is_in_order, distinct = np.array_equal(one, other), len(np.unique(one))
    if (is_namesake and is_in_order) or distinct >= _LEAST_DISTINCT:
        return True
    log_chance = -0.5 * np.log1p(4 * np.pi * np.abs(one) / min(_resolution(one), 1)).sum()
    return distinct > 1 and log_chance + (0 if is_in_order else math.lgamma(len(one) + 1)) < math.log(_BY_CHANCE)


def _share_values(one: Floats, other: Floats) -> bool:
    """Whether they have more values in common than chance explains, as if one held a part of the other."""
    from scipy.special import pdtrc

    samples = [np.unique(values[~np.isnan(values)], return_counts=True) for values in (one, other)]
    (few, _), (many, _) = sorted(samples, key=lambda sample: len(sample[0]))
    shared = np.intersect1d(few, many, assume_unique=True)
    if len(shared) < _LEAST_SHARED:
        return False
    # Entries agree by chance as often as those within one sample do, or as their last digit and their spacing allow.
    sizes = [int(counts.sum()) for _, counts in samples]
    ties = [counts @ (counts - 1.0) / size / (size - 1) for (_, counts), size in zip(samples, sizes, strict=True)]
    by_rounding = np.minimum(_resolution(shared) / np.interp(few, many, np.gradient(many)), 1).sum()
    expected = max(max(ties) * sizes[0] * sizes[1], by_rounding)
    return bool(pdtrc(len(shared) - 1, 2 * expected) < _BY_CHANCE)


def _resolution(values: Floats) -> float:
    """The unit of their last digit."""
    largest = np.floor(np.log10(np.abs(values).max() or 1))
    for unit in 10 ** (largest - np.arange(_DIGITS)):
        if np.allclose(values / unit, np.round(values / unit), rtol=0, atol=1e-6):
            break
    return float(unit)
