"""Reference MANN that integrates each sample by Clenshaw-Curtis quadrature, with UMNN."""

import torch
from torch import Tensor, nn
from UMNN import ParallelNeuralIntegral

from virem.nn.mann import MANN

QUADRATURE_STEPS = 20


class Integrand(nn.Module):
    def __init__(self, h: nn.Module) -> None:
        super().__init__()
        self.h = h

    def forward(self, t: Tensor, unused_condition: Tensor) -> Tensor:
        return self.h(t).exp() + 0 * unused_condition


class PerSample(nn.Module):
    def __init__(self, mann: MANN) -> None:
        super().__init__()
        self.beta = mann.beta
        self.integrands = nn.ModuleList(map(Integrand, mann.h))

    def forward(self, z: Tensor) -> Tensor:
        zero, integrals = torch.zeros(len(z), 1), []
        for end, integrand in zip(z.split(1, dim=1), self.integrands, strict=True):
            weights = nn.utils.parameters_to_vector(integrand.parameters())
            arguments = zero, end, integrand, weights, zero, QUADRATURE_STEPS
            integrals.append(ParallelNeuralIntegral.apply(*arguments))
        return self.beta * torch.cat(integrals, dim=1)
