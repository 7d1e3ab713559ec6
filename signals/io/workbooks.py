"""Spreadsheet workbooks, as frames of text."""

import io
import re
import zipfile

import polars as pl

from signals.errors import InputError
from signals.io.header import check_width
from signals.io.streams import translate_file_errors

MAX_SPREADSHEET_BYTES = 256 << 20
MAX_SPREADSHEET_CELLS = 20_000_000
SPREADSHEET_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods")
WORKBOOK_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_worksheets(content: bytes) -> dict[str, pl.DataFrame]:
    """Return each worksheet of the workbook `content` as text cells, from its first row."""
    import fastexcel

    worksheets = {}
    with translate_file_errors(fastexcel.FastExcelError, RuntimeError):
        if zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                _check_workbook(archive)
        workbook = fastexcel.read_excel(content)
        for name in workbook.sheet_names:
            worksheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            check_width(worksheet.width)
            # A time of day comes with the date on which spreadsheets begin.
            worksheets[name] = worksheet.to_polars().select(
                pl.all().str.replace("^1899-12-3[01] ", "")
            )
    return worksheets


def check_workbook_size(size: int) -> None:
    """Raise `InputError` if `size` bytes exceed `MAX_SPREADSHEET_BYTES`."""
    if size > MAX_SPREADSHEET_BYTES:
        raise InputError(
            f"It unpacks to more than {MAX_SPREADSHEET_BYTES >> 20} MiB, the limit for a "
            "spreadsheet. Save it as CSV."
        )


def _check_workbook(archive: zipfile.ZipFile) -> None:
    check_workbook_size(sum(part.file_size for part in archive.infolist()))
    # A sheet is loaded as a full grid, however few of its cells are filled.
    for name in archive.namelist():
        with archive.open(name) as part:
            corner = re.search(rb'<dimension ref="\w+:(([A-Z]+)(\d+))"', part.read(4096))
        if corner:
            column_count = sum((c - 64) * 26**power for power, c in enumerate(reversed(corner[2])))
            if column_count * int(corner[3]) > MAX_SPREADSHEET_CELLS:
                raise InputError(
                    f"A sheet reaches to cell {corner[1].decode()}, past the limit of "
                    f"{MAX_SPREADSHEET_CELLS:,} cells."
                )
