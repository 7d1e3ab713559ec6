"""Precedents: the labelled crashes nearest to a window, by γ-NN's distance."""

from dataclasses import dataclass

import numpy as np

from virem.gamma_nn import GammaNN

DISTANT_QUANTILE = 0.95
MAX_QUANTILE_SAMPLES = 300


@dataclass(frozen=True)
class PrecedentMatch:
    row: int
    distance: float
    distant: bool
    """Whether `distance` exceeds `DISTANT_QUANTILE` of the crashes' nearest-neighbour distances."""


def find_precedents(
    labelled: np.ndarray, y: np.ndarray, X: np.ndarray, count: int
) -> list[list[PrecedentMatch]]:
    """Find the `count` nearest labelled crashes for each row of X, nearest first.

    Args:
        labelled: Windows of shape (m, 51, 3), or model inputs, whose context is ignored.
        y: Their levels, of shape (m,).
        X: Query windows of shape (n, 51, 3), or model inputs.
        count: Maximum number of matches per query.
    """
    model = GammaNN(gamma=1).fit(labelled, y)
    crashes = labelled[y > 0]
    spacings, _ = model.nearest_crashes(crashes[:: 1 + len(crashes) // MAX_QUANTILE_SAMPLES], 2)
    threshold = np.quantile(spacings[:, -1], DISTANT_QUANTILE) if len(crashes) > 1 else np.inf
    distances, rows = model.nearest_crashes(X, count)
    columns = rows.tolist(), distances.tolist(), (distances > threshold).tolist()
    return [list(map(PrecedentMatch, *query)) for query in zip(*columns, strict=True)]
