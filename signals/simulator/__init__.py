"""Seeded fleet simulator: ordinary driving, hard negatives and physically modelled crashes."""

from signals.simulator.arrays import simulate_windows
from signals.simulator.files import MARKER_FILE, is_simulated, write_fleet
from signals.simulator.fleet import DEMO, PAPER, PRETRAINING, Fleet
from signals.simulator.trips import Incident, SimulatedTrip, simulate_trips

__all__ = [
    "DEMO",
    "MARKER_FILE",
    "PAPER",
    "PRETRAINING",
    "Fleet",
    "Incident",
    "SimulatedTrip",
    "is_simulated",
    "simulate_trips",
    "simulate_windows",
    "write_fleet",
]
