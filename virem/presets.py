"""The default VI-REM, the paper's, and the paper's three ablations."""

from dataclasses import dataclass, replace

from torch import nn

from signals.errors import InputError
from virem.nn.heads import OneScoreHead, TwoScoreHead
from virem.nn.layers import build_mlp
from virem.nn.mann import MANN
from virem.nn.prior import ExtremePrior, GaussianPrior

MAX_LATENTS = 6


@dataclass(frozen=True)
class Preset:
    encoder: str = "mlp"
    extreme_prior: bool = True
    monotone: bool = True
    hidden: tuple[int, ...] = (500, 500, 500)
    """The layers of each h_j, or of the MLP that takes their place."""
    two_scores: bool = False
    beta_range: tuple[float, float] = (0, float("inf"))
    """β is n₀/n₁, held within this range."""
    calibrated: bool = False
    """Whether the head is fitted again, on vehicles that the encoder has not seen."""

    def build_prior(self, latents: int) -> nn.Module:
        return ExtremePrior(latents) if self.extreme_prior else GaussianPrior()

    def build_head(self, latents: int, levels: int) -> OneScoreHead | TwoScoreHead:
        if self.two_scores and levels > 1:
            return TwoScoreHead(latents, self.hidden, levels)
        effects = (
            MANN(latents, self.hidden) if self.monotone else build_mlp(latents, *self.hidden, 1)
        )
        return OneScoreHead(effects, levels)

    def describe(self, latent_count: int) -> str:
        """Return a paragraph on everything after the encoder."""
        prior = "a mixture of a normal and a Gumbel" if self.extreme_prior else "a standard normal"
        head = "a monotone additive network" if self.monotone else "a multilayer perceptron"
        scores = (
            "one score for a crash and another for its level" if self.two_scores else "one score"
        )
        calibration = " The head is then calibrated on held-out groups." * self.calibrated
        return (
            f"The model is an ordinal VI-REM. An encoder maps each window to a normal posterior "
            f"over {latent_count} latents, whose prior is {prior} distribution. The head is "
            f"{head}, with {scores}, and gives cumulative logits. Both are fitted by "
            f"maximising the evidence lower bound.{calibration}"
        )


PAPER = Preset()
PRESETS = {
    # Unbounded, β collapses the latents on balanced data and drowns the KL term on a fleet's.
    "default": Preset(
        "kinematic", hidden=(16,), two_scores=True, beta_range=(200, 2000), calibrated=True
    ),
    "paper": PAPER,
    "paper-v1": replace(PAPER, extreme_prior=False),
    "paper-v2": replace(PAPER, extreme_prior=False, monotone=False),
    "paper-v3": replace(PAPER, beta_range=(5, 5)),
}


def resolve_preset(name: str, encoder: str | None, latent_count: int) -> Preset:
    """Return the preset called `name` with `encoder`, or with its own encoder if that is None."""
    if name not in PRESETS:
        raise InputError(f"Unknown preset {name!r}. Use one of {', '.join(PRESETS)}.")
    if encoder not in (None, "kinematic", "mlp"):
        raise InputError(f'Unknown encoder {encoder!r}. Use "kinematic" or "mlp".')
    preset = replace(PRESETS[name], encoder=encoder or PRESETS[name].encoder)
    if preset.encoder == "kinematic" and (latent_count != 2 or name != "default"):
        raise InputError(
            f"The kinematic encoder takes the default preset and 2 latents, got {name!r} and "
            f'{latent_count}. Use encoder="mlp".'
        )
    if not 1 <= latent_count <= MAX_LATENTS:
        raise InputError(f"latents must be from 1 to {MAX_LATENTS}, got {latent_count}.")
    return preset
