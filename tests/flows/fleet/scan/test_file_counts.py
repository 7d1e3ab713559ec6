"""Every file is scanned, skipped with a reason, or counted as holding no readings."""

import json
import shutil
import zipfile

import polars as pl

from tests.signals.logs.drives import create_log


def test_mixed_directory_is_fully_accounted_for(virem, tmp_path):
    logs, out = tmp_path / "logs", tmp_path / "out"
    logs.mkdir()
    create_log(crash_g=12).write_csv(logs / "LOG0001")
    create_log(crash_g=13).with_columns(accel_y=0).write_ndjson(logs / "van 2.jsonl")
    with zipfile.ZipFile(logs / "export.zip", "w") as archive:
        archive.writestr("monday/drive.csv", create_log(crash_g=14).write_csv())
    (logs / "cam.mp4").write_bytes(bytes(range(256)))
    (logs / "todo.txt").write_text("Ask about the second van.\n")
    (logs / "crashes.csv").write_text("trip,time,level\nLOG0001,70,L1\n")

    process = virem("scan", logs, "--threshold", 0, "--out", out)
    assert process.status == 0
    assert set(pl.read_csv(out / "detections.csv")["trip"]) == {"LOG0001", "drive", "van 2"}
    output = " ".join((process.out + process.err).split())
    assert "Logs read by this scan: 3." in output
    assert "table of events (1), text (1), video (1)" in output
    assert "van 2 has a dead y axis" in output
    assert "3 other files, not scanned" in (out / "report.html").read_text(encoding="utf-8")
    assert json.loads((out / "metrics.json").read_text())["other_files"] == 3

    # A copy of the results among the logs is not an error. A frozen logger's file is.
    shutil.copytree(out, logs / "old", ignore=shutil.ignore_patterns(".*"))
    create_log().with_columns(accel_x=0, accel_y=0, accel_z=1).write_csv(logs / "frozen.csv")
    process = virem("scan", logs, "--out", out)
    assert process.status == 3
    assert "Logs read by this scan: 0." in process.out
    ((file, reason),) = pl.read_csv(out / "skipped.csv").rows()
    assert file.endswith("frozen.csv")
    assert "sensor is frozen" in reason
