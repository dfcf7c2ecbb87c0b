"""The first sheet of a workbook as comma-separated text, line for row, so that it is read as a text table is."""

import csv
import io
import posixpath
import re
import zipfile
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from likespec.io.data.text import MAX_UNPACKED_BYTES, check_bytes, check_size, reading
from likespec.problems import Place, mistake

MAX_CELLS = 20_000_000

_PARTS = ("workbook.xml", "_rels/workbook.xml.rels")
_FORMULA = re.compile(rb"[<:]f[\s>]")


def sheet_text(path: Path) -> str:
    check_size(path, MAX_UNPACKED_BYTES)
    with reading(path, "the workbook", CalamineError, ElementTree.ParseError, KeyError), ExitStack() as files:
        archive = files.enter_context(zipfile.ZipFile(path)) if zipfile.is_zipfile(path) else None
        if archive:
            size = sum(member.file_size for member in archive.infolist())
            check_bytes(f"the file '{path}'", size, MAX_UNPACKED_BYTES, unpacked=True)
            archive.testzip()  # the declared sizes can be false
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            first = next((i for i, sheet in enumerate(book.sheets_metadata) if (sheet.typ, sheet.visible) == shown), 0)
            sheet = book.get_sheet_by_index(first, load_merged_cells=False)
        if archive and "xl/workbook.xml" in archive.namelist():
            _check_formulas(archive, first, path)
    if sheet.height * sheet.width > MAX_CELLS:
        raise mistake(None, f"the sheet '{sheet.name}' of '{path}' spans more than the limit of {MAX_CELLS:,} cells")
    text = io.StringIO()
    text.write("\n" * (sheet.start or (0, 0))[0])
    rows = (list(map(_as_text, row)) for row in sheet.to_python(preserve_errors=True))
    csv.writer(text, lineterminator="\n").writerows(row if any(row) else () for row in rows)
    return text.getvalue()


def _check_formulas(archive: zipfile.ZipFile, sheet: int, path: Path) -> None:
    """Libraries save a formula with no value, or with 0 and a request to calculate it. calamine tells of neither."""
    book, links = (ElementTree.fromstring(archive.read(f"xl/{name}")) for name in _PARTS)
    link = book.findall(".//{*}sheet")[sheet]
    targets = {entry.get("Id"): entry.get("Target", "") for entry in links}
    target = next(targets[value] for key, value in link.items() if key.endswith("}id"))
    content = archive.read(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/"))
    is_stale = any(entry.get("fullCalcOnLoad") in ("1", "true") for entry in book)
    for _, element in ElementTree.iterparse(io.BytesIO(content)) if _FORMULA.search(content) else ():
        if element.find("{*}f") is not None:
            value = element.findtext("{*}v")
            if (is_stale and value == "0") or not (value or element.get("t") in ("str", "inlineStr")):
                hint = "open the workbook in a spreadsheet program, recalculate it and save it"
                raise mistake(Place(str(path), within=f"cell {element.get('r')}"), "a formula has no saved value", hint)
        elif element.tag.endswith("}row"):
            element.clear()


def _as_text(cell: object) -> str:
    if isinstance(cell, int | float):
        return repr(float(cell)).removesuffix(".0")
    return cell.value if isinstance(cell, CellError) else " ".join(str(cell).split())
