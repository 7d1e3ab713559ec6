"""Unit detection: the unit of acceleration as it is declared, or as gravity shows it."""

from dataclasses import dataclass

import numpy as np

from signals.errors import InputError
from signals.logs.clean import gravity
from signals.logs.clean.gravity import RestSample, compute_norms, is_gravity
from signals.logs.clean.odometry import SPEED_UNITS
from signals.trip import GRAVITY, RATE_HZ

ONE_G = {"g": 1.0, "m/s2": GRAVITY, "mg": 1e3, "cm/s2": 100 * GRAVITY, "ft/s2": GRAVITY / 0.3048}

_MIN_REST_S = 0.5
"""In a shorter log, a pulse of 10 g would pass for gravity in m/s²."""
_MAX_OFFSET_G = 6
"""No sensor has so few counts per g, so a reading at rest below this is an offset."""
_MAX_COUNTS_OFFSET_G = 60
"""Offset-binary counts rest at half the sensor's span on every axis."""
_MEAN_WEIGHTS = np.full(RATE_HZ, 1 / RATE_HZ, np.float32)
_UNIT_ADVICE = (
    f"Set unit under [logs] to one of {', '.join(ONE_G)}, or for raw counts set counts_per_unit "
    "to the counts in 1 g."
)


@dataclass(frozen=True)
class UnitDeclaration:
    """What is stated about the unit of acceleration, before the readings are examined."""

    stated: tuple[str, ...] = ()
    """The setting alone, or else the units of the format, the header and the metadata."""
    default: str | None = None
    """The unit if neither `stated` nor gravity gives one."""
    is_certain: bool = False
    """Whether a setting or a format states it. A header can be wrong."""
    is_scaled: bool = False
    """Whether the readings were raw counts, and have been divided by a known scale."""

    def estimate_one_g(self, level: float) -> float:
        """Return the reading that probably stands for 1 g, if the resultant at rest is `level`."""
        by_gravity = (one_g for one_g in ONE_G.values() if is_gravity(level / one_g))
        return next(by_gravity, ONE_G[self.stated[0] if self.stated else "g"])


def detect_unit(
    sample: RestSample, has_z: bool, declaration: UnitDeclaration, duration_s: float
) -> tuple[str, str]:
    """Return the unit, and its source: "gravity", "stated" or "default".

    Args:
        sample: The readings.
        has_z: Whether the log has a third axis, without which it cannot show gravity.
        declaration: What is stated about the unit.
        duration_s: The length of the recording.

    Raises:
        InputError: The reading at rest contradicts the unit, or nothing gives one.
    """
    level, stated = sample.level, declaration.stated
    by_gravity = [unit for unit, one_g in ONE_G.items() if has_z and is_gravity(level / one_g)]
    confirmed = [unit for unit in stated if unit in by_gravity]
    if confirmed or (by_gravity and not stated and (duration_s >= _MIN_REST_S or level < 2)):
        return (confirmed or by_gravity)[0], "gravity"
    unit = stated[0] if stated else declaration.default
    if unit is None:
        raise InputError(
            f"It states no unit, and its reading at rest, {level:.3g}, does not show one. "
            + (_advise_counts(level) if level > _MAX_OFFSET_G and has_z else _UNIT_ADVICE)
        )
    source = "stated" if stated else "default"
    level_g = level / ONE_G[unit]
    if (declaration.is_scaled and 0.8 < level_g < _MAX_COUNTS_OFFSET_G) or (
        stated and duration_s < (_MIN_REST_S if has_z else gravity.MAX_PULSE_CLIP_S)
    ):
        return unit, source
    if duration_s < _MIN_REST_S and level_g > 0.8:
        raise InputError(f"It lasts {duration_s:.2g} s, too short to show its unit. {_UNIT_ADVICE}")
    # A tenth of a g is a possible offset, but one that comes to just 1 m/s² is gravity in g.
    if by_gravity and abs(level / ONE_G[by_gravity[0]] - 1) < 0.05:
        raise InputError(
            f"It should be in {unit}, but reads {level:.3g} at rest, which is gravity in "
            f'{by_gravity[0]}. Set unit = "{by_gravity[0]}" under [logs].'
        )
    is_counts = level > 100 and _round_counts(level) != round(level, 3)
    is_offset = declaration.is_certain or gravity.has_single_offset(sample, ONE_G[unit])
    if level_g > (0.8 if has_z else 1.3) and (
        level_g > _MAX_OFFSET_G or is_counts or not is_offset
    ):
        advice = f'Set unit = "{by_gravity[0]}" under [logs].' if by_gravity else _UNIT_ADVICE
        raise InputError(
            f"It should be in {unit}, but reads {level:.3g} at rest, which is neither gravity nor "
            f"zero. {_advise_counts(level) if has_z and not by_gravity else advice}"
        )
    return unit, source


def check_plausible_in_g(
    accel: np.ndarray, speed_scale: float | None, speed_unit: str | None, is_default: bool
) -> None:
    """Raise `InputError` for readings that gravity did not confirm, and no vehicle could give in g.

    Args:
        accel: (3, n) samples at 10 Hz, taken to be in g.
        speed_scale: The m/s that they imply for one unit of the log's speed, or None.
        speed_unit: That unit, or None if it is not stated.
        is_default: Whether the header does not even say g, so that weaker evidence suffices.
    """
    second_count = accel.shape[1] // RATE_HZ
    speed_ratio = speed_scale and speed_scale / SPEED_UNITS[speed_unit or "m/s"]
    if second_count < 5 or (speed_unit and speed_ratio and speed_ratio < 2):
        return
    means = accel[:2, : second_count * RATE_HZ].reshape(2, second_count, RATE_HZ) @ _MEAN_WEIGHTS
    forward_g, horizontal_g = means[0], compute_norms(means)

    def is_frequent(mask: np.ndarray, min_share: float = 0.005) -> bool:
        return bool(np.count_nonzero(mask) > max(4, min_share * second_count))  # a crash's few

    is_impossible = (speed_ratio or 0) > 2 or is_frequent(horizontal_g > 2)
    if second_count >= 30:
        is_impossible |= is_frequent(horizontal_g > (0.45 if is_default else 0.6), 0.75)
    if is_default:
        rows = gravity.get_sample_indices(accel.shape[1] - 1)
        steps_g = compute_norms(accel.take(rows + 1, axis=1) - accel.take(rows, axis=1))
        is_impossible |= bool(gravity.compute_medians(steps_g) > 0.3)
        # Tyres can corner and brake at 1.5 g, but engines do not pull at 0.7 g for long.
        is_impossible |= is_frequent(np.abs(forward_g) > 1.5)
        is_impossible |= is_frequent(forward_g > 0.7) and is_frequent(forward_g < -0.7)
    if is_impossible:
        raise InputError(
            "Gravity does not show its unit, and it is too violent to be in g: one-second means "
            f"reach {horizontal_g.max():.3g}. {_UNIT_ADVICE}"
        )


def _round_counts(level: float) -> float:
    """Return the power of two within 6% of `level`, or else `level` itself."""
    power = 2.0 ** round(np.log2(level))
    return power if abs(level / power - 1) < 0.06 else round(level, 3)


def _advise_counts(level: float) -> str:
    return (
        "If these are raw counts, set counts_per_unit under [logs] to the counts in 1 g, which "
        f"gravity puts at about {_round_counts(level):.5g}."
    )
