"""Structural scan of JSON: its depth, its keys and its item boundaries, without parsing it."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from signals.errors import InputError

MAX_DEPTH = 32
MAX_SPARSITY = 30
"""How many cells a table may have for each that is filled."""

_ALWAYS_ALLOWED_CELLS = 5_000_000
_QUOTE, _COMMA, _COLON, _OPEN, _CLOSE = b'",:{}'
_PADDING = 8


class JsonOutline(NamedTuple):
    """The structure of some JSON text."""

    key_count: int
    """Distinct keys."""
    is_sparse: bool
    """Whether its objects' keys differ so much that a table of them would be nearly all null."""
    unclosed: bytes
    """The brackets that are open after the last one that closes, outermost first."""
    end: int
    """The offset just past that last one."""

    def close_brackets(self, text: bytes) -> bytes:
        """Return `text` up to its last complete container, with the open brackets closed."""
        return text[: self.end] + self.unclosed[::-1].translate(bytes.maketrans(b"[{", b"]}"))


def compute_outline(text: bytes) -> JsonOutline:
    """Return the outline of `text`, and check its depth, which could overflow a parser's stack."""
    codes, offsets, is_outside = _find_structure(bytes(_PADDING) + text, _COLON, False)
    symbols = codes[offsets]

    # A key is identified by its length, and its first and last eight bytes.
    colons = np.flatnonzero(is_outside & (symbols == _COLON))
    key_ends = offsets[colons - 1]
    lengths = (key_ends - offsets[np.maximum(colons - 2, 0)]).astype(np.uint64)
    words = np.ndarray(len(codes) - 7, "<u8", codes, strides=(1,))
    keys = (words[key_ends - 8] >> (64 - 8 * np.minimum(lengths, 8))) + lengths
    if len(long := np.flatnonzero(lengths > 8)):
        keys[long] += 31 * words[key_ends[long] - lengths[long].astype(np.intp) + 1]

    brackets = np.flatnonzero(is_outside & (symbols > _COLON))
    is_open = symbols[brackets] | 32 == _OPEN
    depths = np.cumsum(2 * is_open.astype(np.int32) - 1)
    check_depth(depths.max(initial=0))
    count = len(is_open) - (0 if is_open.all() else int(is_open[::-1].argmin()))
    levels = range(1, depths[count - 1] + 1 if count else 0)
    unclosed = [brackets[np.flatnonzero((is_open & (depths == d))[:count])[-1]] for d in levels]
    end = int(offsets[brackets[count - 1]]) + 1 - _PADDING if count else 0
    end = len(text) if count < len(is_open) and not unclosed else end

    key_count = pl.Series(keys).n_unique()
    cell_count = key_count * np.count_nonzero(is_open)
    if is_too_sparse(cell_count, len(keys)):  # Only the keys at one depth share a table.
        key_depths = depths[np.searchsorted(brackets, colons) - 1].clip(0)
        distinct = pl.DataFrame({"depth": key_depths, "key": keys}).unique()["depth"].to_numpy()
        cell_count = np.bincount(depths[is_open].clip(0), minlength=MAX_DEPTH + 1)[distinct].sum()
    is_sparse = is_too_sparse(cell_count, len(keys))
    return JsonOutline(key_count, is_sparse, symbols[unclosed].tobytes(), end)


def find_item_boundaries(text: bytearray, start: int, block_size: int) -> tuple[list[int], bool]:
    """Find offsets between the items of one array or object, in memory bounded by `block_size`.

    Args:
        text: A whole document.
        start: The offset just past the container's opening bracket, or 0 for the top level.
        block_size: Bytes to scan at a time.

    Returns:
        Ascending offsets from `start` to the container's end, and whether it is closed. Two
        neighbours that are more than `block_size` apart enclose a single item.
    """
    boundaries, depth, is_in_string = [start], 0, False
    while start < len(text):
        end = start + block_size
        while text[end - 1 : end] == b"\\":  # An escape must stay in one block.
            end += 1
        codes, offsets, is_outside = _find_structure(text[start:end], _COMMA, is_in_string)
        is_in_string = not is_outside[-1] if len(offsets) else is_in_string
        offsets = offsets[is_outside & (codes[offsets] != _QUOTE)]
        folded = codes[offsets] | 32
        depths = depth + np.cumsum((folded == _OPEN).astype(np.int32) - (folded == _CLOSE))
        count = int((depths < 0).argmax()) if (depths < 0).any() else len(depths)
        item_ends = (start + 1 + offsets[:count][depths[:count] == 0]).tolist()
        boundaries += item_ends[:1] + item_ends[1:][-1:]
        if count < len(depths):
            return [*boundaries, start + int(offsets[count])], True
        start, depth = end, depths[-1] if len(depths) else depth
    return [*boundaries, len(text)], False


def is_too_sparse(cell_count: int, filled_count: int) -> bool:
    """Return whether a table of `cell_count` cells, `filled_count` not null, is over the limit."""
    return bool(cell_count > _ALWAYS_ALLOWED_CELLS + MAX_SPARSITY * filled_count)


def check_depth(depth: int) -> None:
    """Raise `InputError` if `depth` exceeds `MAX_DEPTH`."""
    if depth > MAX_DEPTH:
        raise InputError(f"JSON nesting depth {depth:,} exceeds the maximum of {MAX_DEPTH}.")


def _find_structure(
    text: bytes | bytearray, delimiter: int, is_in_string: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the bytes, the offsets of quotes, brackets and `delimiter`, and which are unquoted."""
    codes = np.frombuffer(re.sub(rb"\\.", b"__", text) if b"\\" in text else text, np.uint8)
    folded = codes | 32  # [ and ] become { and }
    is_symbol = (codes == _QUOTE) | (codes == delimiter) | (folded == _OPEN) | (folded == _CLOSE)
    offsets = np.flatnonzero(is_symbol)
    return codes, offsets, np.logical_xor.accumulate(codes[offsets] == _QUOTE) == is_in_string
