import pytest

from likespec.spec.patterns import matching

NAMES = ["SR1", "SR2", "SR10", "CR", "v[0]", "v[1]", "v0", "a*", "ab"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("SR*", ["SR1", "SR2", "SR10"]),
        ("SR?", ["SR1", "SR2"]),
        ("sr*", []),
        ("SR", []),
        ("v[?]", ["v[0]", "v[1]"]),
        ("v[01]*", []),
        ("a*", ["a*"]),
    ],
)
def test_only_stars_and_question_marks_are_special_and_an_exact_name_wins(pattern, expected):
    assert matching(pattern, NAMES) == expected
