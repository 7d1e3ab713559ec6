"""Robustness sweep: PR-AUC as a function of the strength of each sensor fault."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from signals.faults import FAULTS
from signals.levels import get_level_names
from virem.evaluation.bootstrap import TAIL_PROBABILITY, Estimate, divide_or_nan, estimate_interval
from virem.evaluation.cross_validation import Predictions
from virem.evaluation.metrics import Scorer

BREAKING_POINT_LOSS = 0.1


class BreakingPoint(TypedDict):
    """A strength of a fault, and its interval. None means beyond all those tested."""

    value: float | None
    earliest: float | None
    latest: float | None


class LevelSweep(TypedDict):
    level: str
    events: int
    pr_auc: list[Estimate] | None
    """Clean, and then at each strength."""
    tenth_lost_at: BreakingPoint | None


class SweepResult(TypedDict):
    strengths: list[float]
    levels: list[LevelSweep]


class FaultResult(SweepResult):
    label: str
    unit: str
    seen_in_training: bool


class Robustness(TypedDict):
    normal_windows: int
    """The size of the sample on which faults other than noise are tested."""
    faults: dict[str, FaultResult]


def measure_robustness(
    predictions: Predictions,
    strengths: Mapping[str, Sequence[float]],
    normal_count: int,
    resamples: int,
    seed: int,
    advance: Callable[[int], None],
) -> Robustness:
    """Sweep each fault over its strengths.

    Noise is swept on all test windows, so it agrees exactly with `measure_performance`. Other
    faults are swept on a sample, and scaled so that their clean score is that of all windows.

    Args:
        predictions: The models and their test windows.
        strengths: The strengths to test, by name in `FAULTS`.
        normal_count: The expected number of normal windows in the sample, which has every crash.
        resamples, seed: Of the bootstrap. The seed also fixes the sample and the faults.
        advance: Called with 1 after each fault.
    """
    windows, truth = predictions.tested.windows, predictions.truth
    full_scorer = Scorer(truth, resamples, seed)
    full_sweep = FaultSweep(predictions.predict, predictions.inputs, full_scorer, seed)

    p_crash = predictions.at_least[:, 0]
    rows, weight = draw_importance_sample(
        windows.y > 0, p_crash, windows.weight, normal_count, seed
    )
    # Rows outside the sample stay, with no weight, so that both sweeps resample the same groups.
    sample_weight = np.concatenate([np.zeros(len(windows)), truth.weight[len(windows) :]])
    sample_weight[rows] = weight
    sample_scorer = Scorer(replace(truth, weight=sample_weight), resamples, seed)
    predict_sample = partial(_predict_rows, predictions, rows)
    sample_sweep = FaultSweep(
        predict_sample, predictions.inputs[rows], sample_scorer, seed, full_sweep.clean_draws
    )

    faults: dict[str, FaultResult] = {}
    for name in strengths:
        faults[name] = {
            "label": FAULTS[name].label,
            "unit": FAULTS[name].unit,
            "seen_in_training": name in predictions.model.trained_faults_,
            **(full_sweep if name == "noise" else sample_sweep).run(name, strengths[name]),
        }
        advance(1)
    return {"normal_windows": int((windows.y[rows] == 0).sum()), "faults": faults}


def apply_fault(X: Tensor, name: str, strength: float, seed: int) -> Tensor:
    """Apply `FAULTS[name]` to the window channels of (n, 51, C) inputs, and keep their context.

    One seed draws the same fault at every strength, so a sweep's curve is smooth.
    """
    generator = torch.Generator(X.device).manual_seed(seed)
    windows = FAULTS[name].apply(X[..., :3].contiguous(), strength, generator)
    return torch.cat([windows, X[..., 3:]], dim=2)


def draw_importance_sample(
    crash_mask: np.ndarray, p_crash: np.ndarray, weight: np.ndarray, normal_count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of every crash and of about `normal_count` others, and their new weights.

    Half of the sample is drawn in proportion to √P(crash). The other half is spread over all
    driving, because a fault can make a quiet window resemble a crash too.
    """
    rows = np.flatnonzero(~crash_mask)
    probability = np.ones(len(crash_mask))
    if len(rows) > normal_count:
        importance = weight[rows] * np.sqrt(p_crash[rows] + 1e-12)
        size = importance / importance.sum() + weight[rows] / weight[rows].sum()
        # Probabilities are capped at 1, and the excess is redistributed over the other rows.
        tail_sums = np.sort(size).cumsum()[::-1][:normal_count]
        scales = (normal_count - np.arange(normal_count)) / tail_sums
        probability[rows] = np.minimum(1, size * scales.max())
    sampled = np.flatnonzero(np.random.default_rng(seed).random(len(crash_mask)) < probability)
    return sampled, weight[sampled] / probability[sampled]


class FaultSweep:
    """The PR-AUC at each level, with faults applied to the inputs.

    Args:
        predict: Maps inputs to P(y ≥ m), with a row for each window of the scorer's truth.
        inputs: Tensor of shape (n, 51, C).
        scorer: The truth and its bootstrap.
        seed: It fixes the faults.
        reference_draws: If given, scores are scaled so that the clean ones equal these, which is
            a ratio estimator. Shape (levels, 1 + resamples). Default None.
    """

    def __init__(
        self,
        predict: Callable[[Tensor], np.ndarray],
        inputs: Tensor,
        scorer: Scorer,
        seed: int,
        reference_draws: np.ndarray | None = None,
    ) -> None:
        self.predict, self.inputs, self.scorer, self.seed = predict, inputs, scorer, seed
        unscaled = self._compute_draws(inputs)
        self.clean_draws = unscaled if reference_draws is None else reference_draws
        self._scale = np.nan_to_num(divide_or_nan(self.clean_draws, unscaled), nan=1)

    def run(self, name: str, strengths: Sequence[float]) -> SweepResult:
        """Return each level's clean score and then one for each strength, mildest first."""
        defaults = FAULTS[name].strengths
        descending = defaults[0] > defaults[-1]  # A smaller sensor range is a stronger fault.
        strengths = sorted(set(strengths), reverse=descending)
        neutral = max(float(self.inputs[..., :3].abs().max()), strengths[0]) if descending else 0
        faulty_inputs = (apply_fault(self.inputs, name, value, self.seed) for value in strengths)
        faulty_draws = [(self._scale * self._compute_draws(X)).clip(max=1) for X in faulty_inputs]

        levels: list[LevelSweep] = []
        truth, names = self.scorer.truth, get_level_names(len(self.clean_draws))
        for level, draws in enumerate(np.stack([self.clean_draws, *faulty_draws], 1), start=1):
            sweep = LevelSweep(
                level=names[level - 1],
                events=truth.count_events(level),
                pr_auc=None,
                tenth_lost_at=None,
            )
            if truth.is_measurable(level):
                sweep["pr_auc"] = list(map(estimate_interval, draws))
                sweep["tenth_lost_at"] = find_breaking_point([neutral, *strengths], draws)
            levels.append(sweep)
        return {"strengths": list(strengths), "levels": levels}

    def _compute_draws(self, inputs: Tensor) -> np.ndarray:
        columns = enumerate(self.predict(inputs).T, start=1)
        return np.array([self.scorer.compute_pr_auc(scores, level) for level, scores in columns])


def find_breaking_point(strengths: Sequence[float], draws: np.ndarray) -> BreakingPoint:
    """Return the strength at which a score first falls a tenth below its clean value.

    `draws` has shape (strengths, 1 + resamples), and starts with the clean score. The score is
    interpolated linearly between strengths.
    """
    draws = draws[:, ~np.isnan(draws[0])]
    margin = draws - (1 - BREAKING_POINT_LOSS) * draws[0]
    crosses = (margin < 0).any(axis=0)
    first_below = (margin[:, crosses] < 0).argmax(axis=0)
    before, after = margin[first_below - 1, crosses], margin[first_below, crosses]
    positions = np.full(len(crosses), float(len(strengths)))
    positions[crosses] = first_below - 1 + before / (before - after)

    quantiles = [TAIL_PROBABILITY, 1 - TAIL_PROBABILITY]
    earliest, latest = np.quantile(positions, quantiles, method="nearest")
    indices = np.arange(len(strengths))
    value, earliest, latest = (
        float(np.interp(position, indices, strengths)) if position < len(strengths) else None
        for position in (positions[0], min(earliest, positions[0]), max(latest, positions[0]))
    )
    return {"value": value, "earliest": earliest, "latest": latest}


def _predict_rows(predictions: Predictions, rows: np.ndarray, inputs: Tensor) -> np.ndarray:
    """Return P(y ≥ m) for all tested windows: from `inputs` at `rows`, and zero elsewhere."""
    at_least = np.zeros_like(predictions.at_least)
    at_least[rows] = predictions.predict(inputs, rows)
    return at_least
