"""Model-agnostic meta-learning (Finn et al., 2017)."""

from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.func import functional_call

from virem.base import Examples
from virem.baselines.neural import (
    BATCH_CRASH_FRACTION,
    LEARNING_RATE,
    NetworkPredictor,
    NeuralClassifier,
    OrdinalMLP,
    ScaledExamples,
)
from virem.baselines.tuning import Grid, Predictor
from virem.nn.training import BATCH_SIZE, Sampler, compute_sampling_probabilities, run_optimizer

SHOT_COUNT = 5
FINAL_TASK_COUNT = 50


class MAML(NeuralClassifier):
    """Five-shot MAML with one second-order inner step. Parameters as `NeuralClassifier`.

    The VI-REM paper does not define its tasks. Here the support set has five rows per level, and
    the query set is weighted to the true crash rate, which keeps probabilities calibrated. The
    final adaptation averages the gradient over `FINAL_TASK_COUNT` tasks to reduce its variance.
    """

    GRID: ClassVar[Grid] = {"inner_rate": (0.001, 0.01)}

    def _train(self, examples: Examples, seed: int, **params: Any) -> Predictor:
        data = ScaledExamples.from_examples(examples, self.device, seed)
        network = OrdinalMLP(data, self.levels_, seed)
        # bincount with weights is nondeterministic on CUDA.
        level_weights = data.y.cpu().bincount(data.weight.cpu()).to(data.weight)
        balanced_weight = (data.weight / level_weights[data.y]).nan_to_num(0)
        support = Sampler(balanced_weight, balanced_weight, data.rng)
        task_size = SHOT_COUNT * int(level_weights.count_nonzero())
        query = Sampler(
            data.weight, compute_sampling_probabilities(data.y > 0, BATCH_CRASH_FRACTION), data.rng
        )
        initial: dict[str, Tensor] = dict(network.named_parameters())

        def compute_loss(parameters: dict[str, Tensor], rows: Tensor, weight: Tensor) -> Tensor:
            forward = partial(functional_call, network, parameters)
            return -(weight * data.compute_log_likelihood(forward, rows)).mean()

        def adapt_parameters(task_count: int) -> dict[str, Tensor]:
            support_loss = compute_loss(initial, *support.draw(task_count * task_size))
            gradients = torch.autograd.grad(support_loss, list(initial.values()), create_graph=True)
            return {
                name: initial[name] - params["inner_rate"] * gradient
                for name, gradient in zip(initial, gradients, strict=True)
            }

        def compute_meta_loss() -> Tensor:
            return compute_loss(adapt_parameters(1), *query.draw(BATCH_SIZE))

        step_count = self._get_step_count(examples)
        run_optimizer(network.parameters(), compute_meta_loss, step_count, LEARNING_RATE)
        network.load_state_dict(adapt_parameters(FINAL_TASK_COUNT))
        return NetworkPredictor(data.scaler, network)
