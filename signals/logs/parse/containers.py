"""Container dispatch: a file's first bytes say what holds its tables, whatever its name."""

import io
import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from signals.errors import InputError
from signals.io.archives import get_file_info, list_members, open_file
from signals.io.header import CellGrid, check_width
from signals.io.streams import BLOCK_BYTES, iter_byte_blocks, translate_file_errors
from signals.io.text import decode_blocks, is_binary
from signals.io.workbooks import (
    SPREADSHEET_EXTENSIONS,
    WORKBOOK_MAGICS,
    check_workbook_size,
    read_worksheets,
)
from signals.logs.columns.recognition import Recognizer
from signals.logs.parse.delimited import read_delimited
from signals.logs.parse.hdf5 import open_hdf5_tables
from signals.logs.parse.json_text import is_json, read_json
from signals.logs.parse.metadata import parse_metadata
from signals.logs.parse.nested import flatten_tables
from signals.logs.parse.source_table import (
    Block,
    SourceTable,
    TableReader,
    check_row_count,
    create_frame_reader,
    find_table_header,
    select_by_index,
)

PARQUET_MAGIC = b"PAR1"
HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"

_MATLAB_HEADER_BYTES = 512
_BLOCK_ROWS = 500_000
_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_UNSUPPORTED = (".7z", ".rar", ".tar", ".tar.zst", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")

Content = bytes | pl.DataFrame | None
"""What a log holds, if that is in memory."""


@contextmanager
def open_tables(
    path: Path, content: Content, encoding: str | None, on_truncation: Callable[[str], object]
) -> Iterator[dict[str, TableReader]]:
    """Yield a reader for each table in a file, by name. A file's only table has the name "".

    Args:
        path: The file, which is opened only if `content` is None.
        content: Its bytes, or a frame.
        encoding: The encoding of text, or None for UTF-8, UTF-16 or Windows-1252.
        on_truncation: Called with the cause if a compressed stream lost its end.
    """
    if isinstance(content, pl.DataFrame):
        yield _open_frame(content)
        return
    if path.name.lower().endswith(_UNSUPPORTED):
        raise InputError("It is an archive of a kind other than zip. Unpack it first.")
    with ExitStack() as stack:
        with translate_file_errors():
            size = get_file_info(path).size if content is None else len(content)
            file = stack.enter_context(open_file(path) if content is None else io.BytesIO(content))
            head = file.read(_MATLAB_HEADER_BYTES + len(HDF5_MAGIC))
            file.seek(0)
        if head.startswith(HDF5_MAGIC) or head.startswith(HDF5_MAGIC, _MATLAB_HEADER_BYTES):
            yield stack.enter_context(open_hdf5_tables(_make_seekable(file)))
        elif head.startswith(PARQUET_MAGIC):
            with translate_file_errors(*_POLARS_ERRORS):
                source = content or (path if size > BLOCK_BYTES and path.is_file() else file.read())
                tables = _open_parquet(source)
            yield tables
        elif head.startswith(WORKBOOK_MAGICS):
            yield _open_workbook(path, file, size)
        else:
            yield _open_text(iter_byte_blocks(file, size, on_truncation), encoding)


def _make_seekable(file: IO[bytes]) -> IO[bytes]:
    """Buffer a member of an archive, which would be decompressed again for each backward seek."""
    with translate_file_errors():
        return file if isinstance(file, io.BufferedReader | io.BytesIO) else io.BytesIO(file.read())


def _open_text(raw_blocks: Iterator[bytes], encoding: str | None) -> dict[str, TableReader]:
    first = next(raw_blocks, b"")
    if not encoding and is_binary(first):
        raise InputError(
            "It is not Parquet, HDF5, a spreadsheet, or text in a usual encoding. Export it as "
            "CSV, or under [logs] set its encoding, or name it in ignore."
        )
    decoded = decode_blocks(itertools.chain([first], raw_blocks), encoding)
    blocks = itertools.chain([first := next(decoded)], decoded)
    if not is_json(first):
        return {"": partial(read_delimited, blocks)}
    del first
    with translate_file_errors(*_POLARS_ERRORS):
        return _open_frame(*read_json(blocks))


def _open_frame(frame: pl.DataFrame, damaged_count: int = 0) -> dict[str, TableReader]:
    check_row_count(len(frame))
    with translate_file_errors(*_POLARS_ERRORS):
        return {
            name: create_frame_reader(flat, int(damaged_count), parse_metadata(entries))
            for name, (flat, entries) in flatten_tables(frame).items()
        }


def _open_parquet(source: Path | bytes) -> dict[str, TableReader]:
    query = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    schema = query.collect_schema()
    check_width(len(schema))

    def count_rows() -> int:
        check_row_count(row_count := query.select(pl.len()).collect().item())
        return row_count

    if any(dtype.is_nested() for dtype in schema.values()):
        return _open_frame(query.head(count_rows()).collect())

    def read_table(recognize: Recognizer) -> SourceTable:
        recognized = recognize(schema.names())
        indices = list(recognized.candidates.roles)
        selected = query if len(indices) == len(schema) else query.select(pl.nth(indices))

        def read_block(start: int) -> pl.DataFrame:
            with translate_file_errors(*_POLARS_ERRORS):
                frame = selected.slice(start, _BLOCK_ROWS).collect()
            frame.columns = [str(index) for index in indices]
            return frame

        def iter_blocks() -> Iterator[Block]:
            # Counting the rows takes half as long as reading an hour of them.
            with translate_file_errors(*_POLARS_ERRORS):
                row_count = count_rows() if len(first := read_block(0)) == _BLOCK_ROWS else 0
            yield first, 0
            for start in range(_BLOCK_ROWS, row_count, _BLOCK_ROWS):
                yield read_block(start), 0

        return SourceTable(recognized, iter_blocks())

    return {"": read_table}


def _open_workbook(path: Path, file: IO[bytes], size: int) -> dict[str, TableReader]:
    def read_worksheet(cells: pl.DataFrame, recognize: Recognizer) -> SourceTable:
        header = find_table_header([CellGrid.from_worksheet(cells)], recognize)
        block = select_by_index(cells.slice(header.data_index), header.recognized), 0
        return SourceTable(header.recognized, iter([block]), header.metadata)

    if path.suffix.lower() == ".zip":
        list_members(path)  # It is here because it could not be listed, and this raises the cause.
    if path.suffix.lower() not in (*SPREADSHEET_EXTENSIONS, ".csv", ".txt"):
        raise InputError("It is an archive. Unpack it, or let its name end in .zip.")
    check_workbook_size(size)
    with translate_file_errors():
        worksheets = read_worksheets(file.read())
    return {name: partial(read_worksheet, cells) for name, cells in worksheets.items()}
