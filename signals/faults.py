"""What real sensors do to a window. Training and the robustness test both use these.

Each fault takes (n, 51, 3) windows, a strength (one number, or one per window as (n, 1, 1))
and a random generator on the windows' device. An axis that is all zero is missing, and stays so.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from signals.trip import RATE_HZ
from signals.windows import CENTRE, LENGTH

Strength = float | Tensor


def add_noise(X: Tensor, sd: Strength, rng: Generator) -> Tensor:
    """Gaussian noise on every sample."""
    return X + sd * _draw_normal(X, rng, *X.shape) * find_recorded_axes(X)


def add_dropouts(X: Tensor, share: Strength, rng: Generator) -> Tensor:
    """Lost samples, each filled with the last one that arrived."""
    arrived = _draw_uniform(X, rng, len(X), LENGTH, 1) >= share
    return _take_steps(X, (_get_steps(X) * arrived).cummax(dim=1).values)


def add_spikes(X: Tensor, size: Strength, rng: Generator) -> Tensor:
    """One false sample in each window, at a random time and in a random direction."""
    when = (_draw_uniform(X, rng, len(X), 1, 1) * LENGTH).long()
    return X + size * (_get_steps(X) == when) * _draw_direction(X, rng)


def add_offset(X: Tensor, size: Strength, rng: Generator) -> Tensor:
    """A constant error in a random direction."""
    return X + size * _draw_direction(X, rng)


def apply_gain_error(X: Tensor, error: Strength, rng: Generator) -> Tensor:
    """Each axis reads too high or too low by this share."""
    return X * (1 + error * _draw_sign(X, rng, len(X), 1, 3))


def rotate_mount(X: Tensor, degrees: Strength, rng: Generator) -> Tensor:
    """The mount is turned about a random axis, or about the vertical if that is not recorded."""
    present = find_recorded_axes(X)
    pole = _draw_normal(X, rng, len(X), 1, 3)
    pole[..., :2] *= present[..., 2:]
    pole = torch.nn.functional.normalize(pole, dim=2).expand_as(X)
    angle = torch.deg2rad(degrees * torch.ones_like(X[:, :1, :1]))
    along = pole * (pole * X).sum(dim=2, keepdim=True)
    return (along + (X - along) * angle.cos() + pole.cross(X, dim=2) * angle.sin()) * present


def clip_range(X: Tensor, rail: Strength, rng: Generator) -> Tensor:
    """The sensor's range ends at ±`rail`."""
    return X.sign() * X.abs().minimum(rail * torch.ones_like(X))


def apply_low_pass(X: Tensor, seconds: Strength, rng: Generator) -> Tensor:
    """A Gaussian low-pass filter with this standard deviation."""
    lag = (_get_steps(X) - _get_steps(X).mT) / RATE_HZ
    return torch.softmax(-0.5 * (lag / (seconds + 1e-6)) ** 2, dim=2).to(X.dtype) @ X


def shift_centre(X: Tensor, seconds: Strength, rng: Generator) -> Tensor:
    """The window's centre misses the peak, early or late."""
    by = (seconds * RATE_HZ * _draw_sign(X, rng, len(X), 1, 1)).round().long()
    return _take_steps(X, _mirror_steps(_get_steps(X) + by, 0, LENGTH - 1))


def drop_axis(X: Tensor, share: Strength, rng: Generator) -> Tensor:
    """In this share of the windows, one of the recorded axes reads zero."""
    draw = _draw_uniform(X, rng, len(X), 1, 3) * find_recorded_axes(X)
    chosen = draw == draw.amax(dim=2, keepdim=True)
    return X * ~(chosen & (_draw_uniform(X, rng, len(X), 1, 1) < share))


def pad_by_mirroring(X: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """Only samples `first` to `last`, mirrored past those as the cutter mirrors them."""
    return _take_steps(X, _mirror_steps(_get_steps(X), first, last))


def stretch_time(X: Tensor, factor: Tensor, delay: Tensor) -> Tensor:
    """The same motion, `factor` times as fast and sampled `delay` of a step later.

    Catmull-Rom interpolation keeps most of the height of a short pulse.
    """
    time = _mirror_steps((_get_steps(X) - CENTRE) * factor + CENTRE + delay, 0, LENGTH - 1)
    step = time.floor()
    p, q, r, s = (_take_steps(X, (step.long() + i).clamp(0, LENGTH - 1)) for i in (-1, 0, 1, 2))
    u = time - step
    return q + u / 2 * (r - p + u * (2 * p - 5 * q + 4 * r - s + u * (3 * (q - r) + s - p)))


@dataclass(frozen=True)
class Fault:
    """A fault, and the strengths at which it is tested by default, mildest first."""

    apply: Callable[[Tensor, Strength, Generator], Tensor]
    label: str
    unit: str
    strengths: tuple[float, ...]


PAPER_NOISE_G = 0.05

FAULTS = {
    "noise": Fault(add_noise, "Gaussian noise", "g", (0.02, PAPER_NOISE_G, 0.1, 0.2, 0.4)),
    "dropouts": Fault(add_dropouts, "Dropouts", "share of samples", (0.05, 0.1, 0.2, 0.35, 0.5)),
    "spikes": Fault(add_spikes, "Spikes", "g", (0.25, 0.5, 1, 2, 4)),
    "offset": Fault(add_offset, "Offset", "g", (0.05, 0.1, 0.2, 0.35, 0.5)),
    "gain": Fault(apply_gain_error, "Gain error", "share of reading", (0.1, 0.2, 0.3, 0.5, 0.75)),
    "rotation": Fault(rotate_mount, "Mounting rotation", "degrees", (10, 20, 30, 60, 90)),
    "clipping": Fault(clip_range, "Clipping", "g", (8, 4, 2, 1, 0.5)),
    "smoothing": Fault(apply_low_pass, "Smoothing", "s", (0.04, 0.06, 0.1, 0.15, 0.25)),
    "shift": Fault(shift_centre, "Shifted centre", "s", (0.1, 0.2, 0.3, 0.5, 1)),
    "lost_axis": Fault(drop_axis, "Lost axis", "share of windows", (0.1, 0.25, 0.5, 0.75, 1)),
}


def find_recorded_axes(X: Tensor) -> Tensor:
    """(n, 1, 3): which axes of each window hold a signal."""
    return X.abs().amax(dim=1, keepdim=True) > 0


def _draw_normal(X: Tensor, rng: Generator, *shape: int) -> Tensor:
    return torch.randn(shape, generator=rng, device=X.device, dtype=X.dtype)


def _draw_uniform(X: Tensor, rng: Generator, *shape: int) -> Tensor:
    return torch.rand(shape, generator=rng, device=X.device, dtype=X.dtype)


def _draw_sign(X: Tensor, rng: Generator, *shape: int) -> Tensor:
    return 2.0 * (_draw_uniform(X, rng, *shape) < 0.5) - 1


def _draw_direction(X: Tensor, rng: Generator) -> Tensor:
    return torch.nn.functional.normalize(
        _draw_normal(X, rng, len(X), 1, 3) * find_recorded_axes(X), dim=2
    )


def _get_steps(X: Tensor) -> Tensor:
    return torch.arange(LENGTH, device=X.device).view(1, LENGTH, 1)


def _mirror_steps(steps: Tensor, first: int | Tensor, last: int | Tensor) -> Tensor:
    span = last - first
    return last - (span - (steps - first) % (2 * span)).abs()


def _take_steps(X: Tensor, steps: Tensor) -> Tensor:
    return X.gather(1, steps.expand_as(X))
