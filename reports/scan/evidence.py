"""The wording of an event's evidence."""

from collections.abc import Iterable

from virem.detection.evidence import Evidence

TEMPLATES = {
    "high_g": "it reached {0:.1f} g horizontally over 0.1 s",
    "saturated": "the sensor was at its limit",
    "sensor_turned": "the sensor or the vehicle turned by {0:.0f}°",
    "recording_ends": "the recording stops there",
    "stopped": "the logged speed fell from {0:.0f} km/h, 1 s before, to a stop {1:.1f} s after",
    "sensor_turns_often": "the sensor turned over at other times within five minutes ({0:.0f})",
    "similar_jolts": "{0:.0f} jolts of a similar size came before or after it",
    "mostly_vertical": "it was mostly vertical",
    "stuck_axis": "an axis stayed at one reading",
    "drove_on": "the logged speed stayed at {0:.0f} km/h or more for the next {1:.0f} s",
    "text": "{0}",
}
"""By evidence code. "text" is evidence that a review database of version 2 kept as words."""


def format_evidence(evidence: Iterable[Evidence], supports_crash: bool) -> str | None:
    """Join the facts for a crash, or those against one, with "; ". None if there are none."""
    phrases = (
        TEMPLATES[fact.code].format(*fact.values)
        for fact in evidence
        if fact.supports_crash == supports_crash
    )
    return "; ".join(phrases) or None
