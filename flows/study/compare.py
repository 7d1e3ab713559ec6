"""The compare stage: VI-REM and other methods on the same splits as the analysis report."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from flows.config import Config
from flows.config.study import TrainSettings
from flows.runtime import console
from flows.runtime.batches import count_usable_cores
from flows.study.files import write_document, write_method_predictions, write_metrics
from flows.study.parallel import map_in_processes
from reports.comparison import build_comparison_document
from reports.comparison.results import Comparison
from signals.faults import PAPER_NOISE_G
from signals.store import Store
from virem.device import resolve_device
from virem.encoder.pretraining import choose_pretraining
from virem.evaluation.comparison import (
    METHODS,
    Trial,
    resolve_method_names,
    run_trial,
    summarize_trials,
)
from virem.evaluation.metrics import Scorer
from virem.evaluation.splits import build_ground_truth, iterate_splits, plan_test_folds

FORMAT_VERSION = 1
MAX_PROCESSES = 4
"""Each process holds a copy of the store, and the slowest method bounds the total time."""


def compare_methods(
    store: Store, methods: Sequence[str], output_directory: Path, config: Config
) -> Comparison:
    """Run the methods, and write the metrics, predictions and report.

    Args:
        store: Labelled windows.
        methods: Keys of `METHODS`, or an empty sequence for all. The first is the reference.
        output_directory: Existing directory to write into.
        config: Settings. The `train` and `report` sections apply.
    """
    names, train = resolve_method_names(methods), config.train
    device = resolve_device(train.device)
    test_folds = plan_test_folds(store, train.held_out_folds, config.report.cross_validate)
    tested = _select_test_folds(store, test_folds)

    process_count = min(count_usable_cores(), MAX_PROCESSES) if device.type == "cpu" else 1
    run = partial(_run_method, store, test_folds, train)
    trials_by_name = {}
    with console.show_progress("Fitting methods", len(names)) as advance:
        # With few methods, running them sequentially on all cores is faster.
        sequential = process_count == 1 or len(names) < 2 * process_count
        completed = (
            map(run, names) if sequential else map_in_processes(run, names, __name__, process_count)
        )
        for name, trial in completed:
            trials_by_name[name] = trial
            advance(1)
    trials = {name: trials_by_name[name] for name in names}

    with console.show_progress("Writing the report"):
        scorer = Scorer(build_ground_truth(tested), config.report.resamples, config.report.seed)
        results: Comparison = {
            "version": FORMAT_VERSION,
            "data": {
                "simulated": store.simulated,
                "continuous": store.continuous,
                "grouped_by": store.grouped_by,
                "label_origin": store.label_origin,
                "crashes": store.crashes,
            },
            "test": {
                "folds": test_folds,
                "groups": len(tested.vehicles),
                "windows": len(tested.windows),
                "crashes": tested.crashes,
                "crashes_without_peak": int((tested.missed.y > 0).sum()),
                "events": [scorer.truth.count_events(column + 1) for column in range(store.levels)],
                "noise_g": PAPER_NOISE_G,
            },
            "run": {"seed": train.seed, "steps": train.steps, "device": str(device)},
            "methods": summarize_trials(trials, scorer),
        }
        write_metrics(results, output_directory)
        if not config.report.shareable:
            write_method_predictions(tested, trials, output_directory)
        write_document(build_comparison_document(results), output_directory)
    return results


def _select_test_folds(store: Store, test_folds: list[list[int]]) -> Store:
    return store.select_folds([fold for folds in test_folds for fold in folds])


def _run_method(
    store: Store, test_folds: list[list[int]], train: TrainSettings, name: str
) -> tuple[str, Trial]:
    windows = _select_test_folds(store, test_folds).windows
    splits = iterate_splits(store, test_folds, windows.fold)
    # Test events count too, so that no score comes from weights that were trained on them.
    pretraining = choose_pretraining(store.windows.X[store.windows.is_event])
    settings = {"device": train.device, "steps": train.steps, "pretraining": pretraining}
    return name, run_trial(
        METHODS[name], splits, windows.inputs, store.levels, train.seed, **settings
    )
