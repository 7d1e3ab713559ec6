import pytest
import torch

from virem.nn.heads import OneScoreHead, compute_log_likelihood
from virem.nn.layers import build_mlp, seed_initialization
from virem.nn.prior import ExtremePrior
from virem.nn.variational import Variational
from virem.presets import PRESETS

both = pytest.mark.parametrize("preset", ["default", "paper"])


def shaken_head(preset):
    with seed_initialization(0):
        head = PRESETS[preset].build_head(2, 4).double()
        for name, parameter in head.named_parameters():
            if name.endswith(("steps", "beta")):
                parameter.data = 2 * torch.randn_like(parameter)
    return head


@both
def test_the_likelihoods_of_the_levels_are_a_distribution_whatever_the_parameters(preset):
    log_at_least = shaken_head(preset)(torch.linspace(-6, 6, 40, dtype=torch.float64).view(2, -1).T)
    assert (log_at_least.diff(dim=1) < 0).all()

    def likelihood(level, graded=True):
        rows = torch.full((20,), level)
        return compute_log_likelihood(log_at_least, rows, torch.full((20,), graded)).exp()

    assert sum(map(likelihood, range(5))).tolist() == pytest.approx([1] * 20)
    torch.testing.assert_close(likelihood(1, graded=False), 1 - likelihood(0))


@both
def test_float32_gradients_stay_finite_when_the_head_is_sure_and_wrong(preset):
    head = shaken_head(preset).float()
    z = torch.tensor([[100.0, 100], [-100, -100], [100, -100]]).repeat(5, 1).requires_grad_()
    compute_log_likelihood(
        head(z), torch.arange(15) // 3, torch.ones(15, dtype=bool)
    ).sum().backward()
    assert all(part.grad.isfinite().all() for part in (z, *head.parameters()))


@both
def test_a_head_starts_at_the_base_rates(preset):
    head, shares = shaken_head(preset), torch.tensor([0.02, 0.01, 0.002, 0.001]).double()
    head.initialize_intercepts(shares)
    torch.testing.assert_close(head(torch.zeros(1, 2).double())[0].exp(), shares)


def test_quadrature_gives_the_mean_over_the_posterior():
    with seed_initialization(0), torch.no_grad():
        network = Variational(
            build_mlp(3, 4), ExtremePrior(2), PRESETS["default"].build_head(2, 3), 2
        )
        x = torch.randn(5, 3) / 2
        mean, log_scale = network.compute_posterior(x)
        drawn = network.head(mean + log_scale.exp() * torch.randn(100_000, 5, 2)).exp().mean(dim=0)
        torch.testing.assert_close(network(x).exp().float(), drawn, atol=0.01, rtol=0)


@pytest.mark.parametrize("score", [20, 100, 1e9])
def test_a_row_that_is_scored_far_too_high_is_still_pulled_down(score):
    head, y = OneScoreHead(torch.nn.Identity(), levels=4), torch.arange(5)
    head.initialize_intercepts(torch.tensor([1e-2, 5e-3, 2e-3, 1e-3]))
    z = torch.full((5, 1), float(score), requires_grad=True)
    compute_log_likelihood(head(z), y, y >= 0).sum().backward()
    assert z.grad[:, 0].tolist() == pytest.approx([-1, -1, -1, -1, 0], abs=1e-3)
