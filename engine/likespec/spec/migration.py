"""A side that only moves the observable has the template's own events, and differs by those that change their bin."""

import numpy as np

from likespec.arrays import Floats
from likespec.documents import Assembled
from likespec.spec.binning import Axis, event_axes, read_event_sums
from likespec.spec.event_sums import booking_of, event_sums
from likespec.spec.items import Item
from likespec.spec.ntuples import Booking
from likespec.spec.scope import Scope


def moved_template(side: Item, axis: Axis) -> Item | None:
    """The one that it moves. Only the smoother that weighs bins repays the second histogram that this takes."""
    if not isinstance(side.value, Assembled) or side.value.written - {"label", "description"} != {"column"}:
        return None
    systematic = side.ancestor(2 if isinstance(side.key, str) else 3)
    template = systematic.ancestor(2)["template"]
    is_of_events = template.is_mapping and not (template["name"] or template["counts"])
    return template if is_of_events and systematic["smooth"].value is True and not axis.grid else None


def _against_nominal(side: Item, template: Item, axis: Axis) -> tuple[list[Item], list[Floats], bool]:
    columns, edges, overflow = event_axes(side, axis.unmerged)
    return columns + event_axes(template, axis.unmerged)[0], 2 * edges, overflow


def book_migration(side: Item, axis: Axis, scope: Scope) -> Booking | None:
    template = moved_template(side, axis)
    return booking_of(side, *_against_nominal(side, template, axis), scope) if template else None


def migration_variances(side: Item, template: Item, axis: Axis, scope: Scope) -> Floats:
    """Σw² over the events that enter or leave each bin. If none does, the next one might."""
    before, after = (axis.merged(read_event_sums(part, axis.unmerged, scope)[:, 0, :-1]) for part in (template, side))
    cells = event_sums(side, *_against_nominal(side, template, axis), scope)[1, 0, :-1]
    staying = axis.merged(axis.merged(cells.reshape(axis.unmerged.size or 1, -1)).T).diagonal()
    one_event = np.divide(before[1], before[0], out=np.zeros(len(staying)), where=before[0] > 0) ** 2
    return np.maximum(before[1] + after[1] - 2 * staying, np.minimum(one_event, before[1]))
