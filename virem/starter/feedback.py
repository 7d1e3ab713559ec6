"""Learning from verdicts: a Bayesian update of the starter's last layer.

The prior on the change of weights is Gaussian, with the training data's second moments as its
precision. Scores therefore move freely for events unlike the training data, and little for the
crashes that the starter knows. Only intercepts change, so the model stays monotone in violence.
"""

from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from signals.context_features import compute_shape_features, compute_size, pad_inputs
from virem.card import ModelCard
from virem.encoder.fine_tuning import build_targets, expand_logits
from virem.encoder.kinematic import KinematicEncoder
from virem.encoder.pretraining import load_replay
from virem.model import VIREM
from virem.nn.training import TrainingSet, run_optimizer
from virem.paths import STARTER_DIRECTORY
from virem.starter.sources import Label

PRIOR_PRECISION = 4.0
"""The loss of changing the logits of the training data by 1, in RMS."""
MIN_VARIANCE = 1e-3
STEPS = 150


def learn_from_verdicts(
    inputs: np.ndarray,
    y: np.ndarray,
    graded: np.ndarray,
    near_crash: np.ndarray,
    artefact: np.ndarray,
) -> VIREM:
    """Return the starter, updated by reviewed events. One event is enough, of any class.

    Args:
        inputs: float32 array of shape (n, 51, 15).
        y: int array of shape (n,): 0 for no crash, and 1 for a crash of unknown level.
        graded, near_crash, artefact: bool arrays of shape (n,), as `VIREM.fit` takes them.
    """
    model = VIREM.load(STARTER_DIRECTORY, "cpu")
    encoder = cast(KinematicEncoder, model.encoder_)
    ensemble = encoder.ensemble
    columns = inputs, y, np.ones(len(y)), graded, near_crash, artefact, np.zeros(len(y), int)
    reviewed, replay = TrainingSet(*map(torch.tensor, columns)), load_replay(torch.device("cpu"))
    severe = replay[replay.y >= Label.L2]
    rows = TrainingSet.concatenate(
        reviewed, severe, replace(severe, x=pad_inputs(severe.x[..., :3]))
    )
    targets, weights = build_targets(rows, model.levels_)
    hidden = ensemble.compute_hidden(ensemble.standardize(compute_shape_features(rows.x)))
    outputs = ensemble.compute_outputs(hidden, compute_size(rows.x))
    # The replayed severe crashes are to keep the scores that they have.
    targets[len(y) :] = expand_logits(outputs.mean(dim=0), model.levels_)[len(y) :].sigmoid()

    variances, axes = torch.linalg.eigh(encoder.hidden_moments)
    whitening = axes / (variances[:, None].clamp(min=0) + MIN_VARIANCE).sqrt()
    whitened = pad(hidden, (0, 1), value=1) @ whitening
    update = nn.Parameter(torch.zeros(*whitening.shape[:2], ensemble.output_count))

    def compute_loss() -> Tensor:
        logits = expand_logits(outputs + whitened @ update, model.levels_)
        loss = binary_cross_entropy_with_logits(
            logits, targets.expand_as(logits), weights, reduction="sum"
        )
        return loss + PRIOR_PRECISION * update.square().sum()

    run_optimizer([update], compute_loss, STEPS, 0.02)
    change = whitening @ update.detach()
    ensemble.weights[-1].data[..., : ensemble.output_count] += change[:, :-1]
    ensemble.biases[-1].data[..., : ensemble.output_count] += change[:, -1:]
    encoder.gate.lower_threshold(
        encoder.gate(reviewed.x), reviewed.crash.double(), reviewed.near_crash.double()
    )
    replace(ModelCard.from_model(model), adaptation={"verdicts": len(y)}).attach(model)
    return model
