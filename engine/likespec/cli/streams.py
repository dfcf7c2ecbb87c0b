"""Standard output and error, on terminals that lack the signs of a result's tables."""

import codecs
import io
import os
import sys

# A minus or a ± that became a question mark would change a number's meaning.
_IN_ASCII = {"−": "-", "±": "+/-", "─": "-", "σ": "sigma", "χ": "chi", "Δ": "Delta ", "²": "^2", "∞": "inf", "×": "x"}
_HANDLER = "likespec"


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    signs = error.object[error.start : error.end]
    return "".join(_IN_ASCII.get(sign) or ascii(sign)[1:-1] for sign in signs), error.end


def prepare_streams() -> None:
    codecs.register_error(_HANDLER, _spell_out)
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed by the caller
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_HANDLER)


def abandon_output() -> None:
    """Python flushes standard output again at exit, which would fail as it did before."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
