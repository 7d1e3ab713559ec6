"""Simulator settings and presets."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Fleet:
    """Size and physical parameters of a simulated fleet. Multipliers default to 1."""

    vehicles: int = 12
    crashes: tuple[int, int, int, int] = (12, 12, 6, 6)
    """Crash counts for L4, L3, L2 and L1. In logs, each crash has its own trip."""
    normal_trips: int = 12
    """Number of crash-free trips in logs."""
    trip_minutes: float = 3.0
    normal_windows: int = 2_000
    """Number of normal windows from `simulate_windows`."""
    hard_share: float = 0.1
    """Fraction of normal windows that are hard negatives. In logs it is at most about 0.15."""

    loggers: tuple[float, float, float] = (0.3, 0.45, 0.25)
    """Fractions of loggers that average over 0.1 s, low-pass filter, and decimate unfiltered."""
    without_vertical: float = 0.0
    """Fraction of loggers without a z axis."""
    variety: float = 1.0
    """Multiplies the standard deviation of every vehicle and logger parameter."""
    stiffness: float = 1.0
    """Multiplies the natural frequencies of the bounce, roll and surge modes."""
    height: float = 1.0
    """Multiplies the sensor's height above the pitch and roll axes. A lorry's cab has about 6."""
    roughness: float = 1.0
    """Multiplies the road roughness."""
    looseness: float = 1.0
    """Multiplies the vibration that reaches the logger. A phone in a cradle has several times 1."""
    delta_v: float = 1.0
    """Multiplies the delta-V of impacts."""
    pulse_length: float = 1.0
    """Multiplies the duration of impacts."""


PRETRAINING = Fleet(
    vehicles=5_000,
    crashes=(36_000, 42_000, 13_000, 9_000),
    normal_windows=400_000,
    hard_share=0.6,
    without_vertical=0.25,
    variety=1.3,
)

# Its physical parameters differ from PRETRAINING's, so that tests include a distribution shift.
PAPER = Fleet(
    vehicles=300,
    crashes=(588, 578, 150, 100),
    normal_trips=2_300,
    normal_windows=120_000,
    loggers=(0.2, 0.3, 0.5),
    stiffness=1.15,
    roughness=1.25,
    delta_v=1.1,
    pulse_length=0.85,
)

DEMO = replace(
    PAPER, vehicles=60, crashes=(160, 160, 90, 90), normal_trips=100, normal_windows=20_000
)
