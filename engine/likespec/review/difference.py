"""What changed between two analyses, either of which may be a sweep."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from likespec.inference.points import point_name
from likespec.report.markdown import sections_markdown
from likespec.report.sections import Section, one_line, sections_text
from likespec.report.tables import Table, is_long
from likespec.review.comparison import Change, Memo, changes_between
from likespec.review.hidden_data import exposed_channels, exposed_parameters
from likespec.review.movement import movement
from likespec.review.subject import Subject
from likespec.review.words import listed
from likespec.spec.items import counted
from likespec.spec.types import Spec

_MOST_ALIKE = 8
_NAMED = re.compile(r"\b(channel|nuisance|parameter|definition|correlation|signal|background|systematic) .*")


@dataclass(frozen=True)
class Difference:
    changes: list[Change]  # empty if the two are the same
    remarks: list[Change]  # what differs, but cannot move a number

    @property
    def headline(self) -> str:
        return f"{counted(len(self.changes), 'change')} to the analysis" if self.changes else "The analysis is the same"

    def text(self, results: list[Section], full: bool = False) -> str:
        lines = [self.headline + (":" if self.changes else ".")]
        lines += [f"  {change}" for change in _shortened(self.changes, full)]
        if self.remarks:
            lines += ["Without effect on the results:", *(f"  {change}" for change in _shortened(self.remarks, full))]
        return "\n\n".join(filter(None, ["\n".join(map(one_line, lines)), sections_text(results)]))

    def markdown(self, results: list[Section], full: bool = False) -> str:
        def table(changes: list[Change]) -> Table:
            rows = [(": ".join(path[:-1]), path[-1], words) for path, words, _ in _shortened(changes, full)]
            return Table(("where", "what", "change"), rows)

        remarks = [Section("Without effect on the results", [], [table(self.remarks)])] if self.remarks else []
        return sections_markdown([Section(self.headline, [], [table(self.changes)]), *remarks, *results])


def _shortened(changes: list[Change], full: bool) -> list[Change]:
    if full:
        return changes
    kept = _cut(changes, list(map(_long_list, changes)))
    return _cut(changes, list(map(_without_names, changes))) if is_long(kept) else kept


def _cut(changes: list[Change], groups: list[tuple[str, ...] | None]) -> list[Change]:
    totals, seen, kept = Counter(groups), Counter[Any](), []
    for group, change in zip(groups, changes, strict=True):
        seen[group] += 1
        if group is None or seen[group] <= _MOST_ALIKE or totals[group] == _MOST_ALIKE + 1:
            kept.append(change)
        elif seen[group] == _MOST_ALIKE + 1:
            kept.append(Change(group, f"have {totals[group] - _MOST_ALIKE:,} more changes, which --full lists"))
    return kept


def _long_list(change: Change) -> tuple[str, ...] | None:
    """The correlations and one component's systematics are cut short."""
    if change.path[0].startswith("correlation"):
        return ("correlations",)
    return (*change.path[:2], "systematics") if "systematic " in "".join(change.path[2:3]) else None


def _without_names(change: Change) -> tuple[str, ...] | None:
    """So are changes of one sort all over a large model, except those of what is blind."""
    return None if change.path[-1] == "blind" else tuple(_NAMED.sub(r"\1 …", part) for part in change.path)


def compare(old: Subject, new: Subject, full: bool = False) -> Difference:
    """Unless `full`, one point of a sweep stands for all at which the same thing changed."""
    if old.sweep or new.sweep:
        found = _swept_changes(_points(old), _points(new), full)
    else:
        found = changes_between(old.model.spec, new.model.spec)
    return Difference(
        [change for change in found if change.matters], [change for change in found if not change.matters]
    )


def compare_results(old: Subject, new: Subject, full: bool = False) -> list[Section]:
    """Runs both, unless one would then show what the other hides."""
    specs = [[spec for _, spec in _points(side).values()] for side in (old, new)]
    if names := exposed_channels(*specs) + exposed_parameters(*specs):
        words = f"They are not compared, since one side would show data that the other hides in: {listed(names)}."
        return [Section("Results", [words], [])]
    return movement(old.run(), new.run(), full)


def _points(analysis: Subject) -> dict[Any, tuple[str, Spec]]:
    """A point that is listed twice counts twice."""
    if analysis.sweep is None:
        return {None: ("", analysis.model.spec)}
    seen, points = Counter[Any](), {}
    for at, spec in analysis.sweep.every:
        if not isinstance(spec, Spec):
            analysis.validate()
            raise spec
        key = frozenset(at.items())
        seen[key] += 1
        points[key, seen[key]] = point_name(at), spec
    return points


def _swept_changes(old: dict[Any, tuple[str, Spec]], new: dict[Any, tuple[str, Spec]], full: bool) -> list[Change]:
    changes = []
    for verb, side, other in (("removed", old, new), ("added", new, old)):
        if names := [f"({name})" for key, (name, _) in side.items() if key not in other and key is not None]:
            points = f"{counted(len(names), 'point')}: {listed(names, None if full else 6)}"
            changes.append(Change(("sweep",), f"{verb}, with {points}" if None in other else f"{verb} {points}"))
    shared = [key for key in new if key in old]
    if not shared:
        (before, first), (after, second) = (next(iter(side.values())) for side in (old, new))
        at = " against ".join(filter(None, (before, after)))
        return changes + [
            change._replace(words=f"{change.words} [at {at}]") for change in changes_between(first, second)
        ]
    memo: Memo = {}
    alike: dict[Any, list[tuple[str, Change]]] = {}
    for key in shared:
        for change in changes_between(old[key][1], new[key][1], memo):
            alike.setdefault(change if full else (change.path, change.matters), []).append((new[key][0], change))
    return changes + [_at_points(group, len(shared)) for group in alike.values()]


def _at_points(group: list[tuple[str, Change]], total: int) -> Change:
    name, first = group[0]
    if any(change != first for _, change in group):
        at = f"{name}; it changes at {counted(len(group) - 1, 'more point')} too"
    elif len(group) == total:
        return first
    else:
        at = listed((name for name, _ in group), 3)
    return first._replace(words=f"{first.words} [at {at}]")
