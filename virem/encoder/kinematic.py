"""The default encoder: a gate, and a cross-fitted ensemble on the window and its context."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import torch
from torch import Generator, Tensor, nn

from signals.context_features import FEATURE_COUNT
from virem.encoder.augmentation import TRAINED_FAULTS
from virem.encoder.fine_tuning import (
    ARTEFACT,
    BATCH_SIZE,
    CRASH,
    NEAR_CRASH,
    Schedule,
    compute_logits,
    draw_augmented_rows,
    train_ensemble,
)
from virem.encoder.gate import Gate
from virem.encoder.interface import Encoder, EncoderFit
from virem.encoder.latents import LatentScaler
from virem.encoder.network import MonotoneEnsemble
from virem.encoder.pretraining import load_replay
from virem.nn.elbo import HEAD_STEPS, Objective, get_monotone_scores
from virem.nn.layers import apply_in_chunks
from virem.nn.training import TrainingSet
from virem.nn.variational import Variational

MEMBER_COUNT = 5
HIDDEN_WIDTHS = (128, 64)
SCRATCH_SCHEDULE = Schedule(steps=5000, learning_rate=2.5e-3, weight_decay=0.4)
GATE_MARGIN = 2.0
"""In logits, with no training crashes. It falls to zero at 1,000."""
DRAWS_PER_COPY = 2.5
"""How often a member meets each augmented copy, on average."""
REPLAY_SHARE = 0.12
"""Of the rows of a fine-tuning. They keep what the user's data lacks from being forgotten."""
REPLAY_CRASH_COUNT = 2
"""In the calibration, the replayed crashes together weigh as much as this many of the user's."""


class KinematicEncoder(Encoder):
    """Maps windows or inputs to (n, 4) mean logits: crash, severity, near-crash and artefact."""

    quadrature_points = 16  # The posteriors are narrow.
    trained_faults = TRAINED_FAULTS
    description = (
        f"The encoder is an ensemble of {MEMBER_COUNT} multilayer perceptrons on {FEATURE_COUNT} "
        "scale-invariant features of the window and its context: 12.7 s of motion, vibration, "
        "speed and sensor tilt on either side, the neighbouring peaks, clipping and the peak at "
        "the log's own rate. Each network outputs a piecewise-linear function of the window's "
        "size that cannot fall, so scaling a whole input up never lowers a score. A small network "
        "of the same kind discards quiet windows first. Each member is trained without one fold of "
        "the groups, with random noise, offset, gain and rotation, and the head is fitted to the "
        "members' out-of-fold outputs."
    )
    side_offsets: Tensor
    hidden_moments: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.gate = Gate()
        self.ensemble = MonotoneEnsemble(MEMBER_COUNT, (FEATURE_COUNT, *HIDDEN_WIDTHS), 4, 2)
        self.register_buffer("side_offsets", torch.zeros(2))
        self.register_buffer("hidden_moments", torch.empty(0))

    def forward(self, X: Tensor) -> Tensor:
        return compute_logits(self.ensemble, X).mean(dim=1)

    def build_inference_network(self, latent_count: int) -> nn.Module:
        return LatentScaler()

    def apply_gate(self, X: Tensor) -> Tensor:
        return self.gate(X) >= self.gate.threshold

    def predict(self, X: Tensor, head: Callable[[Tensor], Tensor]) -> Tensor:
        passed = self.apply_gate(X)
        logits = apply_in_chunks(lambda rows: self(X[rows]), passed.nonzero()[:, 0])
        return self._to_probabilities(logits, passed, head)

    def constrain(self, network: Variational) -> None:
        """Make each score rise with its own latent and ignore the other, so it rises with size."""
        for index, score in enumerate(get_monotone_scores(network)):
            score.beta.data.clamp_(min=1e-3)[1 - index] = 0

    def fit(
        self, rows: TrainingSet, network: Variational, steps: int | None, rng: Generator
    ) -> EncoderFit:
        device, from_scratch = rows.x.device, not len(self.hidden_moments)
        schedule = SCRATCH_SCHEDULE if from_scratch else _plan_fine_tuning(rows)
        schedule = schedule._replace(steps=steps or schedule.steps)
        copy_count = round(schedule.steps * BATCH_SIZE / DRAWS_PER_COPY)
        hardness = rows.weight**0 if from_scratch else self.gate(rows.x).sigmoid().sqrt() + 0.005
        # The starter's rows are already on noisy loggers, and a user's may all be clean.
        noise_share = 0.25 if from_scratch else 0.6
        copies = draw_augmented_rows(rows, hardness, copy_count, rng, noise_share)
        if not from_scratch:
            replay = load_replay(device)
            replay_count = round(REPLAY_SHARE * copy_count) + 1
            replayed = draw_augmented_rows(replay, replay.weight, replay_count, rng)
            copies = TrainingSet.concatenate(copies, replayed)
        folds = torch.arange(MEMBER_COUNT, device=device) % (rows.fold.max() + 1)
        self.hidden_moments = train_ensemble(
            self.ensemble, copies, folds, schedule, rng, from_scratch=from_scratch
        )
        if from_scratch:
            probabilities = self(copies.x)[:, [CRASH, NEAR_CRASH]].sigmoid()
            self.gate.fit(copies.x, probabilities, schedule.steps, rng)

        passed, logits = self._predict_out_of_fold(rows, folds)
        held_out = replace(rows, x=logits)[passed]
        self._calibrate_side_outputs(held_out)
        calibration = held_out
        if not from_scratch:
            calibration = TrainingSet.concatenate(
                held_out, self._weigh_replay(replay, rows, network)
            )
        scaler = cast(LatentScaler, network.inference)
        scaler.fit(calibration, network)
        penalty, sampler = partial(scaler.compute_penalty, network), scaler.compute_draw_weights
        head_steps = min(schedule.steps, HEAD_STEPS if from_scratch else HEAD_STEPS // 2)
        return EncoderFit(
            Objective(calibration, sampler, head_steps, 0.1, penalty),
            Objective.for_head(calibration, sampler, head_steps, penalty),
            partial(self._to_probabilities, held_out.x, passed),
        )

    def _predict_out_of_fold(self, rows: TrainingSet, folds: Tensor) -> tuple[Tensor, Tensor]:
        """Set the gate's threshold, and return which rows pass it and their held-out logits."""
        logits = rows.weight.new_zeros(len(rows), 4, dtype=torch.float32)

        def predict(indices: Tensor) -> Tensor:
            unseen = (rows.fold[indices, None] == folds)[..., None]
            member_logits = compute_logits(self.ensemble, rows.x[indices])
            return (member_logits * unseen).sum(dim=1) / unseen.sum(dim=1)

        is_event, scores = rows.crash | rows.near_crash, self.gate(rows.x)
        logits[is_event] = apply_in_chunks(predict, is_event.nonzero()[:, 0])
        worth = rows.weight[:, None] * logits.sigmoid() ** 3
        self.gate.lower_threshold(
            scores, worth[:, CRASH] * rows.crash, worth[:, NEAR_CRASH] * rows.near_crash
        )
        # The faintest of a few crashes says little about the faintest still to come.
        self.gate.threshold -= GATE_MARGIN * (1 - rows.crash_count.float() / 1000).clamp(min=0)
        passed = scores >= self.gate.threshold
        self.gate.fit_floor(rows, passed)
        # The head needs some normal rows, however well the gate alone tells them from crashes.
        if not (passed & ~rows.crash).any():
            self.gate.threshold = scores[~rows.crash].max() - 1e-3
            passed = scores >= self.gate.threshold
        logits[passed & ~is_event] = apply_in_chunks(predict, (passed & ~is_event).nonzero()[:, 0])
        return passed, logits

    def _calibrate_side_outputs(self, held_out: TrainingSet) -> None:
        """Shift each labelled side logit so that its mean probability is the observed rate."""
        rows = held_out[~held_out.crash]
        for output, labels in (NEAR_CRASH, rows.near_crash), (ARTEFACT, rows.artefact):
            if labels.any():
                weight = rows.weight * (~rows.near_crash if output == ARTEFACT else 1)
                offsets = torch.linspace(-12, 12, 97, device=weight.device)
                expected = torch.stack(
                    [(rows.x[:, output] + offset).sigmoid().double() @ weight for offset in offsets]
                )
                self.side_offsets[output - NEAR_CRASH] = offsets[
                    (expected - weight @ labels.double()).abs().argmin()
                ]

    def _weigh_replay(
        self, replay: TrainingSet, rows: TrainingSet, network: Variational
    ) -> TrainingSet:
        """Return replayed crashes, which calibrate the levels that the user's rows lack."""
        crashes = replay[replay.crash.nonzero()[::2, 0]]
        total = REPLAY_CRASH_COUNT * rows.weight[rows.crash].mean()
        return replace(
            crashes,
            x=self(crashes.x),
            y=crashes.y.clamp(max=network.head.level_count),
            weight=crashes.weight * total / len(crashes),
        )

    def _to_probabilities(
        self, logits: Tensor, passed: Tensor, head: Callable[[Tensor], Tensor]
    ) -> Tensor:
        at_least = apply_in_chunks(head, logits)
        near_crash, artefact = (logits[:, NEAR_CRASH:] + self.side_offsets).double().sigmoid().T
        no_crash = 1 - at_least[:, 0].clamp(min=self.gate.floor)
        outcomes = at_least.new_zeros(len(passed), at_least.shape[1] + 2)
        outcomes[passed] = torch.column_stack(
            [at_least, no_crash * near_crash, no_crash * (1 - near_crash) * artefact]
        )
        outcomes[:, :-2] = self.apply_floor(outcomes[:, :-2], self.gate.floor)
        return outcomes


def _plan_fine_tuning(rows: TrainingSet) -> Schedule:
    """With few crashes the networks barely move from their pre-training. With many they may."""
    crash_count = round(float(rows.crash_count))
    return Schedule(
        steps=min(100 + crash_count // 2, 500),
        learning_rate=min(max(crash_count / 400_000, 3e-4), 2e-3),
        weight_decay=0.1,
    )
