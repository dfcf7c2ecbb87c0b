"""Books the histograms of all binned channels before any is built, so that each file is read once."""

from collections.abc import Callable, Iterator
from itertools import chain

from likespec.documents import LocatedDict
from likespec.problems import Problems
from likespec.spec.binning import book_contents
from likespec.spec.components import component_items
from likespec.spec.event_channels import observables_of
from likespec.spec.grids import read_bins
from likespec.spec.items import Item
from likespec.spec.migration import book_migration
from likespec.spec.ntuples import Booking, Ntuples, may_hold_trees
from likespec.spec.scope import Scope
from likespec.spec.varied_sides import event_sides


def fill_histograms(channels: Item, scope: Scope, problems: Problems, rehearse: Callable[[Item], object]) -> None:
    """Long work starts only if nothing is known to be wrong; if it does not, the channels that need it fail quietly.

    `rehearse` builds a channel, to find what else is wrong with it.
    """
    located = (channel for channel in channels if isinstance(channel.value, LocatedDict))
    sources = {c.key: list(filter(may_hold_trees, _sources(c, scope))) for c in located if c["kind"].value == "binned"}
    if not (booked := [channels[name] for name in sources if sources[name]]):
        return
    ntuples = Ntuples.of(scope.names)
    ntuples.open_all(chain.from_iterable(sources.values()))
    bookings: list[Booking] = []
    for channel in booked:
        with problems.collecting():
            axis = read_bins(channel, observables_of(channel, scope), (), scope)
            for source in sources[channel.key]:
                with problems.collecting():
                    bookings += filter(None, [book_contents(source, axis, scope), book_migration(source, axis, scope)])
    if ntuples.recall(bookings):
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
