"""A histogram as a file stores it."""

from typing import NamedTuple

from likespec.arrays import Floats


class Histogram(NamedTuple):
    """Without underflow and overflow. Two dimensions are flattened with y fastest, and their edges count the bins."""

    contents: Floats
    errors: Floats | None
    edges: Floats
