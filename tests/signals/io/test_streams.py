import io
from compression import bz2, gzip, lzma, zstd
from functools import partial

import pytest

from signals.errors import InputError
from signals.io.streams import iter_byte_blocks
from signals.logs.files import find_logs
from signals.logs.reading import read_log
from signals.logs.settings import LogSettings
from tests.signals.logs.drives import create_log

TEXT = create_log(100).write_csv().encode()
COMPRESSORS = {
    "gz": partial(gzip.compress, compresslevel=1),
    "bz2": partial(bz2.compress, compresslevel=1),
    "xz": partial(lzma.compress, preset=0),
    "zst": zstd.compress,
}
COMPRESSED = {suffix: compress(TEXT) for suffix, compress in COMPRESSORS.items()}


def decompress(data):
    messages = []
    return b"".join(iter_byte_blocks(io.BytesIO(data), len(data), messages.append)), messages


@pytest.mark.parametrize("suffix", COMPRESSED)
def test_complete_stream_is_not_reported(suffix):
    data = COMPRESSED[suffix]
    assert decompress(data) == (TEXT, [])
    assert decompress(data + data) == (TEXT + TEXT, [])
    if suffix != "zst":  # A Zstandard frame can end in zeros, which cannot be told from padding.
        assert decompress(data + bytes(512)) == (TEXT, [])


@pytest.mark.parametrize("level", range(1, 10))
def test_every_bzip2_level_is_read(level):
    assert decompress(bz2.compress(TEXT[:999], level)) == (TEXT[:999], [])


@pytest.mark.parametrize("padding", [b"", bytes(999), b"\xff" * 999], ids=["none", "00", "ff"])
@pytest.mark.parametrize("suffix", COMPRESSED)
def test_truncated_stream_gives_a_prefix_and_is_reported(suffix, padding):
    data = COMPRESSED[suffix]
    for size in len(data) - 5, len(data) * 3 // 4:
        content, (message,) = decompress(data[:size] + padding)
        assert TEXT.startswith(content)
        assert len(content) > len(TEXT) / 3
        assert "truncated" in message
    with pytest.raises(InputError, match="truncated"):
        list(iter_byte_blocks(io.BytesIO(data[:size]), size))


@pytest.mark.parametrize("suffix", COMPRESSED)
def test_damaged_second_stream_is_never_dropped_silently(suffix):
    data = COMPRESSED[suffix]
    data += b"damaged" + data[7:]
    with pytest.raises(InputError):
        list(iter_byte_blocks(io.BytesIO(data), len(data)))


@pytest.mark.parametrize("suffix", COMPRESSED)
def test_truncated_log_gives_its_trip_and_then_an_error(tmp_path, suffix):
    data = COMPRESSED[suffix]
    (tmp_path / f"monday.csv.{suffix}").write_bytes(data[: len(data) * 9 // 10])
    (log,) = find_logs([tmp_path], LogSettings())
    trips = read_log(log, LogSettings())
    trip = next(trips)
    assert trip.name == "monday"
    assert 600 < len(trip.time) < 1200
    with pytest.raises(InputError, match="truncated"):
        next(trips)
