"""Export of a simulated fleet as plain logs and an events table."""

import csv
import json
from dataclasses import asdict, astuple, fields
from pathlib import Path

import numpy as np

from signals.io.atomic import write_atomically
from signals.simulator.fleet import Fleet
from signals.simulator.trips import Incident, SimulatedTrip, simulate_trips
from signals.simulator.vehicles import UP
from signals.trip import AXES

MARKER_FILE = ".simulated"


def write_fleet(fleet: Fleet, directory: str | Path, seed: int = 0) -> tuple[Path, Path]:
    """Simulate a fleet, and write one log per trip and an events table.

    Args:
        fleet (Fleet): Size and physical parameters of the fleet.
        directory (str or Path): Output directory. It is created if missing.
        seed (int, default 0): Random seed.

    Returns:
        The paths `directory/trips` and `directory/events.csv`.
    """
    trips_directory, events_file = Path(directory, "trips"), Path(directory, "events.csv")
    with write_atomically(trips_directory / MARKER_FILE) as path:
        path.write_text(json.dumps({"seed": seed, **asdict(fleet)}) + "\n")
    incidents = []
    for simulated in simulate_trips(fleet, seed):
        with write_atomically(trips_directory / f"{simulated.trip.name}.csv") as path:
            path.write_text(_format_plain_log(simulated))
        incidents += simulated.incidents
    with write_atomically(events_file) as path, path.open("w", newline="") as table:
        header = [field.name for field in fields(Incident)]
        csv.writer(table, lineterminator="\n").writerows([header, *map(astuple, incidents)])
    return trips_directory, events_file


def is_simulated(log: Path) -> bool:
    """Return whether the file `log` is in a directory that `write_fleet` wrote."""
    return (log.parent / MARKER_FILE).exists()


def _format_plain_log(simulated: SimulatedTrip) -> str:
    """Format a trip as CSV text, with gravity and the sensor offset added."""
    trip = simulated.trip
    readings = trip.accel + simulated.offset + UP.ravel()
    columns = {"time": trip.time} | {
        f"accel_{axis}": readings[:, index] for index, axis in enumerate(AXES) if trip.axes[index]
    }
    values = np.column_stack([*columns.values(), np.asarray(trip.speed)])
    row_format = "%.1f" + ",%.3f" * sum(trip.axes) + f",%.1f,{trip.vehicle}\n"
    header = ",".join([*columns, "speed", "vehicle"])
    return f"{header}\n" + row_format * len(values) % tuple(values.ravel().tolist())
