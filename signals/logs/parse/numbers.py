"""Type conversion: a column's cells as numbers, with codes for the words among them."""

import numpy as np
import polars as pl

from signals.errors import InputError
from signals.io.numerals import detect_decimal_mark, normalize_numbers
from signals.logs.parse.source_table import MAX_DAMAGED_SHARE, get_numeric_dtype
from signals.trip import AXES

OVERFLOW = 1e7
"""The code for a word that means a reading beyond the sensor's range, with that word's sign."""
UNSIGNED_OVERFLOW = 2e7
UNKNOWN_WORD = 3e7
"""The code for a word that may mean either an overflow or no reading."""

_OVERFLOW_WORD = (
    r"(?i)^[-+]?(ovf|ovfl|ovr|ovl|ovld|ofl|of|o\.?l\.?|oor|over.*|under(flow|.?range)|out.?of.?range"
    r"|range|sat|saturat.*|clip.*|max|min|hi|high|lo|low|[*#]{2,}|[<>]=? ?[-+]?[\d.]+ ?g?)$"
)
_NEGATIVE_WORD = r"(?i)^(-|<|under|min|lo)"
_POSITIVE_WORD = r"(?i)^(\+|>)"
_MISSING_WORD = r"(?i)^(\W*|[-+]?nan|n/?a|\(?null\)?|none|nil|missing|no ?value|#.*|.*\d.*)$"
_MIN_ROWS_PER_CHUNK = 5000


class UnparsedCellsError(InputError):
    """Too many cells have digits and are not numbers. They may all be in one trip of several.

    Args:
        message: The cause.
        rows: The indices of those cells.
        numbers: The whole column, null in those cells.
    """

    def __init__(self, message: str, rows: np.ndarray, numbers: pl.Series) -> None:
        super().__init__(message)
        self.rows, self.numbers = rows, numbers


def convert_to_numbers(
    cells: pl.Series, role: str, name: str, out: np.ndarray | None = None
) -> np.ndarray:
    """Return a column as (n,) floats, with NaN for an empty cell or a rare unparsable one.

    Args:
        cells: The column, of any type.
        role: Its role, which decides the precision and whether words are overflows.
        name: Its name, for messages.
        out: (n,) array to write into. Default: a new one.
    """
    if not cells.dtype.is_numeric():
        text = convert_to_text(cells, name).str.strip_chars()
        cells = parse_numbers(text)
        if role in AXES and cells.null_count() > text.null_count():
            cells = _encode_words(cells, text)
            check_parsed(text, cells, name, "a number")
    return copy_to_array(cells, role, out)


def parse_numbers(text: pl.Series) -> pl.Series:
    """Return `text` as Float64, null where a cell is not a number in any locale."""
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    unparsed = text.filter(numbers.is_null())
    if not unparsed.str.contains(r"^[^a-zA-Z:]*\d[^a-df-zA-DF-Z:]*$").any():
        return numbers
    # An event data recorder's report repeats each value in a second unit: -1.2 [-2].
    text = text.str.replace(r"(\d) *\[[-+\d., ]+\]$", "${1}")
    mark = detect_decimal_mark(text.gather_every(len(text) // 500 + 1), "")
    return normalize_numbers(text, mark).cast(pl.Float64, strict=False)


def copy_to_array(numbers: pl.Series, role: str, out: np.ndarray | None = None) -> np.ndarray:
    """Return `numbers` as a writable array with the precision of `role`, in `out` if given."""
    if out is None:
        dtype = np.float32 if get_numeric_dtype(role) is pl.Float32 else np.float64
        out = np.empty(len(numbers), dtype)
    if not numbers.dtype.is_float():
        numbers = numbers.cast(pl.Float64)
    has_large_chunks = 1 < numbers.n_chunks() < len(out) / _MIN_ROWS_PER_CHUNK
    chunks = numbers.get_chunks() if has_large_chunks else [numbers]
    with np.errstate(over="ignore"):
        return np.concatenate([chunk.to_numpy() for chunk in chunks], out=out, casting="same_kind")


def convert_to_text(cells: pl.Series, name: str) -> pl.Series:
    """Return `cells` as strings, or raise `InputError` that quotes the column's `name`."""
    try:
        return cells if cells.dtype == pl.String else cells.cast(pl.String)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"Its column {name!r} holds {cells.dtype}, not numbers or text."
        ) from error


def check_parsed(text: pl.Series, numbers: pl.Series, name: str, expected: str) -> None:
    """Raise `UnparsedCellsError` if many cells, such as 1,234 or 0.2 g, failed to parse.

    Args:
        text: The column as written. A cell without digits, such as n/a, is only empty.
        numbers: The column as parsed.
        name: The column's name.
        expected: What a cell should be, for the message.
    """
    if numbers.null_count() <= 2:
        return
    rows = numbers.is_null().arg_true()
    # A clock that has failed may read 0000-00-00 00:00:00.
    rows = rows.filter(text.gather(rows).str.contains("[1-9]"))
    if len(rows) > max(2, MAX_DAMAGED_SHARE * len(text)):
        message = f"In column {name!r}, {text[rows[0]][:40]!r} is not plainly {expected}."
        raise UnparsedCellsError(message, rows.to_numpy(), numbers)


def _encode_words(numbers: pl.Series, text: pl.Series) -> pl.Series:
    rows = (numbers.is_null() & text.is_not_null()).arg_true()
    word = pl.lit(text.gather(rows)).str
    is_overflow = word.contains(_OVERFLOW_WORD)
    codes = pl.select(
        pl.when(is_overflow & word.contains(_NEGATIVE_WORD))
        .then(-OVERFLOW)
        .when(is_overflow & word.contains(_POSITIVE_WORD))
        .then(OVERFLOW)
        .when(is_overflow)
        .then(UNSIGNED_OVERFLOW)
        .when(~word.contains(_MISSING_WORD))
        .then(UNKNOWN_WORD)
    )
    return numbers.scatter(rows, codes.to_series())
