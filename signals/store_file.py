"""The window store's file format, and its migrations.

A store is one HDF5 file. Each table is a group with a dataset for each column, and the store's
other fields are JSON in the attribute `about`. A file of an earlier format is migrated in memory
each time that it is read, and is never modified.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from signals.errors import InputError
from signals.impact import compute_window_peak_g
from signals.io.hdf5 import (
    Columns,
    ColumnTable,
    creating,
    has_digest,
    matches_digest,
    read_columns,
    texts,
)
from signals.trip import Repairs

FORMAT_NAME = "virem-store"
FIRST_VERSION_WITH_DIGEST = 2
CONTEXT_DTYPE = np.float16
REPAIR_NAMES = tuple(count.name for count in fields(Repairs))

Tables = dict[str, Columns]
Metadata = dict[str, Any]


def _migrate_to_version_2(tables: Tables, metadata: Metadata) -> None:
    """Add the peak at the native rate, and the conflict type of unmatched events."""
    tables["windows"]["peak_g"] = compute_window_peak_g(tables["windows"]["X"])
    tables["unmatched"]["conflict"] = texts([""] * len(tables["unmatched"]["y"]))


def _migrate_to_version_3(tables: Tables, metadata: Metadata) -> None:
    """Add a missing context, and name the columns of `trips.repairs`."""
    tables["windows"]["context"] = np.zeros((len(tables["windows"]["X"]), 51, 12), np.float16)
    metadata["repair_names"] = [
        *("duplicate_times", "shuffled_times", "clock_resets", "gaps", "empty_cells"),
        *("cut_off_rows", "frozen_samples", "clipped_samples", "startup_samples", "suspect_spikes"),
    ]


MIGRATIONS: tuple[Callable[[Tables, Metadata], None], ...] = (
    _migrate_to_version_2,
    _migrate_to_version_3,
)
VERSION = 1 + len(MIGRATIONS)


def write_store(path: Path, tables: Mapping[str, ColumnTable], metadata: Metadata) -> None:
    """Write `tables` and the JSON-serializable `metadata` in the current format, atomically."""
    about = json.dumps(metadata | {"repair_names": REPAIR_NAMES})
    with creating(path) as file:
        file.attrs.update(format=FORMAT_NAME, version=VERSION, about=about)
        for name, table in tables.items():
            table.write(file.create_group(name))


def read_store(path: Path, max_normal_windows: int | None) -> tuple[Tables, Metadata]:
    """Return the tables and metadata in the current format. See `Store.read`."""
    if not is_store(path):
        problem = "is not a window store" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Build one with `virem ingest`.")
    corruption_error = InputError(
        f"{path} is damaged, or another program has changed it. Restore it from a copy, or build "
        "it again with `virem ingest`."
    )
    try:
        with h5py.File(path, locking=False) as file:  # HDF5's locks fail on network drives.
            version = int(file.attrs["version"])
            if version > VERSION:
                raise InputError(
                    f"{path} was written by a newer virem: its format version is {version}, and "
                    f"this release reads up to {VERSION}. Upgrade to open it."
                )
            expects_digest = version >= FIRST_VERSION_WITH_DIGEST or has_digest(path)
            if expects_digest and not matches_digest(path):
                raise corruption_error
            rows = {}
            if max_normal_windows is not None:
                normal = file["windows/y"][()] == 0
                rows["windows"] = np.flatnonzero(~normal | (normal.cumsum() <= max_normal_windows))
            tables = {name: read_columns(file[name], rows.get(name, ())) for name in file}
            metadata = json.loads(file.attrs["about"])
        for migrate in MIGRATIONS[version - 1 :]:
            migrate(tables, metadata)
        _align_repairs(tables["trips"], metadata.pop("repair_names"))
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError, AttributeError) as error:
        raise corruption_error from error
    return tables, metadata


def is_store(path: Path) -> bool:
    """Return whether `path` is a store, even a damaged one."""
    try:
        if has_digest(path):
            return True
        with h5py.File(path, locking=False) as file:
            return file.attrs.get("format") == FORMAT_NAME
    except (OSError, KeyError):
        return False


def _align_repairs(trips: Columns, stored_names: list[str]) -> None:
    """Order the columns of `repairs` as `REPAIR_NAMES`, with zeros for those not stored."""
    counts = dict(zip(stored_names, trips["repairs"].T, strict=True))
    zeros = np.zeros(len(trips["repairs"]), np.int64)
    trips["repairs"] = np.column_stack([counts.get(name, zeros) for name in REPAIR_NAMES])
