"""In-memory logs: frames and arrays, which then take the same path as a file's table."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from signals.errors import InputError
from signals.logs.discovery.source import LogFile
from signals.logs.names import normalize_identifier
from signals.logs.settings import LogSettings
from signals.trip import AXES

MEMORY_DIRECTORY = Path("(memory)")
"""The parent of every in-memory log's path."""


def is_in_memory_log(value: Any) -> bool:
    """Whether `value` is a frame, or an array that is not a list of paths."""
    if isinstance(value, pl.LazyFrame):
        return True
    shape = getattr(value, "shape", ())
    return len(shape) > 1 or (len(shape) == 1 and not isinstance(next(iter(value), ""), str | Path))


def create_memory_logs(trips: Mapping[Any, Any], settings: LogSettings) -> list[LogFile]:
    """Create a log for each of `trips`: a polars or pandas frame or an (n, 3) array, by name."""
    names = [normalize_identifier(str(name)) for name in trips]
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Two of the trips have the same name, {duplicates[0]!r}.")
    return [
        LogFile(
            MEMORY_DIRECTORY / name.replace("/", "∕"),
            name,
            content=_convert_to_frame(data, settings),
        )
        for name, data in zip(names, trips.values(), strict=True)
    ]


def _convert_to_frame(data: Any, settings: LogSettings) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if hasattr(data, "reset_index") and hasattr(data, "columns"):
        return _convert_pandas_frame(data)
    array = np.asarray(data)
    if array.dtype.names:
        return pl.DataFrame(array)
    if array.ndim != 2 or array.shape[1] not in (2, 3) or array.dtype.kind not in "fiu":
        raise InputError(
            f"An array must be (n, 3) numbers, and this is {array.shape} of {array.dtype}. Give "
            "other columns in a polars or pandas frame."
        )
    if not settings.rate_hz:
        raise InputError("An array has no times. Give its rate, as in scan(array, rate_hz=10).")
    values = np.ma.filled(np.ma.asarray(data, np.float64), np.nan)
    return pl.DataFrame({f"accel_{a}": column for a, column in zip(AXES, values.T, strict=False)})


def _convert_pandas_frame(frame: Any) -> pl.DataFrame:
    """Convert by column, since polars' conversion needs pyarrow. The index may hold the times."""
    columns = [(str(name), cells) for name, cells in frame.items()]
    for level, name in enumerate(frame.index.names):
        cells = frame.index.get_level_values(level).to_series()
        if name is not None or cells.dtype.kind in "Mmf":
            columns.append((str(name or "time"), cells))
    converted: dict[str, pl.Series] = {}
    for name, cells in columns:
        converted[f"{name} {len(converted)}" if name in converted else name] = (
            _convert_pandas_series(cells)
        )
    return pl.DataFrame(converted)


def _convert_pandas_series(cells: Any) -> pl.Series:
    if getattr(cells.dtype, "tz", None):  # polars has no fixed-offset time zones.
        return pl.Series(cells.dt.strftime("%Y-%m-%d %H:%M:%S.%f%z").fillna("").tolist())
    if cells.dtype.kind in "Mm":
        return pl.Series(cells.to_numpy(f"{cells.dtype.kind}8[us]"))
    if cells.dtype.kind in "iu" and not cells.hasnans:
        return pl.Series(cells.to_numpy(np.int64))
    if cells.dtype.kind in "fiu":
        return pl.Series(cells.to_numpy(np.float64, na_value=np.nan), nan_to_null=True)
    return pl.Series(
        [None if is_missing else str(c) for c, is_missing in zip(cells, cells.isna(), strict=True)]
    )
