"""A quick start for a process that runs one command."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import util

# SciPy looks up every attribute of NumPy, which would import these although neither it nor likespec uses them.
_UNUSED = ("f2py", "testing")


@contextmanager
def importing_quickly() -> Iterator[None]:
    """Modules make no garbage, so the collector need not look at them, now or at exit."""
    if "numpy" in sys.modules:  # some other program has called main, and the process is its own
        yield
        return
    gc.disable()
    try:
        _defer_unused()
        yield
    finally:
        gc.freeze()
        gc.enable()


def _defer_unused() -> None:
    import numpy

    for name in _UNUSED:
        spec = util.find_spec(f"numpy.{name}")
        if spec and spec.loader and spec.name not in sys.modules:
            spec.loader = util.LazyLoader(spec.loader)
            module = sys.modules[spec.name] = util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)
