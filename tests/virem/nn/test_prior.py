import pytest
import torch
from scipy import stats

from virem.nn.prior import ExtremePrior, GaussianPrior


def random_prior(seed):
    prior, rng = ExtremePrior(3), torch.Generator().manual_seed(seed)
    for parameter in prior.parameters():
        parameter.data = 0.7 * torch.randn(parameter.shape, generator=rng)
    return prior


@pytest.mark.parametrize("prior", [*map(random_prior, range(4)), GaussianPrior()])
def test_a_prior_integrates_to_one(prior):
    z = torch.linspace(-60, 140, 100_001, dtype=torch.float64)
    density = prior.double()(z[:, None].expand(-1, 3)).exp()
    assert torch.trapezoid(density, z, dim=0).tolist() == pytest.approx([1, 1, 1], abs=1e-8)


def test_the_extreme_prior_is_a_mixture_of_a_normal_and_a_gumbel():
    prior = random_prior(0).double().requires_grad_(False)
    z = torch.linspace(-6, 20, 50, dtype=torch.float64)[:, None]
    share = prior.normal_share.sigmoid().numpy()
    expected = share * stats.norm.pdf(z, prior.normal[0], prior.normal[1].exp())
    expected += (1 - share) * stats.gumbel_r.pdf(z, prior.gumbel[0], prior.gumbel[1].exp())
    torch.testing.assert_close(prior(z).exp(), torch.from_numpy(expected))


@pytest.mark.parametrize("seed", range(4))
def test_float32_gradients_stay_finite_far_out(seed):
    prior = random_prior(seed)
    z = torch.tensor([[-100.0] * 3, [100.0] * 3], requires_grad=True)
    prior(z).sum().backward()
    assert all(part.grad.isfinite().all() for part in (z, *prior.parameters()))
    assert (z.grad * z < 0).all()
