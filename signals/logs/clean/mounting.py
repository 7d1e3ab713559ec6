"""Mounting estimation: the rotation from the sensor's axes to x forward, y left and z up."""

from dataclasses import dataclass

import numpy as np

from signals.logs.clean.odometry import Odometry
from signals.trip import GRAVITY

_LAGS_S = (0, 1, 2, -1)
"""How far the speed and the course may trail the accelerometer."""
_MIN_FIT_S = 8
_CERTAIN_ERROR_RAD = 0.25
_DOUBTFUL_ERROR_RAD = 0.36
"""A direction with these standard errors is 4, or nearly 3, of them from none at all."""
_SIN_STEEP = 0.87
"""The sine of 60°."""
_BLOCK_ROWS = 1 << 14
_X, _Y, _Z = _IDENTITY = np.eye(3)


@dataclass(frozen=True)
class Mounting:
    """The sensor's orientation in the vehicle."""

    rotation: np.ndarray
    """(3, 3) whose rows are forward, left and up, in the sensor's axes."""
    forward_from: str | None
    """Either "speed" or "format", or None if forward is unknown."""
    side_from: str | None
    """Either "course" or "format", or None if left is unknown."""
    speed_scale: float | None = None
    """The m/s in one unit of the log's speed, by the accelerometer."""
    is_assumed: bool = False
    """Whether forward rests only on the names of the columns."""

    def rotate(self, accel: np.ndarray) -> None:
        """Rotate (3, n) `accel` in place, in blocks so that no whole copy is made."""
        if self.rotation is not _IDENTITY:
            rotation = self.rotation.astype(np.float32)
            for start in range(0, accel.shape[1], _BLOCK_ROWS):
                block = accel[:, start : start + _BLOCK_ROWS]
                block[:] = rotation @ block


@dataclass(frozen=True)
class _DirectionFit:
    """The direction in which the accelerometer follows an acceleration from odometry."""

    direction: np.ndarray
    error_rad: float
    correlation: float = 0
    scale: float = 0
    """The m/s² in one unit of the odometry's acceleration."""


def estimate_mounting(kind: str, up: np.ndarray | None, odometry: Odometry | None) -> Mounting:
    """Estimate up from gravity, forward from the speed, and left from the course.

    Args:
        kind: The format's `mounting`, which gives what the data does not.
        up: (3,) gravity in the sensor's axes, or None if it is unknown.
        odometry: The vehicle's motion, or None if the log has no speed or position.
    """
    if kind == "exact":
        return Mounting(_IDENTITY, "format", "format")
    # A loose sensor whose readings hold no gravity may have any orientation.
    is_up_known = up is not None or kind == "vehicle"
    up = _Z if up is None else _normalize(up.astype(float))
    forward = _orthonormalize(_X if abs(up[0]) < _SIN_STEEP else _Y, up)
    is_declared = kind == "vehicle" and max(abs(up[0]), abs(up[1])) < _SIN_STEEP
    forward_from, speed_scale = "format" if is_declared else None, None

    normal = up if is_up_known else None
    fit = odometry and _fit_direction(odometry.accel, odometry.longitudinal, normal)
    if fit and fit.correlation > 0.6 and fit.error_rad < 0.2:
        # Within the error of the estimate, the sensor's own axis is the better one.
        if kind == "free" or fit.direction @ forward < np.cos(max(3 * fit.error_rad, 0.03)):
            forward = fit.direction
        forward_from, speed_scale = "speed", fit.scale if fit.correlation > 0.85 else None
    elif odometry and is_up_known and (fit := _fit_high_passed(odometry, forward, up)):
        disagrees = fit.direction @ forward < np.cos(max(3 * fit.error_rad, 0.35))
        if fit.error_rad < _CERTAIN_ERROR_RAD:
            forward, forward_from = fit.direction if disagrees else forward, "speed"
        elif disagrees:
            forward_from = None

    lateral_fit = None
    if odometry and forward_from and odometry.lateral is not None:
        lateral_fit = _fit_direction(odometry.accel, odometry.lateral, forward)
    if not is_up_known:
        default_up = _orthonormalize(_Z if abs(forward[2]) < _SIN_STEEP else _Y, forward)
        up = _cross(forward, lateral_fit.direction) if lateral_fit else default_up
    left = _cross(up, forward)

    # With every axis negated, as on an iPhone, gravity and speed give a mirror image.
    is_upright = is_declared and up[2] > 0.5 and forward[0] > 0.5
    is_right_handed = is_up_known if kind == "free" else is_upright
    side_from = "format" if forward_from and is_right_handed else None
    if lateral_fit and abs(agreement := lateral_fit.direction @ left) > 0.7:
        left, side_from = left * np.sign(agreement), "course"
    rotation = np.array([forward, left, up])
    return Mounting(rotation, forward_from, side_from, speed_scale, forward_from == "format")


def _fit_direction(
    accel: np.ndarray, target: np.ndarray, normal: np.ndarray | None
) -> _DirectionFit | None:
    """Fit a direction orthogonal to `normal`. None if none follows `target` significantly."""
    if normal is not None:
        accel = (_IDENTITY - np.outer(normal, normal)) @ accel
    accel = accel[:, 1:-2]
    lagged = np.array([target[1 + lag : len(target) - 2 + lag] for lag in _LAGS_S])
    # No GPS receiver follows an impact.
    is_valid = (np.einsum("ij,ij->j", accel, accel) < 1) & np.isfinite(lagged.sum(axis=0))
    if (count := np.count_nonzero(is_valid)) < _MIN_FIT_S:
        return None
    accel, lagged = accel.compress(is_valid, 1), lagged.compress(is_valid, 1)
    accel -= accel.sum(axis=1, keepdims=True) / count
    target = lagged[np.square(lagged @ accel.T).sum(axis=1).argmax()]
    target = target - target.sum() / count

    squared_norms, weights = np.einsum("ij,ij->j", accel, accel), target
    for _ in range(3):  # Drivers turn as they brake, so reweight towards when they do not.
        covariance = accel @ weights
        if covariance @ covariance < 1e-12:
            return None
        direction = _normalize(covariance)
        along = direction @ accel
        residuals = np.sqrt(np.maximum(squared_norms - along**2, 0))
        weights = target / (residuals + 0.01)

    power, target_power = along @ along, target @ target
    correlation = along @ target / np.sqrt(power * target_power)
    if power < 0.03 or correlation < max(0.3, 4 / np.sqrt(count + 10)):
        return None
    error_rad = 2 * np.linalg.norm(residuals * along) / power  # One second in four is independent.
    return _DirectionFit(direction, error_rad, correlation, GRAVITY * np.sqrt(power / target_power))


def _fit_high_passed(
    odometry: Odometry, forward: np.ndarray, up: np.ndarray
) -> _DirectionFit | None:
    """Fit forward where gradients and camber are larger than the driving's acceleration.

    Those are slow, so differences over 3 s remove them. The longitudinal and the lateral
    acceleration each give a direction in the horizontal plane, as a complex number.
    """

    def high_pass(values: np.ndarray) -> np.ndarray:
        differences = values[..., 3:] - values[..., :-3]
        differences[np.isnan(differences)] = 0
        return differences

    if odometry.accel.shape[1] < 4 * _MIN_FIT_S + 7:
        return None
    left = _cross(up, forward)
    horizontal = high_pass(np.array([forward, left]) @ odometry.accel)[:, 1:-3]
    powers = np.einsum("ij,ij->j", horizontal, horizontal)
    horizontal, powers = horizontal * (powers <= 1), powers * (powers <= 1)
    z_scores = np.zeros((2, len(_LAGS_S) + 1), complex)
    for scores, target in zip(z_scores, (odometry.longitudinal, odometry.lateral), strict=True):
        if target is not None and (target := high_pass(target)).any():
            ordered, tail_count = np.sort(target), len(target) // 100
            target = target.clip(ordered[tail_count], ordered[-1 - tail_count])
            lagged = np.array([target[1 + lag :][: len(powers)] for lag in (*_LAGS_S, 3)])
            scores[:] = lagged @ horizontal.T @ [1, 1j] / (np.sqrt(lagged**2 @ powers) + 1e-9)
    # The sensor may be mirrored, so the lateral score counts only with the longitudinal's sign.
    longitudinal, lateral = z_scores[0], -1j * z_scores[1]
    pooled = (longitudinal + lateral * np.sign((longitudinal * lateral.conj()).real)) / np.sqrt(2)
    pooled = np.where(np.abs(pooled) > np.abs(longitudinal), pooled, longitudinal)
    best = pooled[np.where(np.abs(longitudinal) > 2, np.abs(pooled), 0).argmax()]
    if np.abs(longitudinal).max() <= 2 or abs(best) * _DOUBTFUL_ERROR_RAD < 1:
        return None
    return _DirectionFit(_normalize(best.real * forward + best.imag * left), 1 / abs(best))


def _orthonormalize(vector: np.ndarray, normal: np.ndarray) -> np.ndarray:
    return _normalize(vector - (vector @ normal) * normal)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Equal to `np.cross`, which for one pair of vectors takes ten times as long."""
    return np.array([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))])


def _normalize(vector: np.ndarray) -> np.ndarray:
    return vector / np.sqrt(vector @ vector)
