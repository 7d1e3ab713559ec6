"""The variational model: an approximate posterior q(z|x), a prior p(z) and a head p(y|z)."""

import math

import numpy as np
import torch
from torch import Generator, Tensor, nn

from virem.nn.heads import OneScoreHead, TwoScoreHead, compute_log_likelihood
from virem.nn.prior import compute_normal_log_density


class Variational(nn.Module):
    """`inference` gives the means of the latents, then the logs of their standard deviations."""

    nodes: Tensor
    node_weights: Tensor

    def __init__(
        self,
        inference: nn.Module,
        prior: nn.Module,
        head: OneScoreHead | TwoScoreHead,
        latents: int,
        points: int = 49,
    ) -> None:
        super().__init__()
        self.inference, self.prior, self.head = inference, prior, head
        nodes, weights = _build_quadrature(latents, points)
        self.register_buffer("nodes", nodes)
        self.register_buffer("node_weights", weights)

    def compute_posterior(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_scale = self.inference(x).chunk(2, dim=1)
        return mean, log_scale.clamp(-7, 3)

    def compute_loss(
        self, x: Tensor, y: Tensor, graded: Tensor, beta: float, rng: Generator
    ) -> Tensor:
        """KL(q ‖ p) − β log p(y|z) for each row, from one draw of z, over 1 + β."""
        mean, log_scale = self.compute_posterior(x)
        z = mean + log_scale.exp() * torch.randn(mean.shape, generator=rng, device=mean.device)
        kl = (compute_normal_log_density(z, mean, log_scale) - self.prior(z)).sum(dim=1)
        return (kl - beta * compute_log_likelihood(self.head(z), y, graded)) / (1 + beta)

    def forward(self, x: Tensor) -> Tensor:
        """log P(y ≥ m | x): the mean of P(y ≥ m | z) over q(z|x), on fixed points."""
        mean, log_scale = self.compute_posterior(x)
        z = mean[:, None] + log_scale.exp()[:, None] * self.nodes
        return (self.node_weights @ self.head(z).double().exp()).clamp(1e-30, 1).log()


def _build_quadrature(latents: int, points: int) -> tuple[Tensor, Tensor]:
    """A product grid of about so many points, for the mean over a standard normal."""
    per_latent = max(3, round(points ** (1 / latents)))
    nodes, weights = map(torch.from_numpy, np.polynomial.hermite_e.hermegauss(per_latent))
    weights = weights / math.sqrt(2 * math.pi)
    grid = torch.cartesian_prod(*[torch.arange(per_latent)] * latents).view(-1, latents)
    return nodes[grid].float(), weights[grid].prod(dim=1)
