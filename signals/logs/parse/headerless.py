"""Headerless tables: "key: value" lines and then bare numbers, as in an ISO-MME channel file."""

import re

from signals.errors import InputError
from signals.io.header import MAX_HEADER_ROWS, CellGrid, LineBuffer
from signals.logs.columns.classification import classify_column
from signals.logs.columns.recognition import ColumnCandidates, RecognizedFormat
from signals.logs.parse.metadata import Entry, parse_metadata, split_title_lines
from signals.logs.parse.source_table import TableHeader
from signals.logs.settings import LogFormat
from signals.trip import AXES

_KEY_VALUE_LINE = re.compile(rb"[^,;\t\n:=]*[A-Za-z][^,;\n:=]*[:=]")
_NUMERIC_LINE = re.compile(rb"[ \t]*[-+]?[\d.][-+\d.eE,; \t]*\n?")
_ROLES_BY_WIDTH = {1: ("x",), 2: ("time", "x"), 3: AXES, 4: ("time", *AXES)}
_CHANNEL = LogFormat(signs=(1, -1, -1), mounting="exact", clips=True)
"""Crash tests follow SAE J211, with y to the right and z down."""
_TRIAXIAL = LogFormat(mounting="unknown")


def find_headerless_table(lines: LineBuffer) -> TableHeader | None:
    """Return the layout of `lines` if their metadata replaces a header, and otherwise None."""
    if not _KEY_VALUE_LINE.match(lines[0]):
        return None
    indices = range(1, MAX_HEADER_ROWS)
    data_index = next((i for i in indices if not lines[i] or _NUMERIC_LINE.fullmatch(lines[i])), 0)
    if not data_index or not lines[data_index]:
        return None
    first_row = lines[data_index].decode().strip()
    separator = next((s for s in "\t;, " if s in first_row), ",")
    grid = CellGrid.from_text(lines, separator)
    width = len(grid.get_row(data_index) or ())
    titles = [title for i in range(data_index) if (title := lines[i].decode().strip())]
    is_header = width > 1 and len(titles[-1].split(separator)) >= width and separator != " "
    if is_header or width not in _ROLES_BY_WIDTH or not _KEY_VALUE_LINE.match(titles[-1].encode()):
        return None

    entries = split_title_lines(titles)
    metadata = parse_metadata(entries)
    roles = _ROLES_BY_WIDTH[width]
    if not (metadata.rate_hz or ("time" in roles and metadata.unit)):
        return None
    name, log_format = "headerless", _TRIAXIAL
    if width < 3:
        if not metadata.unit:
            raise InputError("It holds one channel, and states no unit of acceleration for it.")
        name, log_format, roles = "iso-mme", _CHANNEL, (*roles[:-1], _find_axis(entries))
    candidates = ColumnCandidates(
        tuple(f"column {index + 1}" for index in range(width)),
        ({role: index for index, role in enumerate(roles) if role in AXES},),
        {"time": (0,)} if "time" in roles else {},
    )
    recognized = RecognizedFormat(name, log_format, candidates)
    return TableHeader(recognized, grid, width, data_index, data_index, metadata)


def _find_axis(entries: list[Entry]) -> str:
    """Return the channel's axis by its direction, ISO-MME code or name. The default is x."""
    values = {key.strip().lower(): value.strip() for key, value in entries}
    names = [values.get("direction", ""), values.get("channel code", "")[14:15]]
    names += [value for key, value in values.items() if re.search("name|axis|channel$", key)]
    classes = (classify_column(f"accel {name}") for name in names if name)
    return next((c.role for c in classes if c and c.role in AXES), "x")
