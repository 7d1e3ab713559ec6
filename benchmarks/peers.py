"""Peer implementations that the benchmarks compare virem with."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d

SCHEMA = dict.fromkeys(["accel_x", "accel_y", "accel_z"], pl.Float32)
PERIODS = (np.s_[:], np.s_[:15], np.s_[15:23], np.s_[22:28], np.s_[27:35], np.s_[35:])

Predictor = Callable[[np.ndarray], np.ndarray]


def map_on_all_cores(function: Callable[[Path], Any], files: Sequence[Path]) -> list[Any]:
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(function, files))


def read_table(file: Path) -> pl.DataFrame:
    if file.suffix == ".parquet":
        return pl.read_parquet(file)
    with file.open() as lines:  # A full schema spares polars the inference of types.
        names = next(lines).rstrip().split(",")
    return pl.read_csv(file, schema=dict.fromkeys(names, pl.Float32) | {"time": pl.Float64})


def compute_summary_features(X: np.ndarray) -> np.ndarray:
    """Return (n, 360) features: 5 statistics of 4 channels and 2 differences, in 6 periods."""
    derivatives = []
    for signal in X, np.diff(X, axis=1), np.diff(X, 2, axis=1):
        x, y, z = signal.transpose(2, 0, 1)
        derivatives.append(np.stack([x, np.abs(y), np.abs(z), np.hypot(x, y)]))
    columns = []
    for channels, period in product(derivatives, PERIODS):
        segment = channels[..., period]
        columns += [statistic(segment, axis=2) for statistic in (np.max, np.min, np.mean, np.std)]
        columns.append(np.median(np.abs(segment), axis=2))
    return np.concatenate(columns).T


def fit_lightgbm(X: np.ndarray, y: np.ndarray, seed: int = 0) -> Predictor:
    """Fit LightGBM with parameters tuned on 100-Car, and return a function from X to P(crash)."""
    import lightgbm

    params = {"objective": "binary", "learning_rate": 0.05, "num_leaves": 15, "lambda_l2": 1}
    params |= {"feature_fraction": 0.3, "seed": seed, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(params, lightgbm.Dataset(compute_summary_features(X), y > 0), 300)
    return lambda windows: np.asarray(
        booster.predict(compute_summary_features(windows), num_threads=1)
    )


def fit_tuned_lightgbm(
    features: np.ndarray, y: np.ndarray, seed: int = 0, search: bool = True
) -> Predictor:
    """Fit one LightGBM per level or worse, and return a function from features to P(y ≥ m).

    For each level, stratified cross-validation on the training rows chooses the tree size, the
    split randomisation and the number of trees by log loss. Without `search`, it is 300 trees of
    15 leaves, which is far quicker.
    """
    import lightgbm

    common = {"objective": "binary", "learning_rate": 0.05, "feature_fraction": 0.2, "max_bin": 63}
    common |= {"min_data_in_leaf": 10, "lambda_l2": 1, "force_col_wise": True}
    common |= {"seed": seed, "verbose": -1}
    boosters = []
    for level in range(1, y.max() + 1):
        dataset = lightgbm.Dataset(features, y >= level, params=common)
        trials = [] if search else [(0.0, common | {"num_leaves": 15}, 300)]
        for leaf_count, extra_trees in product((5, 20), (False, True)) if search else ():
            params = common | {"num_leaves": leaf_count, "extra_trees": extra_trees}
            stopping = lightgbm.early_stopping(40, verbose=False)
            history = lightgbm.cv(params, dataset, 1500, nfold=3, callbacks=[stopping], seed=seed)
            losses = history["valid binary_logloss-mean"]
            trials.append((losses[-1], params, len(losses)))
        _, params, tree_count = min(trials, key=lambda trial: trial[0])
        boosters.append(lightgbm.train(params, dataset, tree_count))
    return lambda rows: np.column_stack([booster.predict(rows) for booster in boosters])


def fit_quant(X: np.ndarray, y: np.ndarray, seed: int = 0) -> Predictor:
    """Fit aeon's QUANT (Dempster et al., 2023), and return a function from X to P(y ≥ m).

    It has its default parameters, and gets the horizontal magnitude as a fourth channel.
    """
    from aeon.classification.interval_based import QUANTClassifier

    def build_series(windows: np.ndarray) -> np.ndarray:
        x, y, z = windows.transpose(2, 0, 1)
        return np.stack([x, y, z, np.hypot(x, y)], axis=1)

    model = QUANTClassifier(random_state=seed).fit(build_series(X), y)
    at_least = model.classes_[:, None] >= np.arange(1, y.max() + 1)
    return lambda windows: model.predict_proba(build_series(windows)) @ at_least


def find_alarm_times(file: Path, predict: Predictor) -> np.ndarray:
    """Return the times of the alarms in a clean plain log."""
    table = read_table(file)
    accel = table.select(*SCHEMA).to_numpy()
    accel = accel - np.median(accel[::10], axis=0)
    steps = np.square(np.diff(accel, axis=0)).sum(axis=1)
    volatility = np.pad(steps[:-1] + steps[1:], 1)
    peaks = np.flatnonzero((volatility == maximum_filter1d(volatility, 51)) & (volatility > 0))
    peaks = peaks[(peaks >= 25) & (peaks < len(accel) - 25)]
    windows = sliding_window_view(accel, 51, axis=0)[peaks - 25].transpose(0, 2, 1)
    return table["time"].to_numpy()[peaks[predict(windows) >= 0.5]]
