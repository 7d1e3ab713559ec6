"""SQL functions with which migration step 3 converts the events of versions 1 and 2."""

import json
import sqlite3
from contextlib import suppress
from datetime import datetime
from struct import pack

import numpy as np

from signals.clock import TICKS_PER_SECOND, Clock
from signals.context import Attribute, Channel, pad_context
from signals.windows import SHAPE


def register_conversions(connection: sqlite3.Connection) -> None:
    for function in convert_window, convert_evidence, convert_levels, infer_clock:
        connection.create_function(function.__name__, -1, function, deterministic=True)


def convert_window(
    window: bytes, first: int, last: int, heading_unknown: bool, heading_assumed: bool
) -> bytes:
    """Return a window, of which samples `first` to `last` were recorded, as a model input."""
    (model_input,) = pad_context(np.frombuffer(window, "<f4").reshape(1, *SHAPE))
    model_input[:first, Channel.PADDED] = model_input[last + 1 :, Channel.PADDED] = 1
    model_input[Attribute.HEADING_UNKNOWN, Channel.ATTRIBUTES] = heading_unknown
    model_input[Attribute.HEADING_ASSUMED, Channel.ATTRIBUTES] = heading_assumed
    return model_input.tobytes()


def convert_evidence(evidence_for: str | None, evidence_against: str | None) -> str:
    """Return phrases joined by "; " as the JSON of `Evidence` with the code "text"."""
    return json.dumps(
        [
            ("text", supports_crash, [phrase])
            for supports_crash, text in ((True, evidence_for), (False, evidence_against))
            for phrase in (text.split("; ") if text else ())
        ]
    )


def convert_levels(p_levels: str) -> bytes:
    """Return a JSON object of probabilities, the most severe level first, as `p_levels`."""
    probabilities = list(json.loads(p_levels).values())[::-1]
    return pack(f"<{len(probabilities)}d", *probabilities)


def infer_clock(time: str, time_s: float) -> str:
    """Return the JSON of the clock that spells `time_s` as `time`. Version 1 stored no clock."""
    clocks = [Clock("number", unit) for unit in TICKS_PER_SECOND] + [Clock("time of day")]
    with suppress(ValueError):
        offset = datetime.fromisoformat(time).utcoffset()
        clocks.append(Clock("date", "s", None if offset is None else int(offset.total_seconds())))
    for clock in clocks:
        with suppress(OverflowError):
            if clock.format_time(time_s) == time:
                return clock.to_json()
    return Clock().to_json()
