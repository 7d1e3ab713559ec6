"""Pre-trained weights, the replay set, and the check that keeps test events out of both."""

from functools import cache
from typing import Any, Literal

import numpy as np
import torch
from safetensors.torch import load_file
from scipy.spatial import KDTree

from signals.windows import CENTRE
from virem.migrations import MIGRATIONS
from virem.model_file import Tensors, read_model
from virem.nn.training import TrainingSet
from virem.paths import MODEL_FILE, STARTER_DIRECTORY

type Pretraining = Literal["real", "simulated"]

SIMULATED_DIRECTORY = STARTER_DIRECTORY / "simulated"
REPLAY_FILE = "replay.safetensors"
SIGNATURE_TOLERANCE = 0.02
"""Relative. It allows for a file format's rounding and for a slight correction of the mount."""
MIN_SEEN_COUNT = 3
"""Fewer matches than this among a user's events are taken for chance."""

_SIGNATURE_SPANS = (
    *((0, CENTRE - 2), (CENTRE - 2, CENTRE + 2), (CENTRE + 2, 2 * CENTRE)),
    *((8, CENTRE - 2), (CENTRE, CENTRE + 6), (CENTRE + 10, 2 * CENTRE)),
)


@cache
def load_pretrained(pretraining: Pretraining) -> tuple[Tensors, dict[str, Any]]:
    """Return the encoder's tensors and the card of a shipped model. Do not modify them."""
    directory = STARTER_DIRECTORY if pretraining == "real" else SIMULATED_DIRECTORY
    tensors, metadata = read_model(directory / MODEL_FILE, MIGRATIONS)
    prefix = "encoder."
    encoder = {
        name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)
    }
    return encoder, metadata["card"]


def choose_pretraining(event_windows: np.ndarray) -> Pretraining:
    """Return "simulated" if the starter was trained on some of these events, and else "real"."""
    signatures = load_pretrained("real")[1]["crashes_seen"]
    seen_count = np.count_nonzero(match_signatures(event_windows, signatures))
    return "simulated" if seen_count >= min(MIN_SEEN_COUNT, len(event_windows)) else "real"


def load_replay(device: torch.device) -> TrainingSet:
    """Load the simulated rows that every fine-tuning rehearses. They belong to no fold."""
    columns = load_file(SIMULATED_DIRECTORY / REPLAY_FILE, str(device))
    y = columns["y"]
    ones = torch.ones_like(y)
    side_labels = columns["near_crash"], columns["artefact"]
    return TrainingSet(
        columns["inputs"].float(), y, ones.double(), ones.bool(), *side_labels, -ones
    )


def compute_signatures(X: np.ndarray) -> np.ndarray:
    """Return (n, 6) sums of squared horizontal steps, by which a window is known in any format."""
    steps = np.square(np.diff(X[..., :2].astype(np.float64), axis=1)).sum(axis=2)
    return np.column_stack([steps[:, start:stop].sum(axis=1) for start, stop in _SIGNATURE_SPANS])


def match_signatures(X: np.ndarray, signatures: list[list[float]]) -> np.ndarray:
    """Return a mask of the windows that match one of `signatures`, which may be truncated."""
    if not signatures:
        return np.zeros(len(X), bool)
    known = np.log(np.add(signatures, 0.01))
    queries = np.log(compute_signatures(X)[:, : known.shape[1]] + 0.01)
    return KDTree(known).query(queries, p=np.inf)[0] <= SIGNATURE_TOLERANCE
