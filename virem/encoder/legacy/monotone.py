"""Monotonicity in violence: scaling an impact up never lowers its probabilities.

No ensemble of trees and networks keeps that law of itself. So a violent window is scored at each
of some fixed sizes up to its own, and takes the running maximum, interpolated between the two
sizes on either side. The result is non-decreasing in the scale by construction.
"""

from collections.abc import Callable

import torch
from torch import Tensor


def compute_window_size(X: Tensor) -> Tensor:
    """The peak acceleration, where the vertical counts a third: roads give much more of it."""
    x, y, z = X.unbind(dim=2)
    return torch.addcmul(x * x, y, y).addcmul_(z, z, value=1 / 9).amax(dim=1).sqrt()


def compute_running_maximum(
    at_least: Callable[[Tensor], Tensor], X: Tensor, sizes: Tensor
) -> Tensor:
    """P(y ≥ m) for windows whose size is at least `sizes[0]`.

    P(crash) and each P(y ≥ m | crash) are made monotone apart, so that the grade is too.
    """
    size = compute_window_size(X)
    above = torch.searchsorted(sizes, size, right=True).clamp(max=len(sizes) - 1)
    needed = torch.arange(len(sizes), device=X.device) <= above[:, None]
    rows, steps = needed.nonzero().T
    scored = at_least(X[rows] * (sizes[steps] / size[rows])[:, None, None])
    factors = torch.cat([scored[:, :1], scored[:, 1:] / scored[:, :1]], dim=1)

    logits = factors.new_full((*needed.shape, factors.shape[1]), -torch.inf)
    logits[rows, steps] = factors.logit(1e-12)
    logits = logits.cummax(dim=1).values
    indices = torch.arange(len(X), device=X.device)
    share = (size / sizes[above - 1]).log() / (sizes[above] / sizes[above - 1]).log()
    between = logits[indices, above - 1].lerp(
        logits[indices, above], share.clamp(max=1)[:, None].double()
    )
    crash, given = between.sigmoid().tensor_split([1], dim=1)
    return torch.cat([crash, crash * given], dim=1)
