"""Event profiles: joint prediction of severity, conflict type and driver reaction."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from signals.windows import CENTRE
from virem.gamma_nn import compute_asinh_features
from virem.model_file import read_model, write_model
from virem.structured import UNKNOWN, Factor, StructuredSVM

OUTPUTS = ("severity", "conflict", "reaction")
SEVERITY, CONFLICT, REACTION = range(3)
PROFILE_FILE = "profile.safetensors"

APPROACH_SPANS = ((0, 8), (8, 14), (14, 19), (19, 23), (23, CENTRE), (0, CENTRE))
APPROACH_COLUMNS = range(8 * len(APPROACH_SPANS))
"""The columns of `compute_profile_features` that use only samples before the peak."""


@dataclass(frozen=True, eq=False)
class Profiler:
    """A structural SVM and each output's labels. A profile is three labels, "" if unknown."""

    svm: StructuredSVM
    vocabularies: list[list[str]]

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        profiles: np.ndarray,
        groups: np.ndarray,
        seed: int = 0,
        joint: bool = True,
    ) -> Self:
        """Fit a profiler.

        Args:
            X: Windows of shape (n, 51, 3), or model inputs, whose context is ignored.
            profiles: String labels of shape (n, 3), in the order of `OUTPUTS`.
            groups: Vehicle of each row, of shape (n,).
            seed: Random seed. Default 0.
            joint: Default True. False fits an independent classifier per output.
        """
        features = compute_profile_features(X)
        vocabularies = [sorted(set(column) - {""}) for column in profiles.T.tolist()]
        codes = [
            [vocabulary.index(label) if label else UNKNOWN for label in column]
            for vocabulary, column in zip(vocabularies, profiles.T, strict=True)
        ]
        svm = StructuredSVM(_build_factors(features.shape[1], joint), random_state=seed)
        return cls(svm.fit(features, np.transpose(codes), groups), vocabularies)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return string labels of shape (n, 3) for windows or model inputs X."""
        if not len(X):
            return np.empty((0, len(OUTPUTS)), str)
        batches = map(compute_profile_features, np.array_split(X, 1 + len(X) // 4096))
        outputs = np.vstack([self.svm.predict(features) for features in batches])
        columns = zip(self.vocabularies, outputs.T, strict=True)
        return np.column_stack([np.array([*labels, ""])[codes] for labels, codes in columns])

    def save(self, directory: Path) -> None:
        """Write `PROFILE_FILE` into the model `directory`."""
        arrays = {f"factor{i}": weights for i, weights in enumerate(self.svm.weights_)}
        arrays["candidates"] = self.svm.candidates_
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        write_model(directory / PROFILE_FILE, tensors, {"words": self.vocabularies})

    @classmethod
    def load(cls, directory: Path) -> Self | None:
        """Read the profiler in the model `directory`, or return None if there is none."""
        path = directory / PROFILE_FILE
        if not path.exists():
            return None
        stored, metadata = read_model(path)
        tensors = {name: tensor.numpy() for name, tensor in stored.items()}
        svm = StructuredSVM()
        svm.n_features_in_, svm.output_shape_ = len(tensors["factor0"]) - 1, (len(OUTPUTS),)
        svm.factors_ = _build_factors(svm.n_features_in_, joint=True)
        svm.candidates_ = tensors["candidates"]
        svm.weights_ = [tensors[f"factor{i}"] for i in range(len(svm.factors_))]
        return cls(svm, metadata["words"])


def compute_profile_features(X: np.ndarray) -> np.ndarray:
    """Return braking and steering statistics per `APPROACH_SPANS`, then the window features."""
    columns = []
    for start, stop in APPROACH_SPANS:
        x, y = X[:, start:stop, 0], X[:, start:stop, 1]
        columns += [x.mean(axis=1), x.min(axis=1), x.max(axis=1), x[:, -1] - x[:, 0]]
        columns += [np.abs(y.mean(axis=1)), np.abs(y).max(axis=1), np.ptp(y, axis=1), x.std(axis=1)]
    approach = np.arcsinh(np.column_stack(columns) / 0.1)
    return np.hstack([approach, compute_asinh_features(X).numpy()])


def find_majority_profile(profiles: np.ndarray) -> np.ndarray:
    """Return the most complete row of `profiles` that matches the most rows on known labels."""
    unique_profiles, counts = np.unique(profiles.astype(str), axis=0, return_counts=True)
    known_counts = (unique_profiles != "").sum(axis=1)
    candidates = unique_profiles[known_counts == known_counts.max()]
    matches = [~find_errors(unique_profiles, profile).any(axis=1) for profile in candidates]
    return candidates[np.argmax(np.array(matches) @ counts)]


def find_errors(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return a mask of shape (n, 3) of the known labels that differ from `predicted`."""
    return (truth != predicted) & (truth != "")


def _build_factors(column_count: int, joint: bool) -> list[Factor]:
    all_columns = range(column_count)
    reaction_factor = Factor((REACTION,), APPROACH_COLUMNS)
    if joint:
        return [
            Factor((SEVERITY, CONFLICT), all_columns),
            Factor((CONFLICT, REACTION)),
            reaction_factor,
        ]
    return [Factor((SEVERITY,), all_columns), Factor((CONFLICT,), all_columns), reaction_factor]
