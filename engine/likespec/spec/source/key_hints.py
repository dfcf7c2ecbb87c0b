"""Where a key that is unknown in its mapping may have been meant to go, or what it is called here."""

from collections.abc import Collection, Mapping
from typing import Any

# What other programs, or everyday speech, call a key or a kind.
_OTHER_WORDS = {
    "kind": ("type",),
    "value": ("init", "initial", "inits", "start", "default", "guess"),
    "min": ("lower", "low", "minimum", "bounds", "limits", "range"),
    "max": ("upper", "high", "maximum"),
    "fixed": ("constant", "const", "frozen"),
    "range": ("min", "max", "bounds", "limits"),
    "normal": ("gauss", "gaus", "gaussian"),
    "lognormal": ("lnn",),
    "mean": ("mu", "loc", "center", "centre"),
    "sigma": ("std", "stddev", "width", "error", "errors", "uncertainty"),
    "data": ("observed", "observation", "observations", "obs"),
    "yield": ("rate", "events", "expected", "norm"),
    "template": ("data", "counts", "histogram"),
    "systematics": ("modifiers", "uncertainties", "nuisances"),
    "background": ("bkg",),
    "nuisances": ("systematics", "constraints"),
    "channels": ("regions",),
    "define": ("constants", "definitions"),
    "file": ("path",),
    "cl": ("confidence", "level", "confidence_level"),
    "up": ("hi", "high"),
    "down": ("lo", "low"),
    "uniform": ("flat",),
}
_ANYWHERE = frozenset({"label", "description", "unit", "for", "where"})


def by_another_word(word: str, valid: Collection[str]) -> str | None:
    """A hint for a word that is right but for its letter case, or that means the same as a valid one."""
    folded = word.casefold()
    meant = folded if folded in valid else next((key for key in valid if folded in _OTHER_WORDS.get(key, ())), None)
    return meant and f"did you mean '{meant}'?"


def at_another_level(key: str, valid: Mapping[str, Any], outer: Collection[str], owner: str) -> str | None:
    """A hint for a key that is valid one level further out, among the `outer` keys, or one further in."""
    if key in outer and key not in _ANYWHERE:
        return f"it belongs beside {owner}, not inside it: check the indentation or the braces"
    holders = [f"'{name}'" for name, rule in valid.items() if key in rule.get("properties", ())]
    return f"it belongs inside {' or '.join(holders)}" if 0 < len(holders) <= 3 else None
