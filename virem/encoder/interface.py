"""The encoder interface: all that VI-REM needs to know of how rows reach q(z|x)."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Generator, Tensor, nn

from virem.nn.elbo import Objective
from virem.nn.layers import apply_in_chunks
from virem.nn.training import TrainingSet
from virem.nn.variational import Variational

LEVEL_RARITY = 0.1
"""A crash that is too faint for the gate is taken to be this much rarer at each level up."""


class EncoderFit(NamedTuple):
    """How the rest of the model is to be fitted after its encoder."""

    elbo: Objective
    calibration: Objective
    predict_held_out: Callable[[Callable[[Tensor], Tensor]], Tensor] | None = None
    """Given the head, `Encoder.predict` for the training rows, each out of its own fold."""


class Encoder(nn.Module, ABC):
    """Calling it maps rows to the input of its inference network."""

    quadrature_points: int
    description: str
    """For a report's methods section."""
    trained_faults: tuple[str, ...] = ()

    @abstractmethod
    def build_inference_network(self, latent_count: int) -> nn.Module:
        """Build a network from this encoder's output to the latents' means and log scales."""

    def fit(
        self, rows: TrainingSet, network: Variational, steps: int | None, rng: Generator
    ) -> EncoderFit:
        """Fit what comes before the latents."""
        raise NotImplementedError

    def constrain(self, network: Variational) -> None:
        """Project the head onto whatever constraints this encoder's guarantees need."""

    def apply_gate(self, X: Tensor) -> Tensor:
        """Return a mask of the rows that are worth encoding."""
        return torch.ones(len(X), dtype=torch.bool, device=X.device)

    def predict(self, X: Tensor, head: Callable[[Tensor], Tensor]) -> Tensor:
        """Return P(y ≥ m) for each level, P(near-crash) and P(artefact), as (n, levels + 2).

        `head` maps this encoder's output to P(y ≥ m).
        """
        return nn.functional.pad(apply_in_chunks(lambda rows: head(self(rows)), X), (0, 2))

    @staticmethod
    def apply_floor(at_least: Tensor, floor: Tensor) -> Tensor:
        """Raise P(y ≥ m) to what a row gets if it fails the gate, whose P(crash) is `floor`."""
        rarity = LEVEL_RARITY ** torch.arange(at_least.shape[1], device=at_least.device)
        return at_least.maximum(floor * rarity)
