"""A component's systematics, packed into arrays. Workspaces have tens of thousands, so plain numbers go fast."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from likespec.arrays import Floats
from likespec.documents import BROKEN
from likespec.spec.binning import Axis, read_contents
from likespec.spec.constraints import NormalConstraint, UniformConstraint
from likespec.spec.items import AlreadyReported, Attempts, Item, counted, require
from likespec.spec.limits import LARGEST, check_magnitude
from likespec.spec.matrices import dimensions, read_matrix
from likespec.spec.parameters import entry_hint
from likespec.spec.scope import Scope, plain_numbers
from likespec.spec.sides import entry_names, read_sides, strength
from likespec.spec.types import Modifier, Norms, ResponseShifts, Shifts, Variations, VectorShifts
from likespec.spec.varied_sides import needs_steps

# The interpolations of each sort of variation; the first is the default.
_CODES = {
    "norm": ("code4", "code1", "combine"),
    "shape": ("code4p", "code0", "code2"),
    "response": ("code4p", "code0", "code2"),
}
_SIGNED = (NormalConstraint, UniformConstraint)  # the constraints of nuisances that may be negative
_NO_TEMPLATE = "let the nuisance enter the arguments of the component's shape, or give 'norm'"
_Packed = TypeVar("_Packed", bound=Variations)


class _Written(NamedTuple):
    nuisance: str
    up: Any
    down: Any
    interpolation: str
    has_strength: bool = False


def build_systematics(section: Item, template: Axis | None, response: Floats | None, scope: Scope) -> list[Modifier]:
    """`template` describes the entries of the component's template, if it has one."""
    if not section:
        return []
    with Attempts() as attempt:
        written = _sorted_out(section, scope, attempt)
        packed = [
            attempt(_packed, section, Norms, written["norm"], (), lambda item: _factor(item, scope)),
            attempt(_shifts, section, written["shape"], template, scope),
            attempt(_written_shifts, section, written["written shape"], template, scope),
            attempt(_response_shifts, section, written["response"], response, scope),
        ]
    return list(filter(None, packed))


def _sorted_out(section: Item, scope: Scope, attempt: Attempts) -> dict[str, list[_Written]]:
    written: dict[str, list[_Written]] = {sort: [] for sort in (*_CODES, "written shape")}
    for name, effect in section.value.items():
        meaning = scope.names.meaning(name)
        size, constraint = meaning if isinstance(meaning, tuple) else (None, None)
        if constraint not in _SIGNED:
            attempt(_refuse_nuisance, section[name], scope)
        elif size is not None:
            attempt(_check_vector, section[name], size)
        if not isinstance(effect, dict):
            written["norm"] += attempt(_percentage, section[name], name) or ()
            continue
        shared = effect.get("interpolation")
        is_used = shared is None
        for sort, sides in effect.items():
            if (codes := _CODES.get(sort)) is None:
                continue
            if not isinstance(sides, dict):
                written["norm"] += attempt(_percentage, section[name][sort], name) or ()
                is_used = is_used or shared == "code1"
                continue
            code = sides.get("interpolation") or (shared if shared in codes else codes[0])
            is_used = is_used or code == shared
            is_whole = size is None and "up" in sides and "down" in sides
            if sort == "norm" and not is_whole:
                written[sort] += attempt(_norms, section[name][sort], size, code, scope) or ()
            elif sort == "shape" and (not is_whole or sides.get("relative") or needs_steps(effect)):
                written["written shape"].append(_Written(name, None, None, code))
            else:
                written[sort].append(_Written(name, sides.get("up"), sides.get("down"), code, "strength" in sides))
        if not is_used:
            hint = f"'norm' takes {', '.join(_CODES['norm'])}; 'shape' and 'response' take {', '.join(_CODES['shape'])}"
            hint = "a percentage is always code1" if isinstance(effect.get("norm"), str) else hint
            attempt.fail(section[name]["interpolation"].mistake(f"'{shared}' applies to nothing here", hint))
    return written


def _refuse_nuisance(item: Item, scope: Scope) -> NoReturn:
    name, names = item.key, scope.names
    meaning = names.meanings.get(name)
    if names.is_broken(name) or item.value is BROKEN:
        raise AlreadyReported
    if not isinstance(meaning, tuple):
        hint = entry_hint(name, {other: p for other, p in names.parameters.items() if p.constraint})
        raise item.key_mistake(f"unknown nuisance '{name}'", hint or f"declare it: nuisances: {{{name}: normal}}")
    constraint = meaning[1]
    if constraint is type(None):
        hint = "declare it under 'nuisances', or multiply by it in 'scale'"
        raise item.key_mistake(f"'{name}' has no constraint term, so it cannot be a systematic", hint)
    hint = f"multiply by it with 'scale: {name}', or declare it as 'normal'"
    raise item.key_mistake(f"'{name}' is a positive factor, but a systematic needs a nuisance around 0", hint)


def _check_vector(item: Item, size: int) -> None:
    name = item.key
    if not item.is_mapping or isinstance(item["norm"].value, str) or item["response"]:
        hint = f"name one entry, such as {name}[0], or give a 'norm' or 'shape' whose sides have a row for each"
        raise item.key_mistake(f"'{name}' is a vector, but this systematic follows one nuisance", hint)
    for entry in filter(item.ancestor(1).value.__contains__, entry_names(name, size)):
        raise item.ancestor(1)[entry].key_mistake(f"'{entry}' already acts on this component, as a part of '{name}'")


def _norms(norm: Item, size: int | None, interpolation: str, scope: Scope) -> list[_Written]:
    """Of a vector, or with a side left out, which is then the inverse of the other."""
    name, sides = norm.ancestor(1).key, {}
    for item in filter(None, (norm["up"], norm["down"])):
        sides[item.key] = factors = np.atleast_1d(_factor(item, scope, size))
        if size is not None and len(factors) != size:
            message = (
                f"'{name}' has {counted(size, 'entry', 'entries')}, but this side has {counted(len(factors), 'factor')}"
            )
            raise item.mistake(message)
    up, down = (sides[side] if side in sides else 1 / factors for side in ("up", "down"))
    names = (name,) if size is None else entry_names(name, size)
    return [_Written(*row, interpolation) for row in zip(names, up.tolist(), down.tolist(), strict=True)]


def _percentage(item: Item, nuisance: str) -> list[_Written]:
    text = str(item.intact().value).strip()
    try:
        factor = 1 + float(text[:-1] if text.endswith("%") else "") / 100
    except ValueError:
        hint = "write a percentage, such as 10%, or {norm: {up: 1.1, down: 0.9}}"
        raise item.mistake(f"'{text[:40]}' does not say how large the systematic is", hint) from None
    if not 0 < factor < np.inf:
        raise item.mistake(f"a systematic must be finite and above -100%, but this one is {text}")
    check_magnitude(item, factor)
    return [_Written(nuisance, factor, 1 / factor, "code1")]


def _packed(
    section: Item, record: type[_Packed], written: list[_Written], shape: tuple[int, ...], read: Callable[[Item], Any]
) -> _Packed | None:
    if not written:
        return None
    nuisances, ups, downs, interpolations, _ = zip(*written, strict=True)
    sides = plain_numbers([ups, downs])
    is_plain = sides is not None and sides.shape[2:] == shape and (np.abs(sides) <= LARGEST).all()
    if sides is None or not is_plain or (record is Norms and (sides <= 0).any()):

        def value(name: str, side: str, raw: Any) -> Any:
            effect = section[name][record.kind]
            return read(effect[side]) if effect[side] else raw

        with Attempts() as attempt:
            values = [
                [attempt(value, name, side, raw) for name, raw in zip(nuisances, raws, strict=True)]
                for side, raws in (("up", ups), ("down", downs))
            ]
        sides = np.array(values)
    return record(nuisances=nuisances, up=sides[0], down=sides[1], interpolations=interpolations)


def _factor(item: Item, scope: Scope, size: int | None = None) -> Any:
    factor = (scope.number if size is None else scope.constants)(item, "a norm factor")
    nuisance, component = item.ancestor(2).key, item.ancestor(4).key
    rule = f"the '{item.key}' factor of '{nuisance}' on '{component}' must be above 0"
    require(item, factor, factor > 0, rule, "it multiplies the yield: 0.9 for 10% less")
    check_magnitude(item, factor)
    return factor


def _shifts(section: Item, written: list[_Written], template: Axis | None, scope: Scope) -> Variations | None:
    if template is None:
        _refuse(section, written, "shape", "a template", _NO_TEMPLATE)
        return None

    def read(item: Item) -> Floats:
        return read_contents(item, template, scope, f"the '{item.key}' template of '{item.ancestor(2).key}'").values

    plain_size = -1 if template.unmerged_edges else template.size or 0  # lists must be merged first
    shifts = _packed(section, Shifts, written, (plain_size,), read)
    if shifts is None or not any(variation.has_strength for variation in written):
        return shifts
    with Attempts() as attempt:
        strengths = [attempt(strength, section[name]["shape"], code, scope) for name, _, _, code, _ in written]
    return replace(shifts, strengths=np.array(strengths))


def _written_shifts(section: Item, written: list[_Written], template: Axis | None, scope: Scope) -> Modifier | None:
    """These need the template, so `with_whole_sides` finishes them."""
    if template is None or not written:
        _refuse(section, written, "shape", "a template", _NO_TEMPLATE)
        return None
    with Attempts() as attempt:
        vectors = {
            name: attempt(read_sides, section[name]["shape"], code, template, scope) for name, _, _, code, _ in written
        }
    return VectorShifts.of(vectors)


def _response_shifts(
    section: Item, written: list[_Written], response: Floats | None, scope: Scope
) -> Variations | None:
    if response is None:
        _refuse(section, written, "response", "a 'response'", None)
        return None

    def read(item: Item) -> Floats:
        matrix = read_matrix(item, scope, "a response")
        if matrix.shape != response.shape:
            raise item.mistake(f"this matrix has {dimensions(matrix)}, but the response has {dimensions(response)}")
        return matrix

    return _packed(section, ResponseShifts, written, response.shape, read)


def _refuse(section: Item, written: list[_Written], sort: str, needed: str, hint: str | None) -> None:
    with Attempts() as attempt:
        for variation in written:
            item = section[variation.nuisance][sort]
            attempt.fail(item.key_mistake(f"a '{sort}' systematic needs a component with {needed}", hint))
