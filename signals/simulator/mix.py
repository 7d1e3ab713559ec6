"""Scenario frequencies by level."""

import numpy as np

from signals.simulator import crashes, driving, hazards
from signals.simulator.fleet import Fleet
from signals.simulator.scene import Scenario, SceneBatch

# By level: 0 is hard negatives, 1 is L4 and 4 is L1.
SCENARIO_PERCENT: dict[int, dict[Scenario, int]] = {
    0: {
        driving.simulate_near_crash: 24,
        driving.simulate_hard_stop: 12,
        driving.simulate_brake_tap: 6,
        driving.simulate_hard_corner: 6,
        driving.simulate_launch: 4,
        driving.simulate_parking: 4,
        hazards.simulate_pothole: 9,
        hazards.simulate_speed_bump: 7,
        hazards.simulate_rail_crossing: 3,
        hazards.simulate_driveway: 6,
        hazards.simulate_road_joint: 4,
        hazards.simulate_rough_road: 4,
        hazards.simulate_braking_on_bumps: 3,
        hazards.simulate_door_slam: 3,
        hazards.simulate_logger_knock: 2,
        hazards.simulate_sensor_fault: 3,
    },
    1: {
        crashes.simulate_kerb_strike: 76,
        crashes.simulate_kerb_mount: 12,
        crashes.simulate_wheel_stop: 12,
    },
    2: {
        crashes.simulate_striking: 13,
        crashes.simulate_struck: 14,
        crashes.simulate_parking_bump: 16,
        crashes.simulate_side_impact: 3,
        crashes.simulate_sideswipe: 5,
        crashes.simulate_animal_strike: 11,
        crashes.simulate_kerb_strike: 13,
        crashes.simulate_kerb_mount: 5,
        crashes.simulate_road_departure: 20,
    },
    3: {
        crashes.simulate_striking: 23,
        crashes.simulate_rigid_impact: 4,
        crashes.simulate_struck: 23,
        crashes.simulate_parking_bump: 3,
        crashes.simulate_side_impact: 16,
        crashes.simulate_sideswipe: 7,
        crashes.simulate_animal_strike: 7,
        crashes.simulate_kerb_strike: 4,
        crashes.simulate_road_departure: 13,
    },
    4: {
        crashes.simulate_striking: 25,
        crashes.simulate_rigid_impact: 10,
        crashes.simulate_struck: 16,
        crashes.simulate_side_impact: 26,
        crashes.simulate_sideswipe: 2,
        crashes.simulate_road_departure: 15,
        crashes.simulate_rollover: 6,
    },
}

# Hard negatives also lose power, so that window padding does not leak the label.
POWER_LOSS_PROBABILITY = {0: 0.02, 1: 0.01, 2: 0.01, 3: 0.03, 4: 0.12}


def draw_scenario_counts(level: int, count: int, rng: np.random.Generator) -> dict[Scenario, int]:
    """Distribute `count` events of `level` over its scenarios."""
    percent = SCENARIO_PERCENT[level]
    counts = rng.multinomial(count, np.array(list(percent.values())) / 100).tolist()
    return {scenario: drawn for scenario, drawn in zip(percent, counts, strict=True) if drawn}


def run_scenario(
    scenario: Scenario, level: int, count: int, fleet: Fleet, rng: np.random.Generator
) -> SceneBatch:
    """Return `count` independent scenes of `scenario`."""
    scene = SceneBatch(count, fleet, rng, level)
    scenario(scene)
    scene.add_power_loss(POWER_LOSS_PROBABILITY[level])
    return scene
