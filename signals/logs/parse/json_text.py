"""JSON and JSON Lines files, parsed in chunks so that memory stays near the size of the table.

A parser's objects take up to 36 times the size of their text. So a large array or object is split
between its items, each chunk becomes columns, and an item that is itself large is split in turn.
"""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from signals.errors import InputError
from signals.io.header import MAX_COLUMNS, check_width
from signals.io.text import iter_line_blocks
from signals.logs.parse.json_outline import check_depth, compute_outline, find_item_boundaries
from signals.logs.parse.json_values import (
    concatenate_frames,
    create_frame,
    decode_values,
    has_keyed_rows,
    list_keyed_rows,
    parse_document,
)
from signals.logs.parse.source_table import MAX_DAMAGED_SHARE, Block, check_row_count

MAX_DOCUMENT_BYTES = 256 << 20
"""JSON Lines has the limits of any text."""
MAX_RECORD_BYTES = 8 << 20
CHUNK_BYTES = 512 << 10

_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]]|\[[-+\d.eE ]+,[-+\d.eE, ]+\],?[\r\n])')
_NEXT_RECORD = re.compile(rb"\s*[\[{]")
_COMMENTS = re.compile(rb"(\s*(//|#|```)[^\r\n]*+){0,20}")
_CONTAINER_START = re.compile(rb'[\s,]*(?:("(?:[^"\\]|\\.)*+")\s*:\s*)?[\[{]')
_SEPARATORS = b", \t\r\n\0"


def is_json(head: bytes) -> bool:
    """Return whether the UTF-8 `head` of a file begins like JSON."""
    return bool(_START.match(head, _skip_comments(head)))


def read_json(blocks: Iterator[bytes]) -> Block:
    """Return the records in UTF-8 `blocks`, and the count of damaged ones."""
    first = next(blocks)
    blocks = itertools.chain([first := first[_skip_comments(first) :]], blocks)
    is_lines = _is_json_lines(first)
    del first
    if is_lines:
        return _read_lines(blocks)
    text = bytearray()
    for block in blocks:
        text += block
        if len(text) > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"It is over {MAX_DOCUMENT_BYTES >> 20} MiB, the limit for a JSON document. Split "
                "it, or save it as JSON Lines."
            )
    del block
    if len(text) <= 2 * CHUNK_BYTES:
        return parse_document(bytes(text).rstrip(b"\0"))
    return _ChunkedParser(text).parse_top_level()


class _ChunkedParser:
    """Parses a large document recursively, never more than two chunks of it at a time."""

    def __init__(self, text: bytearray) -> None:
        self.text = text
        self.is_truncated = False

    def parse_top_level(self) -> Block:
        frames = []
        for item in self._iter_items(0, 0):
            if isinstance(item, bytes):
                if re.search(rb"[\[{]", item):
                    frames.append(parse_document(item)[0])
                continue
            is_records = isinstance(item.dtype, pl.List) and item.dtype.inner == pl.Struct
            value = item.explode() if is_records else item
            frames.append(value.struct.unnest() if value.dtype == pl.Struct else value.to_frame(""))
        return concatenate_frames(frames), self.is_truncated

    def _iter_items(self, start: int, depth: int) -> Iterator[bytes | pl.Series]:
        """Yield the text of each chunk of small items, and each large item as a one-row series."""
        check_depth(depth)
        boundaries, is_closed = find_item_boundaries(self.text, start, CHUNK_BYTES)
        if is_closed and not depth:
            raise InputError(f"It is not valid JSON: byte {boundaries[-1]:,} closes nothing.")
        self.is_truncated |= bool(depth) and not is_closed
        for index, end in enumerate(boundaries[1:], 1):
            is_tail = not is_closed and index == len(boundaries) - 1
            following = index + 1 < len(boundaries) - (not is_closed)
            if following and boundaries[index + 1] - start <= CHUNK_BYTES:
                continue
            is_large = end - start > 2 * CHUNK_BYTES
            if is_large and (match := _CONTAINER_START.match(self.text, start, end)):
                is_array = match[0].endswith(b"[")
                parse = self._parse_array if is_array else self._parse_object
                key = decode_values(match[1].decode())[0] if match[1] else ""
                yield parse(match.end(), depth + 1).alias(key)
            elif chunk := bytes(self.text[start:end]).strip(_SEPARATORS):
                # The item that was cut off keeps only its complete inner values.
                self.is_truncated |= is_tail and bool(re.search(rb"[\[{]", chunk))
                if not is_tail or re.search(rb"[\]}]", chunk):
                    yield compute_outline(chunk).close_brackets(chunk) if is_tail else chunk
            start = end

    def _parse_array(self, start: int, depth: int) -> pl.Series:
        parts = []
        for item in self._iter_items(start, depth):
            if isinstance(item, pl.Series):
                parts.append(item)
            elif item.startswith(b"{"):
                parts.append(_to_struct(parse_document(b"[%b]" % item)[0]))
            else:
                items = parse_document(b'{"items":[%b]}' % item)[0].to_series().explode()
                parts.append(_shrink_integers(items))
        return _concatenate_items(parts)

    def _parse_object(self, start: int, depth: int) -> pl.Series:
        members: list[pl.Series] = []
        is_keyed = None
        for item in self._iter_items(start, depth):
            if isinstance(item, pl.Series):
                members.append(item)
                is_keyed = bool(is_keyed)
                continue
            if is_keyed is not False:
                compute_outline(item)  # It checks the depth.
                (decoded,) = decode_values(f"{{{item.decode()}}}")
                is_keyed = is_keyed or has_keyed_rows(decoded)
            if is_keyed:
                members.append(create_frame({"": list_keyed_rows(decoded)}).to_series().explode())
            else:
                frame, _ = parse_document(b"{%b}" % item)
                members += frame.get_columns() if len(frame) == 1 else [_to_struct(frame).implode()]
                check_width(len(members))
        if is_keyed:
            return _concatenate_items(members)
        return _to_struct(pl.DataFrame({member.name: member for member in members}))


def _concatenate_items(parts: list[pl.Series]) -> pl.Series:
    parts = [part for part in parts if part.dtype != pl.Null]
    if parts and all(part.dtype == pl.Struct for part in parts):
        items = _to_struct(concatenate_frames([part.struct.unnest() for part in parts]))
    else:
        items = concatenate_frames([part.to_frame("") for part in parts or [pl.Series()]])[""]
    return items.implode()


def _shrink_integers(rows: pl.Series) -> pl.Series:
    """Halve rows of integers if they fit, since their text can be a third of their size."""
    with suppress(pl.exceptions.InvalidOperationError):
        return rows.cast(pl.List(pl.Int32)) if rows.dtype == pl.List(pl.Int64) else rows
    return rows


def _to_struct(frame: pl.DataFrame) -> pl.Series:
    return frame.to_struct() if frame.width else pl.Series([None])


def _skip_comments(head: bytes) -> int:
    return comments.end() if (comments := _COMMENTS.match(head)) else 0


def _is_json_lines(head: bytes) -> bool:
    """Return whether the first line is a whole value, and another follows it."""
    end = head.find(b"\n", len(head[:999]) - len(head[:999].lstrip()), MAX_RECORD_BYTES)
    line = head[: max(end, 0)].rstrip(b"\r\t ,")
    if not (line.endswith((b"}", b"]")) and _NEXT_RECORD.match(head, end)):
        return False
    return not compute_outline(line).unclosed


def _read_lines(blocks: Iterator[bytes]) -> Block:
    frames: list[pl.DataFrame] = []
    line_count = damaged_count = row_count = 0
    step = 2 * CHUNK_BYTES
    chunks = (block[i : i + step] for block in blocks for i in range(0, len(block), step))
    for chunk in filter(bytes.strip, iter_line_blocks(chunks, MAX_RECORD_BYTES)):
        frame, chunk_damaged_count = _parse_regular_lines(chunk) or _parse_damaged_lines(chunk)
        frames.append(frame)
        row_count, line_count = row_count + len(frame), line_count + chunk.count(b"\n")
        damaged_count += chunk_damaged_count
        check_row_count(row_count)
        if damaged_count > max(2, MAX_DAMAGED_SHARE * line_count):
            raise InputError(f"Of {line_count:,} lines, {damaged_count:,} are not JSON records.")
    return concatenate_frames(frames), damaged_count


def _parse_regular_lines(chunk: bytes) -> Block | None:
    with suppress(InputError, pl.exceptions.PolarsError):
        outline = compute_outline(chunk)
        if outline.key_count > MAX_COLUMNS or outline.is_sparse or chunk.lstrip()[:1] != b"{":
            return None
        # polars takes the keys from the first rows, and silently drops any that come later.
        if outline.key_count == compute_outline(chunk[: chunk.find(b"\n") + 1]).key_count:
            with suppress(pl.exceptions.PolarsError):
                return pl.read_ndjson(chunk), 0
        return pl.read_ndjson(chunk, infer_schema_length=None), 0
    return None


def _parse_damaged_lines(chunk: bytes) -> Block:
    records, damaged_count = [], 0
    for line in filter(None, (line.strip(" \t\0,") for line in chunk.decode().split("\n"))):
        values = []
        with suppress(InputError):
            values = [value for value in decode_values(line) if isinstance(value, dict | list)]
        records += values
        damaged_count += not values
    return create_frame(records), damaged_count
