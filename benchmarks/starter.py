"""Train the starter's recipe once per fold, each time without that fold's events and recordings.

    python benchmarks/starter.py --out DIR [--folds 0 1 2 3 4] [--scenes 110000]

It writes the model `DIR/fold-K` for each fold, to scan fold K with. An event, a pulse or a
recording is in fold `zlib.crc32(f"fold {name}".encode()) % 5`, by its id or its file's name. The
synthesised training set is kept in DIR, so that folds can be trained side by side.
"""

import argparse
import zlib
from pathlib import Path

import numpy as np
from recordings import unpack_recording

from flows.study.public_data import load_sources, read_raw_log
from virem.starter.dataset import Dataset, synthesize_dataset
from virem.starter.recipe import train_starter

FOLD_COUNT = 5


def get_folds(names: np.ndarray) -> np.ndarray:
    return np.array([zlib.crc32(f"fold {name}".encode()) % FOLD_COUNT for name in names])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--folds", type=int, nargs="+", default=range(FOLD_COUNT))
    parser.add_argument("--scenes", type=int, default=110_000)
    arguments = parser.parse_args()

    names = "synshrp2.zip", "crash-free.zip", "roadtest.zip"
    sources = load_sources(*(unpack_recording(name, arguments.out) for name in names))
    cache_path = arguments.out / "dataset.npz"
    if not cache_path.exists():
        inputs, labels, *text = synthesize_dataset(sources, read_raw_log, arguments.scenes, seed=0)
        np.savez(cache_path, inputs, labels, *(column.astype(str) for column in text))
    dataset = Dataset(*np.load(cache_path).values())
    event_folds, host_folds = get_folds(dataset.events), get_folds(dataset.hosts)
    for fold in arguments.folds:
        training = dataset.select((event_folds != fold) & (host_folds != fold))
        train_starter(training, sources).save(arguments.out / f"fold-{fold}")
        print(f"Fold {fold}: trained on {len(training.labels):,} windows")


if __name__ == "__main__":
    main()
