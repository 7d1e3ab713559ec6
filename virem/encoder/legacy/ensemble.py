"""The legacy encoder's stacked ensemble of five members."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from signals.features import compute_traces, compute_window_features
from virem.encoder.legacy.forest import Forest
from virem.encoder.legacy.networks import Convolutions, StandardizedNetwork
from virem.nn.layers import apply_in_chunks, build_mlp

MEMBER_COUNT = 5
LEVEL_STEP = 2.5
BOOSTING_RATE = 0.15


class Ensemble(nn.Module):
    """Maps windows to (n, 2, 5) logits of a crash and of its severity.

    Where the dense network's logit is below `threshold`, the others are taken to agree with it.
    """

    threshold: Tensor
    offsets: Tensor

    def __init__(self) -> None:
        super().__init__()
        dense = StandardizedNetwork(592, build_mlp(592, 160, 96, 48, 2))
        convolutional = StandardizedNetwork(6, Convolutions())
        self.networks = nn.ModuleDict({"dense": dense, "convolutional": convolutional})
        self.averaged, self.boosted, self.grading = Forest(), Forest(), Forest()
        self.fleet, self.dismissed = Forest(), Forest()
        self.register_buffer("threshold", torch.zeros(()))
        self.register_buffer("offsets", torch.zeros(2, MEMBER_COUNT))

    def forward(self, X: Tensor) -> Tensor:
        features = compute_window_features(X)
        dense = self.networks["dense"](features)
        logits = dense[..., None] + self.offsets
        rows = (dense[:, 0] >= self.threshold).nonzero()[:, 0]
        X, features = X[rows], features[rows]

        horizontal = X[..., :2]
        peak_g = horizontal.norm(dim=2).amax(dim=1)
        change = (horizontal[:, :-2] + horizontal[:, 1:-1] + horizontal[:, 2:]).norm(dim=2)
        by_peak = 14 * softplus((peak_g / 1.4 + 1e-6).log(), beta=4)
        boosted = BOOSTING_RATE * len(self.boosted.roots) * self.boosted(features)
        members = [
            (_to_logit(self.averaged(features)), LEVEL_STEP * self.grading(features)),
            (boosted, 3 * (change.amax(dim=1) + 0.5).log()),
            dense[rows].unbind(dim=1),
            apply_in_chunks(self.networks["convolutional"], compute_traces(X), 256).unbind(dim=1),
            (_to_logit(self.fleet(features)), by_peak),
        ]
        stacked = torch.stack([torch.stack(member, dim=1) for member in members], dim=2)
        stacked[:, 0] += 3 * (1 - 0.98 * self.dismissed(features)).log()[:, None]
        return logits.index_copy_(0, rows, stacked)


class Stacker(nn.Module):
    """Combines the members' logits into the means and log scales of the two latents."""

    prior_weights: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("prior_weights", torch.ones(2, MEMBER_COUNT))
        self.register_buffer("centre", torch.zeros(2, MEMBER_COUNT))
        self.register_buffer("spread", torch.ones(2))
        self.preference = nn.Parameter(torch.zeros(2, MEMBER_COUNT))
        self.log_scale = nn.Parameter(torch.zeros(2))

    def forward(self, logits: Tensor) -> Tensor:
        weights = (self.prior_weights.log() + self.preference).softmax(dim=1)
        mean = ((logits - self.centre) * weights).sum(dim=2) / self.spread
        return torch.cat([mean, self.log_scale.expand_as(mean)], dim=1)


def _to_logit(share: Tensor) -> Tensor:
    return (0.005 + 0.99 * share).logit()
