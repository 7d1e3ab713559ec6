"""The default VI-REM and LightGBM on 100-Car's windows, over ten fixed splits by vehicle.

VIREM_DATA=DIRECTORY python benchmarks/hundred_car.py [--seed N]
"""

import argparse
import time
from collections import defaultdict

import numpy as np
from peers import fit_lightgbm
from recordings import get_recording_path
from sklearn.metrics import average_precision_score, brier_score_loss, f1_score

from signals.faults import PAPER_NOISE_G
from virem import VIREM


def main(first_seed: int) -> None:
    data = np.load(get_recording_path("100car-windows.npz"))
    X, y, groups = data["X"], data["y"], data["group"]
    results = defaultdict(list)
    for split, train in enumerate(data["train"]):
        test, y_test, seed = X[~train], y[~train], first_seed + split
        noisy = test + np.random.default_rng(split).normal(0, PAPER_NOISE_G, test.shape) * [1, 1, 0]
        started = time.perf_counter()
        model = VIREM(random_state=seed).fit(X[train], y[train], groups[train])
        results["VI-REM: seconds to fit"].append(time.perf_counter() - started)

        peer = fit_lightgbm(X[train], y[train], seed)
        scores = {
            "LightGBM": [peer(windows) for windows in (test, noisy)],
            "VI-REM": [model.predict_at_least(windows)[:, 0] for windows in (test, noisy)],
        }
        for name, (p, p_noisy) in scores.items():
            results[f"{name}: PR-AUC"].append(average_precision_score(y_test, p))
            results[f"{name}: PR-AUC with noise"].append(average_precision_score(y_test, p_noisy))
            results[f"{name}: F1"].append(f1_score(y_test, p >= 0.5))
            results[f"{name}: Brier skill"].append(1 - brier_score_loss(y_test, p) / y_test.var())

    for name, values in sorted(results.items()):
        print(f"{name:36}{np.mean(values):7.3f}  ({min(values):.3f} to {max(values):.3f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    main(parser.parse_args().seed)
