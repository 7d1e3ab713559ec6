"""Column selection: among the candidates for each role, the one whose cells confirm it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from signals.errors import InputError
from signals.logs.columns.classification import (
    DERIVED_RANK,
    UNNAMED_RANK,
    is_unit,
    parse_unit,
    rank_sensor,
)
from signals.logs.columns.recognition import NAVIGATION_ROLES, ColumnCandidates
from signals.logs.parse.clocks import ClockColumn, select_clock
from signals.logs.parse.numbers import OVERFLOW, convert_to_numbers
from signals.logs.settings import LogSettings
from signals.trip import AXES, GRAVITY

_TRIAL_ROWS = 2_000
_MAX_DEVICE_COUNT = 500
_GRAVITY_LEVELS = np.array([1, GRAVITY, GRAVITY / 0.3048, 1000])


@dataclass(frozen=True)
class ColumnMap:
    """The index, name and stated unit of the column that has each role."""

    indices: dict[str, int]
    names: dict[str, str]
    units: dict[str, str]
    clock: ClockColumn | None


def select_columns(
    frame: pl.DataFrame, candidates: ColumnCandidates, settings: LogSettings
) -> ColumnMap:
    """Return one column for each role. The cells are examined only if several could have it.

    Args:
        frame: The table's first block.
        candidates: The columns that could have each role.
        settings: The user's settings.
    """
    present = candidates.filter_present(frame.columns)
    clock = select_clock(frame, candidates, settings)
    indices = {"time": clock.index} if clock else {}
    indices |= _select_sensor(frame, candidates)
    for role in NAVIGATION_ROLES:
        if role in present:
            indices[role] = _select_varying(frame, present[role], role)
    for role in ("trip", "vehicle", "calendar", "rate", "interval"):
        if role in present and present[role][0] != indices.get("time"):
            indices[role] = present[role][0]
    if (device_index := _select_device(frame, present, indices)) is not None:
        indices["device"] = device_index

    names = {role: candidates.names[index] for role, index in indices.items()}
    units = {role: unit for role, name in names.items() if (unit := parse_unit(role, name))}
    for index in present.get("unit", ()):
        stated = str(frame[str(index)].drop_nulls().first())
        if is_unit(stated) and (unit := parse_unit("x", f"accel {stated}")):
            units = dict.fromkeys(AXES, unit) | units
    return ColumnMap(indices, names, units, clock)


def _select_sensor(frame: pl.DataFrame, candidates: ColumnCandidates) -> dict[str, int]:
    """Prefer a live sensor to a dead one, and one with gravity to one without."""
    present = set(frame.columns)
    sensors = [s for s in candidates.sensors if present.issuperset(map(str, s.values()))]
    if len(sensors) <= 1:
        return sensors[0] if sensors else {}
    readings = [_read_sensor(frame, sensor) for sensor in sensors]
    change_counts = [np.count_nonzero(np.abs(np.diff(r, axis=1)) > 0, axis=1) for r in readings]
    ranks = [rank_sensor(candidates.get_sensor_name(sensor)) for sensor in sensors]
    peaks_g = [_compute_peak_g(values) if _has_gravity(values) else 0 for values in readings]

    def list_faults(index: int) -> tuple[bool, ...]:
        lacks_gravity, is_unnamed = not peaks_g[index], ranks[index] >= UNNAMED_RANK
        return (
            is_unnamed and lacks_gravity and min(ranks) < UNNAMED_RANK,  # likely a gyroscope
            not change_counts[index][:2].any(),
            not change_counts[index][:2].all(),
            is_unnamed,
            1.9 < peaks_g[index] < max(peaks_g) / 1.25,  # saturates, where another does not
            change_counts[index].max() < max(counts.max() for counts in change_counts) / 3,
            ranks[index] % UNNAMED_RANK >= DERIVED_RANK,
            lacks_gravity,
        )

    return sensors[min(range(len(sensors)), key=list_faults)]


def _read_sensor(frame: pl.DataFrame, sensor: dict[str, int]) -> np.ndarray:
    """Return the (axes, n) rows in which the sensor has any reading."""
    try:
        values = np.array([convert_to_numbers(frame[str(i)], "x", "") for i in sensor.values()])
    except InputError:
        return np.zeros((len(sensor), 0))
    values[~(np.abs(values) < OVERFLOW)] = np.nan
    return values[:, ~np.isnan(values).all(axis=0)]


def _has_gravity(readings: np.ndarray) -> bool:
    """Return whether the resultant is about 1 g and varies, unlike an orientation vector's."""
    norms = np.linalg.norm(readings[:, :: readings.shape[1] // _TRIAL_ROWS + 1], axis=0)
    norms = norms[np.isfinite(norms)]
    if len(readings) < 3 or not len(norms):
        return False
    low, median, high = np.quantile(norms, [0.25, 0.5, 0.75])
    return bool((abs(median / _GRAVITY_LEVELS - 1) < 0.1).any() and 0 < high - low < 0.3 * median)


def _compute_peak_g(readings: np.ndarray) -> float:
    norms = np.linalg.norm(readings, axis=0)
    return float(np.nanmax(norms) / np.nanmedian(norms))


def _select_varying(frame: pl.DataFrame, indices: list[int], role: str) -> int:
    for index in indices if len(indices) > 1 else ():
        values = convert_to_numbers(frame[str(index)], role, "")
        if np.nanmax(values, initial=-np.inf) > np.nanmin(values, initial=np.inf):
            return index
    return indices[0]


def _select_device(
    frame: pl.DataFrame, present: dict[str, list[int]], indices: dict[str, int]
) -> int | None:
    """Return the column that separates loggers, by its name or by the readings."""
    for index in present.get("device", ()):
        if frame[str(index)].n_unique() <= min(_MAX_DEVICE_COUNT, max(1, len(frame) / 10)):
            return index
    unassigned = [i for role in ("channel", "unit", "unknown") for i in present.get(role, ())]
    horizontal = [str(indices[axis]) for axis in AXES[:2] if axis in indices]
    for index in unassigned if horizontal else ():
        keys = frame[str(index)].head(_TRIAL_ROWS)
        if keys.dtype.is_nested() or not 1 < keys.n_unique() <= len(keys) / 40:
            continue
        codes = keys.cast(pl.String).fill_null("").rank("dense").to_numpy()
        if np.count_nonzero(np.diff(codes)) > len(keys) / 20:
            axes = [
                convert_to_numbers(frame[i].head(_TRIAL_ROWS), "number", "") for i in horizontal
            ]
            if _separates_streams(codes, axes):
                return index
    return None


def _separates_streams(codes: np.ndarray, axes: list[np.ndarray]) -> bool:
    """Return whether a reading is nearer to its own key's last than to the row above.

    With a flag or a counter in one logger's rows, the row above is at least as near.
    """
    order = np.argsort(codes, kind="stable")
    resumptions = np.flatnonzero((np.diff(codes[order]) == 0) & (np.diff(order) > 1))
    rows, previous_rows = order[resumptions + 1], order[resumptions]
    to_own_key, to_row_above = (
        np.nansum([np.abs(values[rows] - values[other]) for values in axes], axis=0)
        for other in (previous_rows, rows - 1)
    )
    return len(rows) >= 20 and bool(np.median(to_own_key) < 0.5 * np.median(to_row_above))
