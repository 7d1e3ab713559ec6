"""Deep support vector data description (Ruff et al., 2018)."""

from typing import Any, ClassVar

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad

from virem.base import Examples
from virem.baselines.neural import NetworkPredictor, NeuralClassifier, ScaledExamples
from virem.baselines.tuning import Grid, Predictor
from virem.nn.layers import build_mlp, seed_initialization
from virem.nn.training import BATCH_SIZE, Sampler, run_optimizer


class DeepSVDD(NeuralClassifier):
    """One-class network scored by the distance from a centre. Parameters as `NeuralClassifier`.

    Crashes are used only for tuning and for Platt scaling of the log distance. The model does not
    grade: P(y ≥ 2) is always 0.
    """

    GRID: ClassVar[Grid] = {"rate": (1e-4, 1e-5)}

    def _train(self, examples: Examples, seed: int, **params: Any) -> Predictor:
        data = ScaledExamples.from_examples(examples, self.device, seed)
        normal_weight = data.weight * (data.y == 0)
        sampler = Sampler(normal_weight, normal_weight, data.rng)
        sphere = _Hypersphere(data.x[sampler.draw(8 * BATCH_SIZE)[0]], self.levels_, seed)

        def compute_loss() -> Tensor:
            return sphere.compute_squared_distance(data.x[sampler.draw(BATCH_SIZE // 2)[0]]).mean()

        run_optimizer(
            sphere.parameters(),
            compute_loss,
            self._get_step_count(examples),
            params["rate"],
            decay=1e-6,
        )
        with torch.no_grad():
            log_distances = torch.cat(
                [sphere.compute_log_distance(batch) for batch in data.x.split(4096)]
            )
        calibration = LogisticRegression().fit(
            log_distances.cpu().numpy(), examples.y > 0, examples.weight
        )
        sphere.slope, sphere.intercept = calibration.coef_.item(), calibration.intercept_.item()
        return NetworkPredictor(data.scaler, sphere)


class _Hypersphere(nn.Module):
    """Layers of 1000, 1000, 1000 and 2 units, without biases, which would allow a collapse."""

    def __init__(self, normal: Tensor, levels: int, seed: int) -> None:
        super().__init__()
        with seed_initialization(seed):
            self.layers = build_mlp(normal.shape[1], 1000, 1000, 1000, 2).to(normal.device)
        for layer in list(self.layers)[::2]:
            layer.register_parameter("bias", None)
        # A centre at the origin would admit the trivial solution of zero weights.
        mean = self.layers(normal).detach().mean(dim=0)
        self.centre = mean.abs().clamp(min=0.01).copysign(mean)
        self.levels, self.slope, self.intercept = levels, 1.0, 0.0

    def compute_squared_distance(self, x: Tensor) -> Tensor:
        return (self.layers(x) - self.centre).square().sum(dim=1, keepdim=True)

    def compute_log_distance(self, x: Tensor) -> Tensor:
        return (self.compute_squared_distance(x) + 1e-12).log() / 2

    def forward(self, x: Tensor) -> Tensor:
        crash = logsigmoid(self.slope * self.compute_log_distance(x) + self.intercept)
        return pad(crash, (0, self.levels - 1), value=-torch.inf)
