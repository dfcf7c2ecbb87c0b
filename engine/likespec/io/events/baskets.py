"""Numbers and arrays of numbers straight from a TBranch's baskets, in half the time of uproot's general way."""

from struct import Struct
from typing import IO, Any

import numpy as np

from likespec.io.data.root_keys import Key, UnknownLayoutError, object_bytes
from likespec.io.events.evaluation import Column

_KEY = Struct(">i2xi4xh")  # the length with the contents, that of the contents unpacked, and the key's own
_KEY_END = Struct(">iix")  # the number of entries, and where their bytes end


def read_baskets(stream: IO[bytes], branch: Any, start: int, stop: int) -> Column:
    """Raises UnknownLayoutError for a branch or a basket that is anything but plain."""
    from uproot import AsDtype, AsJagged

    is_jagged = type(branch.interpretation) is AsJagged
    numbers = branch.interpretation.content if is_jagged else branch.interpretation
    if type(numbers) is not AsDtype or numbers.from_dtype.names or (is_jagged and numbers.inner_shape):
        raise UnknownLayoutError
    dtype, width = numbers.from_dtype.base, int(np.prod(numbers.inner_shape))
    borders, places = branch.entry_offsets, branch.member("fBasketSeek")
    values, lengths = [], []
    for basket in range(np.searchsorted(borders, start, side="right") - 1, np.searchsorted(borders, stop)):
        if basket >= branch.member("fWriteBasket"):  # it was never written out, and lies in the tree's own record
            raise UnknownLayoutError
        entries = borders[basket + 1] - borders[basket]
        first, last = max(start - borders[basket], 0), min(stop - borders[basket], entries)
        data, offsets = _basket(stream, int(places[basket]), entries, is_jagged)
        if offsets is None:
            values.append(data.view(dtype).reshape(entries, width)[first:last].ravel())
            continue
        offsets, header = offsets[first : last + 1], branch.interpretation.header_bytes
        counts, rest = np.divmod(np.diff(offsets) - header, dtype.itemsize)
        if rest.any() or (counts < 0).any():
            raise UnknownLayoutError
        data = data[offsets[0] : offsets[-1]]
        if header:
            data = np.delete(data, (offsets[:-1, None] - offsets[0] + np.arange(header)).ravel())
        values.append(data.view(dtype))
        lengths.append(counts)
    joined = np.concatenate(values, dtype=dtype.newbyteorder("="))
    if is_jagged:
        return Column(joined, np.concatenate(lengths))
    return Column(joined, np.full(stop - start, width) if numbers.inner_shape else None)


def _basket(stream: IO[bytes], place: int, entries: int, is_jagged: bool) -> tuple[Any, Any]:
    """The bytes of its entries and, if their sizes differ, where each starts and the last one ends."""
    stream.seek(place)
    total, unpacked, own = _KEY.unpack(stream.read(_KEY.size))
    stream.seek(place + own - _KEY_END.size)
    count, end = _KEY_END.unpack(stream.read(_KEY_END.size))
    contents = np.frombuffer(object_bytes(stream, Key("TBasket", 1, place + own, total - own, unpacked)), np.uint8)
    if count != entries or not 0 <= end - own <= unpacked or is_jagged != (end - own < unpacked):
        raise UnknownLayoutError
    if not is_jagged:
        return contents, None
    starts = contents[end - own :].view(">i4")[1 : entries + 1]
    if len(starts) != entries or starts[0] != own:
        raise UnknownLayoutError
    return contents[: end - own], np.append(starts, end).astype(np.intp) - own
