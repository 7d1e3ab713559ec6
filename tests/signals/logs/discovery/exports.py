"""Archives and phone exports of the test drive."""

import io
import zipfile

import polars as pl

from tests.signals.logs.drives import create_log


def create_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def create_phyphox_export(crash_g=3.0):
    """Return the text of each file, by name."""
    log = create_log(crash_g=crash_g, gps=True).rename(
        {"time": "Time (s)", "speed": "Velocity (m/s)"}
    )
    axes = {f"Acceleration {axis} (m/s^2)": pl.col(f"accel_{axis}") * 9.80665 for axis in "xyz"}
    return {
        "Accelerometer.csv": log.select("Time (s)", **axes).write_csv(),
        "Linear Acceleration.csv": log.select("Time (s)", **axes).write_csv(),
        "Location.csv": log.select("Time (s)", "Velocity (m/s)").write_csv(),
        "meta/time.csv": "event,experiment time,system time\nSTART,0,1800000000\n",
    }
