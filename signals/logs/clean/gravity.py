"""Rest estimation: what the sensor reads at rest, which gives its unit, its offset and up."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from signals.trip import GRAVITY

MAX_PULSE_CLIP_S = 2
"""A shorter recording, such as a barrier test, may be all pulse and never at rest."""

_SAMPLE_ROWS = 2048
_BLOCK_COUNT = 16
_GRAVITY_RANGE_G = (0.8, 1.3)
_MAX_USUAL_OFFSET_G = 0.2
_MAX_CLIP_S = 180
"""In a longer recording, no manoeuvre lasts half the time."""
_MAX_BRAKING_G_S = 70 / GRAVITY
"""No road vehicle loses more than 70 m/s."""


@dataclass(frozen=True)
class RestSample:
    """Readings from all through a recording, in any unit."""

    values: np.ndarray
    """(3, m)."""
    block_medians: np.ndarray
    """(3, blocks): the median of each consecutive block of `values`."""
    level: float
    """The resultant of the calmest blocks: gravity, or about zero."""

    @classmethod
    def from_readings(cls, accel: np.ndarray) -> Self:
        """Sample (3, n) `accel`, without a sensor's initial zeros or a value that it stuck at."""
        zero_count = 0 if accel[:, 0].any() else int(accel.any(axis=0).argmax())
        accel = accel[:, zero_count:] if accel.shape[1] - zero_count >= 20 else accel
        values = accel.take(get_sample_indices(accel.shape[1]), axis=1)
        values[np.isnan(values)] = 0
        if (values[:, -1] == values[:, values.shape[1] * 3 // 4]).all():
            live = values[:, (values != values[:, -1:]).any(axis=0)]
            stuck_level = np.linalg.norm(values[:, -1])
            if live.shape[1] >= 5 and stuck_level > 1.15 * compute_medians(compute_norms(live)):
                values = live
        block_count = max(1, min(_BLOCK_COUNT, values.shape[1] // 5))
        size = values.shape[1] // block_count
        medians = compute_medians(values[:, : block_count * size].reshape(3, block_count, size))
        norms = np.sort(compute_norms(medians))
        if norms[block_count // 2] > 0:  # A block in which the sensor was dead says nothing.
            norms = norms[norms > 0]
        return cls(values, medians, float(norms[len(norms) // 8]))


@dataclass(frozen=True)
class Rest:
    """The reading of a vehicle at rest, in g and in the sensor's axes."""

    reading: np.ndarray
    """(3,): gravity and the sensor's offset together."""
    gravity: np.ndarray | None
    """(3,): `reading` without any large offset. None if the readings hold no gravity."""


def is_gravity(level_g: float) -> bool:
    """Return whether a resultant at rest of `level_g` is gravity, within a sensor's errors."""
    return _GRAVITY_RANGE_G[0] <= level_g <= _GRAVITY_RANGE_G[1]


def estimate_rest(sample: RestSample, one_g: float, has_z: bool, duration_s: float) -> Rest:
    """Estimate gravity and the sensor's offset.

    Args:
        sample: The readings.
        one_g: The reading that stands for 1 g.
        has_z: Whether the log has a third axis, without which it cannot show gravity.
        duration_s: The length of the recording.
    """
    values, medians = sample.values / np.float32(one_g), sample.block_medians / np.float32(one_g)
    level_g = sample.level / one_g
    has_gravity = has_z and is_gravity(level_g)
    if not has_gravity and duration_s < MAX_PULSE_CLIP_S:
        return Rest(np.zeros(3, np.float32), None)
    if has_z and level_g > 0.3:
        values = values if values[2].all() else values.compress(values.any(axis=0), axis=1)
        is_suspect = not _GRAVITY_RANGE_G[0] <= level_g <= 1.15
        if is_suspect and (offset := _find_axis_offset(medians, duration_s)) is not None:
            shifted = values - offset[:, None], medians - offset[:, None]
            gravity = _estimate_center(*shifted, True, duration_s)
            return Rest(gravity + offset, gravity)
    reading = _estimate_center(values, medians, has_gravity, duration_s)
    return Rest(reading, reading if has_gravity else None)


def has_single_offset(sample: RestSample, one_g: float) -> bool:
    """Return whether all axes of `sample` but one rest at about zero or at gravity."""
    remainders_g = _compute_remainders(compute_medians(sample.block_medians) / one_g)
    return bool(((remainders_g < 0.45) | (np.abs(remainders_g - 1) < 0.06)).any())


@lru_cache(maxsize=8)
def get_sample_indices(length: int) -> np.ndarray:
    """Return ascending indices below `length`, unevenly spaced so as not to alias a vibration."""
    if length <= _SAMPLE_ROWS:
        return np.arange(length)
    slots = np.arange(_SAMPLE_ROWS)
    return ((slots + slots * 0.6180339887 % 1) * (length / _SAMPLE_ROWS)).astype(np.intp)


def compute_medians(values: np.ndarray) -> np.ndarray:
    """Return the upper median of `values` along the last axis, faster than `np.median`."""
    return np.sort(values, axis=-1)[..., values.shape[-1] // 2]


def compute_norms(vectors: np.ndarray) -> np.ndarray:
    """Return the (n,) Euclidean norms of (d, n) `vectors`."""
    return np.sqrt(np.einsum("ij,ij->j", vectors, vectors))


def _compute_remainders(center: np.ndarray) -> np.ndarray:
    """Return the resultant of (3,) `center` without each axis in turn."""
    return np.sqrt(np.maximum(center @ center - center**2, 0))


def _find_axis_offset(medians: np.ndarray, duration_s: float) -> np.ndarray | None:
    """Return the (3,) offset on one axis without which the sensor would read gravity, if any."""
    center = compute_medians(medians)
    remainders_g = _compute_remainders(center)
    axis = int(np.abs(remainders_g - 1).argmin())
    offset = np.zeros(3, np.float32)
    if abs(remainders_g[axis] - 1) < 0.06 and abs(center[axis]) * duration_s > _MAX_BRAKING_G_S:
        offset[axis] = center[axis]
    elif remainders_g[2] < 0.45 and not is_gravity(abs(center[2])):
        offset[2] = center[2] - 1
    return offset if offset.any() else None


def _estimate_center(
    values: np.ndarray, medians: np.ndarray, has_gravity: bool, duration_s: float
) -> np.ndarray:
    if duration_s > _MAX_CLIP_S:
        return _compute_geometric_median(values)
    center = compute_medians(values)

    # A short clip may be mostly braking. Braking adds to the resultant at right angles to
    # gravity, so look for a block whose resultant is smaller than the centre's by about that much.
    radius_g = 0.75 * _MAX_USUAL_OFFSET_G
    norms, distances = compute_norms(medians), compute_norms(medians - center[:, None])
    is_calm = center @ center - norms**2 > np.maximum(distances**2 / 2, 0.03 * has_gravity)
    is_calm &= (distances > radius_g) & (norms > 0.9 * has_gravity)
    if is_calm.any() and not (has_gravity and center @ center < 0.98):
        center = medians[:, is_calm][:, norms[is_calm].argmin()]
    distances = compute_norms(values - center[:, None])
    is_near = distances <= radius_g
    if np.count_nonzero(is_near) <= len(is_near) / 10 + 1:
        is_near |= distances <= np.quantile(distances, 0.1)
    center = _compute_geometric_median(values.compress(is_near, axis=1))

    # An upright sensor's horizontal reading may be braking from the first row to the last.
    horizontal_g = np.hypot(center[0], center[1])
    is_upright = not has_gravity or (abs(abs(center[2]) - 1) < 0.03 and center @ center > 1.08)
    if is_upright and _MAX_USUAL_OFFSET_G < horizontal_g < _MAX_BRAKING_G_S / duration_s:
        return center * np.array([0, 0, 1], np.float32)
    return center


def _compute_geometric_median(values: np.ndarray) -> np.ndarray:
    """Run Weiszfeld's algorithm. Unlike each axis's median, the result rotates with the sensor."""
    center = compute_medians(values)
    for _ in range(4):
        weights = 1 / (compute_norms(values - center[:, None]) + np.float32(1e-5))
        center = values @ weights / weights.sum()
    return center
