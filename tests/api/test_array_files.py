"""Arrays of results, as Parquet."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from likespec import InputError
from likespec.api.array_files import check_arrays, write_arrays
from likespec.inference.fields import plain
from likespec.inference.points import PointResult
from likespec.inference.result import Failure, Result, result
from likespec.inference.swept import swept_result


@result
class Drawn(Result):
    kind = "drawn"


def drawn(*values):
    return Drawn(arrays={"x": np.array(values), "sign": np.where(np.array(values) > 0, "plus", "minus")})


def test_arrays_are_written_but_stay_out_of_the_json(tmp_path):
    results = {"a/b": drawn(1.5, -2.0), "none": Drawn(), "failed": Failure(kind="drawn", reason="no")}
    (path,) = write_arrays(results, tmp_path / "new", [])
    assert path == tmp_path / "new" / "a%2Fb.parquet"
    assert pq.read_table(path).to_pydict() == {"x": [1.5, -2.0], "sign": ["plus", "minus"]}
    assert plain(results["a/b"]) == {"kind": "drawn", "status": "ok", "notes": []}


def test_the_points_of_a_sweep_share_a_file(tmp_path):
    answers = [(1, "a", drawn(1.0, 2.0)), (2, "b", Failure(kind="drawn", reason="no")), (2.5, 7, drawn(3.0))]
    swept = swept_result("drawn", [PointResult({"m": m, "tag": tag}, answer) for m, tag, answer in answers])
    (path,) = write_arrays({"s": swept}, tmp_path, [])
    found = pq.read_table(path).to_pydict()
    assert (found["at.m"], found["at.tag"], found["x"]) == ([1, 1, 2.5], ["a", "a", "7"], [1, 2, 3])


def test_neither_an_input_nor_another_output_is_replaced(tmp_path):
    (source := tmp_path / "b.parquet").write_text("events")
    with pytest.raises(InputError, match="is an input"):
        write_arrays({"a": drawn(1.0), "b": drawn(1.0)}, tmp_path, [source])
    assert list(tmp_path.iterdir()) == [source]
    with pytest.raises(InputError, match="would replace"):
        check_arrays(tmp_path, ["a"], [], {(tmp_path / "a.parquet").resolve()})
