"""The public recordings from which the starter model learns. data/README.md describes them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from signals.errors import InputError
from signals.impact import KMH_PER_G_SECOND
from signals.logs.files import LogFile
from signals.logs.reading import read_log
from signals.logs.settings import LogSettings
from signals.trip import AXES, RATE_HZ, Trip
from virem.starter.logger import RawLog
from virem.starter.sources import FAST_RATE_HZ, Label, Recording, Sources

SYNSHRP2_LABELS = {
    "I": Label.L1,
    "II": Label.L2,
    "III": Label.L3,
    "IV": Label.L4,
    "Not": Label.NEAR_CRASH,
}
SYNSHRP2_AXES = ("Lon_Acc", "Lat_Acc", "Ver_Acc")
MIN_HOST_S = 30

_SETTINGS = LogSettings()


def load_sources(synshrp2: Path | None, crash_free: Path | None, road_test: Path | None) -> Sources:
    """Read whichever of the three unpacked data sets are given."""
    sources = Sources(
        clips=list(_read_synshrp2(synshrp2)) if synshrp2 else [],
        pulses=list(_read_pulses(road_test / "pulses.csv")) if road_test else [],
    )
    directories = filter(None, [crash_free, road_test and road_test / "quiet"])
    for path in sorted(path for root in directories for path in root.glob("*/*.parquet")):
        for trip in read_log(LogFile(path, path.stem), _SETTINGS):
            sources.crash_free.append((path.name, trip))
            is_steady = len(trip.time) > MIN_HOST_S * RATE_HZ * len(trip.run_starts) / 10
            if path.parent.name != "carried" and trip.hours * 3600 >= MIN_HOST_S and is_steady:
                sources.driving.append(Recording.from_trip(trip, path.name))
    return sources


def read_raw_log(log: RawLog) -> list[Trip]:
    """Read a synthetic log as a scan would read its file. One that is refused has no trips."""
    names = [f"accel_{axis}" if log.is_aligned else f"a{axis} (g)" for axis in AXES]
    columns = {"time": log.time, **dict(zip(names, log.accel.T, strict=True))}
    if log.speed_kmh is not None:
        columns["speed (km/h)"] = log.speed_kmh
    try:
        return list(
            read_log(LogFile(Path("scene"), "scene", content=pl.DataFrame(columns)), _SETTINGS)
        )
    except InputError:
        return []


def _read_synshrp2(directory: Path) -> Iterator[Recording]:
    signals = pl.read_parquet(directory / "signals.parquet").drop_nulls(SYNSHRP2_AXES)
    clips = signals.partition_by("Event_ID", as_dict=True)
    events = pl.read_csv(directory / "Tabular_records.csv")
    for event_id, end_ms, severity in events.select(
        "Event_ID", "Event_end", "Crash_severity"
    ).rows():
        if (clip := clips.get((event_id,))) is None:
            continue
        accel = clip.select(SYNSHRP2_AXES).to_numpy() * [1, -1, -1]
        start_s = -clip["TimeStamp"][0] / 1000
        if 0 <= start_s < len(accel) / RATE_HZ:
            yield Recording(
                str(event_id),
                RATE_HZ,
                (accel - np.median(accel, axis=0)).astype(np.float32),
                clip["Speed"].cast(float).to_numpy(),
                SYNSHRP2_LABELS[severity.split()[0]],
                (start_s, start_s + end_ms / 1000),
            )


def _read_pulses(path: Path) -> Iterator[Recording]:
    for (name,), curve in pl.read_csv(path).group_by("crash", maintain_order=True):
        steps_kmh = np.diff(curve.select("dv_x", "dv_y", z=0.0).to_numpy(), axis=0)
        accel = steps_kmh * FAST_RATE_HZ / KMH_PER_G_SECOND
        yield Recording(f"pulse {name}", FAST_RATE_HZ, accel, np.full(len(accel), np.nan))
