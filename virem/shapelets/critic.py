"""Wasserstein critic of AI↔PR, which separates shapelets from real subsequences."""

from collections.abc import Sequence

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional as F

GRADIENT_PENALTY = 10.0
FILTER_GAIN = 30.0
MIN_RELATIVE_VARIATION = 0.7
"""A subsequence is active if it has this fraction of the largest variation in its series."""


class Critic(nn.Module):
    """Shared convolutional network plus one linear filter per shapelet.

    The network alone accepts noise, whereas a filter's gradient points towards the real signal.
    Shapelets come in groups of shape (count, axes, length), and are zero-padded to one length.
    The i-th shapelet of each group is scored against the class `target_class[i]`.
    """

    def __init__(self, axis_count: int, lengths: Sequence[int], target_class: Tensor) -> None:
        super().__init__()
        self.max_length = max(lengths)
        self.target_class = target_class.repeat(len(lengths))[:, None]
        self.filters = nn.Parameter(
            torch.zeros(len(self.target_class), axis_count, self.max_length)
        )
        self.layers = nn.Sequential(
            nn.Conv1d(axis_count, 16, 5, stride=2, padding=2),
            nn.LeakyReLU(0.2),
            nn.Flatten(),
            nn.Linear(16 * ((self.max_length + 1) // 2), 96),
            nn.LeakyReLU(0.2),
            nn.Linear(96, int(target_class.max()) + 1),
        )

    def forward(self, groups: Sequence[Tensor]) -> Tensor:
        return self._score(self._pad_and_stack(groups))

    def compute_loss(
        self, shapelets: Sequence[Tensor], subsequences: Sequence[Tensor], rng: Generator
    ) -> Tensor:
        """Return the mean of D(s) − D(x) + λ(|∇D(interpolated)| − 1)²."""
        fake, real = self._pad_and_stack(shapelets).detach(), self._pad_and_stack(subsequences)
        interpolated = real.lerp(fake, torch.rand(len(real), 1, 1, generator=rng)).requires_grad_()
        (gradient,) = torch.autograd.grad(
            self._score(interpolated).sum(), interpolated, create_graph=True
        )
        penalty = (gradient.flatten(1).norm(dim=1) - 1).square()
        return (self._score(fake) - self._score(real) + GRADIENT_PENALTY * penalty).mean()

    def _score(self, subsequences: Tensor) -> Tensor:
        shared = self.layers(subsequences).gather(1, self.target_class)[:, 0]
        return shared + FILTER_GAIN * (self.filters * subsequences).sum(dim=(1, 2))

    def _pad_and_stack(self, groups: Sequence[Tensor]) -> Tensor:
        return torch.cat([F.pad(group, (0, self.max_length - group.shape[2])) for group in groups])


@torch.no_grad()
def match_subsequences(shapelets: Tensor, series: Tensor, eligible: Tensor) -> Tensor:
    """Return the most similar active subsequence for each shapelet: (count, axes, length).

    `series` has shape (n, axes, time) and the mask `eligible` has shape (n, count). Random
    subsequences would average to zero, since pulses are sparse and vary in offset and sign.
    """
    length = shapelets.shape[2]
    energy = series.square().sum(dim=1).unfold(1, length, 1).sum(dim=2)
    variation = series.diff(dim=2).square().sum(dim=1).unfold(1, length - 1, 1).sum(dim=2)
    inactive = variation < MIN_RELATIVE_VARIATION * variation.amax(dim=1, keepdim=True)
    similarity = F.conv1d(series, shapelets) / (energy[:, None] + 1e-9).sqrt()
    best, start = similarity.masked_fill(inactive[:, None], -torch.inf).max(dim=2)
    row = best.masked_fill(~eligible, -torch.inf).argmax(dim=0)
    return series.unfold(2, length, 1)[row, :, start[row, torch.arange(len(row))]]
