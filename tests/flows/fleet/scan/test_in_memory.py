"""Frames and arrays are scanned as the same readings in a file are."""

import pickle
import sqlite3
import tempfile
from datetime import UTC, datetime, time, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest

from flows import draw, scan
from flows.fleet.scan.frame import get_event
from signals.errors import InputError
from tests.signals.logs.drives import AXES, CRASH_S, EPOCH, create_log, format_dates
from virem import VIREM
from virem.paths import STARTER_DIRECTORY

LOG = create_log(crash_g=12, gps=True)
COLUMNS = ["time", "p_crash", "level", "peak_g", "delta_v_kmh"]
CRASH = datetime.fromtimestamp(EPOCH + CRASH_S, UTC)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def to_pandas(log):
    return pd.DataFrame(log.to_dict(as_series=False))


class CrashOnlyModel(VIREM):
    """It knows no near-crash or artefact, so it lists every violent pulse as a crash."""

    def predict_outcomes(self, X):
        return np.pad(super().predict_outcomes(X)[:, :-2], ((0, 0), (0, 2)))


@pytest.fixture(scope="module")
def model():
    return CrashOnlyModel.load(STARTER_DIRECTORY)


def test_frames_and_arrays_equal_the_file_and_use_no_storage(model, tmp_path, monkeypatch):
    log = LOG.select("time", *AXES)
    log.write_csv(tmp_path / "a.csv")
    expected = scan(tmp_path / "a.csv", model=model)[COLUMNS]
    assert expected["time"].to_list() == [CRASH_S]

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    monkeypatch.delattr(sqlite3, "connect")
    monkeypatch.chdir(tmp_path)
    array = log[AXES].to_numpy()
    for data in (log, log.lazy(), to_pandas(log), to_pandas(log).set_index("time")):
        assert scan(data, model=model)[COLUMNS].equals(expected)
    assert scan(array, rate_hz=10, model=model)[COLUMNS].equals(expected)
    assert np.array_equal(array, log[AXES].to_numpy())
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_invalid_trip_in_a_mapping_is_skipped(model):
    trips = {"monday": LOG, "tuesday": create_log(crash_g=0), "friday": LOG.drop(AXES)}
    with pytest.warns(UserWarning, match="Skipped .*friday: "):
        assert scan(trips, model=model)["trip"].to_list() == ["monday"]


def test_changed_frame_is_scanned_again_into_its_directory(tmp_path):
    assert scan(create_log(crash_g=0), tmp_path / "out").is_empty()
    result = scan(LOG, tmp_path / "out", threshold=0).filter(time=CRASH_S)
    assert len(draw(result["id"][0], str(tmp_path / "out")).axes) == len(draw(result).axes) == 2


@pytest.mark.parametrize(
    ("clock", "expected"),
    [
        (format_dates("%F %T%.3f"), CRASH.replace(tzinfo=None)),
        (format_dates("%F %T%.3f+02:00"), CRASH - timedelta(hours=2)),
        (format_dates("%T%.3f"), time(8, 1, 10)),
        ((pl.col("time") * 1000).round().cast(int) + EPOCH * 1000, (EPOCH + 70) * 1000),
    ],
)
def test_time_column_is_typed(model, clock, expected):
    assert scan(LOG.with_columns(time=clock), model=model)["time"].to_list() == [expected]


def test_pandas_datetime_index_is_the_clock(model):
    frame = to_pandas(LOG.drop("time")).astype({"speed": "Float64"}).assign(vehicle="van")
    start = datetime.fromtimestamp(EPOCH, timezone(timedelta(hours=-5)))
    frame.index = pd.date_range(start, periods=len(frame), freq="100ms")
    assert scan(frame, model=model).select("time", "vehicle").rows() == [(CRASH, "van")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros((99, 3)), "rate_hz=10"),
        (np.zeros((3, 99)), r"\(n, 3\)"),
        (np.zeros(99), r"\(n, 3\)"),
        ([[0, 0, 1]], "either paths"),
        (None, "either paths"),
        (LOG.clear(), "no rows"),
    ],
)
def test_invalid_data_is_rejected(model, data, message):
    with pytest.raises(InputError, match=message):
        scan(data, model=model)


def test_detection_is_drawn_at_the_native_rate(model):
    result = scan({"$van$": create_log(100, crash_g=12)}, model=model, top=3)
    figure = draw(result)
    seconds, forward = figure.axes[0].lines[0].get_data()
    assert len(seconds) == pytest.approx(501, abs=1)
    assert forward.min() == pytest.approx(-9.6, abs=0.1)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert len(draw(result.row(2, named=True), seconds=1).axes[0].lines[0].get_xdata()) > 100
    with pytest.raises(InputError, match="no detection"):
        draw(result.clear())


def test_rows_carry_their_own_scan(model, small_model):
    first, second = (scan(LOG, model=choice, threshold=0) for choice in (model, str(small_model)))
    (event_id,) = first.filter(time=CRASH_S)["id"]
    events = [get_event(result.filter(id=event_id), None)[0] for result in (first, second)]
    assert events[0].probabilities != events[1].probabilities
    rows = [
        first.sort("peak_g", descending=True)[0],
        first.sort("peak_g", descending=True).select("id", "time").head(1),
        first.row(by_predicate=pl.col("id") == event_id),
        next(row for row in first.iter_rows(named=True) if row["id"] == event_id),
        first.filter(id=event_id).to_dicts()[0],
    ]
    assert all(get_event(row, None)[0] is events[0] for row in rows)
    with pytest.raises(InputError, match="row of scan's result"):
        draw(event_id)


def test_result_behaves_as_a_plain_frame(model):
    result = scan(LOG, model=model, top=4)
    plain = pl.DataFrame(result)
    assert (repr(result), result.rows(), result[0, "id"]) == (
        repr(plain),
        plain.rows(),
        plain[0, "id"],
    )
    assert pickle.loads(pickle.dumps(result)).equals(plain)
    assert pl.concat([result, result[:1]]).group_by("trip").len()["len"].item() == 5
    assert result.write_csv() == plain.write_csv()
