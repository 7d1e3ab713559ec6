"""Labelled windows simulated scene by scene, without complete trips."""

from collections.abc import Callable
from functools import partial

import numpy as np

from signals.dataset.labels import UNMATCHED, match_events
from signals.simulator import driving
from signals.simulator.fleet import Fleet
from signals.simulator.mix import draw_scenario_counts, run_scenario
from signals.simulator.scene import ONSET_S, READING_COUNT, SCENE_S, SceneBatch
from signals.simulator.vehicles import Vehicles, draw_vehicles, record_motion
from signals.trip import RATE_HZ, Trip
from signals.windows import CENTRE, SHAPE, cut, find_peaks

BATCH_SIZE = 128  # keeps a batch's signals in the CPU cache
RESIDUAL_OFFSET = 0.3  # fraction of the sensor offset that cleaning does not remove


def simulate_windows(fleet: Fleet, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Simulate `fleet.normal_windows` normal windows and `fleet.crashes` crashes, shuffled.

    Args:
        fleet (Fleet): Size and physical parameters of the fleet.
        seed (int, default 0): Random seed.

    Returns:
        X: Windows in g, float32 of shape (n, 51, 3).
        y: Levels of shape (n,): 0 is normal, 1 is L4 and 4 is L1.
        groups: Vehicle indices of shape (n,).
    """
    rng = np.random.default_rng(seed)
    vehicles = draw_vehicles(fleet, rng)
    hard_count = round(fleet.normal_windows * fleet.hard_share)
    ordinary = partial(_build_ordinary_scenes, fleet=fleet, rng=rng)
    requests = [(0, fleet.normal_windows - hard_count, ordinary)]
    for level, level_count in enumerate((hard_count, *fleet.crashes)):
        for scenario, count in draw_scenario_counts(level, level_count, rng).items():
            build_scenes = partial(run_scenario, scenario, level, fleet=fleet, rng=rng)
            requests.append((level, count, build_scenes))

    free_rows = rng.permutation(fleet.normal_windows + sum(fleet.crashes))
    X = np.empty((len(free_rows), *SHAPE), np.float32)
    y, groups = np.empty((2, len(free_rows)), np.int64)
    for request_index, (level, count, build_scenes) in enumerate(requests):
        rows, free_rows = free_rows[:count], free_rows[count:]
        y[rows] = level
        while len(rows):
            windows, vehicle_index = _simulate_batch(
                build_scenes, min(len(rows), BATCH_SIZE), request_index > 0, vehicles, rng
            )
            filled, rows = rows[: len(windows)], rows[len(windows) :]
            X[filled], groups[filled] = windows[: len(filled)], vehicle_index[: len(filled)]
    return X, y, groups


def _build_ordinary_scenes(count: int, fleet: Fleet, rng: np.random.Generator) -> SceneBatch:
    batch = SceneBatch(count, fleet, rng)
    start_speed = driving.draw_next_speed(batch.lognormal(12, 0.6), rng)
    driving.add_ordinary_driving(batch, start_speed, driving.draw_next_speed(start_speed, rng))
    return batch


def _simulate_batch(
    build_scenes: Callable[[int], SceneBatch],
    count: int,
    has_event: bool,
    vehicles: Vehicles,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the windows and vehicle indices of `count` scenes. A weak event has no window."""
    motion = build_scenes(count).compute_motion()
    vehicle_index = rng.integers(len(vehicles.noise), size=count)
    scene_vehicles = vehicles[vehicle_index]
    offset = RESIDUAL_OFFSET * scene_vehicles.offset * scene_vehicles.axes
    accel = record_motion(motion, scene_vehicles, rng) + offset

    # Each scene becomes one run of a single trip, so all windows are cut in one call.
    scene, reading = np.nonzero(motion.powered)
    time = scene * SCENE_S + reading / RATE_HZ
    trip = Trip("", time, accel[:, scene, reading].T, np.flatnonzero(reading == 0))
    peaks, volatility = find_peaks(trip)
    if has_event:
        onsets = np.arange(count) * SCENE_S + ONSET_S
        matches = match_events(time[peaks], volatility, onsets, onsets)
        peaks = peaks[matches[matches != UNMATCHED]]
    else:
        peaks = peaks[(reading[peaks] >= CENTRE) & (reading[peaks] < READING_COUNT - CENTRE)]
    return cut(trip, peaks), vehicle_index[scene[peaks]]
