"""Time DC-SIS and dcor.rowwise on the same groups, and check that the two agree.

python benchmarks/dcsis.py [--groups N]
"""

import argparse
import time

import dcor
import numpy as np
import torch

from signals.simulator import DEMO, simulate_windows
from virem.explain.dcsis import build_candidates, compute_distance_correlations, draw_groups

TOLERANCE = 1e-5


def compute_with_dcor(U: np.ndarray, v: np.ndarray, mode: dcor.CompileMode) -> np.ndarray:
    rows = np.ascontiguousarray(U.T)
    return dcor.rowwise(
        dcor.distance_correlation, rows, np.tile(v, (len(rows), 1)), compile_mode=mode
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=20)
    group_count = parser.parse_args().groups

    X, y, _ = simulate_windows(DEMO, seed=0)
    target = np.log(np.linalg.norm(np.diff(X, axis=1), axis=2).max(axis=1))
    groups = [
        (
            build_candidates(torch.from_numpy(X[rows]).flatten(1)),
            torch.from_numpy(target[rows, None]),
        )
        for rows in draw_groups(y > 0, np.ones(len(y)), group_count, seed=0)
    ]
    print(
        f"{group_count} groups of {len(groups[0][0])} windows, {groups[0][0].shape[1]:,} candidates"
    )

    compute_distance_correlations(*groups[0])
    started = time.perf_counter()
    actual = np.array([compute_distance_correlations(U, v)[0].numpy() for U, v in groups])
    virem_seconds = time.perf_counter() - started
    print(f"virem: {virem_seconds / group_count:.3f} s per group")

    float64_groups = [(U.double().numpy(), v[:, 0].double().numpy()) for U, v in groups]
    for mode in (dcor.CompileMode.COMPILE_CPU, dcor.CompileMode.COMPILE_PARALLEL):
        compute_with_dcor(
            float64_groups[0][0][:, :8], float64_groups[0][1], mode
        )  # compiling is not timed
        started = time.perf_counter()
        expected = np.array([compute_with_dcor(U, v, mode) for U, v in float64_groups])
        seconds = time.perf_counter() - started
        error = np.abs(actual - expected).max()
        print(
            f"dcor.rowwise, {mode.name}: {seconds / group_count:.3f} s per group, "
            f"{seconds / virem_seconds:.1f} times as long; largest difference {error:.1e}"
        )
        if not error <= TOLERANCE:
            raise SystemExit(f"Difference {error:.1e} exceeds the tolerance of {TOLERANCE}.")


if __name__ == "__main__":
    main()
