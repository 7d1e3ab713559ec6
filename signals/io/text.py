"""Text decoding: a file's content as blocks of whole UTF-8 lines."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from signals.errors import InputError

MAX_LINE_BYTES = 64 << 10

_CONTROL_CODES = bytes(set(range(32)) - set(b"\t\n\r"))
_UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def is_binary(head: bytes) -> bool:
    """Return whether a file's `head` has more control codes than damage to text would leave."""
    sample = head[:1024].rstrip(b"\0")
    control_count = len(sample) - len(sample.translate(None, _CONTROL_CODES))
    return control_count > 4 + len(sample) / 16 and not sample.startswith(_UTF16_BOMS)


def decode_blocks(blocks: Iterable[bytes], encoding: str | None = None) -> Iterator[bytes]:
    """Yield `blocks` as UTF-8.

    Args:
        blocks: A file's bytes. The first block that is not ASCII decides the encoding.
        encoding: The encoding, unless there is a byte-order mark. Default: UTF-8 or Windows-1252.
    """
    decoder = None
    for block, following in _pair_with_next(blocks):
        if following is None:
            block = block.rstrip(b"\xff")  # erased flash memory
        if not decoder and (encoding or not block.isascii()):
            encoding = _select_encoding(block + (following or b" ")[:3], encoding)
            decoder = codecs.getincrementaldecoder(encoding)()
        try:
            yield decoder.decode(block, following is None).encode() if decoder else block
        except UnicodeError:
            raise InputError(
                f"It is not text in {encoding}. If it is text, set encoding under [logs]."
            ) from None


def iter_line_blocks(
    blocks: Iterable[bytes], max_line_bytes: int = MAX_LINE_BYTES
) -> Iterator[bytes]:
    """Yield UTF-8 `blocks` split between lines, which end in a newline but for the file's last.

    A line of more than `max_line_bytes`, by default 64 KiB, raises `InputError`.
    """
    remainder = b""
    for block, following in _pair_with_next(blocks):
        # A logger that loses power leaves zeros where its last lines should be.
        block = _normalize_newlines(remainder + block).rstrip(b"\0")
        _check_line_lengths(block, max_line_bytes)
        end = len(block) if following is None else block.rfind(b"\n") + 1
        block, remainder = block[:end], block[end:]
        yield block


def _select_encoding(head: bytes, setting: str | None) -> str:
    """Return that of a byte-order mark, or else the setting, or else UTF-8 or cp1252."""
    if head.startswith(_UTF16_BOMS):
        return "utf-16"
    if head.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    if setting:
        return setting
    text, consumed = codecs.utf_8_decode(head, "ignore")
    return "utf-8" if len(text.encode()) == consumed else "cp1252"


def _pair_with_next(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes | None]]:
    return pairwise(chain(blocks, [None]))  # type: ignore[list-item]


def _normalize_newlines(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def _check_line_lengths(block: bytes, max_line_bytes: int) -> None:
    start = 0
    while len(block) - start > max_line_bytes:
        start = block.rfind(b"\n", start, start + max_line_bytes + 1) + 1
        if not start:
            raise InputError(f"It has a line over the limit of {max_line_bytes >> 10:,} KiB.")
