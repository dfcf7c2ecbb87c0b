"""Where a spec has named entries, and which of its strings are not expressions."""

from collections.abc import Mapping

# Each key holds named entries, and its value says the same of the keys inside one such entry.
Layout = Mapping[str, "Layout"]

_COMPONENT: Layout = {"systematics": {}}
SPEC_LAYOUT: Layout = {
    "observables": {},
    "parameters": {},
    "nuisances": {},
    "define": {},
    "penalties": {},
    "channels": {"signal": _COMPONENT, "background": _COMPONENT},
    "samples": {},
    "systematics": {},
    "inferences": {},
}

LOOP_KEYS = ("for", "where")
NAME_KEYS = frozenset(
    {"poi", "pois", "channel", "channels", "between", "derived", "group", "components", "sample"}
)  # a name, or a list
FLAG_KEYS = frozenset({"fixed", "blind", "validation", "extended", "log", "overflow", "smooth", "symmetrise"})
TEXT_KEYS = frozenset(
    {"title", "description", "label", "unit", "group", "file", "name", "tree", "patchset", "patch", "phrase"}
    | {"color", "experiment", "status"}
)
