"""Each case in messages/ is a bad spec, any other files that it needs, and the exact output."""

import re
from pathlib import Path

import pytest

from likespec.io.data.files import DataFiles
from likespec.problems import InputError, Problems
from likespec.spec.source.loading import open_documents


def read_cases():
    for topic in sorted((Path(__file__).parent / "messages").glob("*.txt")):
        _, *cases = re.split(r"^=== (.*)\n", topic.read_text(encoding="utf-8"), flags=re.MULTILINE)
        for title, body in zip(cases[::2], cases[1::2], strict=True):
            spec, *rest = re.split(r"^>>> (.*)\n", body, flags=re.MULTILINE)
            files = {"spec.yaml": spec, **dict(zip(rest[::2], rest[1::2], strict=True))}
            yield pytest.param(files, files.pop("output").strip(), id=f"{topic.stem}: {title}")


def output_for(spec):
    problems = Problems()
    with pytest.raises(InputError) as caught:
        documents = open_documents(spec, DataFiles(), problems)
        problems.raise_any()
        for index in range(len(documents.points or ())):
            documents.document(index)
    return str(caught.value)


@pytest.mark.parametrize(("files", "expected"), list(read_cases()))
def test_message(files, expected, write):
    for name, text in files.items():
        write(name, text)
    assert output_for("spec.yaml") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a: " + "[" * 60 + "]" * 60, "spec.yaml:1:53: the spec is nested too deeply: the limit is 50 levels"),
        ("#" * 9 * 2**20, "the file 'spec.yaml' is larger than the limit of 8 MiB"),
        ("likespec: 1\ntitle: é\x07\n", "spec.yaml:2:9: this control character is not allowed in a spec; delete it"),
        (
            f"likespec: 1\nsweep: {{a: {list(range(400))}, b: {list(range(400))}}}",
            "spec.yaml:2:8: this runs over 160,000 rows, more than the limit of 100,000",
        ),
        (
            f"likespec: 1\nsweep: {{a: [{'x' * 60_000}]}}\ntitle: $(a)$(a)",
            "spec.yaml:3:8: this text grows too long: the limit is 100,000 characters (at a = xxx",
        ),
        ('likespec: 1\ninclude: ["a\\0b"]', "spec.yaml:2:12: a path cannot contain a null character"),
    ],
    ids=["nesting", "size", "control character", "sweep points", "long text", "null character"],
)
def test_message_about_a_spec_that_is_too_awkward_to_write_out(text, expected, write):
    write("spec.yaml", text)
    assert output_for("spec.yaml").startswith(expected)


def test_nesting_that_would_overflow_a_recursive_reader_is_refused(write):
    write("spec.yaml", "a: " + "[" * 1_000_000)
    assert "the spec is nested too deeply" in output_for("spec.yaml")


def test_a_flood_of_mistakes_is_cut_short(write):
    write("spec.yaml", "likespec: 1\nparameters:\n" + "".join(f"  p{i}: true\n" for i in range(5000)))
    output = output_for("spec.yaml")
    assert "there are more mistakes, which are not shown" in output
    assert output.count("spec.yaml:") < 210


def test_a_long_chain_of_includes_is_refused(write):
    for level in range(30):
        write(f"{level}.yaml", f"likespec: 1\ninclude: [{level + 1}.yaml]")
    assert output_for("0.yaml").startswith("19.yaml:2:11: the includes are nested too deeply: the limit is 20 levels")


def test_mistakes_in_a_mapping_name_the_keys_that_lead_to_them():
    spec = {"likespec": 1, "parameters": {"mu": {"vaule": 1}}, "poi": {1}, "define": {"v": [1, float("nan")]}}
    assert sorted(output_for(spec).split("\n")) == [
        "<spec>: 'poi' must be a name, not a Python set (poi)",
        "<spec>: item 2 of 'v' must be a number or an expression, not NaN (define.v)",
        "<spec>: unknown key 'vaule' in 'mu' (parameters.mu.vaule); did you mean 'value'?",
    ]
    assert output_for({"define": {1: 2, "1": 3}}) == "<spec>: the key '1' is repeated (define.1)"
    spec["define"] = spec
    assert output_for(spec) == "<spec>: the spec is nested too deeply, or contains itself: the limit is 50 levels"
