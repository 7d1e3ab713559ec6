"""A violent pulse never vanishes: after any two faults it is listed, or its file is reported."""

import gzip
import io
import itertools
import os
import zipfile
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation

from signals.errors import InputError
from signals.logs.reading import NotALogError
from signals.trip import GRAVITY
from tests.signals.logs.drives import AXES, EPOCH, iter_trips
from virem.card import ModelCard
from virem.detection.detector import detect_events
from virem.detection.lists import EventList, assign_event_lists
from virem.model import VIREM
from virem.paths import STARTER_DIRECTORY

CASE_COUNT = int(os.environ.get("VIREM_PROMISE_CASES", 150))


@dataclass
class Recording:
    """A drive with one crash. A fault modifies it in place."""

    time: np.ndarray
    accel: np.ndarray
    speed: np.ndarray
    rate: int
    pulse: slice
    rng: np.random.Generator
    is_written: np.ndarray
    container: str = "csv"

    def pick_row(self):
        return self.rng.integers(self.pulse.start, self.pulse.stop + 1)


def simulate_crash(rng):
    """Return a minute of driving with a half-sine pulse of 30 to 70 km/h, and a stop after it."""
    rate = rng.choice([10, 10, 25, 100])
    time = np.arange(60_000) / 1000
    onset_s, duration_s = rng.uniform(15, 45), rng.uniform(0.08, 0.2)
    delta_v = rng.uniform(30, 70) / 3.6
    phase = ((time - onset_s) / duration_s).clip(0, 1)
    pulse_g = np.sin(np.pi * phase) * np.pi / 2 * delta_v / duration_s / GRAVITY
    bearing = rng.normal(0, 0.6)
    accel = np.outer(pulse_g, [-np.cos(bearing), np.sin(bearing), 0])
    accel[:, 0] += 0.1 * np.sin(time / 2) * (phase == 0) - 0.5 * (abs(time - onset_s - 1.2) < 1)
    speed = (delta_v + 8 + np.cumsum(accel[:, 0]) * GRAVITY / 1000).clip(0)
    step = 1000 // rate
    accel = accel.reshape(-1, step, 3).mean(axis=1) + np.array([0, 0, 1])
    accel += rng.normal(0, 0.02, accel.shape)
    pulse = slice(int(onset_s * rate), int((onset_s + duration_s) * rate) + 1)
    origin = rng.choice([0, EPOCH])
    is_written = np.ones(len(accel), bool)
    return Recording(time[::step] + origin, accel, speed[::step], rate, pulse, rng, is_written)


def fail_clock_in_pulse(log):
    log.time[log.pulse] = log.rng.choice([0, np.nan, log.time[log.pulse.start], 2**32 - 1])


def fail_clock_to_the_end(log):
    row = log.pick_row()
    log.time[row:] = log.rng.choice([0, np.nan, log.time[row]])


def shift_clock(log):
    row = log.pick_row()
    log.time[row:] += log.rng.choice([-log.time[row], -3, 2, 3600])


def wrap_clock(log):
    log.time = (log.time - log.time[log.pick_row()]) % 65.536


def coarsen_clock(log):
    log.time = np.floor(log.time + 1e-6)


def hold_speed(log):
    row = log.pulse.start - log.rng.integers(10 * log.rate)
    log.speed[row:] = log.speed[row]


def delay_speed(log):
    log.speed = np.roll(log.speed, log.rng.integers(1, 12) * log.rate)


def lose_speed(log):
    log.speed[log.rng.choice([0, log.pulse.start]) :] = log.rng.choice([0, -1, np.nan])


def misalign_mount(log):
    log.accel = Rotation.random(rng=log.rng).apply(log.accel)


def rotate_mount_in_pulse(log):
    rows = slice(log.pick_row(), None)
    log.accel[rows] = Rotation.random(rng=log.rng).apply(log.accel[rows])


def saturate_sensor(log):
    limit_g = log.rng.choice([4, 8])
    log.accel = log.accel.clip(-limit_g, limit_g)


def cut_power(log):
    log.is_written[(log.pulse.start + log.pulse.stop) // 2 + 1 :] = False


def isolate_pulse(log):
    log.is_written[log.pulse.start - 3 * log.rate : log.pulse.start] = False
    log.is_written[log.pulse.stop : log.pulse.stop + 3 * log.rate] = False


def start_at_pulse(log):
    log.is_written[: log.pulse.start] = False


def stop_sensor(log):
    row = log.pulse.stop - 1
    log.accel[row + 1 :] = log.accel[row] * log.rng.choice([0, 1])


def change_container(log):
    log.container = log.rng.choice(["parquet", "json", "jsonl", "zip"])


def truncate_container(log):
    log.container = "gz"


FAULTS = [
    *(fail_clock_in_pulse, fail_clock_to_the_end, shift_clock, wrap_clock, coarsen_clock),
    *(hold_speed, delay_speed, lose_speed),
    *(misalign_mount, rotate_mount_in_pulse, saturate_sensor),
    *(cut_power, isolate_pulse, start_at_pulse, stop_sensor),
    *(change_container, truncate_container),
]


def serialize_log(log):
    columns = {"time": log.time.round(3), **dict(zip(AXES, log.accel.T.round(3), strict=True))}
    frame = pl.DataFrame(columns | {"speed": log.speed.round(2)}).filter(log.is_written)
    buffer = io.BytesIO()
    if log.container == "zip":
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("trip.csv", frame.write_csv())
    elif log.container == "gz":
        packed = gzip.compress(frame.write_csv().encode(), 1)
        buffer.write(packed[: log.rng.integers(len(packed) // 4, len(packed))])
    else:
        getattr(frame, f"write_{log.container.replace('jsonl', 'ndjson')}")(buffer)
    return buffer.getvalue()


def test_a_violent_pulse_is_listed_or_its_file_is_reported(save):
    pairs = list(itertools.combinations(FAULTS, 2))
    cases, trips, reported = {}, [], []
    for seed in range(CASE_COUNT):
        log = simulate_crash(np.random.default_rng(seed))
        faults = pairs[seed % len(pairs)]
        for fault in faults:
            fault(log)
        path = save(serialize_log(log), f"{seed}/trip.{log.container}")
        name = f"seed {seed} at {log.rate} Hz: {faults[0].__name__}, {faults[1].__name__}"
        try:
            # A file that discovery passes over gives neither trips nor an error, and fails.
            cases[name] = list(iter_trips(path.parent))
            trips += cases[name]
        except NotALogError as error:
            pytest.fail(f"{name} is not reported: {error}")
        except InputError:
            if log.container != "gz":
                reported.append(name)

    model = VIREM.load(STARTER_DIRECTORY)
    listed_trips = set()
    for result in detect_events(trips, model, min_score=1):
        lists = assign_event_lists(result.events, ModelCard.from_model(model))
        # Outside the pulse, only a rotated sensor reads more than 1 g.
        peak_time = result.trip.time[np.linalg.norm(result.trip.accel, axis=1).argmax()]
        for event, event_list in zip(result.events, lists, strict=True):
            is_the_pulse = event.metrics.peak_g > 2.2 and abs(event.key.time_s - peak_time) < 5
            if is_the_pulse and event_list != EventList.NONE:
                listed_trips.add(result.trip)
    vanished = [name for name, case_trips in cases.items() if listed_trips.isdisjoint(case_trips)]
    assert not vanished, "\n".join(vanished)
    assert len(reported) <= CASE_COUNT / 20, reported
