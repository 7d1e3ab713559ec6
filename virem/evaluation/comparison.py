"""Comparison of methods on identical splits, noise and bootstrap resamples."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

import numpy as np
import torch

from signals.errors import InputError
from signals.faults import PAPER_NOISE_G
from virem import baselines
from virem.base import OrdinalClassifier
from virem.evaluation.curves import compute_precision_recall
from virem.evaluation.metrics import CONDITIONS, Condition, LevelScores, Scorer
from virem.evaluation.robustness import apply_fault
from virem.evaluation.splits import Split
from virem.gamma_nn import GammaNN
from virem.model import VIREM
from virem.shapelets import Shapelets


@dataclass(frozen=True)
class Method:
    label: str
    description: str
    estimator: Callable[[], OrdinalClassifier]
    grades: bool = True
    """False if it predicts only P(crash)."""
    is_probabilistic: bool = True
    """False for a threshold rule, which has no Brier skill or R-NLL."""

    def build_estimator(self, **settings: Any) -> OrdinalClassifier:
        """Return a new estimator with the `settings` that it accepts and that are not None."""
        model = self.estimator()
        names = [name for name in model.get_params() if settings.get(name) is not None]
        return model.set_params(**{name: settings[name] for name in names})


METHODS = {
    "virem": Method("VI-REM", "The default model", VIREM),
    "paper": Method("VI-REM, paper", "The published architecture", partial(VIREM, "paper")),
    "paper-v1": Method("VI-REM-V1", "Ablation: a Gaussian prior", partial(VIREM, "paper-v1")),
    "paper-v2": Method("VI-REM-V2", "Ablation: V1 with an MLP decoder", partial(VIREM, "paper-v2")),
    "paper-v3": Method("VI-REM-V3", "Ablation: β = 5", partial(VIREM, "paper-v3")),
    "s-mlp": Method("S-MLP", "An MLP with crashes oversampled", baselines.OversampledMLP),
    "f-mlp": Method("F-MLP", "An MLP with the focal loss", baselines.FocalMLP),
    "maml": Method("MAML", "An MLP meta-learnt for five shots", baselines.MAML),
    "d-svdd": Method("Deep SVDD", "A one-class network", baselines.DeepSVDD, grades=False),
    "gbdt": Method("GBDT", "Boosted trees on the raw samples", baselines.GBDT),
    "trees": Method("Feature trees", "Boosted trees on kinematic features", baselines.FeatureTrees),
    "gamma-nn": Method("γ-NN", "k-NN with scaled distances to crashes", GammaNN),
    "shapelets": Method("Shapelets", "Adversarially regularised shapelets", Shapelets),
    "peak-g": Method("Peak g", "A threshold on peak g", baselines.PeakRule, is_probabilistic=False),
    "triggers": Method(
        "SHRP2 triggers",
        "Fixed thresholds on braking, acceleration and swerving",
        baselines.SHRP2Triggers,
        grades=False,
        is_probabilistic=False,
    ),
}


@dataclass(frozen=True, eq=False)
class Trial:
    """One method's P(y ≥ m) for every test window, by condition, and its run times in seconds."""

    at_least: dict[Condition, np.ndarray]
    fit_s: float
    """Mean over the splits, including the grid search."""
    predict_s: float
    """Per 1,000 windows."""
    tuned: list[dict[str, Any]]
    """The parameters that the grid search chose in each split."""


class PrecisionRecall(TypedDict):
    level: str
    recall: list[float]
    precision: list[float]


class MethodResult(TypedDict):
    name: str
    label: str
    about: str
    scores: dict[Condition, list[LevelScores]]
    less_first: dict[Condition, list[LevelScores]]
    curves: list[PrecisionRecall]
    """On clean windows, for each level with enough crashes."""
    fit_s: float
    predict_s_per_1000: float
    tuned: list[dict[str, Any]]


def resolve_method_names(requested: Iterable[str]) -> list[str]:
    """Validate and deduplicate `requested`. If it is empty, return every method's name."""
    names = list(dict.fromkeys(requested)) or list(METHODS)
    if unknown := [name for name in names if name not in METHODS]:
        raise InputError(f"method must be one of {', '.join(METHODS)}, got {unknown[0]!r}.")
    return names


def run_trial(
    method: Method, splits: Iterable[Split], X: np.ndarray, levels: int, seed: int, **settings: Any
) -> Trial:
    """Fit `method` on each split, and predict that split's test rows with and without noise.

    Args:
        method: The method to run.
        splits: Training examples, each with the mask of the rows of X that it tests.
        X: All test windows (n, 51, 3) or model inputs (n, 51, channels).
        levels: Number of crash levels.
        seed: Random seed of the fits and the noise.
        **settings: Estimator parameters, passed to `Method.build_estimator`.
    """
    noisy = apply_fault(torch.tensor(X), "noise", PAPER_NOISE_G, seed).numpy()
    at_least = {condition: np.zeros((len(X), levels)) for condition in CONDITIONS}
    fit_s, predict_s, tuned = [], 0.0, []
    for split in splits:
        rows = split.training
        fitted_levels = levels if rows.graded[rows.y > 0].any() else 1
        model = method.build_estimator(levels=fitted_levels, random_state=seed, **settings)
        started = time.perf_counter()
        model.fit(rows.X, rows.y, rows.groups, rows.weight, rows.graded, rows.near_crash)
        fitted = time.perf_counter()
        for scores, inputs in zip(at_least.values(), (X, noisy), strict=True):
            scores[split.tested, :fitted_levels] = model.predict_at_least(inputs[split.tested])
        predict_s += time.perf_counter() - fitted
        fit_s.append(fitted - started)
        tuned.append(
            model.get_tuned_params() if isinstance(model, baselines.GridSearchClassifier) else {}
        )
    return Trial(at_least, float(np.mean(fit_s)), 1000 * predict_s / (2 * len(X)), tuned)


def summarize_trials(trials: Mapping[str, Trial], scorer: Scorer) -> list[MethodResult]:
    """Return each method's scores and its paired differences from the first, for JSON."""
    reference_name, reference = next(iter(trials.items()))
    rows: list[MethodResult] = []
    for name, trial in trials.items():
        method = METHODS[name]
        scores, differences = {}, {}
        for condition, at_least in trial.at_least.items():
            scores[condition] = _drop_inapplicable(scorer.compute_scores(at_least), [method])
            paired = scorer.compute_differences(at_least, reference.at_least[condition])
            differences[condition] = _drop_inapplicable(paired, [method, METHODS[reference_name]])
        rows.append(
            {
                "name": name,
                "label": method.label,
                "about": method.description,
                "scores": scores,
                "less_first": differences,
                "curves": _compute_curves(trial.at_least["clean"], scores["clean"], scorer),
                "fit_s": trial.fit_s,
                "predict_s_per_1000": trial.predict_s,
                "tuned": trial.tuned,
            }
        )
    return rows


def _compute_curves(
    at_least: np.ndarray, scores: list[LevelScores], scorer: Scorer
) -> list[PrecisionRecall]:
    point_scorer = Scorer(scorer.truth, resamples=0)
    return [
        {
            "level": row["level"],
            "recall": [point["recall"] for point in points],
            "precision": [point["precision"]["value"] for point in points],
        }
        for level, row in enumerate(scores, start=1)
        if row["pr_auc"]
        and (points := compute_precision_recall(point_scorer, at_least[:, level - 1], level))
    ]


def _drop_inapplicable(levels: list[LevelScores], methods: Sequence[Method]) -> list[LevelScores]:
    """Remove the levels and metrics that do not apply to all of `methods`."""
    if not all(method.grades for method in methods):
        levels = levels[:1]
    if not all(method.is_probabilistic for method in methods):
        for level in levels:
            del level["brier_skill"], level["r_nll"]
    return levels
