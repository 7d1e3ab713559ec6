"""Guarantees: impacts that a scan shows in one of its lists, whatever the model makes of them."""

import numpy as np

from signals.context import Attribute, Channel
from signals.impact import GRIP_G, KMH_PER_G_SECOND, MIN_PULSE_S, compute_velocity_change
from virem.detection.event import Guarantee

LARGE_DELTA_V_KMH = 20.0
"""Most injury crashes in NHTSA's CIREN study exceed this."""
VIOLENT_G = 2.0
"""Horizontal, over 0.1 s. SHRP2 grades a crash above this as L1."""
SATURATED_G = 1.3
"""SHRP2's bound for L2. A sensor that is at its limit above this may hide any violence."""
ROLLOVER_RADIANS = np.radians(60)
"""A vehicle does not recover from this tilt."""
ROLLOVER_G = 1.5
"""A hand that turns a phone over gives less."""

GUARANTEES: tuple[Guarantee | None, ...] = (None, "violence", "delta-V", "rollover")


def may_be_guaranteed(windows: np.ndarray, large_delta_v_kmh: float) -> np.ndarray:
    """Return a mask of (n, 51, 3) windows that includes all for which a guarantee holds."""
    min_g = min(GRIP_G, large_delta_v_kmh / KMH_PER_G_SECOND / MIN_PULSE_S)
    return np.einsum("nta,nta->nt", windows, windows).max(axis=1, initial=0) >= 0.999 * min_g**2


def find_guarantees(inputs: np.ndarray, large_delta_v_kmh: float) -> np.ndarray:
    """Return an index into `GUARANTEES` for each of the (n, 51, 15) model inputs.

    Raising `large_delta_v_kmh` above its default raises the bounds on g in proportion.
    """
    scale = max(large_delta_v_kmh / LARGE_DELTA_V_KMH, 1)
    horizontal_g = np.hypot(inputs[..., 0], inputs[..., 1])
    peak_g = horizontal_g.max(axis=1)
    saturated_g = (horizontal_g * inputs[..., Channel.CLIPPED]).max(axis=1)
    delta_v_kmh = np.maximum(
        *(np.linalg.norm(compute_velocity_change(inputs, count), axis=1) for count in (2, 3))
    )
    # A sensor that turns over at other times too is loose, and its tilt is not the vehicle's.
    is_fixed = inputs[:, Attribute.TURN_COUNT, Channel.ATTRIBUTES] == 0
    tilt = inputs[..., Channel.TILT].max(axis=1) * is_fixed
    conditions: dict[Guarantee, np.ndarray] = {
        "rollover": (tilt >= ROLLOVER_RADIANS) & (peak_g >= ROLLOVER_G),
        "delta-V": delta_v_kmh >= large_delta_v_kmh,
        "violence": (peak_g >= scale * VIOLENT_G) | (saturated_g >= scale * SATURATED_G),
    }
    return np.select(list(conditions.values()), [GUARANTEES.index(name) for name in conditions])
