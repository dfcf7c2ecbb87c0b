"""Names for the array types used throughout."""

from typing import Any

from numpy.typing import NDArray

# NumPy's stubs lose the element type in most arithmetic, so the names carry the meaning.
Floats = NDArray[Any]
Indices = NDArray[Any]
Mask = NDArray[Any]
