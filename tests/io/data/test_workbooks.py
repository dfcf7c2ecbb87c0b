import datetime
import zipfile

import openpyxl
import pytest

from likespec.io.data import workbook
from likespec.io.data.files import DataFiles
from likespec.problems import InputError

pytestmark = pytest.mark.core


def saved(folder, rows):
    book = openpyxl.Workbook()
    book.active.sheet_state = "hidden"
    sheet = book.create_sheet("data")
    for row in rows:
        sheet.append(row)
    book.create_sheet("other").append(["x", "y"])
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


SAME_TABLE = {
    "plain": [["x", "y"], [1.234, 2e-7], [-3, 4000]],
    "titles and gaps": [
        ["Run 2; by eye"],
        ["Date", datetime.date(2020, 1, 2)],
        [],
        ["x", "y"],
        [1.234, 2e-7],
        [],
        [-3, 4000],
    ],
    "away from the corner": [[], [None, None, "x", "y"], [None, None, 1.234, 2e-7], [None, None, -3, 4000]],
    "title in the corner": [["Run 2"], [None, "x", "y"], [None, 1.234, 2e-7], [None, -3, 4000]],
    "numbers as text": [[" X", "y"], ["1.234", "2e-7"], [" -3 ", 4000]],
    "words": [["a; b", "x", "y"], ['c; "d",\ne', 1.234, 2e-7], ["f; g|h", -3, 4000]],
    "unused faults": [["x", "z", "y"], [1.234, "#N/A", 2e-7], [-3, None, 4000]],
}


@pytest.mark.parametrize("rows", SAME_TABLE.values(), ids=SAME_TABLE)
def test_ways_to_fill_a_sheet(tmp_path, rows):
    table = DataFiles().table(saved(tmp_path, rows))
    assert [table.numbers(name).tolist() for name in "xy"] == [[1.234, -3], [2e-7, 4000]]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ([5, "pending"], "'pending'"),
        ([5, None], "is empty"),
        (["#N/A", "#DIV/0!"], "'#DIV/0!'"),
        ([5, datetime.date(2020, 3, 1)], "'2020-03-01"),
        ([5, "1,234"], "ambiguous"),
        (["Total", 6], "a total"),
    ],
)
def test_faults_name_the_row_of_the_sheet(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"t.xlsx:6:1: .*{cause}"):
        DataFiles().table(saved(tmp_path, [[], ["x", "y"], [1, 2], [], [3, 4], row])).numbers("y")


def test_a_remark_beside_the_table(tmp_path):
    path = saved(tmp_path, [["x", "y"], [1, 2, None, "check"], [2, 3], [3, 7]])
    assert DataFiles().table(path).numbers("y").tolist() == [2, 3, 7]


def test_lists_and_matrices(tmp_path):
    assert DataFiles().array(saved(tmp_path, [[None, 1.5], [], [None, 2]])).tolist() == [1.5, 2]
    for rows in ([["Covariance"], [], [1.234, 2], [3, 4]], [[None, "a", "b"], ["a", 1.234, 2], ["b", 3, 4]]):
        assert DataFiles().matrix(saved(tmp_path, rows)).tolist() == [[1.234, 2], [3, 4]]


def test_damaged_and_oversized_workbooks(tmp_path, monkeypatch):
    path = saved(tmp_path, [["x"], *[[1]] * 2000])
    (tmp_path / "cut.xlsx").write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="cannot read the workbook"):
        DataFiles().table(tmp_path / "cut.xlsx")
    for limit, value, cause in (("MAX_CELLS", 1000, "cells"), ("MAX_UNPACKED_BYTES", 50_000, "when unpacked")):
        monkeypatch.setattr(workbook, limit, value)
        with pytest.raises(InputError, match=cause):
            DataFiles().table(path)


def with_saved_value(path, value, *, is_stale):
    """As other programs save the formula: XlsxWriter with 0 and a request to calculate, Excel with its value alone."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            filled = content.replace(b"<v />", b"<v/>").replace(b"<v></v>", b"<v/>").replace(b"<v/>", value)
            archive.writestr(name, filled if is_stale else filled.replace(b'fullCalcOnLoad="1"', b""))
    return path


@pytest.mark.parametrize(("value", "is_stale"), [(b"<v/>", True), (b"", False), (b"<v>0</v>", True)])
@pytest.mark.parametrize(("row", "cell"), [(["=A2+2", "=B2-2"], "A3"), ([3, "=B2-2"], "B3")])
def test_a_formula_that_was_never_calculated(tmp_path, row, cell, value, is_stale):
    path = with_saved_value(saved(tmp_path, [["x", "y"], [1, 2], row]), value, is_stale=is_stale)
    with pytest.raises(InputError, match=rf"t.xlsx: a formula has no saved value \(cell {cell}\)"):
        DataFiles().table(path)


def test_a_formula_with_its_value(tmp_path):
    path = with_saved_value(saved(tmp_path, [["x", "y"], [1, 2], [3, "=B2-2"]]), b"<v>0</v>", is_stale=False)
    assert DataFiles().table(path).numbers("y").tolist() == [2, 0]
