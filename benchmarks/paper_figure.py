"""Figure 2 of the VI-REM paper: extrapolation by a monotone additive network and by an MLP.

The latent distributions are as published. The available copy of the paper lacks the true logit,
so that formula is this project's.
"""

from collections.abc import Callable
from pathlib import Path

import torch
from matplotlib.figure import Figure
from scipy.optimize import brentq
from torch import Tensor, nn
from torch.distributions import Gumbel
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from virem.nn.layers import build_mlp, seed_initialization
from virem.nn.mann import MANN
from virem.nn.training import run_optimizer

SAMPLE_COUNT = 20_000
EVENT_RATE = 0.02
GUMBEL_MODES = torch.tensor([2.0, 1.0])
GRID = torch.linspace(-3.5, 5, 60)

Model = Callable[[Tensor], Tensor]
"""Maps latents (n, 2) to the logit of P(y = 1)."""


def reproduce_figure_2(path: Path, seeds: int, steps: int) -> dict[str, list[float]]:
    """Plot the first seed to `path`, and return each network's RMS errors at the Gumbel draws."""
    errors: dict[str, list[float]] = {"MANN": [], "MLP": []}
    for seed in range(seeds):
        with seed_initialization(seed):
            z, extreme = _draw_latents()
            truth = _build_true_model(z)
            y = torch.bernoulli(truth(z).sigmoid())
            models = {
                "Truth": truth,
                "MANN": _fit_model(MANN(2, (500, 500)), z, y, steps),
                "MLP": _fit_model(build_mlp(2, 500, 500, 1), z, y, steps),
            }
        curves = {name: _compute_marginal_logits(model, z) for name, model in models.items()}
        tail = torch.bucketize(z, GRID).clamp(max=len(GRID) - 1)
        for name, model_errors in errors.items():
            residuals = (curves[name] - curves["Truth"]).T.gather(0, tail)[extreme]
            model_errors.append(float(residuals.square().mean().sqrt()))
        if seed == 0:
            _plot_curves(curves, z, extreme).savefig(path)
    return errors


def _draw_latents() -> tuple[Tensor, Tensor]:
    """z₁ ~ EP(2, 0.5, 0.99, −2, 0.5) and z₂ ~ EP(1, 0.5, 0.99, −1, 0.5), and the Gumbel draws."""
    extreme = torch.rand(SAMPLE_COUNT, 2) > 0.99
    normal = 0.5 * torch.randn(SAMPLE_COUNT, 2) - GUMBEL_MODES
    return Gumbel(GUMBEL_MODES, 0.5).sample((SAMPLE_COUNT,)).where(extreme, normal), extreme


def _build_true_model(sample: Tensor) -> Model:
    """logit = α + z₁ + sin z₁ + softplus(2 z₂), with α set for the paper's event rate."""

    def compute_score(z: Tensor) -> Tensor:
        return z[:, 0] + z[:, 0].sin() + softplus(2 * z[:, 1])

    alpha = brentq(
        lambda a: float((a + compute_score(sample)).sigmoid().mean()) - EVENT_RATE, -20, 20
    )
    return lambda z: alpha + compute_score(z)


def _fit_model(effects: nn.Module, z: Tensor, y: Tensor, steps: int) -> Model:
    start, shift = y.mean().logit(), nn.Parameter(torch.zeros(()))

    def compute_logit(z: Tensor) -> Tensor:
        # f_j(0) = 0, so the intercept must move further than the weights. Scaling speeds it up.
        return start + 30 * shift + effects(z).sum(dim=1)

    def compute_loss() -> Tensor:
        rows = torch.randint(len(z), (512,))
        return binary_cross_entropy_with_logits(compute_logit(z[rows]), y[rows])

    run_optimizer([shift, *effects.parameters()], compute_loss, steps, rate=1e-3)
    return compute_logit


@torch.no_grad()
def _compute_marginal_logits(model: Model, z: Tensor) -> Tensor:
    """(2, len(GRID)): logit P(y = 1 | z_j), averaging over quantiles of the other latent."""
    others = z.quantile((torch.arange(200) + 0.5) / 200, dim=0)
    logits = []
    for j in range(2):
        points = others.repeat(len(GRID), 1, 1)
        points[..., j] = GRID[:, None]
        probability = model(points.flatten(0, 1)).double().sigmoid().view(len(GRID), -1)
        logits.append(probability.mean(dim=1).logit(1e-12))
    return torch.stack(logits)


def _plot_curves(curves: dict[str, Tensor], z: Tensor, extreme: Tensor) -> Figure:
    figure = Figure((8, 3), layout="constrained")
    for j, (axes, latent) in enumerate(zip(figure.subplots(1, 2), ("z₁", "z₂"), strict=True)):
        for (name, curve), style in zip(curves.items(), ("k--", "C0-", "C1-."), strict=True):
            axes.plot(GRID, curve[j], style, label=name)
        tail = z[extreme[:, j], j]
        floor = torch.full_like(tail, axes.get_ylim()[0])
        axes.plot(tail, floor, "k|", alpha=0.4, label="Samples from the Gumbel part")
        axes.set(xlabel=latent, ylabel=f"logit P(y = 1 | {latent})", xlim=(GRID[0], GRID[-1]))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
