"""What likespec is held to where no peer does the job: its own plain case, or the cost of its imports."""

import sys
from typing import Any

from models import DIPHOTON_FUNCTIONS
from worker import Answer, Attempt, Attempts, output_of


def unbinned(events: str, shape: str, **_variation: Any) -> Attempts:
    from contenders import ours

    return ours.unbinned(events, shape)


def envelope() -> Attempts:
    """A fit of each function as a spec of its own."""
    from contenders import ours

    analyses = [ours.diphoton([name]) for name in DIPHOTON_FUNCTIONS]
    penalties = [len(own) / 2 for own in DIPHOTON_FUNCTIONS.values()]

    def call() -> Answer:
        fits = [ours.fitted(analysis, with_nll=True) for analysis in analyses]
        return min(zip(fits, penalties, strict=True), key=lambda pair: pair[0]["nll"] + pair[1])[0]

    yield Attempt("single fits", call)


def counting_command() -> Attempts:
    code = "import numpy, scipy.linalg, scipy.special, iminuit, yaml, jsonschema"
    yield Attempt("imports", lambda: {"output": output_of(sys.executable, "-c", code)})
