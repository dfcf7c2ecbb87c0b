"""Books the histograms of all binned channels before any is built, so that each file is read once."""

from collections.abc import Callable, Iterator

from likespec.documents import LocatedDict
from likespec.problems import Problems
from likespec.spec.binning import Axis, book_contents
from likespec.spec.components import component_items
from likespec.spec.event_channels import observables_of
from likespec.spec.grids import read_bins
from likespec.spec.items import Item
from likespec.spec.ntuples import Booking, Ntuples, may_hold_trees
from likespec.spec.scope import Scope
from likespec.spec.varied_sides import event_sides


def fill_histograms(channels: Item, scope: Scope, problems: Problems, rehearse: Callable[[Item], object]) -> None:
    """Long work starts only if nothing is known to be wrong; if it does not, the channels that need it fail quietly.

    `rehearse` builds a channel, to find what else is wrong with it.
    """
    bookings: list[Booking] = []
    booked = []
    for channel in channels:
        if not isinstance(channel.value, LocatedDict) or channel["kind"].value != "binned":
            continue
        if sources := [source for source in _sources(channel, scope) if may_hold_trees(source)]:
            booked.append(channel)
            with problems.collecting():
                axis = _first_axis(channel, scope)
                for source in sources:
                    with problems.collecting():
                        bookings += filter(None, [book_contents(source, axis, scope)])
    if not bookings or (ntuples := Ntuples.of(scope.names)).recall(bookings):
        return
    ntuples.waits = True
    for channel in booked:
        with problems.collecting():
            rehearse(channel)
    if not problems.found:
        with problems.collecting():
            ntuples.fill(bookings)
            ntuples.waits = False


def _sources(channel: Item, scope: Scope) -> Iterator[Item]:
    if channel["blind"].value is not True:
        yield channel["data"]
    for component in component_items(channel):
        if component["template"] and not component["response"]:
            yield from (component[key] for key in ("template", "errors", "scale"))
            if isinstance(component["systematics"].value, LocatedDict):
                yield from (side for entry in component["systematics"] for side in event_sides(entry["shape"], scope))


def _first_axis(channel: Item, scope: Scope) -> Axis:
    """Before any bins are merged."""
    return read_bins(channel, observables_of(channel, scope), (), scope)
