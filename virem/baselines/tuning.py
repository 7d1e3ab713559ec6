"""Grid search on a validation split of the training groups, shared by all baselines."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import ParameterGrid
from sklearn.utils import check_random_state

from virem.base import Examples, OrdinalClassifier
from virem.evaluation.metrics import GroundTruth, Scorer

Grid = Mapping[str, Sequence[Any]]
Predictor = Callable[[np.ndarray], np.ndarray]
"""Maps n rows to P(y ≥ m), of shape (n, levels)."""


class GridSearchClassifier(OrdinalClassifier):
    """Classifier that validates its grid on a third of the groups, then refits on all of them.

    The validation score is the mean of PR-AUC and F1 over the levels.

    Args:
        grid (dict or None, default None): Values to try, by parameter. They override `GRID`.
        levels (int or None, default None): Number of crash levels. None uses the largest label.
        random_state (int or None, default None): Random seed.

    Attributes:
        best_params_ (dict): The parameters with the highest validation score.
    """

    GRID: ClassVar[Grid]

    def __init__(
        self, grid: Grid | None = None, levels: int | None = None, random_state: int | None = None
    ) -> None:
        self.grid = grid
        self.levels = levels
        self.random_state = random_state

    def _fit(self, examples: Examples) -> None:
        seed = check_random_state(self.random_state).randint(2**31)
        candidates = list(ParameterGrid(self._get_grid()))
        is_validation = examples.assign_folds(3, seed) == 0
        training, validation = examples[~is_validation], examples[is_validation]
        if len(candidates) > 1 and _has_both_classes(training) and _has_both_classes(validation):
            labels = validation.y, None, validation.weight, validation.graded
            scorer = Scorer(GroundTruth.from_labels(*labels), resamples=0)

            def score_params(params: dict[str, Any]) -> float:
                at_least = self._train(training, seed, **params)(validation.X)
                return float(np.nanmean(scorer.compute_draws(at_least)[:, :2]))

            self.best_params_ = max(candidates, key=score_params)
        else:
            self.best_params_ = candidates[0]
        self.predictor_ = self._train(examples, seed, **self.best_params_)

    def get_tuned_params(self) -> dict[str, Any]:
        """Return the entries of `best_params_` that had more than one value in the grid."""
        grid = self._get_grid()
        return {name: self.best_params_[name] for name in grid if len(grid[name]) > 1}

    def _get_grid(self) -> Grid:
        return {**self.GRID, **(self.grid or {})}

    def _at_least(self, X: np.ndarray) -> np.ndarray:
        return self.predictor_(X)

    @abstractmethod
    def _train(self, examples: Examples, seed: int, **params: Any) -> Predictor: ...


def _has_both_classes(examples: Examples) -> bool:
    return len(set((examples.y > 0)[examples.weight > 0])) == 2
