"""Labels, in which what stands between dollar signs is matplotlib's mathtext."""

import logging
import re
import warnings
from functools import lru_cache

MAX_MATH_LABEL = 400  # characters; matplotlib's parser is slow, and no axis has room for more
_FORMULA = re.compile(r"(?<!\\)\$((?:\\.|[^$\\])+)\$")


def pieces_of(label: str) -> list[str]:
    r"""On one line, text and formulas in turn. In the text, `\$` has become a dollar sign."""
    pieces = _FORMULA.split(" ".join(label.split()))
    pieces[::2] = [text.replace(r"\$", "$") for text in pieces[::2]]
    return pieces


@lru_cache(maxsize=4096)
def flaw_of(label: str) -> str | None:
    """Why matplotlib cannot draw a label. Only one that has a formula imports it."""
    if not (formulas := pieces_of(label)[1::2]):
        return None
    if len(label) > MAX_MATH_LABEL:
        return f"it has {len(label):,} characters, more than the limit of {MAX_MATH_LABEL}"
    if not all(formula.isprintable() for formula in formulas):
        return "it has a control character; in YAML's double quotes a backslash starts one, so use single quotes"
    from matplotlib.mathtext import MathTextParser

    logger = logging.getLogger("matplotlib.mathtext")  # it tells of glyphs that only its default font lacks
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            MathTextParser("path").parse(" ".join(f"${formula}$" for formula in formulas))
    except RecursionError:
        return "it is nested too deeply"
    except Exception as error:  # its parser and its typesetter raise all sorts
        last = (str(error).strip().splitlines() or ["it cannot be typeset"])[-1]
        cause = re.sub(r"^\w+Exception: |(, found .*?)?\s*\(at char .*$", "", last)
        is_vague = cause.startswith(("Expected end", "Expected {"))
        return "a brace is not closed, or a command is misused" if is_vague else cause
    finally:
        logger.disabled = was_disabled
    return None
