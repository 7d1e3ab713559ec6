"""VI-REM, LightGBM and QUANT on SynSHRP2: graded crashes against near-crashes.

    VIREM_DATA=DIRECTORY python benchmarks/synshrp2.py [METHOD ...] [--cache DIRECTORY]

The clips go through virem's own reader and window cutter, and each event gives one window. Every
method is cross-validated on the store's five folds, which keep an event whole. PR-AUC is computed
on the pooled test predictions, and a crash without a window is a false negative for every method.
Intervals are 95%, from a bootstrap over events. Differences are paired.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from peers import Predictor, compute_summary_features, fit_quant, fit_tuned_lightgbm
from recordings import unpack_recording

from flows.config import Config
from flows.study.ingest import find_study, ingest_study
from reports.core.formatting import format_interval
from signals.store import Store, Windows
from virem import VIREM
from virem.baselines.trees import compute_tree_features
from virem.evaluation.metrics import LevelScores, Scorer
from virem.evaluation.splits import build_ground_truth

LEVEL_TITLES = ("Any crash", "L3 or worse", "L2 or worse", "L1")


def fit_virem(X: np.ndarray, labels: Windows, seed: int) -> Predictor:
    """Fit VI-REM from simulated pre-training, since the shipped weights have seen SynSHRP2."""
    model = VIREM(levels=len(LEVEL_TITLES), random_state=seed, pretraining="simulated")
    return model.fit(X, labels.y, labels.vehicle, near_crash=labels.near_crash).predict_at_least


def fit_lightgbm(X: np.ndarray, labels: Windows, seed: int, search: bool = True) -> Predictor:
    """Fit LightGBM on its own window features plus virem's, which include any context."""

    def compute_features(rows: np.ndarray) -> np.ndarray:
        return np.hstack([compute_summary_features(rows[..., :3]), compute_tree_features(rows)])

    predict = fit_tuned_lightgbm(compute_features(X), labels.y, seed, search)
    return lambda rows: predict(compute_features(rows))


METHODS: dict[str, tuple[Callable[[np.ndarray, Windows, int], Predictor], bool]] = {
    "virem": (fit_virem, True),
    "virem-window": (fit_virem, False),
    "lightgbm": (fit_lightgbm, True),
    "lightgbm-window": (fit_lightgbm, False),
    "lightgbm-fixed": (partial(fit_lightgbm, search=False), True),
    "lightgbm-fixed-window": (partial(fit_lightgbm, search=False), False),
    "quant": (lambda X, labels, seed: fit_quant(X, labels.y, seed), False),
}
"""Each method's fit function, and whether it gets the context."""


def ingest_clips(event_count: int | None) -> Store:
    """Write the clips in SynSHRP2's published layout, and ingest them. None takes all events."""
    with TemporaryDirectory() as temporary_directory:
        directory = unpack_recording("synshrp2.zip", Path(temporary_directory))
        events_file, clips_directory = directory / "Tabular_records.csv", directory / "clips"
        events = pl.read_csv(events_file, infer_schema=False)
        if event_count is not None:
            events = events.sample(event_count, seed=0)
            events.write_csv(events_file)
        clips_directory.mkdir()
        event_ids = set(events["Event_ID"])
        for (event_id,), clip in pl.read_parquet(directory / "signals.parquet").group_by(
            "Event_ID"
        ):
            if str(event_id) in event_ids:
                clip.drop("Event_ID").write_json(clips_directory / f"{event_id}.json")
        return ingest_study(find_study([clips_directory], events_file, Config()), Config())


def load_events(cache_directory: Path, event_count: int | None) -> Store:
    """Return the store of crashes and near-crashes, from `cache_directory` if it is there."""
    path = cache_directory / f"windows-{event_count or 'all'}.h5"
    if not path.exists():
        store = ingest_clips(event_count)
        windows = store.windows
        replace(store, windows=windows[(windows.y > 0) | windows.near_crash]).write(path)
    return Store.read(path)


def cross_validate(method: str, windows: Windows, seed: int) -> np.ndarray:
    """Return the out-of-fold P(y ≥ m) of `method`, with shape (n, 4)."""
    fit, uses_context = METHODS[method]
    X = windows.inputs if uses_context else windows.X
    at_least = np.zeros((len(X), len(LEVEL_TITLES)))
    for fold in np.unique(windows.fold):
        test = windows.fold == fold
        predicted = fit(X[~test], windows[~test], seed)(X[test])
        at_least[test, : predicted.shape[1]] = predicted
    return at_least


def format_row(label: str, scores: list[LevelScores], template: str) -> str:
    """Format each level's PR-AUC and its interval with `template`, as a Markdown table row."""
    cells = [
        f"{template.format(pr_auc['value'])} ({format_interval(pr_auc, template.format)})"
        if (pr_auc := level["pr_auc"])
        else "too few"
        for level in scores
    ]
    return f"| {label} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("methods", nargs="*", choices=METHODS, help="the first is the reference")
    parser.add_argument("--cache", type=Path, default=Path("build/synshrp2"))
    parser.add_argument("--events", type=int, help="use a random sample of this many events")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    store = load_events(arguments.cache, arguments.events)
    scorer = Scorer(build_ground_truth(store))
    print(f"{len(store.windows):,} windows, and {len(store.missed)} events without one\n")
    titles = [
        f"{title} ({scorer.truth.count_events(level)})"
        for level, title in enumerate(LEVEL_TITLES, start=1)
    ]
    print(f"| PR-AUC | {' | '.join(titles)} |\n{'|---' * (1 + len(titles))}|")

    predictions = {}
    for method in arguments.methods or METHODS:
        started = time.process_time()
        predictions[method] = cross_validate(method, store.windows, arguments.seed)
        label = f"{method} ({time.process_time() - started:.0f} s of CPU)"
        print(format_row(label, scorer.compute_scores(predictions[method]), "{:.3f}"), flush=True)
    reference, *others = predictions
    for method in others:
        differences = scorer.compute_differences(predictions[reference], predictions[method])
        print(format_row(f"{reference} minus {method}", differences, "{:+.3f}"))


if __name__ == "__main__":
    main()
