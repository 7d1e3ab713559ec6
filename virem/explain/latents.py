"""Feature screening and latent distributions of a fitted VI-REM, in JSON-serialisable form."""

import math
from collections.abc import Callable
from functools import partial
from typing import NotRequired, TypedDict

import numpy as np
import torch
from scipy.special import logit
from scipy.stats import norm

from signals.levels import get_level_names
from signals.trip import AXES, RATE_HZ
from signals.windows import CENTRE, SHAPE
from virem.evaluation.bootstrap import Estimate
from virem.evaluation.metrics import MIN_EVENTS, GroundTruth
from virem.explain import dcsis
from virem.model import VIREM
from virem.presets import PRESETS

GRID_POINTS = 121
MAX_NORMALS = 10_000
QUANTILES = (0.1, 0.5, 0.9)

TargetFunction = Callable[[np.ndarray], np.ndarray]


class TermInput(TypedDict):
    axis: str
    point: int
    seconds: float


class ScreenedTerm(TypedDict):
    inputs: list[TermInput]
    chosen: int
    correlation: Estimate
    """Mean and range over the groups."""
    coefficient: float


class ScreenedTarget(TypedDict):
    target: str
    events: int
    terms: list[ScreenedTerm] | None
    """None with fewer than `MIN_EVENTS` crashes, in which case `map` is absent."""
    map: NotRequired[list[list[float]]]


class ScreeningResult(TypedDict):
    inputs: int
    products: int
    groups: int
    group_size: int
    kept: int
    latents: list[ScreenedTarget]
    levels: list[ScreenedTarget]


class DistributionSummary(TypedDict):
    windows: int
    density: list[float]
    p10: float
    median: float
    p90: float


class LatentSummary(TypedDict):
    latent: str
    grid: list[float]
    prior: list[float]
    effects: dict[str, list[float]]
    classes: dict[str, DistributionSummary]


def screen_features(
    model: VIREM, X: np.ndarray, truth: GroundTruth, levels: int, groups: int, seed: int
) -> ScreeningResult:
    """Run DC-SIS against each latent and against the log-odds of each level or worse.

    The model gets each row with its context, and the candidates are the 153 window values. A
    latent's groups contain crashes of every level, and a level's groups only those of that level.

    Args:
        model: A fitted model.
        X: Windows of shape (n, 51, 3), or model inputs of shape (n, 51, channels).
        truth: Labels and weights of the rows of X.
        levels: Number of crash levels.
        groups: Number of DC-SIS groups.
        seed: Random seed.
    """

    def screen_targets(
        crashes: np.ndarray, targets: TargetFunction, names: list[str]
    ) -> list[ScreenedTarget]:
        crash_count = int(crashes.sum())
        results = [ScreenedTarget(target=name, events=crash_count, terms=None) for name in names]
        if crash_count >= MIN_EVENTS:
            pool = np.flatnonzero(crashes | (truth.y == 0))
            drawn = pool[dcsis.draw_groups(crashes[pool], truth.weight[pool], groups, seed)]
            rows, positions = np.unique(drawn, return_inverse=True)
            arrays = X[rows, :, :3].reshape(len(rows), -1), targets(X[rows]), positions
            tensors = (torch.tensor(array, device=model.device_) for array in arrays)
            for target, result in zip(results, dcsis.screen_candidates(*tensors), strict=True):
                target["terms"] = list(map(_serialize_term, result.terms))
                target["map"] = result.input_correlations.reshape(SHAPE).T.tolist()
        return results

    def compute_log_odds(column: int, X: np.ndarray) -> np.ndarray:
        return logit(model.predict_at_least(X)[:, [column]].clip(1e-9, 1 - 1e-6))

    input_count, classes = math.prod(SHAPE), truth.get_class_masks(levels)
    return {
        "inputs": input_count,
        "products": math.comb(input_count, 2),
        "groups": groups,
        "group_size": dcsis.GROUP_SIZE,
        "kept": dcsis.TOP_K,
        "latents": screen_targets(truth.y > 0, model.transform, _list_latent_names(model)),
        "levels": [
            screen_targets(classes[name], partial(compute_log_odds, column), [name])[0]
            for column, name in enumerate(get_level_names(levels))
        ],
    }


def summarize_latents(
    model: VIREM, X: np.ndarray, truth: GroundTruth, levels: int, seed: int
) -> list[LatentSummary]:
    """Return each latent's prior density, monotone effects and class distributions on a grid.

    Args:
        model: A fitted model.
        X: Windows of shape (n, 51, 3), or model inputs of shape (n, 51, channels).
        truth: Labels and weights of the rows of X.
        levels: Number of crash levels.
        seed: Random seed for sampling the normal rows.
    """
    normals, crashes = np.flatnonzero(truth.y == 0), np.flatnonzero(truth.y > 0)
    rows = np.append(crashes, np.random.default_rng(seed).permutation(normals)[:MAX_NORMALS])
    z, weight = model.transform(X[rows]), truth.weight[rows]
    classes = {name: mask[rows] for name, mask in truth.get_class_masks(levels).items()}

    margin = 0.15 * np.ptp(z, axis=0) + 1e-3
    grid = np.linspace(z.min(axis=0) - margin, z.max(axis=0) + margin, GRID_POINTS, dtype=float)
    prior = model.prior_density(grid)
    scores = model.scores_ if PRESETS[model.preset].monotone else ()
    effects = {score: model.latent_effects(grid, score=score) for score in scores}
    return [
        {
            "latent": latent,
            "grid": grid[:, j].tolist(),
            "prior": prior[:, j].tolist(),
            "effects": {score: effect[:, j].tolist() for score, effect in effects.items()},
            "classes": {
                name: _summarize_distribution(z[mask, j], weight[mask], grid[:, j])
                for name, mask in classes.items()
                if mask.sum() >= MIN_EVENTS
            },
        }
        for j, latent in enumerate(_list_latent_names(model))
    ]


def _list_latent_names(model: VIREM) -> list[str]:
    return [f"z{j + 1}" for j in range(model.latents)]


def _summarize_distribution(
    values: np.ndarray, weight: np.ndarray, grid: np.ndarray
) -> DistributionSummary:
    """Return weighted percentiles and a Gaussian kernel density with Scott's bandwidth."""
    quantiles = np.quantile(values, QUANTILES, weights=weight, method="inverted_cdf")
    p10, median, p90 = quantiles.tolist()
    bandwidth = max(values.std() * len(values) ** -0.2, grid[1] - grid[0])
    return {
        "windows": len(values),
        "density": np.average(norm.pdf(grid[:, None], values, bandwidth), 1, weight).tolist(),
        "p10": p10,
        "median": median,
        "p90": p90,
    }


def _serialize_term(term: dcsis.Term) -> ScreenedTerm:
    """Convert `term` for JSON. `point` counts from 1, so the peak is point 26."""
    positions = [divmod(column, len(AXES)) for column in term.inputs]
    return {
        "inputs": [
            {"axis": AXES[axis], "point": sample + 1, "seconds": (sample - CENTRE) / RATE_HZ}
            for sample, axis in positions
        ],
        "chosen": term.vote_count,
        "correlation": {
            "value": float(term.correlations.mean()),
            "low": float(term.correlations.min()),
            "high": float(term.correlations.max()),
        },
        "coefficient": term.coefficient,
    }
