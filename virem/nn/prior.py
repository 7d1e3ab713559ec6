"""Priors over the latents. Each gives the log density of every latent on its own."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

# Left of this, the Gumbel's density is under 1e-1200, and exp(-u) would go on to overflow.
GUMBEL_LEFT_END = -8.0


def compute_normal_log_density(z: Tensor, mean: Tensor, log_scale: Tensor) -> Tensor:
    return -0.5 * ((z - mean) / log_scale.exp()) ** 2 - log_scale - 0.5 * math.log(2 * math.pi)


def compute_gumbel_log_density(z: Tensor, mode: Tensor, log_scale: Tensor) -> Tensor:
    u = (z - mode) / log_scale.exp()
    bounded = u.clamp(min=GUMBEL_LEFT_END)
    # Past the bound the density keeps falling as a Gaussian's does, so it still integrates to 1.
    return -bounded - torch.exp(-bounded) - log_scale - (u - bounded) ** 2


class ExtremePrior(nn.Module):
    """p(z) = λ Normal(μ₂, σ₂) + (1 − λ) Gumbel(μ₁, σ₁), with all five learnt for each latent."""

    def __init__(self, latents: int) -> None:
        super().__init__()
        self.normal_share = nn.Parameter(torch.zeros(latents))
        self.normal = nn.Parameter(torch.zeros(2, latents))
        self.gumbel = nn.Parameter(torch.zeros(2, latents))

    def forward(self, z: Tensor) -> Tensor:
        return torch.logaddexp(
            logsigmoid(self.normal_share) + compute_normal_log_density(z, *self.normal),
            logsigmoid(-self.normal_share) + compute_gumbel_log_density(z, *self.gumbel),
        )


class GaussianPrior(nn.Module):
    """p(z) = Normal(0, 1), for the paper's ablations."""

    def forward(self, z: Tensor) -> Tensor:
        return compute_normal_log_density(z, z.new_zeros(()), z.new_zeros(()))
