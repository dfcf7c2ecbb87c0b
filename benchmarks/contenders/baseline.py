"""What likespec is held to where no peer does the job: its own plain case, or the cost of its imports."""

import sys
from typing import Any

from worker import Attempt, Attempts, output_of


def unbinned(events: str, shape: str, **_variation: Any) -> Attempts:
    from contenders import ours

    return ours.unbinned(events, shape)


def counting_command() -> Attempts:
    code = "import numpy, scipy.linalg, scipy.special, iminuit, yaml, jsonschema"
    yield Attempt("imports", lambda: {"output": output_of(sys.executable, "-c", code)})
