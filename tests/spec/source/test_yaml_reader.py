import contextlib
import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likespec.documents import bindings_of, key_place_of, place_of
from likespec.problems import InputError, Place, Problems
from likespec.spec.source.yaml_reader import read_yaml

pytestmark = pytest.mark.core

NOWHERE = Place("nowhere")


def read(text):
    problems = Problems()
    value, _ = read_yaml(text, "spec.yaml", problems)
    problems.raise_any()
    return value


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1e-3", 0.001),
        ("1.0e3", 1000.0),
        ("010", 10),
        ("+7", 7),
        (".5", 0.5),
        ("0x1F", 31),
        ("0o17", 15),
        ("-.inf", -math.inf),
        ("1" + "0" * 30, 1e30),
        ("TRUE", True),
        ("~", None),
        ("'12'", "12"),
        *[(text, text) for text in ("NO", "on", "yes", "1:30", "1_000", "2027-01-02", "2.5%", "inf", "nan")],
    ],
)
def test_scalars_follow_the_core_rules(written, value):
    found = read(f"a: {written}")["a"]
    assert (found, type(found)) == (value, type(value))


def test_keys_are_text_as_written():
    assert list(read("{010: a, 1e3: b, true: c, null: d}")) == ["010", "1e3", "true", "null"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_places_count_characters_and_start_inside_quotes(line_end):
    document = read(line_end.join(["é: 1", 'µ: {x: [5, "a + b"]}']))
    assert str(key_place_of(document["µ"], "x", NOWHERE)) == "spec.yaml:2:5"
    assert str(place_of(document["µ"], "x", NOWHERE)) == "spec.yaml:2:8"
    assert str(place_of(document["µ"]["x"], 1, NOWHERE)) == "spec.yaml:2:13"


def test_places_survive_pickling():
    document = pickle.loads(pickle.dumps(read("a: [1, 2]")))
    assert str(place_of(document["a"], 1, NOWHERE)) == "spec.yaml:1:8"


@pytest.mark.parametrize(("container", "key"), [({"a": 1}, "a"), ([1], 0), (np.ones(2), 1)])
def test_plain_containers_fall_back_to_the_default(container, key):
    assert place_of(container, key, NOWHERE) is key_place_of(container, key, NOWHERE) is NOWHERE
    assert bindings_of(container) == {}


def test_an_alias_is_an_equal_but_separate_object():
    document = read("a: &shared {x: [1, 2]}\nb: *shared")
    assert document["b"] == {"x": [1, 2]}
    assert document["b"] is not document["a"]


WORDS = st.text("ab :#'\"\\é", max_size=5)
SCALARS = st.none() | st.booleans() | st.integers(-(10**15), 10**15) | st.floats(-1e300, 1e300) | WORDS


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=10))
def test_json_is_read_as_json(value):
    assert read(json.dumps(value)) == value


@given(st.lists(st.sampled_from([*"a1:,-[]{}&*!|>'\"#%`?\t\n é\x85", ": ", "---", "<<", "&a ", "*a"]), max_size=20))
def test_any_text_is_read_or_refused(pieces):
    with contextlib.suppress(InputError):
        read("".join(pieces))
