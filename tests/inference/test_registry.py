"""Every kind of inference has all its traits, and the check notices one that is missing."""

import copy
import dataclasses
import inspect
import pkgutil
import subprocess
import sys
import typing
from importlib import import_module

import pytest

from likespec.inference import kinds
from likespec.inference.registry import kind_named
from likespec.inference.result import Result
from likespec.report.tables import Table
from likespec.review.lock_tolerances import RULES
from likespec.spec.inferences import READERS
from likespec.spec.source.inference_schemas import KindSchema, kind_schemas
from likespec.stats.study import COMMON_OPTIONS

pytestmark = pytest.mark.core


def types_in(annotation):
    return [annotation, *(inner for part in typing.get_args(annotation) for inner in types_in(part))]


def record_in(schema):
    return schema if "properties" in schema else record_in(schema.get("items") or schema["additionalProperties"])


def gaps_in_fields(record, schema, is_locked=True):
    fields = {field.name: field for field in dataclasses.fields(record) if field.repr and field.name != "notes"}
    yield from (f"'{name}' is not in both the class and the schema" for name in fields.keys() ^ schema["properties"])
    if set(schema["required"]) != {name for name, field in fields.items() if field.default is not None}:
        yield "'required' is not the fields that are always there"
    for name in fields.keys() & schema["properties"]:
        rule, types = schema["properties"][name], types_in(fields[name].type)
        is_kept = is_locked and "lock" not in rule.get("x-omit", ())
        for inner in filter(dataclasses.is_dataclass, types):
            yield from gaps_in_fields(inner, record_in(rule), is_kept)
        if is_kept and float in types and rule.get("x-lock") not in RULES:
            yield f"'{name}' has no tolerance"


def gaps(name, schema, result):
    if schema.poi not in typing.get_args(typing.get_type_hints(KindSchema)["poi"]):
        yield "'poi' is not one of the choices"
    taken = inspect.signature(import_module(f"likespec.inference.kinds.{name}").run).parameters.keys()
    for option in (taken - {"study", "earlier"}) ^ (schema.options.keys() - COMMON_OPTIONS):
        yield f"'{option}' is not in both run() and the schema"
    yield from (f"'{key}' has no reader" for key, rule in schema.options.items() if rule.get("x-read") not in READERS)
    if not issubclass(result, Result) or result.kind != name:
        yield "the result is of another kind"
    yield from (f"'{trait}' is not stated" for trait in ("tables", "draw") if trait not in vars(result))
    yield from gaps_in_fields(result, schema.result)


def test_modules_and_schemas_come_in_pairs():
    assert [module.name for module in pkgutil.iter_modules(kinds.__path__)] == list(kind_schemas())


@pytest.mark.parametrize("name", kind_schemas())
def test_no_trait_is_missing(name):
    assert list(gaps(name, kind_schemas()[name], kind_named(name).result)) == []


@pytest.mark.parametrize(
    ("part", "keys", "gap"),
    [
        ("written_options", ["cl", "x-read"], "'cl' has no reader"),
        ("written_options", ["seed"], "'seed' is not in both run() and the schema"),
        ("written_result", ["observed", "x-lock"], "'observed' has no tolerance"),
        ("written_result", ["criterion"], "'criterion' is not in both the class and the schema"),
        (
            "written_result",
            ["derived", "additionalProperties", "properties", "expected", "x-lock"],
            "'expected' has no tolerance",
        ),
    ],
)
def test_a_gap_in_the_schema_is_noticed(part, keys, gap):
    written = copy.deepcopy(getattr(kind_schemas()["limit"], part))
    holder = written["properties"]
    for key in keys[:-1]:
        holder = holder[key]
    del holder[keys[-1]]
    schema = dataclasses.replace(kind_schemas()["limit"], **{part: written})
    assert list(gaps("limit", schema, kind_named("limit").result)) == [gap]


def test_a_kind_must_say_whether_it_has_figures(monkeypatch):
    result = kind_named("limit").result
    monkeypatch.delattr(result, "draw")
    assert list(gaps("limit", kind_schemas()["limit"], result)) == ["'draw' is not stated"]


def test_a_sweep_calls_only_the_rows_of_an_interval_pieces():
    class Listed(Result):
        def tables(self):
            return [Table(("value", "ratio"), [(1.0, 0.5)])]

    assert Listed().sweep_rows() == {"row 1": {"value": 1.0, "ratio": 0.5}}
    islands = kind_named("interval").result(
        method="asymptotic", poi="mu", cl=0.9, value=1.5, lower=-2.0, upper=2.0, pieces=[(-2.0, -1.0), (1.0, 2.0)]
    )
    assert islands.sweep_rows()["piece 2"] == {"from": 1.0, "to": 2.0}


def test_only_the_kinds_that_are_asked_for_are_imported():
    code = """
import sys, likespec
channel = {"kind": "counting", "data": 3, "signal": {"s": {"yield": "mu"}}}
likespec.load({"likespec": 1, "parameters": {"mu": 1}, "channels": {"c": channel}}).fit()
print(*(name for name in sys.modules if ".inference.kinds." in name))
"""
    run = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert run.stdout.split() == ["likespec.inference.kinds.fit"]
