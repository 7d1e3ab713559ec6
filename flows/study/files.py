"""Write a study's output files: the report, metrics, predictions and list of inputs."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from flows.runtime.spreadsheets import write_csv
from flows.study.evaluation import Evaluation
from reports.core.document import Document
from reports.core.render import write_report
from reports.core.tables import extract_columns, find_named_tables, format_latex
from signals.io.atomic import write_atomically
from signals.levels import get_level_names
from signals.store import LabelColumns, Store, Trips, Windows
from virem.detection.lists import EventList
from virem.evaluation.comparison import METHODS, Trial

_CLASS_NAMES = {
    EventList.NONE: "normal",
    EventList.NEAR_CRASHES: "near-crash",
    EventList.SENSOR_FAULTS: "sensor-fault",
    EventList.CRASHES: "crash",
}


def write_metrics(metrics: Mapping[str, object], directory: Path) -> None:
    with write_atomically(directory / "metrics.json") as temporary_path:
        temporary_path.write_text(json.dumps(metrics, indent=1, allow_nan=False), encoding="utf-8")


def write_document(document: Document, directory: Path) -> None:
    """Write the report, its figures, and each named table as `tables/NAME.csv` and `.tex`."""
    write_report(document, directory)
    for table in find_named_tables(document):
        path = directory / "tables" / table.name
        frame = pl.DataFrame(extract_columns(table), strict=False)
        if document.stamp:
            frame = frame.with_columns(Note=pl.lit(document.stamp))
        write_csv(frame, path.with_suffix(".csv"))
        with write_atomically(path.with_suffix(".tex")) as temporary_path:
            latex = format_latex(table, document.stamp)
            temporary_path.write_text(latex, encoding="utf-8", errors="replace")


def write_predictions(evaluation: Evaluation, directory: Path) -> None:
    """Write predictions.csv: a row for each tested window, then one for each missed event."""
    tested, names = evaluation.tested, np.array(get_level_names(evaluation.levels))
    classes = np.array([_CLASS_NAMES[value] for value in evaluation.lists.tolist()])
    scored = _build_label_frame(tested.windows).with_columns(
        *_build_probability_columns(evaluation.at_least),
        p_near_crash=evaluation.p_near_crash,
        weight=tested.windows.weight,
        alarm=evaluation.alarm,
        level=_to_string_series(np.where(evaluation.alarm, names[evaluation.grade - 1], classes)),
        refit=evaluation.scored_by > 0,
    )
    _write_prediction_rows(
        tested,
        scored,
        _build_label_frame(tested.missed).with_columns(weight=1, alarm=False),
        directory,
    )


def write_method_predictions(tested: Store, trials: Mapping[str, Trial], directory: Path) -> None:
    """Write a comparison's predictions.csv, with each method's probabilities on clean windows."""
    scored = _build_label_frame(tested.windows).with_columns(weight=tested.windows.weight)
    for name, trial in trials.items():
        columns = _build_probability_columns(trial.at_least["clean"], prefix=f"{name}.")
        scored = scored.with_columns(columns if METHODS[name].grades else columns[:1])
    _write_prediction_rows(
        tested, scored, _build_label_frame(tested.missed).with_columns(weight=1), directory
    )


def write_inputs(trips: Trips, directory: Path) -> None:
    """Write inputs.csv: each trip's vehicle, file, fold, hours and fingerprint."""
    texts = {"trip": trips.name, "vehicle": trips.vehicle, "file": trips.file}
    inputs = pl.DataFrame(
        {name: _to_string_series(column) for name, column in texts.items()}
    ).with_columns(
        fold=trips.fold, hours=trips.hours, fingerprint=_to_string_series(trips.fingerprint)
    )
    write_csv(inputs, directory / "inputs.csv")


def _build_probability_columns(at_least: np.ndarray, prefix: str = "") -> list[pl.Series]:
    titles = ["p_crash", *(f"p_at_least_{name}" for name in get_level_names(at_least.shape[1])[1:])]
    return [pl.Series(prefix + title, p) for title, p in zip(titles, at_least.T, strict=True)]


def _write_prediction_rows(
    tested: Store, scored: pl.DataFrame, missed: pl.DataFrame, directory: Path
) -> None:
    rows = pl.concat([scored, missed], how="diagonal_relaxed")
    write_csv(rows.with_columns(simulated=tested.simulated), directory / "predictions.csv")


def _build_label_frame(table: LabelColumns) -> pl.DataFrame:
    """Return the identifying columns. An event without a window has no time on its log's clock."""
    return pl.DataFrame({
        "trip": _to_string_series(table.trip),
        "vehicle": _to_string_series(table.vehicle),
        "fold": table.fold,
        "time": table.time.round(3) if isinstance(table, Windows) else None,
        "label": _to_string_series(table.label),
    })  # fmt: skip


def _to_string_series(column: np.ndarray) -> pl.Series:
    return pl.Series(column.tolist(), dtype=pl.String)
