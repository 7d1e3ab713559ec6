import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from signals.errors import InputError
from signals.logs.settings import LogSettings
from signals.trip import GRAVITY
from tests.signals.logs.drives import (
    AXES,
    create_log,
    format_dates,
    read_trip,
    read_trips,
    simulate_motion,
)

TIME, SPEED = pl.col("time"), pl.col("speed")
X, Y, Z = map(pl.col, AXES)
PHONE = (130, 70, 15)
EXPECTED = simulate_motion()[1]


def assert_matches_in_vehicle_frame(trip, axes=3):
    assert np.abs(trip.accel - EXPECTED)[:, :axes].max() < 0.08
    assert trip.speed[0] == pytest.approx(15, abs=0.1)
    assert trip.heading_known
    assert trip.side_known


@pytest.mark.parametrize("format_name", [None, "shrp2"])
def test_shrp2(save, format_name):
    columns = {
        "vtti.timestamp": (TIME * 1000).round().cast(int),
        "vtti.file_id": 99,
        "vtti.accel_x": X,
        "vtti.accel_y": -Y,
        "vtti.accel_z": -Z,
        "vtti.speed_network": pl.when(pl.int_range(pl.len()) % 10 == 0).then(SPEED * 3.6),
    }
    trip = read_trip(
        save(create_log(gps=True).select(**columns), "Event_ID_1234.csv"), format=format_name
    )
    assert_matches_in_vehicle_frame(trip)
    assert trip.clip
    assert trip.name == ("1234" if format_name else "Event_ID_1234")
    assert not np.isnan(trip.speed).any()


def test_100car_per_event_and_joined(save):
    def create_event(number):
        cells = [number, (TIME * 10).round().cast(int) + 390, TIME, pl.lit("."), SPEED / 0.44704]
        cells += [0, 0, 0, Y, X, pl.lit(".")]
        return create_log(gps=True).select(
            **{f"c{index}": cell for index, cell in enumerate(cells)}
        )

    alone = read_trip(save(create_event(8319), "HundredCar_Public_8319.txt", include_header=False))
    joined = save(
        pl.concat([create_event(8319), create_event(8320)]), "crashes.txt", include_header=False
    )
    trips = [alone, *read_trips(joined, format="100car")]
    assert [trip.name for trip in trips] == ["8319", "8319", "8320"]
    for trip in trips:
        assert_matches_in_vehicle_frame(trip, axes=2)
        assert trip.axes == (True, True, False)
        assert trip.clock.format_time(trip.time[0]) == "390.0"


def test_uah_driveset(save, tmp_path):
    log = create_log(gravity=False, gps=True)
    gps = log.gather_every(10).select(TIME, SPEED * 3.6, a=40.5, b=-3.5, c=0, d=0, e=0, f="course")
    options = {"separator": " ", "include_header": False, "line_terminator": " \n"}
    save(log.select(TIME, 0, -Z, -Y, X), "D1/monday/RAW_ACCELEROMETERS.txt", **options)
    save(gps, "D1/monday/RAW_GPS.txt", **options)
    trip = read_trip(tmp_path, vehicle_pattern="{vehicle}/*/*")
    assert_matches_in_vehicle_frame(trip)
    assert (trip.name, trip.vehicle, trip.latitude[5]) == ("monday", "D1", 40.5)


def test_phyphox(save, tmp_path):
    log = create_log(50, angles=PHONE, gps=True)
    columns = {f"Acceleration {a[-1]} (m/s^2)": pl.col(a) * GRAVITY for a in AXES}
    save(
        log.select(**{"Time (s)": TIME}, **columns), "ride/Accelerometer.csv", float_scientific=True
    )
    save(
        log.gather_every(50).select(**{"Time (s)": TIME, "Velocity (m/s)": SPEED}),
        "ride/Location.csv",
    )
    save("property,value\n", "ride/meta/device.csv")
    trip = read_trip(tmp_path)
    assert_matches_in_vehicle_frame(trip)
    assert (trip.name, trip.interpretation.format) == ("ride", "phyphox")


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("with_gravity_file", [True, False])
def test_sensor_logger_on_either_kind_of_phone(save, tmp_path, sign, with_gravity_file):
    def create_sensor_table(log):
        readings = {axis[-1]: sign * GRAVITY * log[axis] for axis in AXES[::-1]}
        return log.select(time=TIME * 1e9 + 1.8e18, seconds_elapsed=TIME, **readings)

    log = create_log(gravity=False, angles=PHONE, gps=True)
    save(create_sensor_table(log), "ride/Accelerometer.csv")
    save(create_sensor_table(log), "ride/Gyroscope.csv")
    save(log.select(seconds_elapsed=TIME, speed=SPEED, bearing="course"), "ride/Location.csv")
    if with_gravity_file:
        gravity = log.with_columns(create_log(angles=PHONE)[AXES] - log[AXES])
        save(create_sensor_table(gravity), "ride/Gravity.csv")
    assert_matches_in_vehicle_frame(read_trip(tmp_path), axes=3 if with_gravity_file else 2)


def test_sensorlog_is_not_mirrored(save):
    columns = {f"accelerometerAcceleration{a[-1].upper()}(G)": -pl.col(a) for a in AXES}
    columns |= {"loggingTime(txt)": format_dates("%F %T%.3f +0100"), "locationSpeed(m/s)": SPEED}
    trip = read_trip(save(create_log(angles=PHONE, gps=True).select(**columns)))
    assert_matches_in_vehicle_frame(trip)
    assert trip.clock.format_time(trip.time[5]) == "2027-01-15 08:00:00.500+01:00"


def test_a_logger_described_by_the_user(save):
    log = create_log(gps=True).select(
        tick=TIME * 1e3, a=-Y * 4096, b=X * 4096, c=Z * 4096, v=SPEED * 3.6
    )
    logger_format = {
        "time": "tick",
        "time_unit": "ms",
        "x": "b",
        "y": "a",
        "z": 4,
        "signs": [1, -1, 1],
    }
    logger_format |= {"unit": "g", "counts_per_unit": 4096, "speed": "v", "speed_unit": "km/h"}
    for format_name in ("Box", None):
        assert_matches_in_vehicle_frame(
            read_trip(save(log), format=format_name, formats={"box": logger_format})
        )
    with pytest.raises(InputError, match="no column 'b'"):
        read_trip(save(create_log()), format="box", formats={"box": logger_format})


@pytest.mark.parametrize(
    ("header", "scale"),
    [
        ("t,ax,ay,az", 1),
        ("Timestamp,AccX,AccY,AccZ", GRAVITY),
        ("time [s],acc_x_mg,acc_y_mg,acc_z_mg", 1000),
        ("seconds,X-Accel (ft/s²),Y-Accel (ft/s²),Z-Accel (ft/s²)", GRAVITY / 0.3048),
        ("time,gFx,gFy,gFz", 1),
        ("time,x,y,z", GRAVITY),
    ],
)
def test_ordinary_headers(save, header, scale):
    rows = create_log().with_columns(pl.col(AXES) * scale).write_csv(include_header=False)
    assert np.abs(read_trip(save(f"{header}\n{rows}")).accel - EXPECTED).max() < 0.02


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("time,gyro_x,gyro_y,gyro_z", "no column accel_x"),
        ("time,ax (g),ay (m/s2),az (g)", "different units"),
        ("row,ax,ay,az", "rate_hz"),
    ],
)
def test_an_ambiguous_header_is_refused(save, header, message):
    with pytest.raises(InputError, match=message):
        read_trip(save(f"{header}\n{create_log().write_csv(include_header=False)}"))


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(ValidationError, match="phyphox, plain"):
        LogSettings(format="fitbit")
