"""Strict JSON: no repeated keys, no NaN, bounded nesting, and every fault with its line."""

import json
import re
from typing import Any, NoReturn

import numpy as np

from likespec.documents import collector_paused
from likespec.problems import InputError, Place, mistake

MAX_JSON_DEPTH = 100

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEP_IN_DEPTH = np.zeros(256, dtype=np.int8)
_STEP_IN_DEPTH[list(b"[{")], _STEP_IN_DEPTH[list(b"]}")] = 1, -1
_BLOCK = 2**20
_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*:)?|[\[\]{}]|NaN|-?Infinity')


class _NotStrictError(ValueError):
    """The fast parser met a fault but cannot tell where."""


@collector_paused()
def parse_json(text: str, file: str) -> Any:
    try:
        if _too_deep(text):
            raise _NotStrictError
        return json.loads(text, object_pairs_hook=_unique_keys, parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        cut_short = "the file ends too early" if error.pos >= len(text.rstrip()) else None
        raise mistake(Place.at_offset(file, text, error.pos), f"invalid JSON: {error.msg.lower()}", cut_short) from None
    except (_NotStrictError, RecursionError):
        raise _locate_fault(text, file) from None
    except ValueError:
        raise mistake(Place(file), "invalid JSON: a number has too many digits") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) != len(pairs):
        raise _NotStrictError
    return mapping


def _refuse_constant(_: str) -> NoReturn:
    raise _NotStrictError


def _too_deep(text: str) -> bool:
    if "\\" in text:
        text = text.replace("\\\\", "").replace('\\"', "")
    depth, quotes = 0, 0
    for start in range(0, len(text), _BLOCK):
        marks = np.frombuffer(text[start : start + _BLOCK].encode().translate(None, _NOT_STRUCTURE), dtype=np.uint8)
        if marks.size:
            quotes_so_far = quotes + np.cumsum(marks == ord('"'))
            depths = depth + np.cumsum(_STEP_IN_DEPTH[marks] * (quotes_so_far & 1 == 0))
            if depths.max() > MAX_JSON_DEPTH:
                return True
            depth, quotes = depths[-1], quotes_so_far[-1]
    return False


def _locate_fault(text: str, file: str) -> InputError:
    keys_by_level: list[set[str]] = [set()]
    for token in _TOKEN.finditer(text):
        message = None
        if token["colon"]:
            key = _key(token["string"])
            if key in keys_by_level[-1]:
                message = f"the key '{key}' is repeated"
            keys_by_level[-1].add(key)
        elif token[0] in ("[", "{"):
            keys_by_level.append(set())
            if len(keys_by_level) > MAX_JSON_DEPTH + 1:
                message = f"the nesting is deeper than the limit of {MAX_JSON_DEPTH} levels"
        elif token[0] in ("]", "}"):
            keys_by_level = keys_by_level[:-1] or [set()]
        elif not token["string"]:
            message = f"{token[0]} is not a finite number"
        if message:
            return mistake(Place.at_offset(file, text, token.start()), message)
    return mistake(Place(file), "invalid JSON")


def _key(quoted: str) -> str:
    try:
        return json.loads(quoted) if "\\" in quoted else quoted[1:-1]
    except ValueError:
        return quoted
