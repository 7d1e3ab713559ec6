"""The recipe of the shipped models: `VIREM.fit` from scratch, on a synthesised training set."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save

from signals.io.atomic import write_atomically
from signals.levels import GRADED
from signals.trip import RATE_HZ, Trip
from signals.windows import cut, find_peaks
from virem.card import ModelCard
from virem.encoder.pretraining import REPLAY_FILE, compute_signatures
from virem.model import VIREM
from virem.starter.dataset import Dataset
from virem.starter.sources import Label, Recording, Sources

THRESHOLD = 0.6
NEAR_CRASH_THRESHOLD = 0.6
"""Both were chosen on out-of-fold predictions. docs/benchmarks.md has their error rates."""
LABEL_WEIGHTS = {Label.NEAR_CRASH: 5.0, Label.L2: 4.0, Label.L1: 3.0}
"""Near-crashes are scarcer here than on the road, and a severe crash costs more to miss."""
KIND_WEIGHTS = {"recorded": 4.0, "driving": 1.5, "artefact": 0.8}
REPLAY_COUNTS = {"pulse": 240, "rollover": 40, "artefact": 360, "track": 40, "crash": 120}
NOTES = [
    "The starter model learnt from SynSHRP2 (Virginia Tech Transportation Institute), from crash "
    "pulses in NHTSA's CIREN study, from public crash-free recordings, and from simulation.",
    "Its probabilities hold where crashes are as common as in its training data, which is far "
    "more than in a fleet. Read them as a ranking.",
]


def train_starter(
    dataset: Dataset, sources: Sources, steps: int | None = None, device: str = "auto"
) -> VIREM:
    """Fit a model to `dataset`, and attach a card that describes the real `sources` in it."""
    labels = dataset.labels
    y = np.where(labels <= Label.L1, labels, 0)
    weights = compute_weights(dataset)
    model = VIREM(levels=len(GRADED), steps=steps, device=device, random_state=0, pretraining=None)
    model.fit(
        dataset.inputs,
        y,
        groups=dataset.events.astype(str),
        sample_weight=weights,
        near_crash=labels == Label.NEAR_CRASH,
        artefact=labels == Label.ARTEFACT,
    )
    seen = set(dataset.events)
    clips = [clip for clip in sources.clips if clip.name in seen]
    trips = [trip for name, trip in sources.crash_free if name in seen]
    clip_labels = [clip.label.name for clip in clips]
    ModelCard(
        recordings_seen=sorted(trip.fingerprint for trip in trips),
        crashes_seen=[_compute_signature(clip) for clip in clips],
        grouped_by="trip",
        hours=sum(trip.hours for trip in trips) + sum(clip.duration_s for clip in clips) / 3600,
        windows=len(y),
        crashes={level: clip_labels.count(level) for level in GRADED},
        crash_rate=float(np.average(y > 0, weights=weights)),
        threshold=THRESHOLD,
        near_crash_threshold=NEAR_CRASH_THRESHOLD,
        vertical_optional=True,
        generic=True,
        simulated=not (clips or trips),
        notes=NOTES if clips else ["It was trained on no real graded crash."],
    ).attach(model)
    return model


def compute_weights(dataset: Dataset) -> np.ndarray:
    """Return the (n,) sample weights."""
    weights = np.ones(len(dataset.labels))
    for table, column in (LABEL_WEIGHTS, dataset.labels), (KIND_WEIGHTS, dataset.kinds):
        for key, weight in table.items():
            weights[column == key] *= weight
    return weights


def save_replay(dataset: Dataset, directory: Path) -> None:
    """Write a sample of a simulated `dataset`, for every fine-tuning to rehearse."""
    rng = np.random.default_rng(0)
    rows = np.concatenate(
        [
            rng.permutation(np.flatnonzero((dataset.kinds == kind) & (dataset.labels > 0)))[:count]
            for kind, count in REPLAY_COUNTS.items()
        ]
        + [rng.permutation(np.flatnonzero(dataset.labels == Label.NORMAL))[:100]]
    )
    labels = torch.from_numpy(dataset.labels[rows])
    columns = {
        "inputs": torch.from_numpy(dataset.inputs[rows]),
        "y": labels * (labels <= Label.L1),
        "near_crash": labels == Label.NEAR_CRASH,
        "artefact": labels == Label.ARTEFACT,
    }
    with write_atomically(directory / REPLAY_FILE) as temporary_path:
        temporary_path.write_bytes(save(columns))


def _compute_signature(clip: Recording) -> list[float]:
    """Return the signature of the window that ingesting would give the clip's event."""
    trip = Trip(clip.name, np.arange(len(clip.accel)) / RATE_HZ, clip.accel)
    peaks, volatility = find_peaks(trip)
    start_s, end_s = clip.event_s
    in_range = (start_s - 1.05 <= trip.time[peaks]) & (trip.time[peaks] <= end_s + 1.05)
    peak = peaks[np.argsort(volatility * in_range)[-1:]]
    return [float(f"{value:.3g}") for value in compute_signatures(cut(trip, peak)).sum(axis=0)]
