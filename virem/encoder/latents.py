"""The default inference network: the ensemble's crash and severity logits become the latents."""

import torch
from torch import Tensor, nn

from virem.nn.elbo import compute_curvature, compute_gaussian_penalty, get_monotone_scores
from virem.nn.training import TrainingSet
from virem.nn.variational import Variational


class LatentScaler(nn.Module):
    """Standardises the two logits into the latents' means. Their log scales are learnt."""

    centre: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(2))
        self.register_buffer("spread", torch.ones(2))
        self.log_scale = nn.Parameter(torch.full((2,), -2.0))

    def forward(self, logits: Tensor) -> Tensor:
        mean = (logits[:, :2] - self.centre) / self.spread
        return torch.cat([mean, self.log_scale.expand_as(mean)], dim=1)

    @torch.no_grad()
    def fit(self, rows: TrainingSet, network: Variational) -> None:
        """Centre the latents on `rows`, and start each score at its logit's own slope."""
        self.centre = torch.stack([rows.x[:, 0].mean(), rows.x[rows.crash, 1].mean()])
        self.spread = rows.x[:, :2].std(dim=0).clamp(min=1)
        for index, score in enumerate(get_monotone_scores(network)):
            score.beta.mul_(self.spread / score.compute_slopes())
            score.beta[1 - index] = 0

    def compute_draw_weights(self, rows: TrainingSet) -> Tensor:
        """Draw crashes often, and normal rows the more often the more they look like crashes."""
        evidence = rows.x[:, 0]
        hard = ~rows.crash * rows.weight * (evidence.clamp(max=0) / 2).exp()
        crashes = rows.crash * rows.weight
        return 2 * hard / hard.sum().clamp(min=1e-300) + crashes / crashes.sum()

    def compute_penalty(self, network: Variational) -> Tensor:
        """Return −log prior: each score is nearly linear, and in its own latent alone."""
        scores = enumerate(get_monotone_scores(network))
        cross_slopes = [score.compute_slopes()[1 - index] / 0.01 for index, score in scores]
        return compute_gaussian_penalty([*compute_curvature(network), *cross_slopes])
