import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from flows.config.scan import ScanSettings
from flows.fleet.scan import scoring
from flows.fleet.scan.stage import scan_logs
from signals.logs.settings import LogSettings
from virem import VIREM
from virem.card import ModelCard

VEHICLE_BY_DIRECTORY = LogSettings(vehicle_pattern="{vehicle}/*.csv")


@dataclass
class ScanEnvironment:
    """A directory of noise-only logs with injected crashes, and the directory that scans write."""

    log_directory: Path
    output_directory: Path
    model_directory: Path

    def write_log(self, name, crashes=(), seconds=60, seed=0, start=0, **columns):
        """`crashes` maps a time to the g of a frontal pulse. A seed fixes the log's prefix."""
        accel = np.random.default_rng(seed).normal(0, 0.01, (round(seconds * 10), 3))
        for time_s, peak_g in dict(crashes).items():
            pulse = accel[round(time_s * 10) :][:3, 0]
            pulse -= peak_g * np.array([1, 0.3, -0.1])[: len(pulse)]
        table = pl.DataFrame(accel + np.array([0, 0, 1]), ["accel_x", "accel_y", "accel_z"])
        constants = {name: pl.lit(value) for name, value in columns.items()}
        table = table.with_columns(time=start + np.arange(len(accel)) / 10, **constants)
        path = self.log_directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(table.write_csv(float_precision=4))
        return path

    def build_arguments(self, trips=None, out=None, logs=VEHICLE_BY_DIRECTORY, **options):
        settings = ScanSettings(**{"model": self.model_directory, **options})
        return [trips or self.log_directory], out or self.output_directory, settings, logs

    def run_scan(self, settle_s=0, report=False, **options):
        return scan_logs(*self.build_arguments(**options), settle_s=settle_s, report=report)

    def read_rows(self, name="detections.csv"):
        with (self.output_directory / name).open(newline="", encoding="utf-8-sig") as file:
            return {row["trip"]: row for row in csv.DictReader(file)}

    def write_spreadsheet(self, verdicts, path=None, rows=None):
        """Copy detections.csv, or earlier `rows`, with the `verdicts` of some trips filled in."""
        rows = [
            row | {"verdict": verdicts.get(trip, row["verdict"])}
            for trip, row in (rows or self.read_rows()).items()
        ]
        path = path or self.output_directory.parent / "sheet.csv"
        pl.DataFrame(rows).write_csv(path)
        return path


def save_with_threshold(source, directory, threshold):
    model = VIREM.load(source)
    ModelCard(threshold=threshold, false_alarms=[[0.9, 0], [0.6, 5], [0.0, 1e6]]).attach(model)
    model.save(directory)
    return directory


@pytest.fixture(scope="session")
def scan_model(small_model, tmp_path_factory):
    return save_with_threshold(small_model, tmp_path_factory.mktemp("scan-model"), 0.5)


@pytest.fixture(scope="session")
def other_model(small_model, tmp_path_factory):
    return save_with_threshold(small_model, tmp_path_factory.mktemp("other-model"), 0.55)


@pytest.fixture
def scan_environment(tmp_path, scan_model):
    """Vans 1 and 2 crashed, on trips a and b. Van 3 did not."""
    environment = ScanEnvironment(tmp_path / "logs", tmp_path / "out", scan_model)
    environment.write_log("van1/a.csv", {20: 12}, seed=1)
    environment.write_log("van2/b.csv", {40: 7}, seed=2)
    environment.write_log("van3/c.csv", seed=3)
    return environment


@pytest.fixture
def log_accesses(monkeypatch):
    """The names of the logs that were `loaded`, and of those that were then `parsed`."""
    accesses = {"loaded": [], "parsed": []}
    load_contents, read_log = scoring.load_contents, scoring.read_log

    def record_loading(logs):
        accesses["loaded"] += [log.path.stem for log in logs]
        return load_contents(logs)

    def record_parsing(content, settings):
        accesses["parsed"].append(content.log.path.stem)
        return read_log(content, settings)

    monkeypatch.setattr(scoring, "load_contents", record_loading)
    monkeypatch.setattr(scoring, "read_log", record_parsing)
    return accesses
