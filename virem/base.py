"""Base class of every classifier here: its input checks and its ordinal outputs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from signals.context import INPUT_SHAPE
from signals.errors import InputError
from signals.windows import SHAPE
from virem.axes import balance_missing_axes


@dataclass(frozen=True, eq=False)
class Examples:
    """Checked training rows. An ungraded crash has y = 1, which means "1 or more"."""

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    weight: np.ndarray
    graded: np.ndarray
    near_crash: np.ndarray
    artefact: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return Examples(*(column[rows] for column in vars(self).values()))

    @staticmethod
    def concatenate(parts: Sequence["Examples"]) -> "Examples":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Examples(*map(np.concatenate, columns))

    def assign_folds(self, count: int, seed: int | None) -> np.ndarray:
        """A fold number for each row, which keeps groups whole and spreads the crashes.

        There are fewer than `count` folds if fewer groups hold a crash. If only one does,
        groups cannot be kept whole, and rows are dealt out singly.
        """
        crash = self.y > 0
        groups = self.groups if len(np.unique(self.groups[crash])) > 1 else np.arange(len(self))
        sizes = np.bincount(groups)
        crashes = np.bincount(groups, crash)
        shuffled = np.random.default_rng(seed).permutation(len(sizes))
        order = shuffled[np.lexsort((-sizes[shuffled], -crashes[shuffled]))]
        count = max(2, min(count, int(np.count_nonzero(crashes))))
        fold = np.empty(len(sizes), np.intp)
        fold[order] = np.arange(len(sizes)) % count
        return fold[groups]


class OrdinalClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A scikit-learn classifier of 0 (normal) to `levels`, where severity rises with the number.

    A subclass takes `levels` in its constructor, and writes `_fit` and `_at_least`. With
    `levels=None`, the largest label sets it.
    """

    levels: int | None
    uses_context = False
    """Whether `_fit` and `_at_least` get any context that the caller gave, or only the windows."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        graded: ArrayLike | None = None,
        near_crash: ArrayLike | None = None,
        artefact: ArrayLike | None = None,
    ) -> Self:
        """Learn from X and its levels y.

        Args:
            groups: The vehicle of each row. Whatever is tuned, is tuned across vehicles.
            sample_weight: How many real windows each row stands for.
            graded: False for a crash whose level is unknown.
            near_crash: True for a row with y = 0 that is a near-crash.
            artefact: True for a row with y = 0 that is a fault or a knock of the sensor.
        """
        X = self._select_channels(X)
        examples = _build_examples(X, y, groups, sample_weight, graded, near_crash, artefact)
        highest = int(examples.y.max())
        if self.levels is not None and highest > self.levels:
            raise InputError(f"y holds level {highest}, but the model has levels={self.levels}.")
        self._set_shapes(examples.X.shape[1:], self.levels or highest)
        self._fit(examples)
        return self

    def predict_at_least(self, X: ArrayLike) -> np.ndarray:
        """(n, levels): P(y ≥ 1), P(y ≥ 2), ..."""
        X = self._check_input(X)
        if not len(X):
            return np.empty((0, self.levels_))
        return np.minimum.accumulate(self._at_least(X).astype(np.float64).clip(0, 1), axis=1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(n, levels + 1): P(y = 0), P(y = 1), ..."""
        return compute_level_probabilities(self.predict_at_least(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The highest level that is at least as likely as not to be reached."""
        return (self.predict_at_least(X) >= 0.5).sum(axis=1)

    @abstractmethod
    def _fit(self, examples: Examples) -> None: ...

    @abstractmethod
    def _at_least(self, X: np.ndarray) -> np.ndarray: ...

    def _set_shapes(self, shape: tuple[int, ...], levels: int) -> None:
        shape = SHAPE if shape == INPUT_SHAPE else shape
        self.input_shape_, self.n_features_in_ = shape, shape[0]
        self.levels_, self.classes_ = levels, np.arange(levels + 1)

    def _check_input(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        X = self._select_channels(X)
        if (SHAPE if X.shape[1:] == INPUT_SHAPE else X.shape[1:]) != self.input_shape_:
            raise InputError(
                f"The model was fitted on rows of shape {self.input_shape_}, not {X.shape[1:]}."
            )
        return X

    def _select_channels(self, X: ArrayLike) -> np.ndarray:
        X = _check_finite(X)
        has_unused_context = X.shape[1:] == INPUT_SHAPE and not self.uses_context
        return np.ascontiguousarray(X[..., :3]) if has_unused_context else X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def compute_level_probabilities(at_least: np.ndarray) -> np.ndarray:
    """P(y = m) from P(y ≥ m)."""
    padded = np.pad(at_least, ((0, 0), (1, 1)), constant_values=(1, 0))
    return padded[:, :-1] - padded[:, 1:]


def compute_median_level(at_least: np.ndarray) -> np.ndarray:
    """Return each row's median level, from 1 up, given P(y ≥ m) and that it is a crash."""
    return (at_least >= at_least[:, :1] / 2).sum(axis=1)


def require_windows(X: Any, remedy: str) -> None:
    """Refuse anything but (n, 51, 3) windows."""
    if X.shape[1:] not in (SHAPE, INPUT_SHAPE):
        raise InputError(f"X must be windows of shape (n, 51, 3), got {tuple(X.shape)}. {remedy}")


def _check_finite(X: ArrayLike) -> np.ndarray:
    array = check_array(X, dtype=np.float32, allow_nd=True, ensure_min_samples=0, input_name="X")
    # torch shares an array's memory, and can do so with no read-only or reversed one.
    return array if array.flags.writeable and min(array.strides) >= 0 else array.copy()


def _build_examples(
    X: np.ndarray,
    y: ArrayLike,
    groups: ArrayLike | None,
    weight: ArrayLike | None,
    graded: ArrayLike | None,
    near_crash: ArrayLike | None,
    artefact: ArrayLike | None,
) -> Examples:
    n = len(X)
    columns = {
        "y": np.asarray(y),
        "groups": np.arange(n) if groups is None else np.asarray(groups),
        "sample_weight": np.ones(n) if weight is None else np.asarray(weight, np.float64),
        "graded": np.ones(n, bool) if graded is None else np.asarray(graded, bool),
        "near_crash": np.zeros(n, bool) if near_crash is None else np.asarray(near_crash, bool),
        "artefact": np.zeros(n, bool) if artefact is None else np.asarray(artefact, bool),
    }
    for name, column in columns.items():
        if column.shape != (n,):
            raise InputError(f"X has {n} rows, but {name} has shape {column.shape}.")
    y, groups, weight, graded, near_crash, artefact = columns.values()
    if y.dtype.kind not in "biuf" or not np.all((y >= 0) & (y % 1 == 0)):
        raise InputError("y must be integers: 0 for normal, then 1 (L4) up to 4 (L1).")
    if not np.all(np.isfinite(weight) & (weight >= 0)):
        raise InputError("sample_weight must be finite and not negative.")
    crash = y > 0
    if not weight[crash].sum() > 0 or not weight[~crash].sum() > 0:
        raise InputError("Training needs both crashes (y > 0) and normal rows (y = 0).")
    graded = np.logical_or(graded, ~crash)
    levels = np.where(graded, y, 1).astype(np.int64)
    if X.shape[1:] in (SHAPE, INPUT_SHAPE):
        X = balance_missing_axes(X, crash, weight)
    group_indices = np.unique(groups, return_inverse=True)[1]
    return Examples(
        X, levels, group_indices, weight, graded, near_crash & ~crash, artefact & ~crash
    )
