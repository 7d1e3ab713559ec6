"""The GPU against the CPU: agreement, portability, repeatability, and the times of the fits.

    python benchmarks/gpu.py [--device cuda] [--windows 60000] [--keep FOLDER]
    python benchmarks/gpu.py --load FOLDER

It needs only torch, numpy, scipy, scikit-learn, h5py and safetensors, and runs from a clone with
nothing installed. `--keep` saves the models with their predictions, and `--load` checks those on
another machine's CPU. The exit status is 1 if a check fails. The windows are simulated.
"""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from safetensors.numpy import load_file
from sklearn.metrics import average_precision_score

sys.path.insert(0, str(Path(__file__).parents[1]))

from signals.errors import InputError
from signals.simulator import PAPER, simulate_windows
from virem import VIREM
from virem.device import resolve_device
from virem.paths import MODEL_FILE

PRESETS = ("default", "paper")
CRASH_SHARE = 0.02
KEPT_WINDOWS = 2_000
ROUNDING = 1e-3
"""The most by which one model's probabilities may differ between devices."""
STRAYS = 1e-3
"""The share of windows that may differ by more: rounding can cross a split in a tree."""
LUCK = 0.05
"""The most by which PR-AUC may fall short of the CPU's. The devices draw different numbers."""


def check(name: str, passed: bool, measured: str) -> bool:
    print(f"  {'ok' if passed else 'FAILED':8}{name:44}{measured}", flush=True)
    return passed


def check_agreement(name: str, ours: np.ndarray, theirs: np.ndarray) -> bool:
    gaps = np.abs(ours - theirs).max(axis=1)
    strays = int(np.sum(~(gaps <= ROUNDING)))
    measured = f"largest gap {gaps.max():.1e}, {strays} of {len(gaps):,} over {ROUNDING:g}"
    return check(name, strays <= STRAYS * len(gaps), measured)


def timed_fit(preset: str, device: str, *training: np.ndarray) -> tuple[VIREM, float]:
    started = time.perf_counter()
    model = VIREM(preset=preset, device=device, random_state=0).fit(*training)
    return model, time.perf_counter() - started  # A fit ends by copying to the host, so it waits.


def compare(preset: str, device: str, windows: tuple[np.ndarray, ...], folder: Path) -> list[bool]:
    X, y, groups = windows
    test = groups % 3 == 0
    training = X[~test], y[~test], groups[~test]
    here, cpu_s = timed_fit(preset, "cpu", *training)
    first, cold_s = timed_fit(preset, device, *training)
    second, warm_s = timed_fit(preset, device, *training)
    print(
        f"The {preset} fit on {np.sum(~test):,} windows: {cpu_s:.1f} s on the CPU; "
        f"on {device} {cold_s:.1f} s, then {warm_s:.1f} s"
    )
    with TemporaryDirectory() as scratch:
        here.save(scratch)
        moved = VIREM.load(scratch, device)
        second.save(scratch)
        first.save(folder)
        one, other = (load_file(Path(place, MODEL_FILE)) for place in (folder, scratch))
        differing = sum(one[name].tobytes() != other[name].tobytes() for name in one)
    p_here, p_moved, p_first = (model.predict_at_least(X[test]) for model in (here, moved, first))
    kept = np.argsort(-p_first[:, 0])[:KEPT_WINDOWS]
    np.savez(folder / "predictions.npz", X=X[test][kept], at_least=p_first[kept])
    ours, theirs = (average_precision_score(y[test] > 0, p[:, 0]) for p in (p_first, p_here))
    return [
        check(
            "The same seed gives the same model",
            not differing,
            f"{differing} of {len(one)} tensors differ",
        ),
        check_agreement(f"The CPU's model predicts alike on {device}", p_moved, p_here),
        check(
            "It learns as well as on the CPU",
            ours > theirs - LUCK,
            f"PR-AUC {ours:.3f} against {theirs:.3f}",
        ),
    ]


def check_saved(folder: Path) -> list[bool]:
    """The models that `compare` saved, on this machine's CPU."""
    results = []
    for preset in PRESETS:
        with np.load(folder / preset / "predictions.npz") as saved:
            at_least = VIREM.load(folder / preset, "cpu").predict_at_least(saved["X"])
            name = f"The {preset} model loads with no GPU"
            results.append(check_agreement(name, at_least, saved["at_least"]))
    return results


def run(device: str, count: int, folder: Path) -> list[bool]:
    where = resolve_device(device)
    card = torch.cuda.get_device_name(where) if where.type == "cuda" else "no GPU"
    print(f"torch {torch.__version__}, {card}, {torch.get_num_threads()} CPU threads")
    share = CRASH_SHARE * count / sum(PAPER.crashes)
    l4, l3, l2, l1 = (max(1, round(share * crashes)) for crashes in PAPER.crashes)
    fleet = replace(PAPER, crashes=(l4, l3, l2, l1), normal_windows=count - l4 - l3 - l2 - l1)
    windows = simulate_windows(fleet)
    results = [ok for preset in PRESETS for ok in compare(preset, device, windows, folder / preset)]
    print("In a process that sees no GPU", flush=True)
    command = [sys.executable, __file__, "--load", folder]
    loaded = subprocess.run(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1"})
    return [*results, loaded.returncode == 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--windows", type=int, default=60_000)
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    parser.add_argument("--load", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    try:
        with TemporaryDirectory() as scratch:
            if arguments.load:
                results = check_saved(arguments.load)
            else:
                results = run(arguments.device, arguments.windows, arguments.keep or Path(scratch))
    except InputError as error:
        raise SystemExit(error) from None
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
