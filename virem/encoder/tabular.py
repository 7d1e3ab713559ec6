"""The paper's encoder: a multilayer perceptron on standardised columns."""

from dataclasses import replace

from torch import Generator, Tensor, nn

from virem.encoder.interface import Encoder, EncoderFit
from virem.nn.elbo import Objective, compute_curvature, compute_gaussian_penalty
from virem.nn.layers import Scaler, build_mlp
from virem.nn.training import TrainingSet, choose_step_count, compute_sampling_probabilities
from virem.nn.variational import Variational

CRASH_SHARE = 0.1
"""Of each batch."""


class TabularEncoder(Encoder):
    """With `calibrated`, a fold of the rows is kept from the ELBO, to calibrate the head on."""

    quadrature_points = 49
    description = (
        "The encoder is a perceptron of two hidden layers of 500 units on the flat window."
    )

    def __init__(self, columns: int, calibrated: bool) -> None:
        super().__init__()
        self.scaler, self.calibrated = Scaler(columns), calibrated

    def forward(self, X: Tensor) -> Tensor:
        return self.scaler(X)

    def build_inference_network(self, latent_count: int) -> nn.Module:
        return build_mlp(len(self.scaler.mean), 500, 500, 2 * latent_count)

    def fit(
        self, rows: TrainingSet, network: Variational, steps: int | None, rng: Generator
    ) -> EncoderFit:
        rows = replace(rows, x=self.scaler.fit(rows.x)(rows.x))
        held_out = (rows.fold == 0) & self.calibrated
        usable = all(len(rows.crash[side].unique()) == 2 for side in (held_out, ~held_out))
        train, calibration_rows = (rows[~held_out], rows[held_out]) if usable else (rows, rows)

        def compute_draw_weights(rows: TrainingSet) -> Tensor:
            return compute_sampling_probabilities(rows.crash, CRASH_SHARE)

        return EncoderFit(
            elbo=Objective(
                train, compute_draw_weights, steps or choose_step_count(len(train)), rate=1e-3
            ),
            calibration=Objective.for_head(
                calibration_rows,
                compute_draw_weights,
                steps,
                lambda: compute_gaussian_penalty(compute_curvature(network)),
            ),
        )
