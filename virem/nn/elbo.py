"""Maximising the evidence lower bound (ELBO), and calibrating the head afterwards."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Generator, Tensor

from virem.nn.heads import compute_log_likelihood
from virem.nn.mann import MANN
from virem.nn.training import BATCH_SIZE, Sampler, TrainingSet, run_optimizer
from virem.nn.variational import Variational

HEAD_STEPS = 200


@dataclass(frozen=True, eq=False)
class Objective:
    """The rows and the schedule of one descent."""

    rows: TrainingSet
    draw_weights: Callable[[TrainingSet], Tensor]
    """How often to draw each row. Batches are weighted back."""
    steps: int
    rate: float
    penalty: Callable[[], Tensor] | None = None
    """−log of a prior on the parameters."""

    @classmethod
    def for_head(
        cls,
        rows: TrainingSet,
        draw_weights: Callable[[TrainingSet], Tensor],
        steps: int | None,
        penalty: Callable[[], Tensor],
    ) -> Self:
        return cls(rows, draw_weights, min(steps or HEAD_STEPS, HEAD_STEPS), 0.05, penalty)

    def minimize(
        self, module: torch.nn.Module, loss: Callable[[TrainingSet], Tensor], rng: Generator
    ) -> None:
        """Descend on the weighted mean of `loss`. The prior fades as the crashes grow in number."""
        rows, sampler = self.rows, Sampler(self.rows.weight, self.draw_weights(self.rows), rng)
        strength = (rows.weight * rows.crash).sum() / rows.crash_count / rows.weight.sum()

        def compute_batch_loss() -> Tensor:
            drawn, weight = sampler.draw(BATCH_SIZE)
            mean = (weight * loss(rows[drawn])).mean()
            return mean + strength * self.penalty() if self.penalty else mean

        run_optimizer(module.parameters(), compute_batch_loss, self.steps, self.rate)


def compute_level_rates(rows: TrainingSet, levels: int) -> Tensor:
    """P(y ≥ m) in the rows. Ungraded crashes are shared out as the graded ones are."""
    reached = rows.y[:, None] > torch.arange(levels, device=rows.y.device)
    among_graded = (rows.weight * rows.graded) @ reached.double()
    among_graded = among_graded + 1e-3 * rows.weight[rows.crash].mean()
    return among_graded / among_graded[0] * rows.weight[rows.crash].sum() / rows.weight.sum()


def maximize_elbo(network: Variational, objective: Objective, beta: float, rng: Generator) -> None:
    """Descend on KL − β log p(y|z)."""
    objective.minimize(network, lambda b: network.compute_loss(b.x, b.y, b.graded, beta, rng), rng)


def calibrate_head(network: Variational, objective: Objective, rng: Generator) -> None:
    """Fit the head to the likelihood of its predictions, on rows that the encoder has not seen.

    The ELBO scores single draws of z, but a prediction averages over them. That alone leaves
    probabilities too timid, just as an encoder that knows its rows leaves them too bold.
    """
    network.inference.requires_grad_(False)
    objective.minimize(
        network.head, lambda b: -compute_log_likelihood(network(b.x), b.y, b.graded), rng
    )


def get_monotone_scores(network: Variational) -> list[MANN]:
    """The head's score for a crash, and then that for its severity if it has one."""
    return [part for part in network.head.modules() if isinstance(part, MANN)]


def compute_curvature(network: Variational) -> list[Tensor]:
    """How far each f_j is from a straight line, in standard deviations of a prior."""
    return [score.compute_bends() / 0.4 for score in get_monotone_scores(network)]


def compute_gaussian_penalty(deviations: Sequence[Tensor]) -> Tensor:
    return torch.stack([deviation.square().sum() for deviation in deviations]).sum() / 2
