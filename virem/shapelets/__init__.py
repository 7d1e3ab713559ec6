"""Adversarially regularised shapelets, AI↔PR (Wang et al., 2019)."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from torch import Generator, Tensor, nn
from torch.nn import functional as F
from torch.optim import SGD, Adam, Optimizer

from signals.errors import InputError
from virem.base import Examples, OrdinalClassifier
from virem.nn.layers import seed_initialization
from virem.nn.training import Sampler
from virem.shapelets.critic import Critic, match_subsequences
from virem.shapelets.softmax import compute_log_loss, fit_softmax

LENGTH_FRACTIONS = (0.2, 0.4, 0.6)  # 10, 20 and 31 samples of a 51-sample window
BATCH_SIZE = 48


class Shapelets(OrdinalClassifier):
    """Shapelet classifier: three groups of convolution kernels, max pooling and a dense layer.

    X has shape (n, time, axes) or (n, time). Each iteration takes one step on the cross-entropy,
    one on a critic D that separates shapelets from real subsequences, and one on −D(shapelets).
    Batches are class-balanced, so the dense layer is refitted at the true class rates at the end.

    Args:
        count (int, default 20): Number of shapelets of each length.
        steps (int, default 400): Number of iterations.
        critic (bool, default True): False skips both adversarial steps.
        levels (int or None, default None): Number of crash levels. None uses the largest label.
        random_state (int or None, default None): Random seed.

    Attributes:
        shapelets_ (list of ndarray): Each of shape (length, axes), in the unit of X.
        shapelet_levels_ (ndarray of shape (3 * count,)): The level that each shapelet resembles.
    """

    def __init__(
        self,
        count: int = 20,
        steps: int = 400,
        critic: bool = True,
        levels: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.count = count
        self.steps = steps
        self.critic = critic
        self.levels = levels
        self.random_state = random_state

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return each shapelet's maximum response in each series of X: (n, 3 * count)."""
        return self._compute_responses(self._compress(self._check_input(X))).numpy()

    def _fit(self, examples: Examples) -> None:
        if examples.X.ndim > 3 or self.input_shape_[0] < 5:
            raise InputError(
                "X must be series of shape (n, time) or (n, time, axes) with time ≥ 5, "
                f"got shape {examples.X.shape}."
            )
        examples = examples[examples.weight > 0]
        y, graded = torch.tensor(examples.y), torch.tensor(examples.graded)
        classes = torch.tensor(self.classes_)
        allowed = torch.where(graded[:, None], classes == y[:, None], classes > 0)
        present = y.unique()
        target_class = present[torch.arange(self.count) % len(present)]

        self.scale_ = 2 * float(np.sqrt(np.mean(np.square(examples.X)))) or 1.0
        series = self._compress(examples.X)
        self.kernels_ = self._train(series, y, allowed, target_class)
        kernels = (kernel.T for group in self.kernels_ for kernel in group)
        self.shapelets_ = [(self.scale_ * (kernel / 2).sinh()).numpy() for kernel in kernels]
        self.shapelet_levels_ = target_class.repeat(len(LENGTH_FRACTIONS)).numpy()

        weight, fold = (
            torch.tensor(examples.weight).float(),
            examples.assign_folds(3, self.random_state),
        )
        self.dense_ = fit_softmax(
            self._compute_responses(series), allowed, weight, torch.tensor(fold)
        )

    def _at_least(self, X: np.ndarray) -> np.ndarray:
        logits = self._compute_responses(self._compress(X)) @ self.dense_[:-1] + self.dense_[-1]
        return logits.double().softmax(dim=1).flip(1).cumsum(dim=1).flip(1)[:, 1:].numpy()

    def _compress(self, X: np.ndarray) -> Tensor:
        """Return X as (n, axes, time), compressed by asinh to limit the effect of outliers."""
        return 2 * (torch.tensor(np.atleast_3d(X)).mT / self.scale_).asinh().contiguous()

    def _compute_responses(self, series: Tensor) -> Tensor:
        return torch.cat([_max_pool_responses(part, self.kernels_) for part in series.split(512)])

    def _train(
        self, series: Tensor, y: Tensor, allowed: Tensor, target_class: Tensor
    ) -> list[Tensor]:
        """Return the kernels, averaged over iterations because adversarial training oscillates."""
        _, axis_count, sample_count = series.shape
        lengths = [max(2, round(fraction * sample_count)) for fraction in LENGTH_FRACTIONS]
        recorded = series.any(dim=2).any(dim=0)[:, None]
        seed = check_random_state(self.random_state).randint(2**31)
        with seed_initialization(seed):
            noise = [torch.randn(self.count, axis_count, length) / 2 for length in lengths]
            kernels = [nn.Parameter(group * recorded) for group in noise]
            dense = nn.Linear(self.count * len(lengths), allowed.shape[1])
            head = nn.Sequential(nn.BatchNorm1d(dense.in_features, affine=False), dense)
            critic = Critic(axis_count, lengths, target_class)
        classifier_optimizer = Adam(kernels, 0.03, fused=True)
        classifier_optimizer.add_param_group(
            {"params": dense.parameters(), "lr": 0.02, "weight_decay": 0.01}
        )
        critic_optimizer = Adam(critic.parameters(), 0.003, betas=(0.5, 0.9), fused=True)
        adversarial_optimizer = SGD(kernels, 0.2)

        rng = Generator().manual_seed(seed)
        by_level = y.argsort(stable=True)
        balanced_weight = 1 / y.bincount()[y[by_level]]
        sampler = Sampler(balanced_weight, balanced_weight, rng)
        averages = [torch.zeros_like(group) for group in kernels]
        for step in range(self.steps):
            rows = by_level[sampler.draw(BATCH_SIZE)[0]]
            batch = series[rows]
            _take_step(
                classifier_optimizer,
                compute_log_loss(head(_max_pool_responses(batch, kernels)), allowed[rows]).mean(),
            )
            if self.critic:
                real = [
                    match_subsequences(group, batch, y[rows, None] == target_class)
                    for group in kernels
                ]
                _take_step(critic_optimizer, critic.compute_loss(kernels, real, rng))
                _take_step(
                    adversarial_optimizer, -critic([group * recorded for group in kernels]).sum()
                )
            for average, group in zip(averages, kernels, strict=True):
                average.lerp_(group.detach(), 4 / (step + 4))
        return averages


def _max_pool_responses(series: Tensor, kernels: Sequence[Tensor]) -> Tensor:
    return torch.cat([F.conv1d(series, group).max(dim=2).values for group in kernels], dim=1)


def _take_step(optimizer: Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
