"""Complete trips: event scenes joined by ordinary driving at a continuous speed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from signals.levels import GRADED
from signals.simulator import driving
from signals.simulator.fleet import Fleet
from signals.simulator.mix import draw_scenario_counts, run_scenario
from signals.simulator.scene import DECIMATION, ONSET_S, SCENE_S, Motion, Scenario, SceneBatch
from signals.simulator.vehicles import Vehicles, draw_vehicles, record_motion
from signals.trip import RATE_HZ, Trip

EVENT_SPACING = 3  # in scenes; the ordinary scenes between events adjust the speed
WINDOWS_PER_SCENE = 2.2
MAX_SPEED_CHANGE = 13.0  # per ordinary scene, in m/s
MIN_DISABLING_LEVEL = 3  # a crash of this level or higher ends the trip
REACTIONS = ("none", "braked", "steered", "both")


@dataclass(frozen=True)
class Incident:
    """A crash or near-crash, as a row of the events table."""

    trip: str
    time: float
    level: str
    vehicle: str
    conflict: str
    reaction: str


@dataclass(frozen=True, eq=False)
class SimulatedTrip:
    trip: Trip
    incidents: list[Incident]
    offset: np.ndarray
    """Sensor offset in g, of shape (3,). It is not included in `trip.accel`."""


def simulate_trips(fleet: Fleet, seed: int = 0) -> Iterator[SimulatedTrip]:
    """Yield `fleet.normal_trips` crash-free trips and one trip per crash, in random order.

    Args:
        fleet (Fleet): Size and physical parameters of the fleet.
        seed (int, default 0): Random seed.
    """
    rng = np.random.default_rng(seed)
    vehicles = draw_vehicles(fleet, rng)
    levels = rng.permutation(np.repeat(range(5), (fleet.normal_trips, *fleet.crashes)))
    for trip_index, level in enumerate(levels.tolist()):
        vehicle_index = trip_index % fleet.vehicles
        names = f"trip-{trip_index + 1:05}", f"vehicle-{vehicle_index + 1:03}"
        yield _simulate_trip(*names, level, vehicles[np.array([vehicle_index])], fleet, rng)


def _simulate_trip(
    trip_name: str,
    vehicle_name: str,
    level: int,
    vehicle: Vehicles,
    fleet: Fleet,
    rng: np.random.Generator,
) -> SimulatedTrip:
    scene_count = max(EVENT_SPACING, round(fleet.trip_minutes * 60 / SCENE_S))
    parts, incidents = [], []
    for scenario, batch, slots in _simulate_events(level, scene_count, fleet, rng):
        parts.append((slots, batch.compute_motion()))
        if batch.level or scenario is driving.simulate_near_crash:
            incidents += _list_incidents(trip_name, vehicle_name, batch, slots)

    speeds = _draw_boundary_speeds(scene_count, parts, rng)[:, None]
    gap_slots = np.setdiff1d(range(scene_count), [slot for slots, _ in parts for slot in slots])
    batch = SceneBatch(len(gap_slots), fleet, rng)
    driving.add_ordinary_driving(batch, speeds[gap_slots], speeds[gap_slots + 1])
    motion = _concatenate_motions([*parts, (gap_slots, batch.compute_motion())])

    recorded = np.flatnonzero(motion.powered[0])
    x, y, z = vehicle.axes.ravel().tolist()
    trip = Trip(
        trip_name,
        time=recorded / RATE_HZ,
        accel=record_motion(motion, vehicle, rng)[:, 0, recorded].T,
        run_starts=np.flatnonzero(np.diff(recorded, prepend=-2) > 1),
        axes=(x, y, z),
        vehicle=vehicle_name,
        speed=motion.speed[0, recorded * DECIMATION],
    )
    incidents.sort(key=lambda incident: incident.time)
    return SimulatedTrip(trip, incidents, vehicle.offset.ravel())


def _simulate_events(
    level: int, scene_count: int, fleet: Fleet, rng: np.random.Generator
) -> Iterator[tuple[Scenario, SceneBatch, np.ndarray]]:
    """Yield the trip's crash (if `level` > 0) and hard negatives, with their scene indices."""
    free_slots = np.arange(scene_count - 1, 0, -EVENT_SPACING)
    rng.shuffle(free_slots[1:] if level >= MIN_DISABLING_LEVEL else free_slots)
    crash_count = int(level > 0)
    hard_probability = min(1, fleet.hard_share * EVENT_SPACING * WINDOWS_PER_SCENE)
    hard_count = rng.binomial(len(free_slots) - crash_count, hard_probability)
    for event_level, event_count in (level, crash_count), (0, hard_count):
        for scenario, count in draw_scenario_counts(event_level, event_count, rng).items():
            batch = run_scenario(scenario, event_level, count, fleet, rng)
            yield scenario, batch, free_slots[:count]
            free_slots = free_slots[count:]


def _list_incidents(
    trip: str, vehicle: str, batch: SceneBatch, slots: np.ndarray
) -> list[Incident]:
    level = GRADED[batch.level - 1] if batch.level else "near-crash"
    reactions = (batch.braked + 2 * batch.steered).ravel()
    return [
        Incident(
            trip, slot * SCENE_S + ONSET_S, level, vehicle, batch.conflict, REACTIONS[reaction]
        )
        for slot, reaction in zip(slots.tolist(), reactions, strict=True)
    ]


def _draw_boundary_speeds(
    scene_count: int, events: list[tuple[np.ndarray, Motion]], rng: np.random.Generator
) -> np.ndarray:
    """Draw the speed at each scene boundary: a random walk constrained by the events."""
    speeds = np.zeros(scene_count + 1, np.float32)
    for boundary in range(scene_count - 1):
        speeds[boundary + 1] = driving.draw_next_speed(speeds[boundary], rng)
    fixed_speeds = {0: 0.0, scene_count: 0.0}
    for slots, motion in events:
        fixed_speeds |= zip(slots, motion.speed[:, 0], strict=True)
        fixed_speeds |= zip(slots + 1, motion.speed[:, -1], strict=True)
    for boundary, speed in fixed_speeds.items():
        max_change = MAX_SPEED_CHANGE * np.abs(np.arange(scene_count + 1) - boundary)
        speeds[:] = speeds.clip(speed - max_change, speed + max_change)
    speeds[list(fixed_speeds)] = list(fixed_speeds.values())
    return speeds


def _concatenate_motions(parts: list[tuple[np.ndarray, Motion]]) -> Motion:
    """Concatenate (scene indices, motion) pairs into one long scene."""
    order = np.concatenate([slots for slots, _ in parts]).argsort()
    signals = zip(*(vars(motion).values() for _, motion in parts), strict=True)
    joined = (np.concatenate(signal, axis=-2).take(order, axis=-2) for signal in signals)
    return Motion(*(signal.reshape(*signal.shape[:-2], 1, -1) for signal in joined))
