"""File classification: the kind of a file whose name or content shows that it is no log."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl
from polars.exceptions import PolarsError

from signals.errors import InputError
from signals.io.archives import open_file
from signals.io.header import SEPARATORS, LineBuffer
from signals.io.locations import FileInfo, ObjectPath
from signals.io.streams import read_head, translate_file_errors
from signals.io.text import decode_blocks, is_binary, iter_line_blocks
from signals.io.workbooks import SPREADSHEET_EXTENSIONS, WORKBOOK_MAGICS, read_worksheets
from signals.logs.columns.recognition import recognize_format
from signals.logs.discovery.output_files import OUTPUT_FILES, RESULT_FILES, RESULT_KEYS
from signals.logs.discovery.source import LogContent
from signals.logs.names import LOG_EXTENSION, strip_compression
from signals.logs.parse.containers import HDF5_MAGIC, PARQUET_MAGIC
from signals.logs.parse.delimited import find_text_header
from signals.logs.parse.json_text import is_json
from signals.logs.parse.source_table import is_number
from signals.logs.settings import LogFormat, LogSettings
from signals.trip import AXES

OUTPUT_KIND = "virem's own"

_HEAD_BYTES = 64 << 10
_SHORT_HEAD_BYTES = 2048
_MAX_TABLE_BYTES = 8 << 20
_EXTENSIONS_BY_KIND = {
    "video": "mp4 m4v mov avi mkv webm wmv mpg mpeg mts m2ts ts 3gp h264 lrv srt",
    "image": "jpg jpeg png gif bmp tif tiff webp heic svg ico thm",
    "audio": "mp3 m4a aac wav flac ogg caf amr",
    "document": "pdf doc docx odt rtf ppt pptx md rst tex html htm eml msg",
    "GPS track": "gpx kml kmz geojson",
    "settings or code": "toml yaml yml ini cfg conf py pyc r m ipynb js css sh bat ps1 exe dll "
    "lnk url lock md5 sha256 phyphox",
}
_KIND_BY_EXTENSION = {
    f".{extension}": kind
    for kind, extensions in _EXTENSIONS_BY_KIND.items()
    for extension in extensions.split()
}
_MAGIC_BY_KIND = {
    "video": rb"....ftyp|\x1aE\xdf\xa3|RIFF....AVI",
    "image": rb"\xff\xd8\xff|\x89PNG|GIF8",
    "audio": rb"ID3|RIFF....WAVE|OggS|fLaC",
    "document": rb"%PDF",
}
_OUTPUT_BINARY = re.compile(r"(record|ledger).*\.sqlite.*|.*\.safetensors")
_SYSTEM_FILES = ("thumbs.db", "ehthumbs.db", "icon\r")
_TABLE_EXTENSIONS = (
    *(".csv", ".tsv", ".tab", ".parquet", ".pq", ".jsonl", ".ndjson", ".vbo"),
    *(".gz", ".bz2", ".xz", ".zst"),
)
# These have a log's extension, but are so often something else that their content is checked.
_AMBIGUOUS_NAME = re.compile(
    r"(readme|licen[cs]e|changelog|notes)\b.*|(events|skipped)\.\w+|.*\.json|"
    + "|".join(map(re.escape, OUTPUT_FILES)),
    re.IGNORECASE,
)
_EVENT_KEY_COLUMN = re.compile(r"trip.*|(event)?id|file.*|vehicle.*")
_EVENT_LABEL_COLUMN = re.compile(r"level|(event|crash)?severity\d?|verdict|pcrash|reason")
_DATE_OR_TIME = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d+:\d\d(:\d\d([.,]\d+)?)?")
_JSON_AXIS_KEY = re.compile(r'(?i)"[^"]{0,40}(acc|x)[^"]{0,40}"\s*:\s*[\[{"]*\s*([-\d]|null|nan)')


def classify_listed_file(info: FileInfo, settings: LogSettings) -> str | None:
    """Return the kind of a file found in a directory, or None if it is to be read as a log.

    A usual log's name is trusted. An object is classified by its metadata alone, so that discovery
    fetches nothing. In both cases `classify_content` follows if reading fails.
    """
    path, name = info.path, info.path.name
    has_log_extension = LOG_EXTENSION.search(name)
    if has_log_extension and not _AMBIGUOUS_NAME.fullmatch(name):
        return None
    if isinstance(path, ObjectPath):
        return _classify_name(path) or (None if info.size or has_log_extension else "empty")
    with suppress(InputError), translate_file_errors(PolarsError), open_file(path) as file:
        return None if _is_mostly_numeric(path, file) else _classify(path, file, settings)
    return None


def classify_content(content: LogContent, settings: LogSettings) -> str | None:
    """Return the kind of a file that failed to parse, or None if it may hold readings."""
    with suppress(InputError), translate_file_errors(PolarsError), content.open() as file:
        return _classify(content.log.path, file, settings)
    return None


def is_independent_log(info: FileInfo, formats: Sequence[LogFormat], settings: LogSettings) -> bool:
    """Whether a file that is named like another sensor's table in an app's export is a log.

    It is if it has a log's header without the time column that all of the app's tables share.

    Args:
        formats: Those whose `ignore` patterns match the file or its directory.
    """
    path, name = info.path, strip_compression(info.path.name)
    has_exact_name = any(name in layout.ignore for layout in formats)
    if has_exact_name and isinstance(path, ObjectPath):
        return False
    with suppress(InputError), translate_file_errors(), open_file(path) as file:
        head = read_head(file, _HEAD_BYTES)
        if head.startswith((PARQUET_MAGIC, HDF5_MAGIC, *WORKBOOK_MAGICS)):
            return True
        text = _decode_head(head, settings)
        first_line = text[:_SHORT_HEAD_BYTES].partition(b"\n")[0].decode(errors="replace")
        if any(isinstance(f.time, str) and f.time in first_line for f in formats):
            return False
        # Without "acc" in it, a header's x, y and z may be any sensor's.
        if has_exact_name and b"acc" not in text.lower():
            return False
        return _has_log_header(Path("log.txt"), text, settings)
    return False


def _is_mostly_numeric(path: Path, file: IO[bytes]) -> bool:
    """A fast test on the first bytes, which spares most logs with unusual names a full one."""
    if _classify_name(path) or path.name in RESULT_FILES:
        return False
    head = read_head(file, _SHORT_HEAD_BYTES)
    digit_count = len(head) - len(head.translate(None, b"0123456789.-"))
    is_numeric = digit_count > max(200, len(head) / (5 if is_json(head) else 2))
    return is_numeric and not (is_binary(head) or _is_events_table(head))


def _classify(path: Path, file: IO[bytes], settings: LogSettings) -> str | None:
    head, extension = read_head(file, _HEAD_BYTES), path.suffix.lower()
    if head.startswith((PARQUET_MAGIC, HDF5_MAGIC, *WORKBOOK_MAGICS)):
        return _KIND_BY_EXTENSION.get(extension) or _classify_container(path, file)
    if not head.strip():
        return _classify_name(path) or (None if extension in _TABLE_EXTENSIONS else "empty")
    for kind, magic in _MAGIC_BY_KIND.items():
        if re.match(magic, head, re.DOTALL):
            return None if extension in _TABLE_EXTENSIONS else kind
    with suppress(InputError):
        if settings.encoding or not is_binary(head):
            return _classify_text(path, head, settings)
    return _classify_name(path)


def _classify_name(path: Path) -> str | None:
    name = path.name.lower()
    if name in _SYSTEM_FILES:
        return "hidden"
    if _OUTPUT_BINARY.fullmatch(name):
        return OUTPUT_KIND
    return _KIND_BY_EXTENSION.get(path.suffix.lower())


def _decode_head(head: bytes, settings: LogSettings) -> bytes:
    """Return the complete lines of `head` as UTF-8."""
    # A block that is not the last may end inside a character.
    blocks = decode_blocks([head] if len(head) < _HEAD_BYTES else [head, b""], settings.encoding)
    return next(iter_line_blocks([next(blocks, b"")], 4 * _HEAD_BYTES), b"")


def _classify_text(path: Path, head: bytes, settings: LogSettings) -> str | None:
    text = _decode_head(head, settings)
    if path.name in RESULT_FILES and RESULT_KEYS.search(text):
        return OUTPUT_KIND
    if not is_json(text) and _has_log_header(path, text, settings):
        return None
    if kind := _classify_name(path):
        return kind
    decoded = text.decode()
    if is_json(text):
        # A long table names its channels in values, and not in keys.
        names_axes = len(_JSON_AXIS_KEY.findall(decoded)) >= 3 or decoded.lower().count("accel") > 9
        has_axes = names_axes and _count_tokens(decoded)[1] >= 20
        is_log = has_axes or len(head) >= _HEAD_BYTES or _has_measurements(decoded)
        return None if is_log else "settings or code"
    if _is_events_table(text) or path.suffix.lower() in _TABLE_EXTENSIONS:
        return _classify_table(text)
    return None if _has_measurements(decoded) else "text"


def _has_log_header(path: Path, text: bytes, settings: LogSettings) -> bool:
    if text.lstrip().startswith(b"<"):  # SVG and other markup have x and y attributes.
        return False
    with suppress(InputError):
        recognize = partial(recognize_format, file_name=path.name, settings=settings)
        header = find_text_header(LineBuffer(text), text, recognize)
        roles = header.recognized.candidates.roles
        rows = (header.grid.get_row(header.data_index + offset) or [] for offset in range(20))
        axis_cells = (
            cell for row in rows for index, cell in enumerate(row) if roles.get(index) in AXES
        )
        is_table = path.suffix.lower() in _TABLE_EXTENSIONS and "x" in roles.values()
        return header.recognized.format.header and (is_table or any(map(is_number, axis_cells)))
    return False


def _classify_container(path: Path, file: IO[bytes]) -> str | None:
    content = file.read(_MAX_TABLE_BYTES)
    if content.startswith(HDF5_MAGIC):
        import h5py

        with h5py.File(file) as hdf5:
            return OUTPUT_KIND if str(hdf5.attrs.get("format")).startswith("virem") else None
    if len(content) == _MAX_TABLE_BYTES:
        return None
    if content.startswith(PARQUET_MAGIC):
        tables = [pl.read_parquet(content, n_rows=500).write_csv()]
    elif path.suffix.lower() in SPREADSHEET_EXTENSIONS:
        sheets = read_worksheets(content).values()
        tables = [
            sheet.head(500).write_csv(include_header=False) for sheet in sheets if sheet.width
        ]
    else:
        return _classify_name(path)
    if any(_has_measurements(table) and not _is_events_table(table.encode()) for table in tables):
        return None
    return next(filter(None, (_classify_table(table.encode()) for table in tables)), None)


def _classify_table(text: bytes) -> str | None:
    """Recognize an events table, or any other table whose cells are mostly not numbers."""
    if _is_events_table(text):
        return "table of events"
    lines = [line for line in text.decode().splitlines()[:200] if line.strip()]
    for separator in SEPARATORS:
        rows = [line.split(separator) for line in lines[1:]]
        if rows and all(len(row) > 1 for row in rows) and not _has_measurements(text.decode()):
            cells = [cell for row in rows for cell in row]
            return "other table" if sum(map(is_number, cells)) < len(cells) / 2 else None
    return None


def _is_events_table(text: bytes) -> bool:
    """Whether one of the first rows has a key column and a label column, and no acceleration."""
    for line in text.lower().splitlines()[:8]:
        if b"acc" not in line and re.search(rb"level|severity|verdict|reason|p_crash", line):
            names = re.split(r"[,;\t|]", re.sub(r"[^a-z\d,;\t|]", "", line.decode("latin-1")))
            has_key = any(map(_EVENT_KEY_COLUMN.fullmatch, names))
            if has_key and any(map(_EVENT_LABEL_COLUMN.fullmatch, names)):
                return not {"x", "ax"} & {*names}
    return False


def _has_measurements(text: str) -> bool:
    """Whether `text` has a series of numbers, which prose, code and lists of names do not."""
    token_count, number_count, real_count = _count_tokens(text)
    return real_count >= max(20, token_count / 10) or number_count >= max(20, token_count / 2)


def _count_tokens(text: str) -> tuple[int, int, int]:
    """Count all tokens, the numbers, and the numbers that have a sign or a fraction."""
    tokens = re.findall(r"[^\W\d]\w*|(?<![\w])-?\d+(?:\.\d+)?", _DATE_OR_TIME.sub(" ", text))
    numbers = [token for token in tokens if token[0] == "-" or token[0].isdigit()]
    return len(tokens), len(numbers), sum(not number.isdigit() for number in numbers)
