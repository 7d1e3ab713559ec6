"""Novelty detection: whether windows look like the ones that a model was trained on."""

import numpy as np
import torch
from torch import Tensor, nn

from signals.errors import InputError
from signals.faults import find_recorded_axes
from virem.nn.training import TrainingSet, compute_weighted_quantile

TAIL_SHARE = 0.002
MARGIN = 0.25
"""In the logarithm, so a logger may be 28% beyond what was seen before it is strange."""
MAX_SAMPLE_COUNT = 20_000
MAX_RESTING_G = 0.8
"""Windows whose typical reading is beyond this still hold gravity. Long braking stays below."""


def reject_gravity(X: np.ndarray) -> None:
    """Raise `InputError` if most of the (n, 51, 3) windows or inputs rest at about 1 g or more."""
    sample = X[:: 1 + len(X) // 500, :, :3]
    resting_g = float(np.median(np.linalg.norm(np.median(sample, axis=1), axis=1)))
    if resting_g > MAX_RESTING_G:
        raise InputError(
            f"The windows rest at {resting_g:.2f}, so they still hold gravity or are not in g. "
            "Subtract the reading at rest, or cut them from the logs with virem.extract_windows."
        )


class Envelope(nn.Module):
    """The range, in normal windows, of each axis's typical size and typical step.

    A wrong unit, leftover gravity, a loose mount or a much smoother filter all leave it.
    """

    bounds: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("bounds", torch.zeros(2, 2, 3))

    def fit(self, rows: TrainingSet) -> None:
        normal = (~rows.crash * rows.weight).nonzero()[:, 0]
        sample = rows[normal[:: 1 + len(normal) // MAX_SAMPLE_COUNT]]
        textures, weights = (
            _compute_texture(sample.x[..., :3]),
            sample.weight[:, None] * find_recorded_axes(sample.x)[:, 0, :3],
        )
        for measure in range(2):
            for axis in range(3):
                values = textures[:, measure, axis].contiguous()
                low, high = (
                    compute_weighted_quantile(values, weights[:, axis], q)
                    for q in (TAIL_SHARE, 1 - TAIL_SHARE)
                )
                self.bounds[:, measure, axis] = torch.stack([low - MARGIN, high + MARGIN])

    def forward(self, X: Tensor) -> Tensor:
        """True for each window with a recorded axis outside the range."""
        texture = _compute_texture(X)
        outside = (texture < self.bounds[0]) | (texture > self.bounds[1])
        return (outside & find_recorded_axes(X)).flatten(1).any(dim=1)


def _compute_texture(X: Tensor) -> Tensor:
    sizes = torch.stack([X.abs().mean(dim=1), X.diff(dim=1).abs().mean(dim=1)], dim=1)
    return (sizes + 0.005).log()
