"""JSON parsing of text that is small enough to hold as objects, into a frame that may be nested.

polars parses what is regular. The standard library parses the rest, which is then normalized:
NaN, trailing commas, a lost end, and objects that use keys where a list would do.
"""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from signals.errors import InputError
from signals.io.header import MAX_COLUMNS
from signals.logs.parse.json_outline import (
    MAX_SPARSITY,
    check_depth,
    compute_outline,
    is_too_sparse,
)
from signals.logs.parse.source_table import check_row_count

_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*[\]}])')
_VALUE_START = re.compile(r"[^\s,]")
_MIN_KEYED_ROWS = 20
_MAX_DIRECT_KEYS = 100
"""With more keys, the text may hold rows keyed by their index, which polars takes for fields."""


def parse_document(text: bytes) -> tuple[pl.DataFrame, bool]:
    """Return the records of one or more values in UTF-8 `text`, and whether it lost its end."""
    outline = compute_outline(text)
    if outline.unclosed:
        text = outline.close_brackets(text)
    if outline.key_count < _MAX_DIRECT_KEYS and not outline.is_sparse:
        with suppress(pl.exceptions.PolarsError):
            if schema := _infer_flat_schema(text, outline.key_count):
                return pl.read_json(text, schema=schema), bool(outline.unclosed)
        with suppress(pl.exceptions.PolarsError):
            return pl.read_json(text, infer_schema_length=None), bool(outline.unclosed)
    values = decode_values(text[: outline.end + len(outline.unclosed) or None].decode())
    return create_frame(values[0] if len(values) == 1 else values), bool(outline.unclosed)


def decode_values(text: str) -> list[Any]:
    """Return the consecutive JSON values in `text`, with null for NaN, or raise `InputError`."""
    if re.search(r",\s*[\]}]", text):  # Loggers that print JSON put a comma after every value.
        text = _TRAILING_COMMA.sub(r"\1", text)
    values, offset = [], 0
    try:
        while start := _VALUE_START.search(text, offset):
            value, offset = _DECODER.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not valid JSON: {error}.") from error
    return values


def create_frame(value: Any) -> pl.DataFrame:
    """Return a frame with a row for each record of decoded `value`, or one for an object."""
    value = _normalize(value, 1)
    if isinstance(value, list) and not all(isinstance(item, dict) for item in value):
        rows = [item for item in value if isinstance(item, list)]
        value = {"": rows} if rows else [item for item in value if isinstance(item, dict)]
    text = json.dumps(value).encode()
    outline = compute_outline(text)
    _check_shape(outline.key_count, outline.is_sparse)
    return pl.read_json(text, infer_schema_length=None)


def concatenate_frames(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Return the rows of `frames` under the union of their columns, within the limits."""
    row_count = sum(map(len, frames))
    check_row_count(row_count)
    width = len({name for frame in frames for name in frame.columns})
    filled_count = sum(frame.width * len(frame) for frame in frames)
    _check_shape(width, is_too_sparse(width * row_count, filled_count))
    frames = [frame for frame in frames if frame.width]
    return pl.concat(frames, how="diagonal_relaxed", rechunk=False) if frames else pl.DataFrame()


def has_keyed_rows(members: dict[str, Any]) -> bool:
    """Return whether an object's `members` are rows, as pandas and Firebase write them."""
    return len(members) >= _MIN_KEYED_ROWS and (
        all(isinstance(row, dict) for row in members.values())
        or all(key[:1].isdigit() for key in members)
    )


def list_keyed_rows(members: dict[str, Any]) -> list[Any]:
    """Return keyed rows as a list. Each object among `members` gets its key as a possible time."""
    return [
        {"key time": key.strip()} | row if isinstance(row, dict) else row
        for key, row in members.items()
    ]


def _check_shape(key_count: int, is_sparse: bool) -> None:
    if key_count > MAX_COLUMNS:
        raise InputError(f"It has more than {MAX_COLUMNS:,} different keys, which is the limit.")
    if is_sparse:
        raise InputError(
            f"Its records fill under 1 in {MAX_SPARSITY} of the keys that they have between them, "
            "which is the limit."
        )


def _infer_flat_schema(text: bytes, key_count: int) -> dict[str, type[pl.DataType]] | None:
    """Return the types of a list's first record, if it is flat and has all of the text's keys.

    Inference over every record doubles the time, and over the first few it truncates 0.5 to 0.
    """
    with suppress(ValueError):
        record = json.loads(text[: text.find(b"}") + 1] + b"]")[0]
        is_complete = isinstance(record, dict) and len(record) == key_count
        if is_complete and not any(isinstance(value, list | dict) for value in record.values()):
            dtypes: dict[type, type[pl.DataType]] = {str: pl.String, bool: pl.Boolean}
            # Integers past a float's precision are identifiers, or nanoseconds.
            return {
                key: pl.Int64
                if type(v) is int and abs(v) > 2**53
                else dtypes.get(type(v), pl.Float64)
                for key, v in record.items()
            }
    return None


def _normalize(value: Any, depth: int) -> Any:
    check_depth(depth)
    if isinstance(value, list):
        return [_normalize(v, depth + 1) if isinstance(v, dict | list) else v for v in value]
    # A key that holds a number in one record and an object in the next must be two columns.
    members = {
        f"{key} " if isinstance(v, dict) else key: (
            _normalize(v, depth + 1) if isinstance(v, dict | list) else v
        )
        for key, v in value.items()
    }
    return list_keyed_rows(members) if has_keyed_rows(members) else members


def _parse_finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


_DECODER = json.JSONDecoder(parse_constant=lambda _: None, parse_float=_parse_finite)
