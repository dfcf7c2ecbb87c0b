"""The lock beside a spec: its results in short, and what they came from."""

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jsonschema_rs

from likespec.inference.fields import Keys, plain, pruned
from likespec.inference.provenance import holds_hidden_data, input_name
from likespec.inference.run import Run
from likespec.io.data.json_text import parse_json
from likespec.io.data.text import read_text
from likespec.problems import Place, Problems, mistake
from likespec.review.hidden_data import blind_parts, fitted_ends
from likespec.review.lock_tolerances import is_compared, tolerance
from likespec.spec.source.yaml_reader import read_yaml
from likespec.spec.types import ROLES, Spec

LOCK_VERSION = 1
Lock = dict[str, Any]

_PROSE = ("title", "description", "label")
_WIDTH = 120


def _mapping(values: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": values}


def _record(**fields: Any) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields)}


_TEXT, _ANY_MAPPING = {"type": "string"}, {"type": "object"}
_POINTS = {"type": "array", "items": _record(at=_ANY_MAPPING, kind=_TEXT, status=_TEXT)}
_FORM = _record(
    inputs=_mapping({"type": ["string", "null"]}),
    set=_ANY_MAPPING,
    blind={"type": "array", "items": _TEXT},
    versions=_mapping(_TEXT),
    seeds=_mapping({"type": "integer"}),
    options=_mapping(_ANY_MAPPING),
    results=_mapping({"allOf": [_record(kind=_TEXT, status=_TEXT), {"properties": {"points": _POINTS}}]}),
)
_FORM["properties"]["fit_ranges"] = _mapping({"type": "array"})  # only where a channel has them
_FORM["properties"]["blind_parts"] = _mapping(_TEXT)


def lock_path(spec: Spec) -> Path:
    return Path(f"{spec.file}.lock")


def model_digests(spec: Spec) -> dict[str, str]:
    """Of what the YAML files among the inputs say, whatever their comments, layout, prose, looks and inferences.

    The inferences of an earlier spec do count, since they decide what is taken from it.
    """
    digests, earlier = {}, {input_name(spec, other.path) for other in spec.reliance.specs}
    for path in spec.inputs:
        if path.suffix.lower() in (".yaml", ".yml") and not holds_hidden_data(spec, path):
            document, _ = read_yaml(read_text(path), str(path), Problems())
            is_earlier = input_name(spec, path) in earlier
            model = {key: part for key, part in document.items() if is_earlier or key != "inferences"}
            text = json.dumps(_without_looks(_meaning(model)), sort_keys=True)
            digests[input_name(spec, path)] = f"model:{hashlib.sha256(text.encode()).hexdigest()}"
    return digests


def _without_looks(model: dict[str, Any]) -> dict[str, Any]:
    """Elsewhere than in a component or a sample, `color` is a name like any other."""
    model.pop("plots", None)
    sections = (channel.get(role, {}) for channel in model.get("channels", {}).values() for role in ROLES)
    for section in (model.get("samples", {}), *sections):
        for entry in section.values():
            entry.pop("color", None)
    return model


def _meaning(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _meaning(item) for key, item in value.items() if not (key in _PROSE and isinstance(item, str))}
    if isinstance(value, list):
        return [_meaning(item) for item in value]
    if isinstance(value, str):
        return "".join(value.split())
    return int(value) if isinstance(value, float) and value.is_integer() else value


def hidden_by(spec: Spec) -> Lock:
    """The keys of a lock that say what is hidden."""
    return {
        "blind": [name for name, channel in spec.channels.items() if channel.hides_data],
        "fit_ranges": {name: ends for name, c in spec.channels.items() if not c.blind and (ends := fitted_ends(c))},
        "blind_parts": blind_parts(spec),
    }


def lock_of(spec: Spec, models: Mapping[str, str], results: Run) -> Lock:
    """`models` are the model_digests from before the run."""
    origin = plain(results.provenance)
    return {
        "likespec_lock": LOCK_VERSION,
        **origin,
        **{key: parts for key, parts in hidden_by(spec).items() if parts},
        "inputs": dict(sorted({**origin["inputs"], **models}.items())),
        "options": {name: _rounded_options(plain(spec.inferences[name].options)) for name in results},
        "results": {name: _summary(pruned(plain(result), "lock")) for name, result in results.items()},
    }


def _rounded_options(options: Any) -> Any:
    """An option may be an expression, whose last digits depend on the machine."""
    return json.loads(json.dumps(options), parse_float=lambda text: float(f"{float(text):.12g}"))


def _summary(result: dict[str, Any]) -> dict[str, Any]:
    short = {name: item for name, item in result.items() if item != []}
    if "points" in result:
        return {**short, "points": [_summary(point) for point in result["points"]]}
    return _rounded(short, (), short)


def _rounded(value: Any, keys: Keys, result: Mapping[str, Any]) -> Any:
    """To a tenth of the tolerance or finer, so that digits which differ between machines are rarely written."""
    if isinstance(value, dict):
        kept = ((key, item) for key, item in value.items() if not (keys and item is False))  # flags that are not set
        return {key: _rounded(item, (*keys, key), result) for key, item in kept}
    if isinstance(value, list):
        return [_rounded(item, (*keys, index), result) for index, item in enumerate(value)]
    if not isinstance(value, float):
        return value
    allowed = tolerance(result, keys, value) if is_compared(result, keys) else math.inf
    if not 0 < allowed < math.inf:
        return float(f"{value:.4g}") + 0.0
    return round(value, 1 - math.floor(math.log10(allowed))) + 0.0


def lock_text(lock: Lock) -> str:
    return _laid_out(lock, "", 0) + "\n"


def _laid_out(value: Any, indent: str, used: int) -> str:
    """JSON with each short entry on a line of its own, which keeps diffs small."""
    line = json.dumps(value, ensure_ascii=False, allow_nan=False)
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    is_flat = not any(isinstance(item, dict) for item in items)
    are_numbers = isinstance(value, list) and not any(isinstance(item, dict | str) for item in value)
    if not items or are_numbers or (is_flat and used + len(line) < _WIDTH):
        return line
    inner = indent + "  "
    if isinstance(value, list):
        lines, brackets = [inner + _laid_out(item, inner, len(inner)) for item in value], "[]"
    else:
        starts = [f"{inner}{json.dumps(key, ensure_ascii=False)}: " for key in value]
        lines = [start + _laid_out(item, inner, len(start)) for start, item in zip(starts, items, strict=True)]
        brackets = "{}"
    return f"{brackets[0]}\n" + ",\n".join(lines) + f"\n{indent}{brackets[1]}"


def read_lock(path: Path) -> Lock:
    place, hint, problems = Place(str(path)), "'likespec lock' writes a new one", Problems()
    if not path.exists():
        raise mistake(place, "there is no lock", "'likespec lock' writes one")
    with problems.collecting(place):
        lock = parse_json(read_text(path), str(path))
    for problem in problems.found:
        raise mistake(problem.place, f"the lock is damaged: {problem.message}", hint)
    version = lock.get("likespec_lock") if isinstance(lock, dict) else None
    if isinstance(version, int) and version > LOCK_VERSION:
        raise mistake(place, f"this lock is of format {version}, which is newer than this release", "upgrade likespec")
    if version != LOCK_VERSION:
        raise mistake(place, f"this is not a lock, which begins with '\"likespec_lock\": {LOCK_VERSION}'", hint)
    in_unicode = json.loads(json.dumps(lock, ensure_ascii=False).encode(errors="replace"))  # unlike some files' names
    for error in jsonschema_rs.iter_errors(_FORM, in_unicode):
        within = ".".join(map(str, error.instance_path))
        raise mistake(place, f"the lock is damaged{within and f' at {within}'}: {error.message[:200]}", hint)
    return lock
