"""Every method on the simulated `PAPER` fleet, whose parameters differ from pre-training's.

    python benchmarks/paper_size.py [METHOD ...]

Two thirds of the vehicles are the training set. The first method is the reference.
"""

import sys

import numpy as np

from reports.core.formatting import format_interval, format_level_or_worse
from signals.levels import GRADED
from signals.simulator import PAPER, simulate_windows
from virem.base import Examples
from virem.evaluation.comparison import (
    METHODS,
    Trial,
    resolve_method_names,
    run_trial,
    summarize_trials,
)
from virem.evaluation.curves import compute_reliability
from virem.evaluation.metrics import CONDITIONS, GroundTruth, Scorer
from virem.evaluation.splits import Split


def main(method_names: list[str]) -> None:
    X, y, groups = simulate_windows(PAPER)
    test = groups % 3 == 0
    training = Examples(X, y, groups, np.ones(len(y)), np.ones(len(y), bool), y < 0, y < 0)[~test]
    split = Split(training, np.ones(test.sum(), bool))
    scorer = Scorer(GroundTruth.from_labels(y[test], groups[test]))

    print(f"{'PR-AUC':16}{'clean: ≥L4 ≥L3 ≥L2 L1':24}{'noisy':24}fit, s")
    trials = {}
    for name in resolve_method_names(method_names):
        trial = trials[name] = run_trial(METHODS[name], [split], X[test], len(GRADED), seed=0)
        (scores,) = (row["scores"] for row in summarize_trials({name: trial}, scorer))
        cells = (
            " ".join(f"{row['pr_auc']['value']:.3f}" for row in scores[condition])
            for condition in CONDITIONS
        )
        print(f"{name:16}{''.join(f'{cell:24}' for cell in cells)}{trial.fit_s:6.1f}", flush=True)
    if len(trials) > 1:
        _print_differences(trials, scorer)
    _print_reliability(next(iter(trials.values())), scorer)


def _print_differences(trials: dict[str, Trial], scorer: Scorer) -> None:
    reference, *others = summarize_trials(trials, scorer)
    print(f"\nThe best other method's PR-AUC minus that of {reference['name']}")
    for condition in CONDITIONS:
        for level, name in enumerate(GRADED):
            differences = {
                other["name"]: levels[level]["pr_auc"]
                for other in others
                if level < len(levels := other["less_first"][condition])
            }
            for best, difference in sorted(differences.items(), key=lambda item: item[1]["value"])[
                -1:
            ]:
                interval = format_interval(difference, "{:+.3f}".format)
                label = f"{condition:7}{format_level_or_worse(name):13}{best:11}"
                print(f"{label}{difference['value']:+.3f} ({interval})")


def _print_reliability(trial: Trial, scorer: Scorer) -> None:
    print("\nReliability: bands whose predicted probability is inside the observed interval")
    for level, name in enumerate(GRADED, start=1):
        bands = compute_reliability(scorer, trial.at_least["clean"][:, level - 1], level)
        miscalibrated = [
            f"{band['predicted']:.2g} against {format_interval(band['observed'], '{:.2g}'.format)}"
            for band in bands
            if not band["observed"]["low"] <= band["predicted"] <= band["observed"]["high"]
        ]
        print(
            f"{format_level_or_worse(name):13}{len(bands) - len(miscalibrated)} of {len(bands)}",
            *miscalibrated,
            sep="; ",
        )


if __name__ == "__main__":
    main(sys.argv[1:])
