"""Tokenization of a column's name: `gpsLonAcc_mG` is gps, lon, acc and mg."""

import re
import unicodedata
from functools import lru_cache


def split_tokens(text: str) -> frozenset[str]:
    """Return the space-separated tokens of `text`."""
    return frozenset(text.split())


ACCELERATION = split_tokens(
    "acc accl accel accels acceleration accelerations accelerometer accelerometers accelero gf "
    "force gsensor beschleunigung aceleracion aceleracao accelerazione acelerometro versnelling "
    "ускорение 加速度"
)
DIRECTIONS = {
    "x": split_tokens(
        "longitudinal longitudinale long longi lon lng forward fwd inline lineal fore langs"
    ),
    "y": split_tokens("lateral laterale lat side sideways transverse quer"),
    "z": split_tokens("vertical verticale vert ver up vertikal"),
}
WITHOUT_GRAVITY = split_tokens("lin linear lineare user dynamic")
DERIVED = split_tokens(
    "gps gnss filtered filt smooth smoothed lowpass lp kf kalman avg average mean calc "
    "uncalibrated uncal"
)
SATELLITES = split_tokens("gps gnss location locations position positions")
OTHER_SENSORS = split_tokens(
    "gyro gyr gyros gyroscope rot rotation rotational angular ang omega mag magn magnet magnetic "
    "magnetometer compass orientation orient attitude quat quaternion euler angle tilt heading "
    "watch wrist headphone"
)
OTHER_QUANTITIES = split_tokens(
    "gravity grav position pos coordinate location velocity vel speed rate jerk distance "
    "displacement bias offset std stddev sd variance var cov covariance rms error err accuracy "
    "noise threshold limit range scale pedal deg degree degrees dps rad ut tesla gauss m mm"
)
TIME_UNITS = {
    "s": split_tokens("s sec secs second seconds sekunden"),
    "ms": split_tokens("ms msec msecs milli millis millisec millisecs millisecond milliseconds"),
    "us": split_tokens("us usec usecs micros microsec microsecond microseconds"),
    "ns": split_tokens("ns nsec nsecs nanos nanosec nanosecond nanoseconds"),
    "min": split_tokens("min minutes"),
}
CLOCKS = split_tokens(
    "time times timestamp timestamps stamp ts cts datetime clock epoch utc unix elapsed uptime "
    "runtime hhmmss timer tod zeit zeitstempel uhrzeit tiempo temps tempo tijd hora heure "
    "horodatage время 时间 時間 時刻 tick ticks"
)
DATES = split_tokens("date datum fecha")
NOT_CLOCKS = split_tokens(
    "zone timezone delta dt diff interval step period duration remaining left idle latency age "
    "delay accuracy error source valid speed velocity vel rate hz format best predicted"
)
SPEEDS = split_tokens(
    "speed velocity vel spd sog geschwindigkeit vitesse velocidad velocita snelheid"
)
NOT_SPEEDS = split_tokens(
    "engine motor fan wind air shaft turbo angular vertical vert lateral north east down up x y z "
    "limit max min average avg mean accuracy acc error set target cruise rpm difference diff valid"
)
IDENTIFIERS = split_tokens("id ids name no nr num number serial")
DEVICES = split_tokens(
    "device dev logger imei serial tracker box dongle mac vin plate asset car truck van"
)
POSSIBLE_DEVICES = split_tokens(
    "unit sensor node imu phone module terminal board hardware equipment"
)
CHANNELS = split_tokens(
    "channel chan axis signal sensor type name parameter param pid variable metric key field "
    "measurement measure quantity diagnostic tag kind series stream topic label"
)
VALUES = split_tokens("value values val reading data")

_QUALIFIERS = split_tokens(
    "x y z a g gs f mg mps mss kmh kph mph axis raw total motion imu sample sampling logging "
    "local system rtc relative rel lap since ground vehicle trip latitude longitude course "
    "bearing calibrated including with in unit units hz frequency freq start session fine"
)
_VOCABULARY = frozenset().union(
    ACCELERATION, *DIRECTIONS.values(), WITHOUT_GRAVITY, DERIVED, OTHER_SENSORS, CLOCKS, DATES,
    *TIME_UNITS.values(), SPEEDS, DEVICES, IDENTIFIERS, POSSIBLE_DEVICES, VALUES, SATELLITES,
    _QUALIFIERS, split_tokens("gravity grav pos accuracy delta zone sensor type channel"),
) - {"s"}  # fmt: skip
_MAX_SEGMENTED_LENGTH = 48


@lru_cache(maxsize=8192)
def tokenize(name: str) -> tuple[str, ...]:
    """Return the tokens of `name` in lower case and without accents.

    It is split at punctuation, digits, capitals and between known words.
    """
    name = unicodedata.normalize("NFKD", name[:200]).replace("μ", "u").replace("°", " deg ")
    name = "".join(letter for letter in name if not unicodedata.combining(letter))
    words: list[str] = []
    for run in re.findall(r"[^\W\d_]+|\d+", name):
        if segments := _segment_words(run.lower()):
            words += segments
            continue
        for part in re.split(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", run):
            words += _segment_words(part.lower()) or [part.lower()]
    return tuple(words)


@lru_cache(maxsize=8192)
def _segment_words(letters: str) -> tuple[str, ...] | None:
    """Return the fewest known words that spell `letters`, or None."""
    if letters in _VOCABULARY:
        return (letters,)
    if len(letters) > _MAX_SEGMENTED_LENGTH:
        return None
    prefixes = (letters[:end] for end in range(len(letters) - 1, 0, -1))
    segmentations = [
        (prefix, *rest)
        for prefix in prefixes
        if prefix in _VOCABULARY and (rest := _segment_words(letters[len(prefix) :]))
    ]
    return min(segmentations, key=len, default=None)
