"""The named objects of an HS3 file, and the analysis that is wanted."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from likespec.io.json_checks import fields, items, named, shown
from likespec.problems import Place, inside, mistake, placed, suggest

MAX_NESTING = 50

_SECTIONS = {
    "distribution": "distributions",
    "function": "functions",
    "data set": "data",
    "likelihood": "likelihoods",
    "domain": "domains",
    "parameter point": "parameter_points",
    "analysis": "analyses",
}
_UNTYPED_HINT = (
    "ROOT writes no type for a class that it cannot export, such as RooBreitWigner, RooVoigtian or a recursive "
    "fraction: rebuild it from a formula and export again"
)

Entry = dict[str, Any]


class Catalogue:
    def __init__(self, content: Entry, place: Place) -> None:
        self.place = place
        self._open: list[tuple[str, str]] = []
        self.objects: dict[str, dict[str, Entry]] = {}
        with placed(place) as problems:
            fields(content, "an HS3 file", ("metadata",), (*_SECTIONS.values(), "misc"))
            _check_version(content["metadata"])
            for noun, key in _SECTIONS.items():
                entries = items(content.get(key, []), f"'{key}'", may_be_empty=True)
                self.objects[noun] = dict(named(entries, noun, place, problems))
        self.follows_root = _follows_root(content)
        self.holds_shifts: bool | None = None  # rather than whole templates, once a histosys has shown which

    def find(self, noun: str, name: Any) -> Entry:
        if not isinstance(name, str) or name not in self.objects[noun]:
            raise mistake(None, f"the file has no {noun} {shown(name)}", suggest(str(name), self.objects[noun]))
        return self.objects[noun][name]

    @contextmanager
    def reading(self, noun: str, name: Any) -> Iterator[Entry]:
        """An object, at which the mistakes in the block are placed."""
        entry = self.find(noun, name)
        with placed(inside(self.place, f"{noun} '{name}'")):
            if (noun, name) in self._open:
                raise mistake(None, f"the {noun} '{name}' is defined in terms of itself")
            if len(self._open) >= MAX_NESTING:
                raise mistake(None, f"the objects are nested more deeply than the limit of {MAX_NESTING} levels")
            self._open.append((noun, name))
            try:
                yield entry
            finally:
                self._open.pop()

    def analysis_name(self, wanted: str | None) -> str:
        """ROOT writes an analysis for each data set, the Asimov one first, so the first is no safe default."""
        lacking = [f"no '{_SECTIONS[n]}'" for n in ("data set", "likelihood", "analysis") if not self.objects[n]]
        if not self.objects["analysis"]:
            hint = "in ROOT, import the data and a ModelConfig into the workspace before exporting it"
            raise mistake(self.place, f"the file does not say what to fit: it has {', '.join(lacking)}", hint)
        if wanted is not None:
            self.find("analysis", wanted)
            return wanted
        names = list(self.objects["analysis"])
        observed = [name for name in names if "asimov" not in name.lower()] or names
        if len(observed) > 1:
            hint = f"include it as {{file: ..., analysis: NAME}} with one of {', '.join(names[:12])}"
            raise mistake(self.place, "the file holds several analyses", hint)
        return observed[0]


def type_of(entry: Any, supported: Collection[str]) -> str:
    kind = entry.get("type") if isinstance(entry, dict) else None
    if not isinstance(kind, str):
        raise mistake(None, "this object has no 'type'", _UNTYPED_HINT)
    if kind not in supported:
        raise mistake(None, f"the type '{kind}' is not supported here", suggest(kind, supported))
    return kind


def arguments(entry: Entry, *required: str, optional: Collection[str] = ()) -> list[Any]:
    """The values of the required keys. A key that is not understood might change the meaning, so it is refused."""
    fields(entry, f"the {entry['type']}", ("type", *required), ("name", *optional))
    return [entry[key] for key in required]


def names_in(value: Any, what: str) -> list[str]:
    """A name or a list of them."""
    names = [value] if isinstance(value, str) else items(value, what, may_be_empty=True)
    if not all(isinstance(name, str) for name in names):
        raise mistake(None, f"{what} must hold names")
    return names


def factor_names(product: Entry) -> list[str]:
    return names_in(arguments(product, "factors", optional=("x",))[0], "'factors'")


def _check_version(metadata: Any) -> None:
    if not isinstance(metadata, dict) or "hs3_version" not in metadata:
        raise mistake(None, "'metadata' lacks 'hs3_version'")
    if str(version := metadata["hs3_version"]).split(".")[:2] in (["0", "0"], ["0", "1"]):
        hint = "drafts before 0.2 define some shapes differently: export it again with a newer ROOT"
        raise mistake(None, f"HS3 version {version} is not supported", hint)


def _follows_root(content: Entry) -> bool:
    """Whether the file was written by ROOT or for it."""
    packages, misc = content["metadata"].get("packages"), content.get("misc")
    writers = [p.get("name") for p in packages if isinstance(p, dict)] if isinstance(packages, list) else []
    return "ROOT" in writers or "likespec" in writers or (isinstance(misc, dict) and "ROOT_internal" in misc)
