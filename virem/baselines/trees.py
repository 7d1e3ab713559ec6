"""Gradient-boosted trees, on raw samples and on kinematic features."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier

from signals.context_features import compute_shape_features, compute_size
from signals.features import compute_window_features
from virem.base import Examples, require_windows
from virem.baselines.tuning import Grid, GridSearchClassifier, Predictor

BIN_COUNT = 64


class GBDT(GridSearchClassifier):
    """50 boosted trees of depth 10 per level, in a continuation-ratio model.

    `grid` accepts any parameter of scikit-learn's `HistGradientBoostingClassifier`. For the other
    parameters, see `GridSearchClassifier`.
    """

    GRID: ClassVar[Grid] = {
        "max_iter": (50,),
        "max_depth": (10,),
        "max_leaf_nodes": (None,),
        "learning_rate": (0.1, 0.2),
        "l2_regularization": (1, 10),
    }

    def _train(self, examples: Examples, seed: int, **params: Any) -> Predictor:
        y, weight = examples.y, examples.weight
        edges = _compute_bin_edges(examples, seed)
        X = _apply_bins(examples.X, edges)
        stages: list[HistGradientBoostingClassifier | float] = []
        for level in range(1, self.levels_ + 1):
            rows = (weight > 0) & (y >= level - 1) & (examples.graded | (level == 1))
            target = y[rows] >= level
            if target.all() or not target.any():
                stages.append(float(target.any()))
                continue
            trees = HistGradientBoostingClassifier(
                max_bins=BIN_COUNT, early_stopping=False, random_state=seed
            )
            stages.append(trees.set_params(**params).fit(X[rows], target, weight[rows]))
        return _ContinuationRatioPredictor(edges, stages)


class FeatureTrees(GBDT):
    """300 small boosted trees per level, on window and context features. Parameters as `GBDT`."""

    uses_context = True
    GRID: ClassVar[Grid] = {
        "max_iter": (300,),
        "learning_rate": (0.05,),
        "max_features": (0.3,),
        "l2_regularization": (1,),
        "max_leaf_nodes": (15, 6),
    }

    def _fit(self, examples: Examples) -> None:
        require_windows(examples.X, "For a table, use GBDT.")
        super()._fit(replace(examples, X=compute_tree_features(examples.X)))

    def _at_least(self, X: np.ndarray) -> np.ndarray:
        return super()._at_least(compute_tree_features(X))


@dataclass(frozen=True, eq=False)
class _ContinuationRatioPredictor:
    edges: np.ndarray
    stages: list[HistGradientBoostingClassifier | float]
    """P(y ≥ m | y ≥ m − 1) for each m: a constant if its training labels were all equal."""

    def __call__(self, X: np.ndarray) -> np.ndarray:
        binned = _apply_bins(X, self.edges)
        conditionals = [
            np.full(len(X), stage)
            if isinstance(stage, float)
            else stage.predict_proba(binned)[:, 1]
            for stage in self.stages
        ]
        return np.cumprod(conditionals, axis=0).T


def _compute_bin_edges(examples: Examples, seed: int) -> np.ndarray:
    """Return quantiles of a class-balanced sample, of shape (columns, BIN_COUNT − 1).

    scikit-learn's weighted quantiles would put nearly all crashes in the outermost bins, and
    take longer to compute than the trees.
    """
    rng = np.random.default_rng(seed)
    class_rows = np.flatnonzero(examples.y == 0), np.flatnonzero(examples.y > 0)
    sample = examples.X[np.concatenate([rng.choice(rows, 2048) for rows in class_rows])]
    step = len(sample) // BIN_COUNT
    return np.sort(sample.reshape(len(sample), -1).T)[:, step::step]


def _apply_bins(X: np.ndarray, edges: np.ndarray) -> np.ndarray:
    columns = zip(edges, X.reshape(len(X), -1).T, strict=True)
    return np.array([bounds.searchsorted(values).astype(np.uint8) for bounds, values in columns]).T


def compute_tree_features(X: np.ndarray) -> np.ndarray:
    """Return absolute window features plus VI-REM's own features, for windows or model inputs."""
    batches = []
    for inputs in torch.tensor(X).split(4096):
        absolute = compute_window_features(inputs[..., :3]), compute_size(inputs)
        batches.append(torch.column_stack([*absolute, compute_shape_features(inputs)]))
    return torch.cat(batches).numpy()
