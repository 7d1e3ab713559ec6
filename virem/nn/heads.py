"""Heads: from latents to the log probability of each level, or of any higher one."""

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad, softplus

from virem.nn.mann import MANN

MAX_LOGIT = 30.0


class Intercepts(nn.Module):
    """α₁ > α₂ > ...: they must fall, or the probability of a level could be negative."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.steps = nn.Parameter(torch.zeros(count))

    def initialize_intercepts(self, shares: Tensor) -> None:
        """Set them so that a score of zero gives these values of P(y ≥ m)."""
        logits = shares.logit(1e-9)
        gaps = (logits[:-1] - logits[1:]).clamp(min=1e-3)
        self.steps.data.copy_(torch.cat([logits[:1], gaps.expm1().log()]))

    def forward(self) -> Tensor:
        return torch.cat([self.steps[:1], -softplus(self.steps[1:])]).cumsum(dim=0)


class OneScoreHead(nn.Module):
    """The paper's: logit P(y ≥ m | z) = α_m + Σ_j f_j(z_j)."""

    def __init__(self, effects: nn.Module, levels: int) -> None:
        super().__init__()
        self.effects, self.level_count = effects, levels
        self.intercepts = Intercepts(levels)

    def initialize_intercepts(self, shares: Tensor) -> None:
        self.intercepts.initialize_intercepts(shares)

    def forward(self, z: Tensor) -> Tensor:
        """log P(y ≥ m | z) for m = 1, 2, ..."""
        return _compute_log_at_least(self.intercepts(), self.effects(z))


class TwoScoreHead(nn.Module):
    """P(y ≥ m | z) = P(y ≥ 1 | z) · P(y ≥ m | crash, z), each with a monotone additive score.

    Being sure of a crash is not the same as the crash being severe. With one score, a plain
    tyre strike would drift towards L1, and so would every ungraded crash.
    """

    def __init__(self, latents: int, hidden: tuple[int, ...], levels: int) -> None:
        super().__init__()
        self.effects, self.level_count = MANN(latents, hidden), levels
        self.intercepts = Intercepts(1)
        self.severity = OneScoreHead(MANN(latents, hidden), levels - 1)

    def initialize_intercepts(self, shares: Tensor) -> None:
        self.intercepts.initialize_intercepts(shares[:1])
        self.severity.initialize_intercepts(shares[1:] / shares[0])

    def forward(self, z: Tensor) -> Tensor:
        """log P(y ≥ m | z) for m = 1, 2, ..."""
        crash = _compute_log_at_least(self.intercepts(), self.effects(z))
        return crash + pad(self.severity(z), (1, 0))


def _compute_log_at_least(intercepts: Tensor, effects: Tensor) -> Tensor:
    """log σ(α_m + Σ_j f_j), with the score held where the highest level is all but certain.

    Further on, 1 − P would round to zero, and a normal row that got there would never be pulled
    back. The score's gradient passes through, and so stays right.
    """
    score = effects.sum(dim=-1, keepdim=True)
    held = score.detach().minimum(MAX_LOGIT - intercepts[-1].detach())
    return logsigmoid(intercepts + (held + (score - score.detach())))


def compute_log_likelihood(log_at_least: Tensor, y: Tensor, graded: Tensor) -> Tensor:
    """log(P(y ≥ m) − P(y ≥ m + 1)) at each row's level m, or log P(y ≥ 1) if it is ungraded."""
    ladder = pad(pad(log_at_least, (1, 0)), (0, 1), value=-1e4)
    reached = ladder.gather(1, y[:, None])[:, 0]
    passed = ladder.gather(1, y[:, None] + 1)[:, 0]
    return reached + graded * (-torch.expm1((passed - reached).clamp(max=-1e-30))).log()
