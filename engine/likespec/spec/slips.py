"""What people write in the place of an expression, and what to tell them."""

import re

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_QUOTED = re.compile(r"""`[^`]*`|'[^']*'|"[^"]*\"""")
_PLUS_MINUS = re.compile(r"±|\+/-|\+-(?=\s)")
_VALUE_AND_ERROR = re.compile(rf"\s*{_NUMBER}\s*(?P<sign>\+-){_NUMBER}\s*")
_PI = re.compile(r"(?<![\w.])pi(?![\w.])")
_FILE = r".*\.(?:csv|tsv|txt|dat|root|np[yz]|parquet|gz)"
_LONGEST = 200  # slips are short, and this bounds the time of the patterns

# Each is tried on the whole of a text that is no valid expression.
_ADVICE = {
    r"[-+]?(?:inf|infinity|∞)": "infinity is written .inf or -.inf",
    _FILE: "to read a file, write {file: PATH}",
    r"[-+]?[0-9]{1,3}(?:[,'’_ \u00a0\u202f][0-9]{3})+(?:\.[0-9]*)?": (
        "write a number with a decimal point and no thousands separator"
    ),
    rf"{_NUMBER}(?:\s+{_NUMBER})+": "the entries of a list are separated by commas",
    rf"{_NUMBER}\s*[^\W\d][\w/^²³-]*": "a number carries no unit, and a product is written with *",
    r".*[“”„‘’].*": "these are typographic quotes: type straight ones, or none",
    r".*[–—].*": "write the minus sign as a hyphen, -",
}


def advice_on(text: str) -> str | None:
    text = text.strip()
    fitting = (hint for pattern, hint in _ADVICE.items() if re.fullmatch(pattern, text, re.IGNORECASE))
    return next(fitting, None) if len(text) <= _LONGEST else None


def find_plus_minus(text: str, *, is_filled_in: bool) -> int | None:
    """Where a value is given an error: 100 +- 5 must not pass for 95. Filling in 1+$(x) may well give 1+-2."""
    if "+-" not in text and "±" not in text and "+/-" not in text:
        return None
    if found := _PLUS_MINUS.search(_without_quoted(text)):
        return found.start()
    found = None if is_filled_in or len(text) > _LONGEST else _VALUE_AND_ERROR.fullmatch(text)
    return found.start("sign") if found else None


def find_pi(text: str) -> int | None:
    """Where the built-in constant stands."""
    found = _PI.search(_without_quoted(text)) if "pi" in text else None
    return found.start() if found else None


def _without_quoted(text: str) -> str:
    return _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text)
