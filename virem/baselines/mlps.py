"""MLPs for imbalanced classes: random oversampling and the focal loss."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from virem.base import Examples
from virem.baselines.neural import (
    BATCH_CRASH_FRACTION,
    LEARNING_RATE,
    NetworkPredictor,
    NeuralClassifier,
    OrdinalMLP,
    ScaledExamples,
)
from virem.baselines.tuning import Grid, Predictor
from virem.nn.training import BATCH_SIZE, Sampler, compute_sampling_probabilities, run_optimizer


class OversampledMLP(NeuralClassifier):
    """MLP with crashes oversampled to `ratio` times the normal rows (S-MLP).

    As published, its probabilities are not corrected to the true crash rate. For the parameters,
    see `NeuralClassifier`.
    """

    GRID: ClassVar[Grid] = {"ratio": (0.01, 0.05, 0.1, 0.2)}

    def _train(self, examples: Examples, seed: int, **params: Any) -> Predictor:
        data = ScaledExamples.from_examples(examples, self.device, seed)
        crash = data.y > 0
        observed_ratio = data.weight[crash].sum() / data.weight[~crash].sum()
        factor = (params["ratio"] / observed_ratio).clamp(min=1)
        weight = data.weight * torch.where(crash, factor, 1)
        network = OrdinalMLP(data, self.levels_, seed)
        sampler = Sampler(
            weight, compute_sampling_probabilities(crash, BATCH_CRASH_FRACTION), data.rng
        )

        def compute_loss() -> Tensor:
            rows, batch_weight = sampler.draw(BATCH_SIZE)
            return -(batch_weight * data.compute_log_likelihood(network, rows)).mean()

        run_optimizer(
            network.parameters(), compute_loss, self._get_step_count(examples), LEARNING_RATE
        )
        return NetworkPredictor(data.scaler, network)


class FocalMLP(NeuralClassifier):
    """MLP with the focal loss of Lin et al., 2017 (F-MLP). Parameters as `NeuralClassifier`."""

    GRID: ClassVar[Grid] = {"alpha": (0.5, 0.25, 0.75), "gamma": (2, 5)}

    def _train(self, examples: Examples, seed: int, **params: Any) -> Predictor:
        data = ScaledExamples.from_examples(examples, self.device, seed)
        network = OrdinalMLP(data, self.levels_, seed)
        sampler = Sampler(
            data.weight, compute_sampling_probabilities(data.y > 0, BATCH_CRASH_FRACTION), data.rng
        )

        def compute_loss() -> Tensor:
            rows, batch_weight = sampler.draw(BATCH_SIZE)
            log_p = data.compute_log_likelihood(network, rows)
            return (batch_weight * compute_focal_loss(log_p, data.y[rows] > 0, **params)).mean()

        run_optimizer(
            network.parameters(), compute_loss, self._get_step_count(examples), LEARNING_RATE
        )
        return NetworkPredictor(data.scaler, network)


def compute_focal_loss(log_p: Tensor, crash: Tensor, alpha: float, gamma: float) -> Tensor:
    """Return −a (1 − p)^γ log p, for the true level's p. a is α for a crash, else 1 − α."""
    return -torch.where(crash, alpha, 1 - alpha) * (-log_p.expm1()) ** gamma * log_p
