"""Structural SVM for multi-output classification with user-defined factors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, clone
from sklearn.model_selection import GroupKFold
from sklearn.utils.validation import check_is_fitted, validate_data

from signals.errors import InputError

UNKNOWN = -1
ALPHAS = (0.01, 0.002, 0.0004)
BATCH_SIZE = 64
MAX_COMBINATIONS = 5000


@dataclass(frozen=True)
class Factor:
    """A term of the joint score, with one linear function per assignment of its outputs.

    Args:
        outputs (tuple of int): Columns of y that the factor covers.
        inputs (sequence of int, default ()): Columns of X that it uses. With none, the factor is
            a compatibility table.
    """

    outputs: tuple[int, ...]
    inputs: Sequence[int] = ()


class StructuredSVM(MultiOutputMixin, ClassifierMixin, BaseEstimator):
    """Structural SVM that predicts argmax_y s(x, y) by enumeration, with s a sum of factors.

    Stochastic subgradient descent minimises α|w|²/2 + mean(max_y [s(x, y) + Δ(y)] − s(x, truth)),
    where Δ is the Hamming distance. A label of -1 is unknown, and is treated as a latent variable.

    Args:
        factors (sequence of Factor or None, default None): None gives each output a factor over
            all of X, and each pair of outputs a compatibility table.
        alpha (float or sequence of float, default (0.01, 0.002, 0.0004)): L2 penalty. For a
            sequence, cross-validation chooses the value with the lowest Hamming distance.
        steps (int, default 400): Number of subgradient steps.
        random_state (int or None, default None): Random seed.
    """

    def __init__(
        self,
        factors: Sequence[Factor] | None = None,
        alpha: float | Sequence[float] = ALPHAS,
        steps: int = 400,
        random_state: int | None = None,
    ) -> None:
        self.factors = factors
        self.alpha = alpha
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, groups: ArrayLike | None = None) -> Self:
        """Fit the factors' weights.

        Args:
            X: Features of shape (n, d).
            y: Integer labels of shape (n, outputs), or -1 for unknown.
            groups: Cross-validation group of each row, of shape (n,). Default None: one per row.
        """
        X, y = validate_data(self, X, y, dtype=np.float64, multi_output=True)
        invalid = y[(y < UNKNOWN) | (y % 1 != 0)] if y.dtype.kind in "biuf" else y.ravel()
        if len(invalid):
            raise InputError(f"y must be integers from 0, or -1 for unknown, got {invalid[0]}.")
        Y = y.reshape(len(y), -1).astype(np.int64)
        self.output_shape_ = y.shape[1:]
        self.factors_ = self._resolve_factors(Y.shape[1])
        self.candidates_ = _enumerate_outputs(Y)
        self.alpha_ = self._tune_alpha(X, Y, np.arange(len(X)) if groups is None else groups)

        # Scale each factor's inputs to unit norm, so that wide factors do not dominate.
        mean, std = X.mean(axis=0), X.std(axis=0)
        std[std < 1e-9] = np.inf
        scales = [
            std[list(factor.inputs)] * np.sqrt(len(factor.inputs)) for factor in self.factors_
        ]
        designs = [
            _build_design_matrix(X - mean, factor) / [*scale, 1]
            for factor, scale in zip(self.factors_, scales, strict=True)
        ]
        self.weights_ = self._run_subgradient_descent(designs, Y)
        for factor, weights, scale in zip(self.factors_, self.weights_, scales, strict=True):
            weights[:-1] /= scale[:, None]
            weights[-1] -= mean[list(factor.inputs)] @ weights[:-1]
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return the joint score of every output combination: (n, len(candidates_))."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False, ensure_min_samples=0)
        terms = zip(self.factors_, self.weights_, self._index_assignments(), strict=True)
        scores = [(_build_design_matrix(X, factor) @ w)[:, index] for factor, w, index in terms]
        return np.sum(scores, axis=0)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the highest-scoring labels for X of shape (n, d), with shape (n, outputs)."""
        best = self.decision_function(X).argmax(axis=1)
        return self.candidates_[best].reshape(-1, *self.output_shape_)

    def score(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        """Return the exact-match accuracy, ignoring unknown labels."""
        predicted = self.predict(X).reshape(len(X), -1)
        distance = compute_hamming_distance(np.reshape(y, predicted.shape), predicted)
        return float(np.average(distance == 0, weights=sample_weight))

    def _resolve_factors(self, output_count: int) -> Sequence[Factor]:
        columns = range(self.n_features_in_)
        if self.factors is None:
            tables = [Factor(pair) for pair in combinations(range(output_count), 2)]
            return [Factor((output,), columns) for output in range(output_count)] + tables
        covered = sorted({output for factor in self.factors for output in factor.outputs})
        if covered != list(range(output_count)):
            raise InputError(f"factors must cover outputs 0 to {output_count - 1}, got {covered}.")
        inputs = {column for factor in self.factors for column in factor.inputs}
        if invalid := sorted(inputs - set(columns)):
            raise InputError(f"Factor inputs must be columns 0 to {columns[-1]}, got {invalid}.")
        return self.factors

    def _index_assignments(self) -> list[np.ndarray]:
        """Return, for each factor, the index of each candidate's assignment of its outputs."""
        covered = (self.candidates_[:, list(factor.outputs)] for factor in self.factors_)
        return [np.unique(values, axis=0, return_inverse=True)[1] for values in covered]

    def _tune_alpha(self, X: np.ndarray, Y: np.ndarray, groups: ArrayLike) -> float:
        alphas, fold_count = np.atleast_1d(self.alpha), min(3, len(np.unique(groups)))
        if len(alphas) == 1 or fold_count < 2:
            return float(alphas[0])
        losses = np.zeros(len(alphas))
        for train, test in GroupKFold(fold_count).split(X, groups=groups):
            for i, alpha in enumerate(alphas):
                model = clone(self).set_params(alpha=alpha).fit(X[train], Y[train])
                losses[i] += compute_hamming_distance(Y[test], model.predict(X[test])).sum()
        return float(alphas[losses.argmin()])

    def _run_subgradient_descent(
        self, designs: list[np.ndarray], Y: np.ndarray
    ) -> list[np.ndarray]:
        """Return the polynomial-decay average of the iterates, with step size 2/α(t + 1)."""
        rng, assignments = np.random.default_rng(self.random_state), self._index_assignments()
        unique_labels, label_index = np.unique(Y, axis=0, return_inverse=True)
        distances = np.array(
            [compute_hamming_distance(label, self.candidates_) for label in unique_labels], np.int8
        )
        designs = [x.astype(np.float32) for x in designs]
        indicators = [np.eye(index.max() + 1, dtype=np.float32)[index] for index in assignments]
        shapes = zip(designs, indicators, strict=True)
        weights = [np.zeros((x.shape[1], y.shape[1]), np.float32) for x, y in shapes]
        averages = [np.zeros_like(w) for w in weights]
        for t in range(1, self.steps + 1):
            rows = rng.integers(len(Y), size=BATCH_SIZE)
            batch = [x[rows] for x in designs]
            scores = sum((x @ w)[:, c] for x, w, c in zip(batch, weights, assignments, strict=True))
            distance = distances[label_index[rows]]
            violator = (scores + distance).argmax(axis=1)
            truth = np.where(distance == 0, scores, -np.inf).argmax(axis=1)
            for x, w, average, indicator in zip(batch, weights, averages, indicators, strict=True):
                direction = (indicator[truth] - indicator[violator]) / (BATCH_SIZE * self.alpha_)
                w += 2 / (t + 1) * (x.T @ direction - w)
                average += 4 / (t + 3) * (w - average)
        return [average.astype(np.float64) for average in averages]


def compute_hamming_distance(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Count the known labels along the last axis that differ from `predicted`."""
    return ((truth != predicted) & (truth != UNKNOWN)).sum(axis=-1)


def _enumerate_outputs(Y: np.ndarray) -> np.ndarray:
    """Return the Cartesian product of each column's known values, or of -1 if it has none."""
    values = [
        np.unique(column[column != UNKNOWN]) if column.max() != UNKNOWN else column[:1]
        for column in Y.T
    ]
    if (count := math.prod(map(len, values))) > MAX_COMBINATIONS:
        raise InputError(f"y must have at most {MAX_COMBINATIONS:,} combinations, got {count:,}.")
    return np.stack(np.meshgrid(*values, indexing="ij"), axis=-1).reshape(-1, len(values))


def _build_design_matrix(X: np.ndarray, factor: Factor) -> np.ndarray:
    """Return the factor's columns of X, followed by a column of ones."""
    return np.column_stack([X[:, list(factor.inputs)], np.ones(len(X))])
