import numpy as np
import pytest
import torch

from virem.nn.layers import seed_initialization
from virem.nn.mann import GRID_LIMIT, MANN


def curved_mann(seed):
    with seed_initialization(seed):
        mann = MANN(2, (32, 32)).double()
    mann.beta.data = torch.tensor([1.5, -0.7], dtype=torch.float64)
    return mann


def per_sample(mann, z):
    """Gauss-Legendre quadrature from 0 to each z, as the paper integrates."""
    nodes, weights = map(torch.from_numpy, np.polynomial.legendre.leggauss(200))
    columns = []
    for j, ends in enumerate(z.T):
        t = ends[:, None] * (nodes + 1) / 2
        columns.append(mann.compute_integrand(t.flatten())[:, j].view_as(t) @ weights * ends / 2)
    return mann.beta * torch.stack(columns, dim=1)


@pytest.mark.parametrize("seed", range(3))
def test_the_grid_and_its_gradients_agree_with_per_sample_quadrature(seed):
    mann = curved_mann(seed)
    z = (
        torch.linspace(-GRID_LIMIT, GRID_LIMIT, 82, dtype=torch.float64)
        .view(2, -1)
        .T.requires_grad_()
    )
    fast, slow = mann(z), per_sample(mann, z)
    torch.testing.assert_close(fast, slow, atol=3e-3, rtol=1e-3)
    gradients = (torch.autograd.grad(f.sum(), [z, *mann.parameters()]) for f in (fast, slow))
    for ours, exact in zip(*gradients, strict=True):
        assert (ours - exact).norm() < 0.05 * exact.norm()  # leaky ReLU has kinks


@pytest.mark.parametrize("seed", range(3))
def test_every_effect_is_monotone_through_zero_and_straight_past_the_grid(seed):
    mann = curved_mann(seed)
    z = torch.linspace(-50, 50, 10_001, dtype=torch.float64)[:, None].expand(-1, 2)
    rise = mann(z).diff(dim=0)
    assert (rise * mann.beta > 0).all()
    assert mann(0 * z[:1]).abs().max() < 1e-12
    torch.testing.assert_close(rise[0], rise[4000])
    torch.testing.assert_close(rise[-1], rise[-4000])


def test_slopes_are_the_derivatives_at_zero():
    mann, step = curved_mann(0), torch.full((1, 2), 1e-7, dtype=torch.float64)
    torch.testing.assert_close(mann.compute_slopes(), (mann(step) / step)[0], atol=1e-5, rtol=1e-5)
