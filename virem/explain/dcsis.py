"""Sure independence screening by distance correlation (DC-SIS), over inputs and their products.

Distance correlation costs O(n²), so it is computed in small groups of rows. Each group votes for
its `TOP_K` candidates, and the candidates with the most votes are reported.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from virem.nn.layers import apply_in_chunks

GROUP_SIZE = 128
TOP_K = 5
_MAX_CRASHES_PER_GROUP = 32
_CHUNK_SIZE = 128
_MIN_GEMM_COLUMNS = 2
"""MKL's matrix-matrix product is faster here than its matrix-vector product."""


@dataclass(frozen=True)
class Term:
    inputs: tuple[int, ...]
    """Column index of one input, or of the two factors of a product."""
    vote_count: int
    """Number of groups in which it ranked in the `TOP_K`."""
    correlations: np.ndarray
    """Its distance correlation in each group."""
    coefficient: float
    """Slope in a linear regression of the target on all reported terms."""


@dataclass(frozen=True)
class Screening:
    terms: list[Term]
    input_correlations: np.ndarray
    """Mean distance correlation of each input over the groups, of shape (d,)."""


def screen_candidates(X: Tensor, targets: Tensor, groups: Tensor) -> list[Screening]:
    """Screen the columns of X and their pairwise products against each target.

    Args:
        X: Inputs of shape (n, d).
        targets: Targets of shape (n, t).
        groups: Row indices of shape (group count, group size).
    """
    d = X.shape[1]
    correlations = torch.stack(
        [
            compute_distance_correlations(build_candidates(X[rows]), targets[rows])
            for rows in groups
        ],
        dim=1,
    )
    rows_used = groups.unique()
    pairs = torch.triu_indices(d, d, 1).T.tolist()
    screenings = []
    for target, table in zip(targets[rows_used].T, correlations, strict=True):
        votes = torch.zeros_like(table).scatter_(1, table.topk(TOP_K).indices, 1).sum(dim=0)
        mean = table.mean(dim=0)
        best = (votes + mean).topk(TOP_K).indices.tolist()  # mean < 1 breaks ties
        inputs = [(index,) if index < d else tuple(pairs[index - d]) for index in best]
        columns = torch.stack([X[rows_used][:, list(term)].prod(dim=1) for term in inputs], dim=1)
        terms = [
            Term(term, int(votes[index]), table[:, index].numpy(force=True), slope)
            for term, index, slope in zip(inputs, best, _fit_slopes(columns, target), strict=True)
            if mean[index] > 0
        ]
        screenings.append(Screening(terms, mean[:d].numpy(force=True)))
    return screenings


def build_candidates(X: Tensor) -> Tensor:
    """Return the d columns of X, followed by their d(d − 1)/2 pairwise products."""
    return torch.cat([X, *(X[:, [i]] * X[:, i + 1 :] for i in range(X.shape[1]))], dim=1)


def compute_distance_correlations(U: Tensor, V: Tensor) -> Tensor:
    """Return the (t, c) distance correlations between the columns of V (n, t) and of U (n, c).

    dCov²(u, v) is the mean of |uᵢ − uⱼ| · Bᵢⱼ, where B is v's double-centred distance matrix.
    Only one side needs centring, so B is computed once and U's distances are never stored.
    """
    n = len(U)
    B = (V.T[:, :, None] - V.T[:, None, :]).double().abs()
    B = B - B.mean(dim=1, keepdim=True)
    B = B - B.mean(dim=2, keepdim=True)

    # Circular lags from 1 to n/2 cover each unordered pair once, except that lag n/2 covers
    # its pairs twice.
    rows = torch.arange(n, device=U.device)
    lags = rows[1 : n // 2 + 1, None]
    weights = (B[:, rows, (rows + lags) % n] * (1 + (2 * lags != n)) / n**2).flatten(1).to(U.dtype)
    columns = U.T.contiguous()
    covariance = _sum_weighted_distances(columns, weights)
    variance = apply_in_chunks(_compute_distance_variance, columns)

    scale = (B.square().mean(dim=(1, 2))[:, None] * variance).sqrt()
    return torch.where(scale > 0, covariance / scale, 0).clamp(0, 1).sqrt()


def draw_groups(crash: np.ndarray, weight: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Draw `count` stratified groups of row indices, of shape (count, size).

    `crash` and `weight` have shape (n,). Normal rows are sampled by weight. Groups can overlap,
    but none contains more than half of the crashes.
    """
    rng = np.random.default_rng(seed)
    crashes, normals = np.flatnonzero(crash), np.flatnonzero(~crash)
    crash_count = min(_MAX_CRASHES_PER_GROUP, (len(crashes) + 1) // 2)
    normal_count = min(GROUP_SIZE - crash_count, len(normals))
    crash_rows = np.resize(rng.permutation(crashes), (count, crash_count))
    probability = weight[normals].astype(float) / weight[normals].sum(dtype=float)
    return np.hstack(
        [
            crash_rows,
            [rng.choice(normals, normal_count, replace=False, p=probability) for _ in crash_rows],
        ]
    )


def _sum_weighted_distances(columns: Tensor, weights: Tensor) -> Tensor:
    """Return (t, c) weighted sums of pairwise distances, for c columns and t weight vectors."""
    n, target_count = columns.shape[1], len(weights)
    weights = pad(weights, (0, 0, 0, max(0, _MIN_GEMM_COLUMNS - target_count)))
    # All chunks reuse one buffer, which stays in the CPU cache.
    chunks = columns.split(_CHUNK_SIZE * (1 if columns.is_cpu else 16))
    buffer = columns.new_empty(len(chunks[0]), n // 2, n)
    sums = []
    for chunk in chunks:
        lagged = torch.cat([chunk, chunk], dim=1).unfold(1, n, 1)[:, 1 : n // 2 + 1]
        distances = torch.sub(lagged, chunk[:, None], out=buffer[: len(chunk)]).abs_()
        sums.append(linear(distances.flatten(1), weights))
    return torch.cat(sums).T[:target_count]


def _compute_distance_variance(columns: Tensor) -> Tensor:
    """Return dVar² = mean(aᵢⱼ²) − 2·mean(āᵢ²) + ā², with the row means āᵢ found by sorting."""
    n = columns.shape[1]
    u = _sort_rows(columns).double()
    u -= u.mean(dim=1, keepdim=True)
    rank = torch.arange(1, n + 1, device=u.device)
    row_means = ((2 * rank - n) * u - 2 * u.cumsum(dim=1)) / n
    return 2 * u.square().mean(dim=1) - 2 * row_means.square().mean(dim=1) + row_means.mean(1) ** 2


def _sort_rows(rows: Tensor) -> Tensor:
    """Sort along the last axis, with NumPy on a CPU, where it is faster than torch."""
    return torch.from_numpy(np.sort(rows.numpy())) if rows.is_cpu else rows.sort().values


def _fit_slopes(columns: Tensor, target: Tensor) -> list[float]:
    centred = (columns - columns.mean(dim=0)).double()
    return (torch.linalg.pinv(centred) @ target.double()).tolist()
