"""The monotonic additive network (MANN), integrated on a grid that all samples share."""

import torch
from torch import Tensor, nn

from virem.nn.layers import build_mlp

KNOT_COUNT = 65
GRID_LIMIT = 8.0
KNOT_SPACING = 2 * GRID_LIMIT / (KNOT_COUNT - 1)


class MANN(nn.Module):
    """f_j(z) = β_j ∫₀^z exp(h_j(t)) dt, where h_j is an MLP.

    h_j depends on t alone, so it is evaluated once on the grid, whatever the batch size.
    Between knots the integrand is linear, and past the ends it is constant. It is positive
    everywhere, so f_j is monotone everywhere.
    """

    def __init__(self, latents: int, hidden: tuple[int, ...]) -> None:
        super().__init__()
        self.h = nn.ModuleList(build_mlp(1, *hidden, 1) for _ in range(latents))
        self.beta = nn.Parameter(torch.ones(latents))

    def compute_integrand(self, t: Tensor) -> Tensor:
        """exp(h_j(t)) for each latent: (m,) to (m, latents)."""
        return torch.cat([h(t[:, None]) for h in self.h], dim=1).clamp(-20, 20).exp()

    def compute_slopes(self) -> Tensor:
        """f_j'(0). β_j alone says nothing of it, since h_j can make up any factor."""
        return self.beta * self.compute_integrand(self.beta.new_zeros(1))[0]

    def compute_bends(self) -> Tensor:
        """How much the log of each slope changes from one whole number of z to the next."""
        return (
            self.compute_integrand(
                torch.arange(-GRID_LIMIT, GRID_LIMIT + 1, device=self.beta.device)
            )
            .log()
            .diff(dim=0)
        )

    def forward(self, z: Tensor) -> Tensor:
        """f_j(z_j) for each latent: (..., latents) to the same."""
        knots = torch.linspace(-GRID_LIMIT, GRID_LIMIT, KNOT_COUNT, device=z.device, dtype=z.dtype)
        slope = self.compute_integrand(knots)
        strips = (slope[:-1] + slope[1:]) * (KNOT_SPACING / 2)
        area = strips.cumsum(dim=0) - strips - strips[: KNOT_COUNT // 2].sum(dim=0)

        flat = z.reshape(-1, z.shape[-1])
        inside = flat.clamp(-GRID_LIMIT, GRID_LIMIT)
        cell = ((inside + GRID_LIMIT) / KNOT_SPACING).long().clamp(0, KNOT_COUNT - 2)
        into = inside + GRID_LIMIT - cell * KNOT_SPACING
        left = slope.gather(0, cell)
        here = left.lerp(slope.gather(0, cell + 1), into / KNOT_SPACING)
        integral = area.gather(0, cell) + into * (left + here) / 2 + (flat - inside) * here
        return (self.beta * integral).view_as(z)
