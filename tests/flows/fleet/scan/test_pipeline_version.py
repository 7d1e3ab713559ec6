"""The events of fixed logs may change only together with the scan's cache key.

To record them again: VIREM_RECORD=1 pytest tests/flows/fleet/scan/test_pipeline_version.py
"""

import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from flows.config.scan import ScanSettings
from flows.fleet.scan.configuration import PIPELINE_VERSION, ScanConfiguration
from flows.fleet.scan.scoring import LogScanner, ScanJob
from signals.logs.files import find_logs
from signals.logs.settings import LogSettings
from tests.signals.logs.drives import AXES, CRASH_S, create_log

SNAPSHOT = Path(__file__).with_name("pipeline_snapshot.json")
TOLERANCES = {"probabilities": 0.005, "metrics": 0.11, "input": 0.002}
"""Absolute. They allow for other processors, and for one step of a rounded metric."""


def write_fixed_logs(directory):
    time, log = pl.col("time"), create_log(crash_g=3, gps=True)
    logs = {
        "plain": log,
        "tilted-100-hz": create_log(100, crash_g=12, angles=(40, 15, -25), gps=True),
        "clipped": create_log(crash_g=9).with_columns(pl.col(AXES).clip(-2, 2)),
        "power-loss": create_log(crash_g=6).filter(time <= CRASH_S + 0.3),
        "stuck-axis": log.with_columns(accel_y=pl.when(time > 40).then(4.0).otherwise("accel_y")),
    }
    for name, table in logs.items():
        table.write_csv(directory / f"{name}.csv")


def describe_event(record):
    event = record.event
    levels, *others = event.probabilities
    metrics = event.metrics
    return {
        "labels": [
            *(event.trip, round(event.key.time_s, 2), record.event_list.name, event.guarantee),
            *(metrics.direction, metrics.flags, *(evidence.code for evidence in event.evidence)),
        ],
        "probabilities": np.round([*levels, *others], 4).tolist(),
        "metrics": [metrics.peak_g, metrics.delta_v_kmh, metrics.speed_kmh or 0],
        "input": np.abs(event.model_input).mean(axis=0, dtype=float).round(4).tolist(),
    }


def test_events_change_only_with_the_cache_key(tmp_path):
    write_fixed_logs(tmp_path)
    configuration = ScanConfiguration.load(ScanSettings(), LogSettings(), "cpu")
    jobs = [ScanJob(log) for log in find_logs([tmp_path], LogSettings())]
    results = LogScanner.from_configuration(configuration, min_score=0)(jobs)
    records = [record for result in results for record in result.records]
    events = [describe_event(record) for record in records if record.event.metrics.peak_g > 0.25]
    key = [PIPELINE_VERSION, configuration.model.checksum]
    if os.environ.get("VIREM_RECORD"):
        SNAPSHOT.write_text("[\n" + ",\n".join(map(json.dumps, [key, *events])) + "\n]\n")

    expected_key, *expected_events = json.loads(SNAPSHOT.read_text())
    assert key == expected_key, "The version or the starter has changed. Run with VIREM_RECORD=1."
    advice = "The events have changed. Increment PIPELINE_VERSION, and run with VIREM_RECORD=1."
    assert [e["labels"] for e in events] == [e["labels"] for e in expected_events], advice
    for event, expected in zip(events, expected_events, strict=True):
        for name, tolerance in TOLERANCES.items():
            assert event[name] == pytest.approx(expected[name], abs=tolerance), advice
