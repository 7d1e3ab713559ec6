"""The legacy encoder's networks. Each gives a crash logit and a severity score."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from signals.features import compress_range, compute_peak_features
from virem.nn.layers import build_mlp


class Convolutions(nn.Module):
    """Three convolutions along time, then three dense layers."""

    def __init__(self) -> None:
        super().__init__()
        self.pulses = nn.Linear(6 * 5, 32)
        self.shapes = nn.Linear(32 * 3, 40)
        self.phases = nn.Linear(40 * 4, 48)
        self.whole = build_mlp(48 * 11 + 40, 96, 48, 2)

    def forward(self, x: Tensor) -> Tensor:
        pulses = self.pulses(_extract_patches(x, 5, 1)).relu_()
        shapes = self.shapes(_extract_patches(pulses, 3, 2)).relu_()
        phases = self.phases(_extract_patches(pad(shapes, (0, 0, 0, 1)), 4, 2)).relu_()
        return self.whole(torch.cat([phases.flatten(1), shapes.mean(dim=1)], dim=1))


class StandardizedNetwork(nn.Module):
    """A network on compressed and standardised features."""

    mean: Tensor
    scale: Tensor

    def __init__(self, feature_count: int, network: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mean", torch.zeros(feature_count))
        self.register_buffer("scale", torch.ones(feature_count))

    def forward(self, features: Tensor) -> Tensor:
        return self.network((compress_range(features) - self.mean) / self.scale)


class Screen(nn.Module):
    """Passes the windows that score `threshold` or more. The rest get P(crash) = `floor`."""

    threshold: Tensor
    floor: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.network = StandardizedNetwork(21, build_mlp(21, 32, 16, 2))
        self.register_buffer("threshold", torch.zeros(()))
        self.register_buffer("floor", torch.zeros((), dtype=torch.float64))

    def forward(self, X: Tensor) -> Tensor:
        return self.network(compute_peak_features(X))[:, 0] >= self.threshold


def _extract_patches(x: Tensor, width: int, stride: int) -> Tensor:
    return x.unfold(1, width, stride).transpose(2, 3).flatten(2)
