"""Input scaling, network and prediction shared by the neural baselines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from virem.base import Examples
from virem.baselines.tuning import Grid, GridSearchClassifier
from virem.device import resolve_device, use_deterministic_algorithms
from virem.nn.heads import compute_log_likelihood
from virem.nn.layers import Scaler, build_mlp, seed_initialization
from virem.nn.training import choose_step_count

BATCH_CRASH_FRACTION = 0.1
LEARNING_RATE = 1e-3


class NeuralClassifier(GridSearchClassifier):
    """Neural baseline for windows or any (n, d) table.

    Args:
        grid (dict or None, default None): Values to try, by parameter. They override `GRID`.
        levels (int or None, default None): Number of crash levels. None uses the largest label.
        steps (int or None, default None): Optimiser steps per fit. None scales with the row count.
        device (str, default "auto"): "auto", "cpu", "cuda" or "cuda:N".
        random_state (int or None, default None): Random seed.
    """

    def __init__(
        self,
        grid: Grid | None = None,
        levels: int | None = None,
        steps: int | None = None,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        super().__init__(grid, levels, random_state)
        self.steps = steps
        self.device = device

    def _fit(self, examples: Examples) -> None:
        with use_deterministic_algorithms(self.device):
            super()._fit(examples)

    def _get_step_count(self, examples: Examples) -> int:
        return self.steps or choose_step_count(len(examples))


@dataclass(frozen=True, eq=False)
class ScaledExamples:
    """Standardised training examples on the device."""

    x: Tensor
    y: Tensor
    weight: Tensor
    graded: Tensor
    scaler: Scaler
    rng: torch.Generator

    @classmethod
    def from_examples(cls, examples: Examples, device: str, seed: int) -> Self:
        target_device = resolve_device(device)
        columns = examples.X, examples.y, examples.weight, examples.graded
        X, y, weight, graded = (torch.tensor(column, device=target_device) for column in columns)
        scaler = Scaler(X[0].numel()).fit(X)
        rng = torch.Generator(target_device).manual_seed(seed)
        return cls(scaler(X), y, weight, graded, scaler, rng)

    def compute_log_likelihood(self, network: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
        """Return the log-likelihood of the labels at `rows`, given a network for log P(y ≥ m)."""
        return compute_log_likelihood(network(self.x[rows]), self.y[rows], self.graded[rows])


class OrdinalMLP(nn.Module):
    """MLP with layers of 500, 500, 2, 500 and 500 units, and a continuation-ratio output."""

    def __init__(self, data: ScaledExamples, levels: int, seed: int) -> None:
        super().__init__()
        with seed_initialization(seed):
            self.encoder = build_mlp(data.x.shape[1], 500, 500, 2)
            self.decoder = build_mlp(2, 500, 500, levels)
        self.to(data.x.device)
        weight_at_least = torch.stack([data.weight[data.y >= m].sum() for m in range(levels + 1)])
        base_rates = (weight_at_least[1:] / weight_at_least[:-1]).nan_to_num(0)
        self.initial_logits = base_rates.logit(1e-6).float()

    def forward(self, x: Tensor) -> Tensor:
        """Return log P(y ≥ m), of shape (n, levels)."""
        return logsigmoid(self.initial_logits + self.decoder(self.encoder(x))).cumsum(dim=1)


@dataclass(frozen=True, eq=False)
class NetworkPredictor:
    scaler: Scaler
    network: nn.Module
    """Maps standardised rows to log P(y ≥ m)."""

    @torch.no_grad()
    def __call__(self, X: np.ndarray) -> np.ndarray:
        batches = torch.tensor(X, device=self.scaler.mean.device).split(4096)
        log_at_least = torch.cat([self.network(self.scaler(batch)) for batch in batches])
        return log_at_least.double().exp().cpu().numpy()
