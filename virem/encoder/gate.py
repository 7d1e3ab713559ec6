"""The gate: a cheap monotone network that spares the ensemble most ordinary windows."""

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from signals.context_features import GATE_FEATURE_COUNT, compute_gate_features, compute_size
from virem.encoder.network import MonotoneEnsemble
from virem.nn.layers import apply_in_chunks
from virem.nn.training import BATCH_SIZE, TrainingSet, compute_weighted_quantile, run_optimizer

MAX_LOST_CRASH_SHARE = 0.007
MAX_LOST_NEAR_CRASH_SHARE = 0.03
"""Of the training events, each weighted by the cube of its held-out probability."""
ALWAYS_PASSED_G = 1.3
MAX_THRESHOLD = 1.0
MAX_FLOOR = 1e-3


class Gate(nn.Module):
    """Passes the windows that score `threshold` or more. The rest get P(crash) = `floor`."""

    threshold: Tensor
    floor: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.network = MonotoneEnsemble(1, (GATE_FEATURE_COUNT, 32, 16), 1, 1)
        self.register_buffer("threshold", torch.tensor(torch.inf))
        self.register_buffer("floor", torch.zeros((), dtype=torch.float64))

    def forward(self, X: Tensor) -> Tensor:
        """Return the (n,) logits that windows hold a crash or a near-crash."""
        return apply_in_chunks(self._score, X, 2048)

    def fit(self, X: Tensor, probabilities: Tensor, steps: int, rng: Generator) -> None:
        """Distil the ensemble's (n, 2) `probabilities` of a crash and of a near-crash."""
        size_g = apply_in_chunks(compute_size, X)
        features = apply_in_chunks(lambda part: compute_gate_features(part, compute_size(part)), X)
        self.network.fit_scaler(features)
        features = self.network.standardize(features)
        crash, near_crash = (probabilities > 0.4).T
        # A missed crash costs more than a missed near-crash.
        targets, weights = (crash | near_crash).float(), 1 + 3 * crash

        def compute_loss() -> Tensor:
            batch = torch.randint(len(X), (BATCH_SIZE,), generator=rng, device=features.device)
            logits = self.network(features[batch], size_g[batch])[0, :, 0]
            return binary_cross_entropy_with_logits(logits, targets[batch], weights[batch])

        run_optimizer(
            self.network.requires_grad_(True).parameters(), compute_loss, steps, 1e-2, 0.01
        )
        self.network.requires_grad_(False)

    def lower_threshold(
        self, scores: Tensor, crash_worth: Tensor, near_crash_worth: Tensor
    ) -> None:
        """Lower the threshold until the events that fail it hold little of their total worth."""
        limits = (crash_worth, MAX_LOST_CRASH_SHARE), (near_crash_worth, MAX_LOST_NEAR_CRASH_SHARE)
        for worth, share in limits:
            if worth.any():
                quantile = compute_weighted_quantile(scores, worth, share).clamp(max=MAX_THRESHOLD)
                self.threshold = self.threshold.minimum(quantile - 1e-3)

    def fit_floor(self, rows: TrainingSet, passed: Tensor) -> None:
        """Set the floor to the crash rate among the rows that fail, with half a crash added."""
        crash_weight = rows.weight * rows.crash
        half_crash = crash_weight.sum() / rows.crash.sum() / 2
        rate = (crash_weight[~passed].sum() + half_crash) / rows.weight[~passed].sum()
        self.floor = rate.clamp(max=MAX_FLOOR)

    def _score(self, X: Tensor) -> Tensor:
        size_g = compute_size(X)
        features = self.network.standardize(compute_gate_features(X, size_g))
        return self.network(features, size_g)[0, :, 0].masked_fill(size_g >= ALWAYS_PASSED_G, 30)
