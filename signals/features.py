"""Kinematic summaries of a window, in torch.

Signals are held as (channel, time, window). With the windows innermost, every reduction over
time is a plain vector operation.
"""

import math

import torch
from torch import Tensor

from signals.trip import RATE_HZ
from signals.windows import CENTRE, LENGTH

# Long before, just before, at, just after and long after the peak.
SPANS = ((0, 14), (14, 23), (23, 28), (28, 36), (36, LENGTH))
CHUNK_SIZE = 1024
FLOOR_G = 0.003


def compute_window_features(X: Tensor) -> Tensor:
    """(n, 51, 3) windows to (n, 592) features, which are the same for a window's mirror image."""
    return torch.cat(
        [_compute_features(_normalize_side(_to_channels(part))).T for part in X.split(CHUNK_SIZE)]
    )


def compute_peak_features(X: Tensor) -> Tensor:
    """(n, 21) sizes of the motion within a second of the peak, at a twentieth of the cost."""
    a = _to_channels(X[:, CENTRE - 10 : CENTRE + 11])
    jerk = a.diff(dim=1)
    bend = jerk[:, 6:14].diff(dim=1).abs()
    power = jerk.square_()
    near = a[:, 7:14]
    high, low = near.amax(dim=1), near.amin(dim=1)
    spans = [power[:, start:stop].mean(dim=1) for start, stop in ((0, 7), (7, 13), (13, 20))]
    parts = [
        torch.cat(spans).sqrt(),
        bend.amax(dim=1),
        high - low,
        torch.cat([high[:1], low[:1], high[1:].maximum(-low[1:])]),
        torch.stack([a[0, :6].mean(dim=0), a[0, 15:].mean(dim=0)]),
    ]
    return torch.cat(parts).T


def compute_traces(X: Tensor) -> Tensor:
    """(n, 51, 6): acceleration and jerk, the same for a window's mirror image."""
    a = _normalize_side(_to_channels(X))
    return torch.cat([a, torch.diff(a, dim=1, prepend=a[:, :1])]).permute(2, 1, 0).contiguous()


def compress_range(values: Tensor) -> Tensor:
    """Map g linearly up to about 0.05 and logarithmically beyond, so that no glitch dominates."""
    return (values.abs() * 20 + 1).log_().copysign_(values)


def _to_channels(X: Tensor) -> Tensor:
    return X.permute(2, 1, 0).contiguous()


def _normalize_side(a: Tensor) -> Tensor:
    """Swap left and right where needed, so that the lateral pulse at the peak is leftward."""
    lateral = a[1] - a[1, CENTRE - 8 : CENTRE + 9].mean(dim=0)
    side = lateral[CENTRE - 3 : CENTRE + 4].pow(3).sum(dim=0)
    return torch.stack([a[0], torch.where(side < 0, -a[1], a[1]), a[2]])


def _compute_features(a: Tensor) -> Tensor:
    jerk = torch.diff(a, dim=1, prepend=a[:, :1])
    bend = torch.diff(jerk, dim=1, append=jerk[:, -1:])
    pulse = a - _compute_running_median(a)
    signed = torch.cat([a, jerk, bend, pulse])
    power = signed.square().unflatten(0, (4, 3))
    horizontal = power[:, 0] + power[:, 1]
    signals = torch.cat([signed, horizontal.sqrt(), (horizontal + power[:, 2])[1:3].sqrt()])

    spans = [signals[:, start:stop] for start, stop in SPANS]
    high = torch.stack([span.amax(dim=1) for span in spans])
    low = torch.stack([span[: len(signed)].amin(dim=1) for span in spans])
    rms = torch.stack([span.square().mean(dim=1).sqrt() for span in spans])
    mean = torch.stack([span[:3].mean(dim=1) for span in spans])
    size = rms + FLOOR_G
    peak = high[2] + FLOOR_G

    near = slice(CENTRE - 4, CENTRE + 6)
    parts = [
        high,
        low,
        rms,
        mean,
        high[1:4].amax(dim=0),
        low[1:4].amin(dim=0),
        mean[1:] - mean[:-1],
        mean[3] - mean[1],
        mean.sum(dim=0),
        # How the peak and its aftermath stand against the driving around them.
        (size[2] / size[0]).log(),
        (size[2] / size[1]).log(),
        (size[3] / size[1]).log(),
        (size[3] / size[2]).log(),
        (size[4] / size[0]).log(),
        # How sharp the peak is, and how it is shared between the axes.
        (size[2, 3:12] / size[2, :3].repeat(3, 1)).log(),
        (size[2, 6:12] / size[2, 3:6].repeat(2, 1)).log(),
        (peak[13:16] / peak[12:15]).log(),
        (size[2, :12] / size[2, 12:16].repeat_interleave(3, dim=0)).log(),
        a[:, CENTRE - 2 : CENTRE + 3],
        jerk[:, near] / peak[16],
        signals[16, near] / peak[16],
        _compute_spectrum(a),
        _compute_correlations(jerk),
    ]
    return torch.cat([part.flatten(end_dim=-2) for part in parts])


def _compute_running_median(a: Tensor) -> Tensor:
    """The median of five samples, by a sorting network. It follows a step but not a pulse."""
    padded = torch.cat([a[:, :1], a[:, :1], a, a[:, -1:], a[:, -1:]], dim=1)
    low, high = padded[:, :-1].minimum(padded[:, 1:]), padded[:, :-1].maximum(padded[:, 1:])
    p, q = low[:, :-3].maximum(low[:, 3:]), high[:, :-3].minimum(high[:, 3:])
    return a.clamp(p.minimum(q), p.maximum(q))


def _compute_spectrum(a: Tensor) -> Tensor:
    """The amplitude and share of five bands of 1 Hz, before, at and after the peak."""
    width = 20
    t = torch.arange(width, device=a.device, dtype=a.dtype)
    hz = torch.arange(1, width // 2 + 1, device=a.device, dtype=a.dtype)[:, None] / 2
    taper = torch.sin(math.pi * (t + 0.5) / width)
    phase = 2 * math.pi * hz * t / RATE_HZ
    waves = torch.cat([phase.cos(), phase.sin()]) * taper
    waves = waves - waves.mean(dim=1, keepdim=True)
    pieces = torch.stack([a[:, start : start + width] for start in (3, 16, 27)])
    power = (waves @ pieces).square().unflatten(2, (2, -1)).sum(dim=2)
    bands = power.unflatten(2, (5, 2)).sum(dim=3).sqrt() / width
    return torch.cat([bands, bands / (bands.sum(dim=2, keepdim=True) + FLOOR_G)])


def _compute_correlations(jerk: Tensor) -> Tensor:
    """Correlations of the jerk between axes and with its own past, around and after the peak."""
    rows = []
    for piece in (jerk[:, CENTRE - 4 : CENTRE + 5], jerk[:, CENTRE + 2 : CENTRE + 18]):
        unit = piece / (piece.square().sum(dim=1, keepdim=True).sqrt() + FLOOR_G)
        rows.append((unit * unit.roll(1, dims=0)).sum(dim=1))
        rows += [(unit[:, lag:] * unit[:, :-lag]).sum(dim=1) for lag in (1, 2, 3)]
    return torch.cat(rows)
