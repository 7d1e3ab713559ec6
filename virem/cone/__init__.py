"""CONE: cost-sensitive training of any classifier to maximise F_β (Bascol et al., 2019)."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from signals.errors import InputError
from virem.base import Examples, OrdinalClassifier
from virem.cone.search import compute_costs, search_costs


class CONE(OrdinalClassifier):
    """Meta-estimator that searches for the class costs that maximise F_β.

    `predict` is the best fit's cost-sensitive decision, not a threshold of 0.5. Probabilities are
    corrected for the costs, so they hold at the training crash rate. An estimator without
    `predict_proba` is calibrated by Platt scaling.

    Args:
        estimator (BaseEstimator): Classifier or pipeline whose `fit` accepts `sample_weight`. If
            it stores cross-validated probabilities in `held_out_`, trials are scored on those.
        beta (float, default 1.0): Weight of recall relative to precision.
        max_fits (int, default 9): Maximum number of trials.
        tolerance (float, default 0.01): Stop when the bound exceeds the best F_β by at most this.
        levels (int or None, default None): Number of crash levels. None uses the largest label.

    Attributes:
        estimator_ (BaseEstimator): The best fit.
        costs_ (tuple of float): Its costs of a false negative and a false positive.
        search_ (CostSearch): The cones of all trials, and the bound on F_β.
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        beta: float = 1.0,
        max_fits: int = 9,
        tolerance: float = 0.01,
        levels: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.beta = beta
        self.max_fits = max_fits
        self.tolerance = tolerance
        self.levels = levels

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the minimum-cost level under `costs_` for each row of X, with shape (n,)."""
        X = self._check_input(X)
        return self.estimator_.predict(X) if len(X) else np.empty(0, np.int64)

    def _fit(self, examples: Examples) -> None:
        crash = examples.y > 0
        fits = {}

        def predict_alarms(t: float) -> np.ndarray:
            weight = examples.weight * np.where(crash, *compute_costs(t, self.beta))
            # A constant total weight keeps the regularisation strength equal across trials.
            weight *= examples.weight.sum() / weight.sum()
            fitted = fits[t] = _fit_weighted(self.estimator, examples, weight)
            if hasattr(fitted, "held_out_"):
                return fitted.held_out_ >= 0.5
            return fitted.predict(examples.X) > 0

        self.search_ = search_costs(
            predict_alarms, crash, examples.weight, self.beta, self.max_fits, self.tolerance
        )
        self.costs_ = compute_costs(self.search_.best.t, self.beta)
        self.estimator_ = fits[self.search_.best.t]
        if not hasattr(self.estimator_, "predict_proba"):
            margins = self._compute_margins(examples.X)
            self.platt_ = LogisticRegression(alpha=0.01).fit(margins, examples.y, examples.weight)

    def _at_least(self, X: np.ndarray) -> np.ndarray:
        classes = self.estimator_.classes_
        if hasattr(self.estimator_, "predict_proba"):
            scores = self.estimator_.predict_proba(X) / np.where(classes > 0, *self.costs_)
        else:
            scores = self.platt_.predict_proba(self._compute_margins(X))
        return scores @ (classes[:, None] >= self.classes_[1:]) / scores.sum(axis=1, keepdims=True)

    def _compute_margins(self, X: np.ndarray) -> np.ndarray:
        return self.estimator_.decision_function(X).reshape(len(X), -1)


def _fit_weighted(
    estimator: BaseEstimator, examples: Examples, weight: np.ndarray
) -> BaseEstimator:
    """Fit a clone with `weight`, passing `groups` and `graded` if its `fit` accepts them."""
    prefix, final_step = "", estimator
    if isinstance(estimator, Pipeline):
        name, final_step = estimator.steps[-1]
        prefix = f"{name}__"
    if not has_fit_parameter(final_step, "sample_weight"):
        raise InputError(f"estimator.fit must accept sample_weight, got {final_step!r}.")
    available = {"sample_weight": weight, "groups": examples.groups, "graded": examples.graded}
    fit_params = {
        prefix + key: value
        for key, value in available.items()
        if has_fit_parameter(final_step, key)
    }
    return clone(estimator).fit(examples.X, examples.y, **fit_params)
