"""Stochastic descent on rare events. No step waits for the host."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Generator, Tensor, nn
from torch.optim.adamw import adamw

from virem.base import Examples

BATCH_SIZE = 512
MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Training rows on the device. `x` is the windows, or what an encoder has made of them."""

    x: Tensor
    y: Tensor
    weight: Tensor
    graded: Tensor
    near_crash: Tensor
    artefact: Tensor
    fold: Tensor

    @classmethod
    def from_examples(cls, examples: Examples, folds: int, seed: int, device: torch.device) -> Self:
        fold = examples.assign_folds(folds, seed)
        labels = examples.graded, examples.near_crash, examples.artefact
        columns = examples.X, examples.y, examples.weight.copy(), *labels, fold
        return cls(*(torch.as_tensor(column, device=device) for column in columns))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Tensor) -> "TrainingSet":
        return TrainingSet(*(column[rows] for column in vars(self).values()))

    @staticmethod
    def concatenate(*parts: "TrainingSet") -> "TrainingSet":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return TrainingSet(*map(torch.cat, columns))

    @property
    def crash(self) -> Tensor:
        return self.y > 0

    @property
    def crash_count(self) -> Tensor:
        """How many crashes there are to learn from, where a light one is part of the heaviest."""
        weight = self.weight * self.crash
        return weight.sum() / weight.max()


class Sampler:
    """Draws rows with probabilities of the caller's choice, and weights that undo that choice.

    A batch's weighted mean is an unbiased estimate of the mean under `weight`.
    """

    def __init__(self, weight: Tensor, probability: Tensor, rng: Generator) -> None:
        probability = probability.double() / probability.sum()
        self.cumulative = probability.cumsum(dim=0)
        self.correction = (weight / weight.sum() / probability).nan_to_num(0, 0).float()
        self.rng = rng

    def draw(self, size: int) -> tuple[Tensor, Tensor]:
        """Draw `size` rows by stratified sampling, and return them with their weights."""
        device = self.cumulative.device
        jitter = torch.rand(size, generator=self.rng, device=device, dtype=torch.float64)
        points = (torch.arange(size, device=device) + jitter) / size * self.cumulative[-1]
        rows = torch.searchsorted(self.cumulative, points, right=True)
        return rows, self.correction[rows]


def compute_sampling_probabilities(crash: Tensor, share: float) -> Tensor:
    """Chances that give the crashes at least this share of a batch."""
    natural = crash.double().mean()
    target = natural.clamp(min=share)
    return torch.where(crash, target / natural, (1 - target) / (1 - natural))


def compute_weighted_quantile(values: Tensor, weight: Tensor, share: float) -> Tensor:
    """The least of `values` that has at least this share of the weight at or below it."""
    ordered, order = values.sort()
    below = weight[order].cumsum(dim=0)
    return ordered[torch.searchsorted(below, share * below[-1])]


def choose_step_count(rows: int) -> int:
    """How long an MLP trains, in VI-REM and in its baselines alike: about 30 passes."""
    return min(max(30 * rows // BATCH_SIZE, 300), 800)


def run_optimizer(
    parameters: Iterable[nn.Parameter],
    loss: Callable[[], Tensor],
    steps: int,
    rate: float,
    decay: float = 0.0,
) -> None:
    """AdamW on `loss`, with a rate that rises briefly and then falls to zero."""
    # The functional form spares the 2 s that an optimiser object takes to import the compiler.
    trained: list[Tensor] = [parameter for parameter in parameters if parameter.requires_grad]
    means, variances = ([torch.zeros_like(parameter) for parameter in trained] for _ in range(2))
    step_counts = [parameter.new_zeros((), dtype=torch.float32) for parameter in trained]
    for step in range(steps):
        gradients = list(torch.autograd.grad(loss(), trained, materialize_grads=True))
        gradients = [gradient.contiguous() for gradient in gradients]
        norm = nn.utils.get_total_norm(gradients, foreach=True)
        with torch.no_grad():
            adamw(
                trained,
                gradients,
                means,
                variances,
                [],
                step_counts,
                fused=True,
                grad_scale=norm.clamp(min=MAX_GRADIENT_NORM).float(),
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate * min((step + 1) / (0.05 * steps), 1 - step / steps),
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )
