"""Orientation: gravity subtracted, and each pose of the sensor rotated into the vehicle's frame."""

from dataclasses import dataclass

import numpy as np

from signals.logs.clean.attitude import Attitude
from signals.logs.clean.mounting import Mounting, estimate_mounting
from signals.logs.clean.odometry import Odometry, compute_odometry
from signals.logs.clean.resampling import Resampled
from signals.logs.parse.loading import Readings
from signals.trip import RATE_HZ, Pose

_MIN_FITTED_POSE_S = 20
"""A shorter pose holds too little driving to show its heading."""


@dataclass(frozen=True, eq=False)
class Orientation:
    """How the sensor lay through a trip."""

    mounting: Mounting
    """That of the pose which is known best."""
    poses: tuple[Pose, ...]
    gravity: np.ndarray | None
    """As `Trip.gravity`."""


def estimate_fixed_orientation(
    kind: str, up: np.ndarray | None, has_gravity: bool, odometry: Odometry | None
) -> Orientation:
    """Return the orientation of a sensor that has one pose.

    Args:
        kind: The format's `mounting`.
        up: (3,) gravity in the sensor's axes, or None if it is unknown.
        has_gravity: Whether `up` was part of the readings.
        odometry: The vehicle's motion, or None if the log has no speed or position.
    """
    mounting = estimate_mounting(kind, up, odometry)
    gravity = None if up is None or not has_gravity else (mounting.rotation @ up).astype(np.float32)
    return Orientation(mounting, (_create_pose(0, mounting),), gravity)


def reorient_poses(
    native: Readings,
    samples: Resampled,
    attitude: Attitude,
    gravity: np.ndarray,
    kind: str,
    navigation: dict[str, np.ndarray],
) -> Orientation:
    """Subtract the tracked gravity from `native`, and rotate each pose, in place.

    Args:
        native: The readings at the native rate, in g, less the reading at rest.
        samples: The same at 10 Hz.
        attitude: Gravity at each of `samples`.
        gravity: (3,) gravity in the reading at rest.
        kind: The format's `mounting`.
        navigation: (n,) speed, position and course at each of `samples`.
    """
    grid = samples.time
    drift = attitude.gravity - gravity[:, None]
    dynamic, tracked = samples.accel - drift, attitude.gravity.copy()
    bins = samples.find_bins(native.time)
    is_held = attitude.is_held[bins] | attitude.is_held[np.maximum(bins - 1, 0)]
    for values, axis_drift in zip(native.accel, drift, strict=True):
        interpolated = np.interp(native.time, grid + samples.bin_center_s, axis_drift)
        values -= np.where(is_held, axis_drift[bins], interpolated)

    ends = [*attitude.starts[1:], len(grid)]
    edges = [0, *bins.searchsorted(attitude.starts[1:]), len(native)]
    mountings = []
    for index, (start, end) in enumerate(zip(attitude.starts, ends, strict=True)):
        up, rows = attitude.pose_gravities[index], slice(start, end)
        odometry = None
        if end - start >= _MIN_FITTED_POSE_S * RATE_HZ:
            pose_navigation = {role: values[rows] for role, values in navigation.items()}
            odometry = compute_odometry(grid[rows], dynamic[:, rows], pose_navigation)
        # A format's declared axes apply only to the first pose, and only if its z is vertical.
        is_declared = index == 0 and abs(up[2]) > 0.87 * np.linalg.norm(up)
        pose_kind = kind if is_declared or kind not in ("exact", "vehicle") else "unknown"
        mounting = estimate_mounting(pose_kind, up, odometry)
        mounting.rotate(native.accel[:, edges[index] : edges[index + 1]])
        mounting.rotate(tracked[:, rows])
        mountings.append(mounting)
    best = max(mountings, key=lambda m: (bool(m.speed_scale), bool(m.forward_from)))
    poses = tuple(map(_create_pose, attitude.starts.tolist(), mountings, strict=True))
    return Orientation(best, poses, tracked.T)


def _create_pose(start: int, mounting: Mounting) -> Pose:
    return Pose(
        start,
        up=tuple(mounting.rotation[2].tolist()),
        heading_known=bool(mounting.forward_from),
        heading_assumed=mounting.is_assumed,
        side_known=bool(mounting.side_from),
    )
