"""CONE's search over class costs, and the bounds on F_β that guide it (Bascol et al., 2019)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from signals.errors import InputError


@dataclass(frozen=True)
class Cone:
    """F_β of the trial at cost parameter `t`, and the slopes of its upper bound on each side."""

    t: float
    f: float
    left: float
    right: float

    @classmethod
    def from_predictions(
        cls, t: float, beta: float, alarm: np.ndarray, crash: np.ndarray, weight: np.ndarray
    ) -> Self:
        """Build the cone from boolean `alarm` and `crash` and from `weight`, each of shape (n,).

        With e₁ false negatives, e₂ false positives and b = β², each slope is Φ(e₂ − e₁ − M).
        """
        b, P, N = beta**2, weight[crash].sum(), weight[~crash].sum()
        e1, e2 = weight[crash & ~alarm].sum(), weight[~crash & alarm].sum()
        phi = 1 / ((1 + b) * P - e1 + e2)
        m_max = e2 + min(N - e2, e1 * (b * P + e2) / (P - e1)) if e1 < P else N
        m_min = -e1 - e2 * (P - e1) / (b * P + e2)
        left, right = (float(phi * (e2 - e1 - m)) for m in (m_max, m_min))
        return cls(t, float((1 + b) * (P - e1) * phi), left, right)

    def compute_bound(self, u: np.ndarray) -> np.ndarray:
        """Return the upper bound on F_β at the cost parameters `u`."""
        return self.f + np.where(u < self.t, self.left, self.right) * (u - self.t)


@dataclass(frozen=True)
class CostSearch:
    """The cones of all trials, in trial order."""

    cones: tuple[Cone, ...]

    @property
    def best(self) -> Cone:
        """The trial with the highest F_β. Ties go to t nearest F, where the optimum lies."""
        return max(self.cones, key=lambda cone: (cone.f, -abs(cone.t - cone.f)))

    @property
    def bound(self) -> float:
        """Upper bound on F_β over all costs. It holds if the learner minimises cost exactly."""
        return float(np.clip(self.compute_envelope(np.array(self.envelope_argmax)), self.best.f, 1))

    @property
    def envelope_argmax(self) -> float:
        """The t that maximises the envelope: 0, 1, or an intersection of two cones."""
        crossings = [
            (upper.f - lower.f + lower.right * lower.t - upper.left * upper.t)
            / (lower.right - upper.left)
            for lower in self.cones
            for upper in self.cones
            if lower.t < upper.t and lower.right > upper.left
        ]
        candidates = np.clip([0, 1, *crossings], 0, 1)
        return float(candidates[self.compute_envelope(candidates).argmax()])

    def compute_envelope(self, u: np.ndarray) -> np.ndarray:
        """Return the minimum of the cones' bounds at the cost parameters `u`."""
        return np.min([cone.compute_bound(u) for cone in self.cones], axis=0)

    def choose_next_t(self) -> float:
        """Return the midpoint of the tried values, including 0 and 1, around `envelope_argmax`."""
        tried = sorted([0, 1, *(cone.t for cone in self.cones)])
        index = max(1, int(np.searchsorted(tried, self.envelope_argmax)))
        return (tried[index - 1] + tried[index]) / 2


def compute_costs(t: float, beta: float) -> tuple[float, float]:
    """Return the costs of a false negative and a false positive in the trial at `t`."""
    return 1 + beta**2 - t, t


def search_costs(
    predict_alarms: Callable[[float], np.ndarray],
    crash: np.ndarray,
    weight: np.ndarray,
    beta: float,
    max_trials: int,
    tolerance: float,
) -> CostSearch:
    """Run trials until the bound is within `tolerance` of the best F_β, or `max_trials` times.

    `predict_alarms(t)` returns the boolean predictions, of shape (n,), of a learner trained with
    `compute_costs(t, beta)`. `crash` and `weight` are the labels and sample weights.
    """
    if not 0 < beta < np.inf:
        raise InputError(f"beta must be positive and finite, got {beta}.")
    t, cones = 0.5, []
    while True:
        cones.append(Cone.from_predictions(t, beta, predict_alarms(t), crash, weight))
        search = CostSearch(tuple(cones))
        if len(cones) >= max_trials or search.bound - search.best.f <= tolerance:
            return search
        t = search.choose_next_t()


def find_optimal_threshold(
    p_crash: np.ndarray, crash: np.ndarray, weight: np.ndarray, beta: float
) -> tuple[float, CostSearch]:
    """Return the threshold on `p_crash` that maximises F_β, and the search that found it.

    All arrays have shape (n,). Each trial's learner is the minimum-cost threshold, which is exact,
    so the search's bound holds.
    """
    values, rank = np.unique(p_crash.astype(np.float64), return_inverse=True)
    thresholds = np.append(values[0], (values[:-1] + values[1:]) / 2)
    positive, negative = np.bincount(rank, weight * crash), np.bincount(rank, weight * ~crash)
    errors = np.stack([positive.cumsum() - positive, negative[::-1].cumsum()[::-1]], axis=1)

    def find_cheapest_threshold(t: float) -> float:
        return float(thresholds[(errors @ compute_costs(t, beta)).argmin()])

    search = search_costs(
        lambda t: values[rank] >= find_cheapest_threshold(t), crash, weight, beta, 16, 0.001
    )
    return find_cheapest_threshold(search.best.t), search
