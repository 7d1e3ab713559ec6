"""Byte streams: a file's content in blocks, decompressed from gzip, bzip2, xz or Zstandard."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from compression import bz2, gzip, lzma, zlib, zstd
from contextlib import contextmanager, suppress
from typing import IO, Any

from signals.errors import InputError

MAX_DECOMPRESSED_BYTES = 4 << 30
MAX_COMPRESSION_RATIO = 250
RATIO_EXEMPT_BYTES = 32 << 20
"""Content up to this size is exempt from `MAX_COMPRESSION_RATIO`."""
BLOCK_BYTES = 16 << 20

_DECOMPRESSORS: dict[re.Pattern[bytes], Callable[[IO[bytes]], Any]] = {
    re.compile(rb"\x1f\x8b"): gzip.open,
    re.compile(rb"BZh[1-9]"): bz2.open,
    re.compile(rb"\xfd7zXZ"): lzma.open,
    re.compile(rb"\(\xb5/\xfd|[P-_]\*M\x18"): zstd.open,  # a frame, or a skippable frame
}
_FILE_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)
_GZIP_TRAILER_BYTES = 8


def iter_byte_blocks(
    file: IO[bytes], size: int, on_truncation: Callable[[str], object] | None = None
) -> Iterator[bytes]:
    """Yield a file's decompressed content. Every block but the last has `BLOCK_BYTES`.

    Args:
        file: A seekable binary file, at its start.
        size: The size of `file` in bytes.
        on_truncation: If given, a truncated compressed file yields the content that is
            recoverable, and this is called with a message. By default it raises `InputError`.
    """
    check_size(size, size)
    with translate_file_errors():
        stream = _open_decompressed(file)
        if is_compressed := stream is not file:
            stream = _open_decompressed(file := _strip_padding(file, size))
        total_bytes = 0
        while True:
            if is_compressed:
                block, is_truncated = _read_until_truncation(stream, BLOCK_BYTES)
            else:
                block = file.read(min(BLOCK_BYTES, max(size - total_bytes, 0) + 1))
                is_truncated = False
            total_bytes += len(block)
            check_size(total_bytes, file.tell())
            # bzip2 and xz end without an error at a damaged stream that follows a complete one.
            if is_compressed and len(block) < BLOCK_BYTES and (is_truncated or file.read(1)):
                message = (
                    f"It is truncated: the compressed stream breaks off after {total_bytes:,} "
                    "bytes of content, and later readings are missing. Copy it again."
                )
                if on_truncation is None:
                    raise InputError(message)
                on_truncation(message)
            if block:
                yield block
            if len(block) < BLOCK_BYTES:
                return


def read_head(file: IO[bytes], count: int) -> bytes:
    """Return the first `count` bytes of the decompressed content, and rewind `file`."""
    with translate_file_errors():
        stream = _open_decompressed(file)
        head = file.read(count) if stream is file else _read_until_truncation(stream, count)[0]
        file.seek(0)
    return head


def check_size(decompressed_bytes: int, stored_bytes: int) -> None:
    if decompressed_bytes > MAX_DECOMPRESSED_BYTES:
        raise InputError(
            f"It holds more than {MAX_DECOMPRESSED_BYTES >> 30} GiB, the limit for one file: at "
            f"least {decompressed_bytes:,} bytes. Split it."
        )
    check_compression_ratio(decompressed_bytes, stored_bytes)


def check_compression_ratio(decompressed_bytes: int, stored_bytes: int) -> None:
    if decompressed_bytes > max(RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * stored_bytes):
        raise InputError(
            f"It decompresses to more than {MAX_COMPRESSION_RATIO} times its size, which is the "
            f"limit: {stored_bytes:,} bytes give {decompressed_bytes:,}."
        )


@contextmanager
def translate_file_errors(*extra_errors: type[BaseException]) -> Iterator[None]:
    """Convert I/O errors, decompression errors and `extra_errors` to `InputError`."""
    errors: tuple[type[BaseException], ...] = (*_FILE_ERRORS, *extra_errors)
    try:
        yield
    except InputError:
        raise
    except errors as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"It cannot be read: {cause[:200].rstrip('.')}.") from error


def _open_decompressed(file: IO[bytes]) -> Any:
    """Return a decompressing stream over `file`, or `file` itself if it is not compressed."""
    magic = file.read(5)
    file.seek(0)
    return next(
        (use(file) for pattern, use in _DECOMPRESSORS.items() if pattern.match(magic)), file
    )


def _strip_padding(file: IO[bytes], size: int) -> IO[bytes]:
    """Remove the unwritten blocks that a power failure leaves, which would decompress to noise."""
    file.seek(max(size - 16, 0))
    tail = file.read()
    file.seek(0)
    if tail not in (bytes(16), b"\xff" * 16):
        return file
    content = file.read().rstrip(tail[:1])
    # A complete gzip stream can end in zeros, which were stripped with the padding.
    with suppress(*_FILE_ERRORS), gzip.open(io.BytesIO(content + bytes(_GZIP_TRAILER_BYTES))) as gz:
        while gz.read(BLOCK_BYTES):
            check_size(gz.tell(), size)
        content += bytes(_GZIP_TRAILER_BYTES)
    return io.BytesIO(content)


def _read_until_truncation(stream: Any, count: int) -> tuple[bytes, bool]:
    """Read up to `count` bytes, and whether the stream ended early. `read` would discard them."""
    chunks = []
    try:
        while count and (chunk := stream.read1(min(count, 1 << 16))):
            chunks.append(chunk)
            count -= len(chunk)
    except EOFError:
        return b"".join(chunks), True
    return b"".join(chunks), False
