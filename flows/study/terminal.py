"""The summary that each stage of a study prints to the terminal."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from flows.runtime import console
from reports.core.formatting import format_count, format_crash_count
from signals.store import Store, UnmatchedEvents

if TYPE_CHECKING:
    from reports.analysis.results import Metrics
    from virem.card import ModelCard


def print_store_summary(store: Store) -> None:
    """Print what was read, and the outcome for every crash in the events table."""
    windows, unmatched = store.windows, store.unmatched
    source = format_count(len(set(store.trips.name)), "trip")
    if vehicles := set(store.trips.vehicle[store.trips.vehicle_known]):
        source += f" of {format_count(len(vehicles), 'vehicle')}"
    console.print_line(
        f"Read {store.hours:,.1f} {'simulated ' if store.simulated else ''}hours in {source}, "
        f"and kept {format_count(len(windows), 'window')}."
    )
    missed_mask = unmatched.missed[unmatched.y > 0]
    counts = {
        "with a window": np.count_nonzero(windows.y),
        "without a peak (counted as missed)": np.count_nonzero(missed_mask),
        "left out": np.count_nonzero(~missed_mask),
    }
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count)
    console.print_line(f"Crashes listed: {sum(counts.values()):,}, of which {outcomes}.")

    minor_mask = unmatched.missed & (unmatched.y == 0)
    _warn_unmatched("Events without a window of their own", unmatched[~minor_mask], 50)
    _warn_unmatched("Near-crashes and baselines without a peak", unmatched[minor_mask], 3)
    console.warn_list(
        f"Duplicate recordings, kept once: {len(store.duplicates):,}",
        [f"{duplicate} repeats {original}" for duplicate, original in store.duplicates.items()],
    )
    if store.grouped_by != "vehicle":
        subject = "No trip has a" if store.grouped_by == "trip" else "Not every trip has a"
        console.warn(
            f"{subject} known vehicle, so splits are by trip and scores may be optimistic. "
            "A vehicle column, logs.vehicle_pattern or logs.vehicle_table would name them."
        )


def print_training_summary(card: ModelCard, store: Store) -> None:
    """Print the sizes of the training and held-out parts of `store`."""
    held_out = store.select_vehicles(set(store.vehicles) - set(card.vehicles_seen))
    group = "trip" if store.grouped_by == "trip" else "vehicle"
    console.print_line(
        f"Trained on {format_count(len(card.vehicles_seen), group)} with "
        f"{format_crash_count(sum(card.crashes.values()))}. Held out "
        f"{format_count(len(held_out.vehicles), group)} with "
        f"{format_crash_count(held_out.crashes)}."
    )


def print_results(metrics: Metrics, output_directory: Path) -> None:
    """Print the scores by level, the main result and the path of the report."""
    from reports.analysis import build_terminal_table, describe_result

    console.print_table(*build_terminal_table(metrics))
    console.print_line(describe_result(metrics))
    console.print_line(f"Report: {output_directory / 'report.html'}")


def _warn_unmatched(heading: str, events: UnmatchedEvents, max_lines: int) -> None:
    kinds = np.select([events.y > 0, events.near_crash], ["crash", "near-crash"], "baseline")
    lines = [
        f"line {events.line[row]}, a {kinds[row]} in {events.trip[row]}: {events.reason[row]}"
        for row in np.argsort(-events.y, kind="stable")
    ]
    console.warn_list(f"{heading}: {len(events):,}", lines, max_lines)
