"""Cross-fitted training of the ensemble: member m never sees the rows of fold m."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Generator, Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from signals.context_features import WINDOW_FEATURE_COUNT, compute_shape_features, compute_size
from virem.encoder.augmentation import augment
from virem.encoder.network import MonotoneEnsemble
from virem.nn.layers import apply_in_chunks
from virem.nn.training import Sampler, TrainingSet, run_optimizer

CRASH, SEVERITY, NEAR_CRASH, ARTEFACT = range(4)
"""The ensemble's outputs. The last two are logits given that the row is none of those before."""
LEVEL_STEP = 4.0
"""The severity score at which a crash is as likely as not to exceed level m is m times this."""
MIN_CRASH_SHARE = 0.35
"""Of the rows that are drawn."""
BATCH_SIZE = 128
FEATURE_NOISE = 0.8
"""The mean standard deviation of the noise on standardised window features; half on the rest.
It keeps the networks from memorising the few real crashes."""
LOSS_WEIGHTS = {"severity": 0.9, "side": 0.4}


class Schedule(NamedTuple):
    steps: int
    learning_rate: float
    weight_decay: float


def draw_augmented_rows(
    rows: TrainingSet, hardness: Tensor, count: int, rng: Generator, noise_share: float = 0.25
) -> TrainingSet:
    """Draw `count` augmented copies, favouring crashes and the other rows with high `hardness`.

    They are not weighted back. The ensemble only ranks: probabilities come from held-out rows
    with their true weights.
    """
    crashes, others = rows.weight * rows.crash, rows.weight * ~rows.crash * hardness
    crash_share = (crashes.sum() / rows.weight.sum()).clamp(MIN_CRASH_SHARE, 1 - MIN_CRASH_SHARE)
    probabilities = (
        crash_share * crashes / crashes.sum() + (1 - crash_share) * others / others.sum()
    )
    indices, _ = Sampler(rows.weight, probabilities, rng).draw(count)
    copies = apply_in_chunks(
        lambda part: augment(rows.x[part].float(), rows.artefact[part], rng, noise_share), indices
    )
    return replace(replace(rows, x=rows.y)[indices], x=copies)


def compute_logits(ensemble: MonotoneEnsemble, X: Tensor) -> Tensor:
    """Return every member's outputs for windows or inputs, as (n, members, 4)."""

    def compute(part: Tensor) -> Tensor:
        features = ensemble.standardize(compute_shape_features(part))
        return ensemble(features, compute_size(part)).transpose(0, 1)

    return apply_in_chunks(compute, X) if len(X) else X.new_zeros(0, ensemble.member_count, 4)


def build_targets(rows: TrainingSet, level_count: int) -> tuple[Tensor, Tensor]:
    """Return the targets of `expand_logits` for the rows, and the weight of each in the loss."""
    reached = rows.y[:, None] > torch.arange(level_count, device=rows.y.device)
    targets = torch.column_stack([reached, rows.near_crash, rows.artefact]).float()
    weights = torch.ones_like(targets)
    weights[:, 1:-2] = LOSS_WEIGHTS["severity"] * (rows.crash & rows.graded)[:, None]
    weights[:, -2] = LOSS_WEIGHTS["side"] * ~rows.crash
    weights[:, -1] = LOSS_WEIGHTS["side"] * ~(rows.crash | rows.near_crash)
    return targets, weights


def expand_logits(outputs: Tensor, level_count: int) -> Tensor:
    """Replace the severity score by a logit for each level above the first."""
    cuts = LEVEL_STEP * torch.arange(level_count - 1, device=outputs.device)
    crash, severity, side = outputs.split([1, 1, 2], dim=-1)
    return torch.cat([crash, severity - cuts, side], dim=-1)


def train_ensemble(
    ensemble: MonotoneEnsemble,
    rows: TrainingSet,
    held_out_folds: Tensor,
    schedule: Schedule,
    rng: Generator,
    *,
    from_scratch: bool,
) -> Tensor:
    """Train each member on the `rows` outside its fold. Rows of fold -1 serve every member.

    Where the other rows have no near-crash or no artefact, that output keeps its present values
    on them, since their labels say nothing of it.

    Returns:
        The (members, width + 1, width + 1) second moments of the last hidden layer and a constant.
    """
    device, level_count = rows.x.device, max(4, int(rows.y.max()))
    size_g, features = (
        apply_in_chunks(compute_size, rows.x),
        apply_in_chunks(compute_shape_features, rows.x),
    )
    if from_scratch:
        ensemble.fit_scaler(features[:: 1 + len(rows) // 50_000])
    features.sub_(ensemble.mean).div_(ensemble.scale)
    targets, weights = build_targets(rows, level_count)
    own = rows.fold >= 0
    unlabelled = [column for column in (-2, -1) if not targets[own, column].any()]
    if unlabelled and not from_scratch:
        present = ensemble(features[own], size_g[own]).mean(dim=0).sigmoid()
        for column in unlabelled:
            targets[own, column] = present[:, column]

    batches = torch.stack(
        [_draw_batches(rows.fold != fold, schedule.steps, rng) for fold in held_out_folds], dim=1
    )
    remaining = iter(batches)
    noise = FEATURE_NOISE * torch.randn(4096, features.shape[1], generator=rng, device=device)
    noise[:, WINDOW_FEATURE_COUNT:] /= 2
    noise *= 2 * torch.rand(len(noise), 1, generator=rng, device=device)

    def compute_loss() -> Tensor:
        batch = next(remaining)
        noise_rows = torch.randint(len(noise), (BATCH_SIZE,), generator=rng, device=device)
        noisy = features.index_select(0, batch.flatten()).unflatten(0, batch.shape)
        logits = expand_logits(ensemble(noisy.add_(noise[noise_rows]), size_g[batch]), level_count)
        losses = binary_cross_entropy_with_logits(
            logits, targets[batch], weights[batch], reduction="sum"
        )
        return losses / batch.numel()

    run_optimizer(ensemble.requires_grad_(True).parameters(), compute_loss, *schedule)
    ensemble.requires_grad_(False)
    hidden = ensemble.compute_hidden(features[:: 1 + len(rows) // 20_000])
    hidden = torch.nn.functional.pad(hidden, (0, 1), value=1)
    return hidden.mT @ hidden / hidden.shape[1]


def _draw_batches(allowed: Tensor, steps: int, rng: Generator) -> Tensor:
    rows = allowed.nonzero()[:, 0]
    return rows[torch.randint(len(rows), (steps, BATCH_SIZE), generator=rng, device=rows.device)]
