import gzip
import os

import pytest
import xxhash

from signals.logs.discovery.source import LogContent
from signals.logs.files import find_logs, restore_log
from signals.logs.reading import read_log
from signals.logs.settings import LogSettings
from tests.signals.logs.discovery.exports import create_phyphox_export, create_zip
from tests.signals.logs.drives import assert_matches_motion, create_log, read_trip

SETTINGS = LogSettings()
EXPORT = create_phyphox_export()


def find_log(path):
    (log,) = find_logs([path], SETTINGS)
    return log


@pytest.mark.parametrize("companion", ["Location.csv", "meta/time.csv"])
@pytest.mark.parametrize("root", [".", "Accelerometer.csv"])
def test_companion_that_arrives_later_changes_the_version(save, tmp_path, companion, root):
    save(EXPORT["Accelerometer.csv"], "Accelerometer.csv")
    version = LogContent(find_log(tmp_path / root)).version
    assert find_log(tmp_path / root).has_signature(version.signature)
    for text in EXPORT[companion][:40], EXPORT[companion]:
        save(text, companion)
        content = LogContent(find_log(tmp_path / root))
        assert not content.log.has_signature(version.signature)
        assert not content.has_version(version)
        version = content.version


def test_touched_file_keeps_its_digest_and_rewritten_file_does_not(save):
    path = save(create_log())
    version, stat = LogContent(find_log(path)).version, path.stat()
    assert version.digest == xxhash.xxh3_128_hexdigest(path.read_bytes())
    os.utime(path, (0, 0))
    assert not find_log(path).has_signature(version.signature)
    assert LogContent(find_log(path)).has_version(version)

    path.write_text(path.read_text().replace("0.00392", "0.00393"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert not find_log(path).has_signature(version.signature)
    assert not LogContent(find_log(path)).has_version(version)


def test_streamed_file_has_the_same_digest(save, monkeypatch):
    log = find_log(save(create_log()))
    expected = LogContent(log).digest
    monkeypatch.setattr("signals.logs.discovery.source.BLOCK_BYTES", 100)
    content = LogContent(log)
    assert (content.data, content.digest) == (None, expected)
    assert_matches_motion(*read_log(content, SETTINGS))


def test_member_keeps_its_signature_when_its_archive_grows(save):
    path = save(create_zip({"a.csv": "1"}), "logs.zip")
    signature = LogContent(find_log(path)).version.signature
    save(create_zip({"a.csv": "1", "b.csv": "2"}), "logs.zip")
    assert find_logs([path], SETTINGS)[0].has_signature(signature)


def test_content_is_not_read_from_disk_again(save, tmp_path):
    paths = [save(text, name) for name, text in EXPORT.items()]
    content = LogContent(restore_log(paths[0], "ride", None, SETTINGS))
    for path in paths:
        path.unlink()
    (trip,) = read_log(content, SETTINGS)
    assert (trip.clock.style, round(trip.speed[0])) == ("date", 15)


def test_compressed_export_keeps_its_companions(save, tmp_path):
    for name, text in EXPORT.items():
        save(gzip.compress(text.encode()), f"{name}.gz")
    for path in tmp_path, tmp_path / "Accelerometer.csv.gz":
        assert round(read_trip(path).speed[0]) == 15
