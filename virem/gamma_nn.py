"""γ-NN: nearest neighbours with scaled distances to the positive class (Viola et al., 2019)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from signals.errors import InputError
from signals.features import compute_window_features
from signals.windows import SHAPE
from virem.base import Examples, OrdinalClassifier
from virem.nn.layers import Scaler

GAMMAS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
COMPONENT_COUNT = 64
MAX_TUNING_NORMALS = 8000
MIN_DISTANCE, MAX_DISTANCE = 1e-12, 1e12


class GammaNN(OrdinalClassifier):
    """k-nearest neighbours in which distances to crashes are multiplied by γ.

    With m = (k + 1)/2, let d₊ and d₋ be the distances to the m-th nearest training rows at or
    above a level and below it. The level's log-odds are s·log(d₋ / γd₊). Windows are compared by
    the principal components of their kinematic features, and other inputs by their raw values.
    A fitted model contains its training rows, so sharing it shares the data.

    Args:
        k (int, default 3): Number of neighbours. It must be odd.
        gamma (float or sequence of float, default 0.1, 0.2, ..., 1): A single value fixes γ and
            s = 1. For a sequence, cross-validation chooses γ by F1 for each level, then fits s.
        folds (int, default 10): Number of cross-validation folds.
        levels (int or None, default None): Number of crash levels. None uses the largest label.
        random_state (int or None, default None): Random seed.
    """

    def __init__(
        self,
        k: int = 3,
        gamma: float | Sequence[float] = GAMMAS,
        folds: int = 10,
        levels: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.k = k
        self.gamma = gamma
        self.folds = folds
        self.levels = levels
        self.random_state = random_state

    def nearest_crashes(self, X: ArrayLike, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Find the `count` nearest training crashes for each row of X.

        Returns:
            Their distances and their training row indices, each of shape (n, count).
        """
        crashes = self.points_.y > 0
        index = NearestNeighbors().fit(self.points_.X[crashes])
        distances, nearest = index.kneighbors(self._embed(X), min(count, crashes.sum()))
        return distances, self.rows_[crashes][nearest]

    def _fit(self, examples: Examples) -> None:
        gammas = np.sort(np.atleast_1d(self.gamma))[::-1]
        if self.k < 1 or self.k % 2 == 0:
            raise InputError(f"k must be odd and positive, got {self.k}.")
        if not 0 < gammas[-1] <= gammas[0] <= 1:
            raise InputError(f"gamma must be in (0, 1], got {self.gamma}.")
        if self.input_shape_ == SHAPE:
            features = compute_asinh_features(examples.X)
            self.scaler_ = Scaler(features.shape[1]).fit(features)
            self.pca_ = PCA(min(COMPONENT_COUNT, len(features)), svd_solver="covariance_eigh")
            points = self.pca_.fit_transform(self.scaler_(features).numpy())
        else:
            points = examples.X.reshape(len(examples), -1)
        self.rows_ = np.flatnonzero(examples.weight)
        self.points_ = replace(examples, X=points)[self.rows_]
        self.gamma_, self.slope_ = np.full(self.levels_, gammas[0]), np.ones(self.levels_)
        if len(gammas) > 1:
            self._tune(gammas)

    def _at_least(self, X: np.ndarray) -> np.ndarray:
        margin = self._compute_margins(self.points_, self._embed(X))
        return expit(self.slope_ * (margin - np.log(self.gamma_)))

    def _embed(self, X: ArrayLike) -> np.ndarray:
        X = self._check_input(X)
        if self.input_shape_ == SHAPE:
            return self.pca_.transform(self.scaler_(compute_asinh_features(X)).numpy())
        return X.reshape(len(X), -1)

    def _compute_margins(self, training: Examples, queries: np.ndarray) -> np.ndarray:
        """Return log(d₋ / d₊), of shape (n, levels), with one neighbour query per class."""
        m = (self.k + 1) // 2
        ungraded = _find_nearest_distances(training.X[~training.graded], queries, m)
        graded = [
            _find_nearest_distances(training.X[training.graded & (training.y == level)], queries, m)
            for level in self.classes_
        ]
        margins = []
        for level in self.classes_[1:]:
            below = np.sort(np.hstack(graded[:level]))
            above = np.sort(np.hstack(graded[level:] + ([ungraded] if level == 1 else [])))
            margins.append(np.log(below[:, m - 1] / above[:, m - 1]))
        return np.stack(margins, axis=1)

    def _tune(self, gammas: np.ndarray) -> None:
        """Cross-validate γ and the slope on all crashes and a sample of the normal rows."""
        training, fold = self.points_, self.points_.assign_folds(self.folds, self.random_state)
        normal_fraction = min(1, MAX_TUNING_NORMALS / np.sum(training.y == 0))
        probability = np.where(training.y > 0, 1, normal_fraction)
        sampled = np.random.default_rng(self.random_state).random(len(training)) < probability
        margins = np.zeros((len(training), self.levels_))
        for held_out_fold in np.unique(fold[sampled]):
            rows = sampled & (fold == held_out_fold)
            margins[rows] = self._compute_margins(training[fold != held_out_fold], training.X[rows])

        for column, margin in enumerate(margins.T):
            weight = training.weight / probability * sampled * (training.graded | (column == 0))
            positive = training.y > column
            votes = margin > np.log(gammas)[:, None]
            f1 = 2 * (votes & positive) @ weight / (votes @ weight + positive @ weight + 1e-12)
            self.gamma_[column] = gamma = gammas[f1.argmax()]
            self.slope_[column] = _fit_slope(margin - np.log(gamma), positive, weight)


def compute_asinh_features(X: np.ndarray) -> torch.Tensor:
    """Return asinh(feature / 0.1) for the windows of X, which limits the effect of outliers."""
    return (compute_window_features(torch.tensor(X[..., :3], dtype=torch.float32)) / 0.1).asinh()


def _find_nearest_distances(training: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
    """Return (n, count) distances to `training`, padded with MAX_DISTANCE if it is too small."""
    distances = np.full((len(queries), count), MAX_DISTANCE)
    if available := min(count, len(training)):
        index = NearestNeighbors().fit(training)
        distances[:, :available] = index.kneighbors(queries, available)[0]
    return distances.clip(MIN_DISTANCE)


def _fit_slope(margin: np.ndarray, positive: np.ndarray, weight: np.ndarray) -> float:
    """Return the factor on `margin` that minimises the weighted log loss."""
    error = np.where(positive, -margin, margin).clip(-1, 1)
    return minimize_scalar(lambda slope: weight @ np.logaddexp(0, slope * error), bounds=(1, 100)).x
