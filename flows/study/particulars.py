"""The part of metrics.json that identifies trips, vehicles or files."""

import numpy as np

from flows.study.evaluation import Evaluation
from reports.analysis.results import Example, LabelledRow, Particulars, SignatureMatch
from signals.levels import get_level_names
from signals.store import LabelColumns, Windows
from signals.trip import Flag
from virem.explain.exemplars import find_quartile_rows, find_signatures_by_level

MAX_ERROR_EXAMPLES = 6
MAX_POINTS_PER_CLASS = 250


def collect_particulars(evaluation: Evaluation, command_line: str) -> Particulars:
    """Return the example windows, the lists of events and files, and `command_line`."""
    store, windows = evaluation.store, evaluation.tested.windows
    p_crash, crash_mask = evaluation.at_least[:, 0], windows.y > 0
    misses = np.flatnonzero(crash_mask & ~evaluation.alarm)
    misses = misses[np.lexsort((p_crash[misses], -windows.y[misses]))]
    false_alarms = np.flatnonzero(~crash_mask & evaluation.alarm)
    false_alarms = false_alarms[np.argsort(-p_crash[false_alarms], kind="stable")]
    unmatched = store.unmatched[np.argsort(-store.unmatched.y, kind="stable")]
    return {
        "typical": {
            kind: _build_examples(evaluation, rows)
            for kind, rows in _select_typical_rows(evaluation).items()
        },
        "worst_misses": _build_examples(evaluation, misses[:MAX_ERROR_EXAMPLES]),
        "worst_false_alarms": _build_examples(evaluation, false_alarms[:MAX_ERROR_EXAMPLES]),
        "signatures": collect_signatures(evaluation),
        "latents": _sample_latents(evaluation),
        "unmatched": [
            {
                **row,
                "time": None,
                "line": int(unmatched.line[index]),
                "reason": unmatched.reason[index],
            }
            for index, row in enumerate(_list_labelled_rows(unmatched))
        ],
        "skipped": store.skipped,
        "duplicates": store.duplicates,
        "command": command_line,
        "log_settings": store.settings.get("logs", {}),
    }


def collect_signatures(evaluation: Evaluation) -> list[SignatureMatch]:
    """Learn shapelets from the whole store, since they describe its crashes and score nothing."""
    windows, settings = evaluation.store.windows, evaluation.settings
    if not settings.signatures:
        return []
    return [
        {
            "level": level,
            "crashes": crashes,
            "trip": windows.trip[signature.row],
            "time": evaluation.store.format_time(windows, signature.row),
            "start": signature.start,
            "distance_g": signature.distance,
            "shapelet": _round_to_list(signature.shapelet),
            "trace": _round_to_list(windows.X[signature.row]),
        }
        for level, crashes, signature in find_signatures_by_level(windows, settings.seed)
    ]


def _select_typical_rows(evaluation: Evaluation) -> dict[str, np.ndarray]:
    """Return, for each label, the unpadded windows at the quartiles of peak g."""
    windows = evaluation.tested.windows
    labels, peak_g = windows.label, windows.peak_g
    typical = {}
    for kind in ("normal", "near-crash", "crash", *get_level_names(4)):
        rows = np.flatnonzero((labels == kind) & ~_is_padded(windows))
        if len(rows):
            typical[kind] = rows[find_quartile_rows(peak_g[rows], windows.weight[rows])]
    return typical


def _build_examples(evaluation: Evaluation, rows: np.ndarray) -> list[Example]:
    windows = evaluation.tested.windows[rows]
    return [
        {
            **row,
            "time": evaluation.store.format_time(windows, index),
            "p_crash": float(evaluation.at_least[rows[index], 0]),
            "peak_g": float(windows.peak_g[index]),
            "padded": bool(_is_padded(windows)[index]),
            "trace": _round_to_list(windows.X[index]),
        }
        for index, row in enumerate(_list_labelled_rows(windows))
    ]


def _sample_latents(evaluation: Evaluation) -> dict[str, list[list[float]]]:
    """Return the latent means of a random sample of each class."""
    windows = evaluation.tested.windows
    rng = np.random.default_rng(evaluation.settings.seed)
    classes = evaluation.truth.get_class_masks(evaluation.levels)
    rows_by_class = {
        name: rng.permutation(np.flatnonzero(rows[: len(windows)]))[:MAX_POINTS_PER_CLASS]
        for name, rows in classes.items()
    }
    return {
        name: _round_to_list(evaluation.model.transform(windows[rows].inputs))
        for name, rows in rows_by_class.items()
        if len(rows)
    }


def _is_padded(windows: Windows) -> np.ndarray:
    return windows.flags & Flag.PADDED > 0


def _list_labelled_rows(table: LabelColumns) -> list[LabelledRow]:
    rows = zip(table.trip, table.vehicle, table.fold.tolist(), table.label, strict=True)
    return [
        {"trip": trip, "vehicle": vehicle, "fold": fold, "label": label}
        for trip, vehicle, fold, label in rows
    ]


def _round_to_list(values: np.ndarray) -> list[list[float]]:
    return values.astype(float).round(3).tolist()
