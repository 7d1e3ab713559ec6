"""metrics.json of a scan: the report's numbers, for programs."""

from collections import Counter
from typing import Any

import polars as pl

from reports.scan.event_tables import build_event_table
from reports.scan.results import ScanResults

MAX_QUEUE_ROWS = 200

_OUTCOMES = {"unreviewed": "unreviewed", "confirmed": "crash"}
_SUMMARY_KEYS = (
    *("hours", "vehicles", "slow_trips", "frozen_trips", "passed_over", "simulated"),
    *("threshold", "top", "false_alarms", "large_delta_v_kmh"),
)
_CARD_KEYS = ("crashes", "crash_rate", "threshold", "notes")
_PRECEDENT_KEYS = ("trip", "time", "level", "conflict", "distance", "distant", "simulated")


def build_metrics(results: ScanResults) -> dict[str, Any]:
    """Return the content of metrics.json. For a shareable scan it holds aggregates only."""
    summary = results.summary
    aggregates = {
        **results.counts,
        **{key: getattr(summary, key) for key in _SUMMARY_KEYS},
        "dropped": len(summary.removed),
        "without_log": results.without_log_count,
        "listed_for_delta_v": results.low_score_count,
        "unfamiliar": len(summary.unfamiliar),
        "levels": _count_outcomes_by_level(results),
        "model": {
            "starter": summary.card.generic,
            **{key: getattr(summary.card, key) for key in _CARD_KEYS},
        },
    }
    if summary.shareable:
        return aggregates
    queue = results.detections[:MAX_QUEUE_ROWS]
    is_new = pl.Series([listed.new for listed in queue], dtype=pl.Boolean)
    return aggregates | {
        "date_range": summary.date_range,
        "queue": build_event_table(queue, summary).with_columns(new=is_new).to_dicts(),
        "removed": [event._asdict() for event in summary.removed],
        "credit": {
            card.listed.id: card.attribution.tolist()
            for card in results.cards
            if card.attribution is not None
        },
        "precedents": {
            card.listed.id: [
                {key: getattr(precedent, key) for key in _PRECEDENT_KEYS}
                for precedent in card.precedents
            ]
            for card in results.cards
        },
        "silent": summary.silent,
        "unfamiliar_names": summary.unfamiliar,
        "waiting_files": summary.waiting,
    }


def _count_outcomes_by_level(results: ScanResults) -> dict[str, dict[str, int]]:
    """For each level that the model gave, count the detections by their review outcome."""
    counts = Counter[tuple[str, str]]()
    for (level, category), count in results.level_counts.items():
        counts[level, _OUTCOMES.get(category, "not_a_crash")] += count
    outcomes = (*_OUTCOMES.values(), "not_a_crash")
    return {
        level: {"listed": total, **{outcome: counts[level, outcome] for outcome in outcomes}}
        for level, total in results.levels.items()
    }
