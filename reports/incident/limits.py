"""The limits of an incident's measurement: those of any logger, and those of this recording."""

from reports.core.document import Paragraph
from reports.core.formatting import format_list, format_number
from reports.incident.motion import estimate_rate_hz
from reports.scan.description import list_quality_problems
from reports.scan.results import ListedEvent
from signals.trip import AXES, Flag
from virem.detection.trace import EventTrace


def build_limits(listed: ListedEvent, trace: EventTrace | None) -> list[Paragraph]:
    limits = [
        Paragraph(
            "The logger is not a calibrated crash recorder. It measures its own mounting point, so "
            "a loose mount exaggerates an impact. It shows no injury, damage or liability.",
            "Instrument.",
        ),
        Paragraph(_describe_sampling(listed, trace), "Sampling."),
    ]
    if listed.category != "sensor-fault":
        text = (
            "It is the horizontal change of velocity over the 0.3 s of the impact, or longer while "
            "the force exceeds what tyres can exert. It is not the closing speed."
        )
        limits.append(Paragraph(text, "Delta-V."))
    text = (
        "They are the logger's, and were not verified. A satellite speed can lag by seconds or "
        "repeat its last value, and a position can be tens of metres off."
    )
    limits.append(Paragraph(text, "Time, speed and position."))
    problems = list_quality_problems(listed)
    if missing_axes := [axis for axis in AXES if axis not in listed.event.axes]:
        problems.append(f"the logger did not record {format_list(missing_axes)}")
    if problems:
        text = "; ".join(problems)
        limits.append(Paragraph(f"{text[0].upper()}{text[1:]}.", "This recording."))
    return limits


def _describe_sampling(listed: ListedEvent, trace: EventTrace | None) -> str:
    metrics = listed.event.metrics
    if trace is None:
        text = "Only 5 s of acceleration at 10 Hz were kept from the log."
    elif metrics.flags & Flag.SLOW:
        text = "The log has fewer than 10 readings a second, and was interpolated."
    else:
        text = f"The log has {format_number(round(estimate_rate_hz(trace)))} readings a second."
    if metrics.flags & Flag.CLIPPED:
        return f"{text} The sensor reached its limit, so values marked ≥ are lower bounds."
    if metrics.peak_is_lower_bound:
        return f"{text} An impact lasts about 0.1 s, so the true peak may be much higher."
    return f"{text} The peak is unfiltered, and depends on that rate."
