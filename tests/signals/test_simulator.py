import csv
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lsim
from sklearn.metrics import average_precision_score, roc_auc_score

from signals.logs.files import find_logs
from signals.logs.reading import read_log
from signals.logs.settings import LogSettings
from signals.simulator import (
    DEMO,
    PAPER,
    PRETRAINING,
    Fleet,
    driving,
    hazards,
    is_simulated,
    simulate_trips,
    simulate_windows,
    write_fleet,
)
from signals.simulator.mix import SCENARIO_PERCENT, run_scenario
from signals.simulator.scene import PHYSICS_HZ, SceneBatch
from signals.simulator.vehicles import draw_vehicles, record_motion
from signals.trip import GRAVITY, RATE_HZ
from signals.windows import CENTRE

SMALL_FLEET = Fleet(
    vehicles=4, crashes=(3, 3, 2, 2), normal_trips=2, trip_minutes=2, normal_windows=50
)


@pytest.fixture(scope="module")
def windows():
    """A quarter of PAPER's crashes. Each normal window has weight 5."""
    return simulate_windows(replace(PAPER, crashes=(147, 144, 38, 25), normal_windows=6000))


def make_scenes(count=20, seed=0):
    return SceneBatch(count, Fleet(), np.random.default_rng(seed))


def make_ideal_vehicles(count, **overrides):
    """Return vehicles with noise-free averaging loggers."""
    fleet = Fleet(vehicles=count, loggers=(1, 0, 0))
    vehicles = draw_vehicles(fleet, np.random.default_rng(0))
    values = dict.fromkeys(["misalignment", "noise", "vibration_gain", "imbalance"], 0.0)
    values |= {"gain": 1.0, "resolution": 1e-6, "full_scale": 100.0} | overrides
    columns = {name: np.full_like(getattr(vehicles, name), value) for name, value in values.items()}
    return replace(vehicles, **columns)


def record_on_smooth_road(scene, vehicles):
    motion = scene.compute_motion()
    quiet = replace(motion, tyres=0 * motion.tyres, road_noise=0 * motion.road_noise)
    return record_motion(quiet, vehicles, scene.rng)


def test_window_counts_are_exact_and_windows_are_centred_on_peaks(windows):
    X, y, groups = windows
    assert np.bincount(y).tolist() == [6000, 147, 144, 38, 25]
    assert X.dtype == np.float32
    assert len(set(groups)) > 0.9 * PAPER.vehicles
    steps = (np.diff(X, axis=1) ** 2).sum(axis=2)
    volatility = steps[:, :-1] + steps[:, 1:]
    # Mirror padding after a power loss can duplicate a step.
    assert (volatility[:, CENTRE - 1] >= 0.999 * volatility.max(axis=1)).mean() > 0.995


def test_paper_preset_has_published_size():
    assert (PAPER.crashes, PAPER.normal_windows) == ((588, 578, 150, 100), 120_000)


@pytest.mark.parametrize("fleet", [PAPER, DEMO])
def test_evaluation_presets_differ_from_pretraining(fleet):
    for setting in "loggers", "variety", "stiffness", "roughness", "delta_v", "pulse_length":
        assert getattr(fleet, setting) != getattr(PRETRAINING, setting)


def test_peak_g_does_not_separate_crashes(windows):
    X, y, _ = windows
    for axes in 2, 3:
        peak = np.linalg.norm(X[..., :axes], axis=2).max(axis=1)
        score = average_precision_score(y > 0, peak, sample_weight=np.where(y > 0, 1, 5))
        assert 0.2 < score < 0.8


def test_peak_g_increases_with_level_and_overlaps(windows):
    X, y, _ = windows
    peak = np.linalg.norm(X, axis=2).max(axis=1)
    for level in 2, 3, 4:
        pair = (y == level) | (y == level - 1)
        assert 0.5 < roc_auc_score(y[pair] == level, peak[pair]) < 0.92


def test_peak_g_percentiles_match_100_car(windows):
    X, y, _ = windows
    peak = np.hypot(X[..., 0], X[..., 1]).max(axis=1)
    assert np.percentile(peak[y > 0], [5, 50, 95]) == pytest.approx([0.22, 0.69, 2.87], rel=0.5)


def test_seed_determines_output():
    first, repeated, other = (simulate_windows(SMALL_FLEET, seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)
    first, repeated = (next(simulate_trips(SMALL_FLEET, 1)) for _ in range(2))
    assert np.array_equal(first.trip.accel, repeated.trip.accel)


def test_missing_axis_is_zero_and_independent_of_label():
    fleet = Fleet(vehicles=40, crashes=(60, 60, 60, 60), normal_windows=300, without_vertical=0.5)
    X, y, groups = simulate_windows(fleet)
    missing_z = ~X[..., 2].any(axis=1)
    assert not set(groups[missing_z]) & set(groups[~missing_z])
    assert missing_z[y > 0].mean() == pytest.approx(missing_z[y == 0].mean(), abs=0.12)


@pytest.mark.parametrize("level", SCENARIO_PERCENT)
def test_scenarios_are_finite_and_within_tyre_grip(level):
    assert sum(SCENARIO_PERCENT[level].values()) == 100
    for scenario in SCENARIO_PERCENT[level]:
        motion = run_scenario(
            scenario, level, 40, PRETRAINING, np.random.default_rng(0)
        ).compute_motion()
        assert all(np.isfinite(signal).all() for signal in vars(motion).values())
        assert np.hypot(*motion.tyres).max() < 1.06
        assert 0 <= motion.speed.min() <= motion.speed.max() < 60


def test_averaging_logger_preserves_delta_v():
    scene = make_scenes()
    delta_v = scene.uniform(1, 15)
    scene.impact[0] -= delta_v * scene.pulse(0, scene.uniform(0.05, 0.2))
    x = record_on_smooth_road(scene, make_ideal_vehicles(scene.count))[0]
    assert x.sum(axis=1) * GRAVITY / RATE_HZ == pytest.approx(-delta_v[:, 0], rel=0.02)


def test_surge_mode_matches_differential_equation():
    scene = make_scenes(1)
    scene.impact[0] += scene.pulse(0, 0.4)
    vehicle = make_ideal_vehicles(1, compliance=1, averaging_s=0, cutoff_hz=1e6, mount=1e6)
    vehicle.mount[1] = 0.5
    omega, damping = vehicle.surge.ravel() * (2 * np.pi, 1)
    system = [omega**2], [1, 2 * damping * omega, omega**2]
    expected = lsim(system, scene.impact[0, 0], np.arange(scene.time.size) / PHYSICS_HZ)[1]
    x = record_on_smooth_road(scene, vehicle)[0, 0]
    assert x == pytest.approx(expected[:: PHYSICS_HZ // RATE_HZ], abs=0.01)
    assert x.min() < -0.05


def test_rear_axle_lags_by_one_wheelbase():
    scene = make_scenes(200)
    scene.onset_speed = scene.uniform(2, 6)
    hazards.add_road_obstacle(scene, 0.05, 0.3, 0.2)
    front, rear = scene.road[:2].argmax(axis=2) / PHYSICS_HZ
    assert np.median((rear - front) * scene.onset_speed[:, 0]) == pytest.approx(2.7, abs=0.1)


def test_hard_stop_ends_at_rest_with_rebound():
    scene = make_scenes(60)
    driving.simulate_hard_stop(scene)
    scene.reversing[:] = False
    motion = scene.compute_motion()
    x = record_motion(motion, make_ideal_vehicles(scene.count), scene.rng)[0]
    assert not motion.speed[:, -1].any()
    assert np.median(x[:, 50:60].max(axis=1)) > 0.04


def test_trip_speed_is_continuous_and_matches_acceleration():
    fleet = Fleet(crashes=(0, 0, 0, 0), normal_trips=3, trip_minutes=5)
    for simulated in simulate_trips(fleet):
        trip = simulated.trip
        change = np.delete(np.diff(trip.speed), trip.run_starts[1:] - 1)
        x = np.delete(trip.accel[1:, 0], trip.run_starts[1:] - 1)
        assert np.abs(change).max() < 1.5
        assert np.corrcoef(change, x)[0, 1] > 0.7


def test_written_fleet_round_trips_through_reader(tmp_path):
    trips, events = write_fleet(SMALL_FLEET, tmp_path)
    simulated = list(simulate_trips(SMALL_FLEET))
    logs = find_logs([trips], LogSettings())
    for log, expected in zip(logs, (item.trip for item in simulated), strict=True):
        (trip,) = read_log(log, LogSettings())
        assert is_simulated(log.path)
        assert (trip.name, trip.vehicle) == (expected.name, expected.vehicle)
        assert trip.time == pytest.approx(expected.time)
        assert np.abs(trip.accel - expected.accel).mean() < 0.04

    rows = list(csv.DictReader(events.read_text().splitlines()))
    levels = Counter(row["level"] for row in rows)
    assert [levels[name] for name in ("L4", "L3", "L2", "L1")] == list(SMALL_FLEET.crashes)
    assert len(rows) == sum(len(item.incidents) for item in simulated)
    assert not is_simulated(events)
