"""The first sheet of a workbook as comma-separated text, line for row, so that it is read as a text table is."""

import csv
import io
import zipfile
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from likespec.io.data.text import DAMAGED, MAX_UNPACKED_BYTES, check_size, too_large, unreadable
from likespec.problems import mistake

MAX_CELLS = 20_000_000


def sheet_text(path: Path) -> str:
    check_size(path, MAX_UNPACKED_BYTES)
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise too_large(path, MAX_UNPACKED_BYTES, unpacked=True)
                archive.testzip()  # the declared sizes can be false
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            first = next((i for i, sheet in enumerate(book.sheets_metadata) if (sheet.typ, sheet.visible) == shown), 0)
            sheet = book.get_sheet_by_index(first, load_merged_cells=False)
    except (CalamineError, *DAMAGED) as error:
        raise unreadable(path, error, "the workbook") from None
    if sheet.height * sheet.width > MAX_CELLS:
        raise mistake(None, f"the sheet '{sheet.name}' of '{path}' spans more than the limit of {MAX_CELLS:,} cells")
    text = io.StringIO()
    text.write("\n" * (sheet.start or (0, 0))[0])
    rows = (list(map(_as_text, row)) for row in sheet.to_python(preserve_errors=True))
    csv.writer(text, lineterminator="\n").writerows(row if any(row) else () for row in rows)
    return text.getvalue()


def _as_text(cell: object) -> str:
    if isinstance(cell, int | float):
        return repr(float(cell)).removesuffix(".0")
    return cell.value if isinstance(cell, CellError) else " ".join(str(cell).split())
