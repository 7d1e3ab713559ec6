"""Names of the files that virem writes, so that discovery never takes one for a log."""

import re

OUTPUT_MARKER = ".virem-output"
"""A directory that contains this file was written by virem, and holds no logs."""

SCAN_FILES = ("ledger.sqlite", "record.sqlite", "detections.csv")
RESULT_FILES = (
    *("metrics.json", "history.json", "inputs.csv", "predictions.csv"),
    *("fleet.csv", "vehicles.csv", "manoeuvres.csv"),
    *("detections.csv", "near_crashes.csv", "sensor_faults.csv"),
)
RESULT_KEYS = re.compile(rb'[",](unreviewed|promoted|label_origin|fold|sustained_g|listed_for)[",]')
"""Each of `RESULT_FILES` has one of these among its keys or columns, and a log has none."""

OUTPUT_FILES = frozenset({*SCAN_FILES, *RESULT_FILES, "windows.h5"})
"""These may be copied elsewhere, and a log may have such a name too, so the content decides."""
