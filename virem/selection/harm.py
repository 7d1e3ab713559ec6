"""Expected harm: the probability of a crash times its cost. It orders the review queue."""

from collections.abc import Mapping

LEVEL_COSTS = {"crash": 1.0, "L4": 1.0, "L3": 5.0, "L2": 25.0, "L1": 125.0}
"""They only rank events, and are never shown."""
MIN_TRUSTED_PROBABILITY = 0.5
"""The probability that a violent or claimed event is ranked with, if the model's is lower."""

_UNIT_COST_KMH = 4.0
"""Cost also grows with energy: a delta-V of 20 km/h adds that of an L2, and 45 km/h an L1."""


def compute_expected_harm(
    p_levels: Mapping[str, float],
    delta_v_kmh: float,
    is_violent: bool,
    claimed_level: str | None = None,
) -> float:
    """Return an event's expected harm, which has no unit.

    Args:
        p_levels: The probability of each level, by name. Their sum is P(crash).
        delta_v_kmh: The event's delta-V.
        is_violent: Whether a guarantee lists the event, so that a low score cannot be trusted.
        claimed_level: The level of a claim that is matched to the event. Default None.
    """
    p_crash = sum(p_levels.values())
    weighted_cost = sum([p * LEVEL_COSTS[level] for level, p in p_levels.items()])
    level_cost = max(weighted_cost / (p_crash or 1), LEVEL_COSTS[claimed_level or "crash"])
    if is_violent or claimed_level:
        p_crash = max(p_crash, MIN_TRUSTED_PROBABILITY)
    return p_crash * (level_cost + (delta_v_kmh / _UNIT_COST_KMH) ** 2)
