"""γ-NN, CONE, the shapelets and the crash profile on public data.

    VIREM_DATA=DIRECTORY python benchmarks/methods.py [gamma-nn] [cone] [shapelets] [profile] [cost]

DIRECTORY contains benchmarks.zip and 100car.zip (see data/README.md).
"""

import sys
import tempfile
import time
import zipfile
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from recordings import get_recording_path, unpack_recording
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import LinearSVC

import virem
from signals.store import Store, Windows
from virem.cone import CONE
from virem.cone.search import compute_costs, find_optimal_threshold
from virem.evaluation import profiles
from virem.evaluation.bootstrap import Bootstrap
from virem.gamma_nn import GammaNN
from virem.shapelets import Shapelets
from virem.shapelets.signatures import find_best_match, find_signatures
from virem.structured.profile import Profiler, compute_profile_features

PUBLISHED_F1 = {  # 3-NN and γ-NN, in Viola et al. (2019)
    "pima": (0.500, 0.560),
    "yeast3": (0.634, 0.687),
    "yeast6": (0.503, 0.553),
    "winequality-red-4": (0.031, 0.090),
}


def benchmark_gamma_nn() -> None:
    """The published protocol: five 80/20 splits, features in [-1, 1], γ by 10-fold F1."""
    print(f"{'Test F1':20}{'3-NN':>8}{'γ-NN':>8}{'paper: 3-NN':>14}{'γ-NN':>8}")
    table = {}
    for name, published in PUBLISHED_F1.items():
        runs = []
        for seed in range(5):
            X, X_test, y, y_test = _split_keel(name, seed)
            models = KNeighborsClassifier(3), GammaNN(random_state=seed)
            runs.append([f1_score(y_test, model.fit(X, y).predict(X_test)) for model in models])
        table[name] = [*np.mean(runs, axis=0), *published]
    table["mean"] = list(np.mean(list(table.values()), axis=0))
    for name, row in table.items():
        print("{:20}{:8.3f}{:8.3f}{:14.3f}{:8.3f}".format(name, *row))


def benchmark_cone() -> None:
    """Compare CONE's training F1 with the best of 19 evenly spaced costs, on five splits."""
    for learner in LogisticRegression(), LinearSVC():
        print(f"{type(learner).__name__ + ' F1':24}{'CONE':>8}{'grid':>8}{'fits':>8}")
        table = {}
        for name in [*PUBLISHED_F1, "page-blocks0"]:
            runs = []
            for seed in range(5):
                X, _, y, _ = _split_keel(name, seed)
                model = CONE(learner).fit(X, y)
                grid = []
                for t in np.linspace(0.05, 0.95, 19):
                    weight = np.where(y, *compute_costs(t, 1))
                    grid.append(f1_score(y, learner.fit(X, y, weight / weight.mean()).predict(X)))
                runs.append([f1_score(y, model.predict(X)), max(grid), len(model.search_.cones)])
            table[name] = np.mean(runs, axis=0)
        table["mean"] = np.mean(list(table.values()), axis=0)
        for name, row in table.items():
            print("{:24}{:8.3f}{:8.3f}{:8.1f}".format(name, *row))


def benchmark_shapelets() -> None:
    """Measure accuracy and RMS distance to the nearest subsequence, on UCR's own splits."""
    print(f"{'':24}{'accuracy':>10}{'no critic':>11}{'distance':>10}{'no critic':>11}{'ratio':>7}")
    for name in "GunPoint", "ItalyPowerDemand":
        (X, y), test = _load_ucr(f"{name}_TRAIN"), _load_ucr(f"{name}_TEST")
        for seed in range(3):
            models = [
                Shapelets(critic=critic, random_state=seed).fit(X, y) for critic in (True, False)
            ]
            accuracy = [model.score(*test) for model in models]
            distance, plain_distance = (
                np.mean([find_best_match(shapelet, X)[2] for shapelet in model.shapelets_])
                for model in models
            )
            cells = "{:10.3f}{:11.3f}{:10.3f}{:11.3f}{:7.2f}".format(
                *accuracy, distance, plain_distance, distance / plain_distance
            )
            print(f"{f'{name}, seed {seed}':24}{cells}")


def benchmark_profile() -> None:
    """Cross-validate the profiler and its baselines on 100-Car, by vehicle."""
    store = _load_hundred_car()
    events = profiles.select_described_events(store.windows)
    truth = profiles.build_profile_labels(events, graded=False)
    predicted: dict[str, np.ndarray] = defaultdict(lambda: np.empty_like(truth))
    for fold in np.unique(events.fold):
        test = events.fold == fold
        training, X = events[~test], events.X[test]
        predicted["joint"][test] = Profiler.fit(training.X, truth[~test], training.vehicle).predict(
            X
        )
        for name, labels in profiles.predict_baselines(training, X, graded=False, seed=0).items():
            predicted[name][test] = labels
        for column, labels in enumerate(truth[~test].T):
            regression = make_pipeline(
                StandardScaler(), LogisticRegression(alpha=100, max_iter=500)
            )
            regression.fit(compute_profile_features(training.X[labels != ""]), labels[labels != ""])
            predicted["logistic, all inputs"][test, column] = regression.predict(
                compute_profile_features(X)
            )

    bootstrap = Bootstrap(events.vehicle)
    print(f"{len(events)} events with a window, and {len(store.unmatched)} without")
    print(f"{'':22}{'exact match':>24}{'Hamming distance':>24}{'accuracy of each output':>26}")
    for name, labels in predicted.items():
        scores = profiles.score_profiles(truth, labels, bootstrap)
        joint = [scores["exact_match"], scores["hamming"]]
        intervals = ("{value:7.3f} ({low:.3f} to {high:.3f})".format(**score) for score in joint)
        accuracies = (f"{accuracy['value']:8.3f}" for accuracy in scores["accuracy"].values())
        print(f"{name:22}", *intervals, *accuracies, sep="")


def benchmark_run_time() -> None:
    """Time these methods' part of `virem run` on 100-Car, and on 21 times its normal rows."""
    windows = _load_hundred_car().windows
    ordinary = windows[(windows.y == 0) & ~windows.near_crash]
    for subset in windows, Windows.concatenate([windows, *[ordinary] * 20]):
        events = profiles.select_described_events(subset)
        wall, cpu = time.perf_counter(), time.process_time()
        find_optimal_threshold(
            np.abs(subset.X).max(axis=(1, 2)), subset.y > 0, subset.weight, beta=2
        )
        profiles.fit_profiler(subset, graded=False, seed=0)
        profiles.predict_baselines(events, events.X, graded=False, seed=0)
        find_signatures(subset.X, subset.y, subset.vehicle)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{len(subset):>8,} windows: {wall:.1f} s, and {cpu:.1f} s of CPU")


@cache
def _load_hundred_car() -> Store:
    with tempfile.TemporaryDirectory() as directory:
        study = unpack_recording("100car.zip", Path(directory))
        events = study / "100CarEventVideoReducedData_v1_5.txt"
        return virem.ingest(study / "timeseries", events, format="100car")


def _load_ucr(name: str) -> tuple[np.ndarray, np.ndarray]:
    series, labels = zip(
        *(line.split(":") for line in _read_data_lines(f"ucr/{name}.ts")), strict=True
    )
    return np.array([values.split(",") for values in series], float), np.array(labels, int) - 1


def _read_data_lines(name: str) -> list[str]:
    with zipfile.ZipFile(get_recording_path("benchmarks.zip")) as archive:
        lines = archive.read(name).decode().splitlines()
    return [line for line in lines if line.strip() and line[0] not in "#@"]


def _split_keel(name: str, seed: int) -> tuple[np.ndarray, ...]:
    rows = [line.split(",") for line in _read_data_lines(f"keel/{name}.dat")]
    X = np.array([row[:-1] for row in rows], float)
    y = np.array([row[-1].strip() == "positive" for row in rows], int)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=seed)
    scaler = MinMaxScaler((-1, 1)).fit(X)
    return scaler.transform(X), scaler.transform(X_test), y, y_test


if __name__ == "__main__":
    benchmarks = {
        "gamma-nn": benchmark_gamma_nn,
        "cone": benchmark_cone,
        "shapelets": benchmark_shapelets,
        "profile": benchmark_profile,
        "cost": benchmark_run_time,
    }
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
        print()
