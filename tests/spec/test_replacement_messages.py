"""A folder of generated data that was edited by hand, or made for another model."""

import pytest

import likespec

SPEC = {
    "likespec": 1,
    "nuisances": {"g": {"poisson": {"count": 10}}},
    "channels": {"c": {"kind": "counting", "data": 3, "signal": {"s": {"yield": "3 * g"}}}},
}


@pytest.mark.parametrize(
    ("count", "auxiliary", "message"),
    [
        (-1, "g,9", "'counts' cannot be -1, as it is in row 1"),
        (1, "g,-9", "the constraint term of 'g' cannot have observed -9"),
        (1, "g,9\nh,1", "the model has no constraint term for 'h'"),
    ],
)
def test_data_that_do_not_fit_the_model(tmp_path, count, auxiliary, message):
    (tmp_path / "data_c.csv").write_text(f"counts\n{count}\n")
    (tmp_path / "auxiliary.csv").write_text(f"nuisance,observed\n{auxiliary}\n")
    with pytest.raises(likespec.InputError) as caught:
        likespec.load(SPEC, data=tmp_path)
    assert [problem.message for problem in caught.value.problems] == [message]


def test_a_missing_folder(tmp_path):
    with pytest.raises(likespec.InputError, match="there is no such folder; 'likespec generate' writes one"):
        likespec.load(SPEC, data=tmp_path / "none")
