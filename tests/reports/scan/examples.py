"""Synthetic scan results, with names that must stay text and stay out of a shareable report."""

from datetime import UTC, date, datetime

import numpy as np

from reports.scan.results import (
    EventDetails,
    ListedEvent,
    ScanResults,
    ScanSummary,
    select_card_events,
)
from signals.clock import Clock
from signals.context import cut_inputs
from signals.driving import Driving, VehicleWeek
from signals.trip import Flag, Trip
from virem.card import ModelCard
from virem.detection.event import Event, EventKey, ImpactMetrics, Probabilities
from virem.detection.lists import EventList
from virem.detection.trace import EventTrace
from virem.selection.records import EventRecord

MARKUP = "<b>x</b> #let $a$ [r] @me *b*"
LEVELS = ["L1", "L2", "L3", "L4"]
PEAK_TIME_S = datetime(2027, 1, 20, 13, 31, 7, tzinfo=UTC).timestamp()


def build_crash_trip():
    """A minute at 50 km/h with 2.5 s of braking, an impact at the middle, and then a standstill."""
    accel = np.zeros((600, 3), np.float32)
    accel[275:300, 0], accel[300, :2] = -0.6, -5
    speed = np.where(np.arange(600) < 300, 50 / 3.6, 0)
    return Trip(
        MARKUP,
        PEAK_TIME_S + np.arange(-300, 300) / 10,
        accel,
        speed=speed,
        latitude=48.12345 + (speed.cumsum() - speed.sum()) / 1.1e6,
        longitude=np.full(600, 11.54321),
    )


TRIP = build_crash_trip()
TRACE = EventTrace.from_trip(TRIP, PEAK_TIME_S)
MODEL_INPUT = cut_inputs(TRIP, np.array([300]))[0]
METRICS = ImpactMetrics(
    8.0, True, 30.0, False, "front left", 320, 50.0, 48.12345, 11.54321, Flag.CLIPPED, 1
)


def build_listed(number=0, event_list=EventList.CRASHES, verdict=None, **overrides):
    """Build a listed event. Each override goes to whichever part has a field of its name."""

    def select(fields):
        return {name: value for name, value in overrides.items() if name in fields}

    event_fields = {
        "key": EventKey("fingerprint", 300, overrides.get("time_s", PEAK_TIME_S)),
        "trip": MARKUP,
        "vehicle": "van-secret",
        "clock": Clock(),
        "axes": "xyz",
        "metrics": METRICS._replace(**select(ImpactMetrics._fields)),
        "probabilities": Probabilities((0.1, 0.2, 0.5, 0.1), 0.05, 0.01),
        "guarantee": None,
        "evidence": (),
        "model_input": MODEL_INPUT,
        "trace": None,
    }
    event = Event(**event_fields | select(event_fields))
    record = EventRecord(event, "/private/log.csv", "digest", id=f"ev-{number}")
    record = record._replace(**select(EventRecord._fields))
    listed = ListedEvent(
        record, event_list, "score", 1.0, not verdict, verdict, None, verdict and "pat"
    )
    return listed._replace(**select(ListedEvent._fields))


def build_week(vehicle, monday="", faults=(0, 0, 0), *, hours=10, km=500, **counts):
    exposure = {
        "counted_hours": hours,
        "counted_km": km,
        "counted_hours_without_km": hours * (not km),
    }
    return VehicleWeek(vehicle, *faults, Driving(monday, hours, km, **exposure | counts))


def build_results(queue=(), weeks=None, manoeuvres=(), open_claims=(), **overrides):
    """Build the results of a scan with no gaps. `overrides` are fields of its summary."""
    fields = {
        **{"scan": 1, "logs": 4, "read": 4, "hours": 3.0, "vehicles": 2, "slow_trips": 0},
        **{"skipped": {}, "waiting": [], "silent": {}, "unfamiliar": [], "notes": []},
        **{"threshold": 0.5, "top": None, "false_alarms": None, "large_delta_v_kmh": 20.0},
        **{"passed_over": 0, "levels": LEVELS, "profile": []},
        **{"simulated": False, "shareable": False},
        "date_range": (date(2027, 1, 4), date(2027, 3, 9)),
        "card": ModelCard(
            vehicles_seen=["van-secret"], crashes={"L1": 3}, crash_rate=0.01, notes=["A caveat."]
        ),
    }
    attribution = np.arange(15).reshape(5, 3) / 100
    cards = [EventDetails(listed, TRACE, attribution) for listed in select_card_events(queue)]
    weeks = [build_week("van-secret", "2027-01-18", braking=6)] if weeks is None else weeks
    summary = ScanSummary(**fields | overrides)
    return ScanResults(summary, list(queue), cards, weeks, list(open_claims), manoeuvres)
