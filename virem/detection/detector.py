"""The detector: candidates, gate, context, scoring, guarantees and merging. It is pure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from signals.context import Channel, Context, build_inputs, extract_context
from signals.impact import compute_window_peak_g
from signals.overlap import cut_aligned_window
from signals.trip import AXES, Trip
from signals.windows import cut, find_peaks
from virem.base import compute_level_probabilities, compute_median_level
from virem.card import ModelCard
from virem.detection.event import Event, EventKey, Probabilities
from virem.detection.evidence import collect_evidence
from virem.detection.guarantees import (
    GUARANTEES,
    LARGE_DELTA_V_KMH,
    find_guarantees,
    may_be_guaranteed,
)
from virem.detection.lists import EventList, assign_lists
from virem.detection.merging import merge_peaks
from virem.detection.metrics import measure_impacts
from virem.detection.trace import EventTrace
from virem.model import VIREM

MAX_BATCH_CANDIDATES = 25_000
MAX_BATCH_SAMPLES = 4_000_000
"""At the logs' own rate, since a batch holds its trips until they are scored."""
PROBE_COUNT = 128
"""How many windows of a batch are compared with the model's training data."""
CERTAIN_PROBABILITY = 0.95
"""Above this, a peak's volatility decides which peak leads an event."""


@dataclass(frozen=True, eq=False)
class TripResult:
    """The events of one trip, in order of time."""

    trip: Trip
    events: list[Event]
    probed_count: int
    """How many of its windows were compared with the training data."""
    unfamiliar_count: int
    """How many of those were unlike it."""


class Candidates(NamedTuple):
    """A trip's volatility peaks."""

    trip: Trip
    peaks: np.ndarray
    volatility: np.ndarray


def detect_events(
    trips: Iterable[Trip],
    model: VIREM,
    *,
    min_score: float,
    large_delta_v_kmh: float = LARGE_DELTA_V_KMH,
) -> Iterator[TripResult]:
    """Yield the events of each trip, in order. Trips are scored in batches.

    Args:
        trips: They are consumed lazily, one batch ahead of the results.
        model: A fitted model of windows.
        min_score: An event is kept from this P(crash). It is also kept if the model's own
            thresholds put it in any list. With 0, every peak is scored.
        large_delta_v_kmh: The delta-V that guarantees an event a list. Default 20.
    """
    batch: list[Candidates] = []
    candidate_count = sample_count = 0
    for trip in trips:
        batch.append(Candidates(trip, *find_peaks(trip)))
        candidate_count += len(batch[-1].peaks)
        sample_count += len((trip.native or trip).time)
        if candidate_count >= MAX_BATCH_CANDIDATES or sample_count >= MAX_BATCH_SAMPLES:
            yield from _detect_in_batch(batch, model, min_score, large_delta_v_kmh)
            batch, candidate_count, sample_count = [], 0, 0
    if batch:
        yield from _detect_in_batch(batch, model, min_score, large_delta_v_kmh)


def rescore_events(events: Sequence[Event], model: VIREM) -> list[Event]:
    """Return stored events with another model's probabilities. No log is needed."""
    if not events:
        return []
    outputs = model.predict_outcomes(np.stack([event.model_input for event in events]))
    return [
        replace(event, probabilities=probabilities)
        for event, probabilities in zip(events, _to_probabilities(outputs), strict=True)
    ]


def find_missing_axes(trip: Trip, model: VIREM) -> list[str]:
    """Return the axes that `model` needs and the trip's logger did not record."""
    axes = zip(AXES, model.axes_, trip.axes, strict=True)
    missing = [axis for axis, required, recorded in axes if required and not recorded]
    return [] if missing and ModelCard.from_model(model).vertical_optional else missing


def _detect_in_batch(
    batch: list[Candidates], model: VIREM, min_score: float, large_delta_v_kmh: float
) -> Iterator[TripResult]:
    windows = np.concatenate([cut(trip, peaks) for trip, peaks, _ in batch])
    bounds = np.cumsum([0, *(len(candidates.peaks) for candidates in batch)])
    probed_rows = np.arange(0, len(windows), max(1, len(windows) // PROBE_COUNT))
    unfamiliar_rows = probed_rows[model.is_unfamiliar(windows[probed_rows])]

    passed = model.screen(windows) | may_be_guaranteed(windows, large_delta_v_kmh)
    rows = np.flatnonzero(passed | (min_score == 0))
    spans = [slice(*span) for span in pairwise(rows.searchsorted(bounds).tolist())]
    selections = [rows[span] - start for span, start in zip(spans, bounds, strict=False)]
    contexts = [
        extract_context(trip, peaks[selection], peaks, volatility)
        for (trip, peaks, volatility), selection in zip(batch, selections, strict=True)
        if len(selection)
    ]
    scored = contexts and _score(Context.concatenate(contexts), model, min_score, large_delta_v_kmh)

    probed_counts, unfamiliar_counts = (
        np.diff(indices.searchsorted(bounds)).tolist() for indices in (probed_rows, unfamiliar_rows)
    )
    for index, (candidates, span) in enumerate(zip(batch, spans, strict=True)):
        events = []
        if scored and len(kept := scored.kept[span].nonzero()[0]):
            kept_scores = _ScoredPeaks(*(column[span.start + kept] for column in scored))
            events = _build_events(candidates, selections[index][kept], kept_scores)
        yield TripResult(candidates.trip, events, probed_counts[index], unfamiliar_counts[index])


class _ScoredPeaks(NamedTuple):
    inputs: np.ndarray
    outputs: np.ndarray
    guarantees: np.ndarray
    lists: np.ndarray
    kept: np.ndarray


def _score(
    context: Context, model: VIREM, min_score: float, large_delta_v_kmh: float
) -> _ScoredPeaks:
    card, inputs = ModelCard.from_model(model), build_inputs(context)
    outputs = model.predict_outcomes(inputs)
    guarantees = np.zeros(len(inputs), np.intp)
    suspect = may_be_guaranteed(inputs[..., :3], large_delta_v_kmh)
    guarantees[suspect] = find_guarantees(inputs[suspect], large_delta_v_kmh)
    p_crash, (p_near_crash, p_artefact) = outputs[:, 0], outputs[:, -2:].T
    peak_g = np.maximum(
        compute_window_peak_g(inputs[..., :3]), inputs[..., Channel.NATIVE_PEAK].max(axis=1)
    )
    lists = assign_lists(
        p_crash,
        p_near_crash,
        p_artefact,
        guarantees > 0,
        peak_g,
        threshold=card.threshold,
        near_crash_threshold=card.near_crash_threshold,
    )
    return _ScoredPeaks(inputs, outputs, guarantees, lists, (lists > 0) | (p_crash >= min_score))


def _build_events(candidates: Candidates, indices: np.ndarray, scored: _ScoredPeaks) -> list[Event]:
    """Merge a trip's kept peaks, at `indices` among its candidates, and describe the leaders."""
    trip, peaks = candidates.trip, candidates.peaks[indices]
    is_crash = scored.lists == EventList.CRASHES
    at_least, p_near_crash = scored.outputs[:, :-2], scored.outputs[:, -2]
    level = compute_median_level(at_least)
    likelihood = np.where(is_crash, 0, p_near_crash / 3) + at_least[:, 0].clip(
        max=CERTAIN_PROBABILITY
    )
    keys = (
        candidates.volatility[indices],
        likelihood,
        level * is_crash,
        scored.guarantees > 0,
        is_crash,
    )
    leaders = merge_peaks(trip.time[peaks], np.lexsort(keys)[::-1])
    rows = np.unique(leaders)
    hit_counts = np.bincount(leaders[is_crash], minlength=len(peaks))[rows].clip(min=1)

    peaks, inputs = peaks[rows], scored.inputs[rows]
    axes = "".join(compress(AXES, trip.axes))
    columns = zip(
        peaks.tolist(),
        trip.time[peaks].tolist(),
        measure_impacts(trip, peaks, inputs, hit_counts),
        _to_probabilities(scored.outputs[rows]),
        scored.guarantees[rows].tolist(),
        collect_evidence(trip, peaks, inputs),
        inputs,
        strict=True,
    )
    return [
        Event(
            EventKey(trip.fingerprint, peak, time_s),
            trip.name,
            trip.vehicle,
            trip.clock,
            axes,
            metrics,
            probabilities,
            GUARANTEES[guarantee],
            evidence,
            model_input,
            EventTrace.from_trip(trip, time_s),
            cut_aligned_window(trip, time_s),
        )
        for peak, time_s, metrics, probabilities, guarantee, evidence, model_input in columns
    ]


def _to_probabilities(outputs: np.ndarray) -> list[Probabilities]:
    levels = compute_level_probabilities(outputs[:, :-2])[:, 1:].tolist()
    return [
        Probabilities(tuple(row), near_crash, artefact)
        for row, (near_crash, artefact) in zip(levels, outputs[:, -2:].tolist(), strict=True)
    ]
