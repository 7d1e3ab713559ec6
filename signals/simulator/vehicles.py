"""Vehicle dynamics and logger models, which convert a `Motion` into readings."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from signals.simulator.fleet import Fleet
from signals.simulator.scene import DECIMATION, PHYSICS_HZ, Motion
from signals.trip import GRAVITY, RATE_HZ

TYRE_CIRCUMFERENCE_M = 2.0
UP = np.array([0, 0, 1], np.float32)[:, None, None]


@dataclass(frozen=True, eq=False)
class Vehicles:
    """Parameters of n vehicles, each of shape (..., n, 1). A mode is (frequency in Hz, damping)."""

    bounce: np.ndarray
    roll: np.ndarray
    surge: np.ndarray
    """Longitudinal mode of the body on its tyres and bushes."""
    wheel_hop: np.ndarray
    mount: np.ndarray
    compliance: np.ndarray
    """Fraction of an impact that reaches the sensor through the surge and roll modes."""
    height: np.ndarray
    """Sensor height above the pitch and roll axes, in metres."""
    forward_position: np.ndarray
    """Sensor position, from 0 over the rear axle to 1 over the front."""
    lateral_position: np.ndarray
    """Sensor position left of the centre line, in track widths."""
    vibration_gain: np.ndarray
    """Broadband vibration per axis, in g per m/s of road noise."""
    imbalance: np.ndarray
    """Wheel imbalance vibration per axis at 30 m/s, in g."""
    looseness: np.ndarray
    """Vibration gain of the mount."""

    averaging_s: np.ndarray
    cutoff_hz: np.ndarray
    misalignment: np.ndarray
    """The sensor's rotation about each axis, in radians."""
    gain: np.ndarray
    noise: np.ndarray
    resolution: np.ndarray
    full_scale: np.ndarray
    offset: np.ndarray
    """Reading at rest on level ground, without gravity, in g."""
    axes: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Vehicles":
        return Vehicles(*(column[..., rows, :] for column in vars(self).values()))


def draw_vehicles(fleet: Fleet, rng: np.random.Generator) -> Vehicles:
    """Draw the parameters of `fleet.vehicles` vehicles and their loggers."""
    column_shape = (fleet.vehicles, 1)

    def draw_normal(std: float, *shape: int) -> np.ndarray:
        draws = rng.standard_normal((*shape, *column_shape), np.float32).clip(-2.5, 2.5)
        return std * fleet.variety * draws

    def draw_lognormal(median: float, log_std: float, *shape: int) -> np.ndarray:
        return median * np.exp(draw_normal(log_std, *shape))

    def draw_choice(values: tuple[float, ...], probabilities: tuple[float, ...]) -> np.ndarray:
        return rng.choice(np.array(values, np.float32), column_shape, p=probabilities)

    filter_type = draw_choice((0, 1, 2), fleet.loggers)
    return Vehicles(
        bounce=np.stack([draw_lognormal(1.35 * fleet.stiffness, 0.12), draw_lognormal(0.3, 0.18)]),
        roll=np.stack([draw_lognormal(2.3 * fleet.stiffness, 0.18), draw_lognormal(0.2, 0.3)]),
        surge=np.stack([draw_lognormal(2.5 * fleet.stiffness, 0.16), draw_lognormal(0.26, 0.28)]),
        wheel_hop=np.stack([draw_lognormal(11.5, 0.1), draw_lognormal(0.3, 0.2)]),
        mount=np.stack([draw_lognormal(17, 0.25), draw_lognormal(0.35, 0.4)]),
        compliance=draw_lognormal(0.2, 0.35),
        height=draw_lognormal(0.35 * fleet.height, 0.4),
        forward_position=0.6 + draw_normal(0.15),
        lateral_position=draw_normal(0.12),
        vibration_gain=draw_lognormal(0.2, 0.5) * draw_lognormal(1, 0.25, 3),
        imbalance=draw_lognormal(0.012, 0.6) * draw_lognormal(1, 0.5, 3),
        looseness=np.full(column_shape, fleet.looseness, np.float32),
        averaging_s=(filter_type == 0) * np.float32(1 / RATE_HZ),
        cutoff_hz=np.where(filter_type == 1, draw_lognormal(3.3, 0.25), 40),
        misalignment=draw_normal(0.03, 3),
        gain=draw_lognormal(1, 0.03, 3),
        noise=draw_lognormal(0.003, 0.6),
        resolution=draw_choice((0.001, 0.003, 0.004, 0.008, 0.016), (0.4, 0.3, 0.15, 0.1, 0.05)),
        full_scale=draw_choice((2, 3, 4, 8, 16, 100), (0.15, 0.15, 0.2, 0.2, 0.15, 0.15)),
        offset=draw_normal(0.035, 3),
        axes=(rng.random(column_shape) >= fleet.without_vertical) | (UP == 0),
    )


def record_motion(motion: Motion, vehicles: Vehicles, rng: np.random.Generator) -> np.ndarray:
    """Return 10 Hz readings in g, of shape (3, n, readings), without gravity and offset."""
    accel = _compute_sensor_response(motion, vehicles, rng) + motion.sensor_offset
    accel += np.cross(vehicles.misalignment, accel, axis=0)
    accel = accel * vehicles.gain + vehicles.noise * rng.standard_normal(accel.shape, np.float32)
    accel = (accel + UP).clip(-vehicles.full_scale, vehicles.full_scale) - UP
    accel = (accel / vehicles.resolution).round() * vehicles.resolution
    if motion.frozen.any():
        last_live_index = np.maximum.accumulate(~motion.frozen * np.arange(accel.shape[-1]), axis=1)
        accel = np.take_along_axis(accel, last_live_index[None], axis=2)
    return accel * vehicles.axes


def _compute_sensor_response(
    motion: Motion, vehicles: Vehicles, rng: np.random.Generator
) -> np.ndarray:
    """Apply the linear transfer functions of the body, the mount and the logger's filter."""
    step_count = motion.speed.shape[-1]
    hz = fft.rfftfreq(step_count, 1 / PHYSICS_HZ).astype(np.float32)
    noise = rng.standard_normal((6, *motion.speed.shape), np.float32)
    wheel_turns = motion.speed.cumsum(axis=1, dtype=np.float64) / (
        PHYSICS_HZ * TYRE_CIRCUMFERENCE_M
    )
    wheel_vibration = (
        np.sin(2 * np.pi * (wheel_turns - np.floor(wheel_turns)).astype(np.float32))
        * motion.speed
        / 30
    )
    vibration = noise[:3] * (vehicles.vibration_gain * motion.road_noise + motion.vibration)
    vibration = vehicles.looseness * vibration + vehicles.imbalance * wheel_vibration

    # The suspension saturates, so a severe impact is transmitted by the structure.
    peak_impact_g = np.abs(motion.impact).max(axis=(0, 2))[:, None]
    spectrum = fft.rfft(vibration) + _compute_body_spectrum(
        hz,
        replace(vehicles, compliance=vehicles.compliance / (1 + (peak_impact_g / 8) ** 2)),
        fft.rfft(motion.tyres),
        fft.rfft(motion.impact),
        fft.rfft(motion.road + noise[3:] * motion.road_noise),
    )
    anti_alias = _compute_resonance(hz, vehicles.cutoff_hz, 0.7) * np.sinc(
        hz * vehicles.averaging_s
    )
    spectrum *= anti_alias * _compute_resonance(hz, *vehicles.mount)
    return fft.irfft(spectrum, step_count)[..., ::DECIMATION]


def _compute_body_spectrum(
    hz: np.ndarray, vehicles: Vehicles, tyres: np.ndarray, impact: np.ndarray, road: np.ndarray
) -> np.ndarray:
    """Return the acceleration spectrum at the sensor, from the spectra of its inputs."""
    bounce, roll, surge = (
        _compute_resonance(hz, *mode) for mode in (vehicles.bounce, vehicles.roll, vehicles.surge)
    )
    wheel = _compute_resonance(hz, *vehicles.wheel_hop) * (2j * np.pi / GRAVITY * hz)
    sprung = bounce * _compute_damper_gain(hz, *vehicles.bounce)
    front, rear = road[:2] * (wheel * sprung)
    rolling = road[2] * wheel * roll * _compute_damper_gain(hz, *vehicles.roll)
    compliance = vehicles.compliance
    heave = 1 - sprung
    dive = 0.15 * tyres[0]

    x = surge * (tyres[0] + compliance * impact[0]) + (1 - compliance) * impact[0]
    x += vehicles.height / 2.7 * (rear - front)
    y = (
        roll * (0.6 * tyres[1] + compliance * impact[1])
        + 0.45 * tyres[1]
        + (1 - compliance) * impact[1]
    )
    y -= vehicles.height / 1.55 * rolling
    z = (
        vehicles.forward_position * front
        + (1 - vehicles.forward_position) * rear
        + vehicles.lateral_position * rolling
    )
    z += heave * (impact[2] + dive)
    return np.stack([x, y, z])


def _compute_resonance(
    hz: np.ndarray, natural_hz: np.ndarray, damping: float | np.ndarray
) -> np.ndarray:
    """Return 1 / (1 - r² + 2iζr), where r = hz / natural_hz and ζ = damping."""
    ratio = hz / natural_hz
    real, imaginary = 1 - ratio * ratio, 2 * damping * ratio
    scale = 1 / (real * real + imaginary * imaginary)
    return real * scale - 1j * (imaginary * scale)


def _compute_damper_gain(hz: np.ndarray, natural_hz: np.ndarray, damping: np.ndarray) -> np.ndarray:
    """Return 1 + 2iζr, the numerator of a suspension's transmissibility."""
    return 1 + 1j * (2 * damping / natural_hz * hz)
