"""Cleaning: from readings on one increasing clock to a `Trip`: unit, rest, flags, 10 Hz, frame."""

from collections import Counter

import numpy as np
import xxhash

from signals.logs.clean import sentinels, units
from signals.logs.clean.attitude import track_gravity
from signals.logs.clean.calibration import Calibration
from signals.logs.clean.flags import MAX_G, compute_flags, reset_uninitialized
from signals.logs.clean.gravity import Rest, RestSample, estimate_rest
from signals.logs.clean.missing_values import fill_empty_axes, sample_navigation
from signals.logs.clean.mounting import Mounting
from signals.logs.clean.odometry import SPEED_UNITS, Odometry, compute_odometry, find_speed_unit
from signals.logs.clean.orientation import Orientation, estimate_fixed_orientation, reorient_poses
from signals.logs.clean.reconstruction import differentiate_delta_v
from signals.logs.clean.resampling import Resampled, resample
from signals.logs.clean.timestamps import compute_native_rate
from signals.logs.clean.wraparound import unwrap_full_scale
from signals.logs.parse.loading import Readings
from signals.trip import AXES, RATE_HZ, Flag, Interpretation, Native, Repairs, Trip

_MIN_CALIBRATION_ROWS = 50
_MAX_SPEED_M_S = 70


class TripCleaner:
    """Cleans a table's segments in turn. A very short one takes its unit and rest from the others.

    Args:
        calibration: What is known of the table's logger.
        table_readings: All of the table's rows.
    """

    def __init__(self, calibration: Calibration, table_readings: Readings) -> None:
        self.calibration, self.table_readings = calibration, table_readings
        self.piece_counts: Counter[str] = Counter()
        self.unit = self.unit_source = ""
        self.rests: dict[str, tuple[Rest, bool]] = {}
        """By trip: the reading at rest, and whether z varies."""

    def clean_segment(
        self, readings: Readings, name: str, vehicle: str | None, counts: Counter[str]
    ) -> Trip:
        """Return the segment as a trip.

        Args:
            readings: Rows whose times increase strictly. Modified in place.
            name: The trip's name.
            vehicle: Its vehicle, or None.
            counts: Counts by `Repairs` field, which this adds to.
        """
        calibration, log_format = self.calibration, self.calibration.recognized.format
        steps = np.diff(readings.time)
        rate_hz = compute_native_rate(readings.time, steps) or RATE_HZ
        overflow_signs = self._extract_overflows(readings.accel)
        filled_rows = fill_empty_axes(readings, calibration.is_delta_v)
        fingerprint = _compute_fingerprint(readings.accel)
        dead_axes = _find_dead_axes(readings.accel, calibration)
        if calibration.is_delta_v:
            differentiate_delta_v(readings)
        rest, has_z = self._convert_to_g(readings.accel, name, rate_hz)
        flags = self._repair_values(readings, overflow_signs, rest, rate_hz, counts)
        flags[filled_rows] |= np.uint8(Flag.INTERPOLATED)
        if readings.is_retimed is not None:
            flags[readings.is_retimed] |= np.uint8(Flag.RETIMED)
            counts["rebuilt_times"] += np.count_nonzero(readings.is_retimed)
        readings.accel -= rest.reading[:, None]
        samples = resample(readings.time, steps, readings.accel, flags, rate_hz)
        counts["gaps"] += len(samples.run_starts) - 1

        navigation = sample_navigation(readings, samples.time)
        # Without a y axis, gravity's direction is unobservable.
        gravity = rest.gravity if all(calibration.axes) else None
        attitude = None if gravity is None else track_gravity(readings, samples, gravity)
        if attitude is None or gravity is None:
            orientation, odometry = self._estimate_orientation(samples, navigation, rest, has_z)
            native_rotation = orientation.mounting.rotation
            orientation.mounting.rotate(samples.accel)
        else:
            odometry = compute_odometry(samples.time, samples.accel, navigation)
            kind, native_rotation = log_format.mounting, np.eye(3)
            orientation = reorient_poses(readings, samples, attitude, gravity, kind, navigation)
            samples = resample(readings.time, steps, readings.accel, flags, rate_hz)
        mounting = orientation.mounting
        speed_unit = self._detect_speed_unit(navigation, odometry, mounting)
        if self.unit == "g" and self.unit_source != "gravity" and not calibration.unit.is_certain:
            is_default = self.unit_source == "default"
            units.check_plausible_in_g(
                samples.accel, mounting.speed_scale, calibration.speed_unit, is_default
            )
        self.piece_counts[name] += 1
        return Trip(
            name,
            samples.time,
            samples.accel.T,
            samples.run_starts,
            axes=(*calibration.axes[:2], has_z),
            vehicle=vehicle,
            native_rate_hz=round(float(samples.native_rate_hz), 2),
            native_peak=samples.native_peak,
            native=None
            if samples.native_peak is None
            else Native(readings.time, readings.accel, native_rotation.astype(np.float32)),
            flags=samples.flags if samples.flags.any() else None,
            speed=navigation["speed"] * np.float32(SPEED_UNITS[speed_unit]) if speed_unit else None,
            latitude=navigation.get("latitude"),
            longitude=navigation.get("longitude"),
            poses=orientation.poses,
            gravity=orientation.gravity,
            repairs=Repairs(**{field: int(count) for field, count in counts.items()}),
            piece=self.piece_counts[name] - 1,
            clock=calibration.clock,
            fingerprint=fingerprint,
            clip=log_format.clips,
            interpretation=Interpretation(
                format=calibration.recognized.name,
                columns=calibration.column_names,
                samples=len(readings),
                unit=self.unit,
                unit_from=self.unit_source,
                speed_unit=speed_unit,
                gravity=rest.gravity is not None,
                rest_g=rest.reading.tolist(),
                rotation=mounting.rotation.tolist(),
                forward_from=mounting.forward_from,
                side_from=mounting.side_from,
                moved=attitude is not None,
                dead_axes=dead_axes,
                notes=calibration.notes,
            ),
        )

    def _extract_overflows(self, accel: np.ndarray) -> np.ndarray | None:
        """Return each overflow's sign, and 0 elsewhere. They are zero until the unit is known."""
        if self.calibration.overflow_level is None:
            return None
        is_overflow = np.abs(accel) > 0.99 * self.calibration.overflow_level
        signs = np.where(is_overflow, np.sign(accel), 0).astype(np.int8)
        accel[is_overflow] = 0
        return signs

    def _convert_to_g(self, accel: np.ndarray, name: str, rate_hz: float) -> tuple[Rest, bool]:
        is_long = accel.shape[1] >= _MIN_CALIBRATION_ROWS
        has_z = self.calibration.axes[2]
        sample = RestSample.from_readings(accel)
        if self.calibration.is_delta_v:
            self.unit, self.unit_source = "g", "stated"
        elif is_long or not self.unit:
            evidence = accel if is_long else self.table_readings.accel
            unit_sample = sample if is_long else RestSample.from_readings(evidence)
            self.unit, self.unit_source = units.detect_unit(
                unit_sample, has_z, self.calibration.unit, evidence.shape[1] / rate_hz
            )
        one_g = units.ONE_G[self.unit]
        if is_long or name not in self.rests:
            z = accel[2]
            z_varies = (z[0] != z[-1] or np.ptp(z) > 0) if is_long else z.any()
            rest = estimate_rest(sample, one_g, has_z, accel.shape[1] / rate_hz)
            self.rests[name] = rest, bool(z_varies)
        if one_g != 1:
            accel /= np.float32(one_g)
        return self.rests[name]

    def _repair_values(
        self,
        readings: Readings,
        overflow_signs: np.ndarray | None,
        rest: Rest,
        rate_hz: float,
        counts: Counter[str],
    ) -> np.ndarray:
        """Repair, in place, the values in g that no sensor measured. Return each row's flags."""
        accel = readings.accel
        startup_count = reset_uninitialized(accel, rest.reading, rate_hz)
        extremes = sentinels.compute_extremes(accel)
        invalid_count, filled_rows = 0, np.zeros(0, np.intp)
        if np.abs(extremes).max() > MAX_G:
            is_invalid = np.abs(accel) > MAX_G
            accel[is_invalid], invalid_count = np.nan, np.count_nonzero(is_invalid)
        elif not self.calibration.is_delta_v:
            speed = readings.navigation.get("speed")
            invalid_count = sentinels.invalidate_bus_codes(
                readings.time, accel, extremes, rest.reading, speed
            )
        if invalid_count:
            counts["empty_cells"] += invalid_count
            filled_rows, extremes = fill_empty_axes(readings), sentinels.compute_extremes(accel)
        if overflow_signs is not None:
            sentinels.set_overflows_to_range(accel, overflow_signs)
            extremes = sentinels.compute_extremes(accel)
        elif unwrapped_count := unwrap_full_scale(accel, extremes, rest.reading, rate_hz):
            counts["unwrapped_values"] += unwrapped_count
            extremes = sentinels.compute_extremes(accel)

        if self.calibration.is_delta_v:  # Its few distinct values are rounding, and not faults.
            return np.zeros(len(readings), np.uint8)
        flags = compute_flags(accel, extremes, rest, rate_hz, counts)
        flags[filled_rows] |= np.uint8(Flag.INTERPOLATED)
        flags[:startup_count] |= np.uint8(Flag.STARTUP)
        counts["startup_samples"] += startup_count
        return flags

    def _estimate_orientation(
        self, samples: Resampled, navigation: dict[str, np.ndarray], rest: Rest, has_z: bool
    ) -> tuple[Orientation, Odometry | None]:
        calibration = self.calibration
        kind = calibration.recognized.format.mounting if all(calibration.axes[:2]) else "exact"
        odometry = None
        if kind != "exact" or not calibration.speed_unit:
            odometry = compute_odometry(samples.time, samples.accel, navigation)
        up = (calibration.up if rest.gravity is None else rest.gravity) if has_z else None
        return estimate_fixed_orientation(kind, up, rest.gravity is not None, odometry), odometry

    def _detect_speed_unit(
        self, navigation: dict[str, np.ndarray], odometry: Odometry | None, mounting: Mounting
    ) -> str | None:
        if "speed" not in navigation:
            return None
        scale = (odometry and odometry.speed_scale) or mounting.speed_scale
        if unit := self.calibration.speed_unit or find_speed_unit(scale):
            return unit
        is_plain = self.calibration.recognized.name == "plain"
        return "m/s" if is_plain and np.nanmax(navigation["speed"]) < _MAX_SPEED_M_S else None


def _find_dead_axes(accel: np.ndarray, calibration: Calibration) -> str:
    """Return the axes that never change, or have a column and no numbers, while another varies."""
    if accel.shape[1] < _MIN_CALIBRATION_ROWS or calibration.is_delta_v:
        return ""
    has_column = [*(axis in calibration.column_names for axis in AXES[:2]), calibration.axes[2]]
    starts_constant = (accel[:, 1:10] == accel[:, :1]).all(axis=1) & has_column
    dead = [AXES[axis] for axis in np.flatnonzero(starts_constant) if np.ptp(accel[axis]) == 0]
    return "".join(dead) if len(dead) < sum(has_column) else ""


def _compute_fingerprint(accel: np.ndarray) -> str:
    digest = xxhash.xxh3_128()
    for values in accel:
        values += np.float32(0)  # A spreadsheet saves -0.0 as 0.
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()
