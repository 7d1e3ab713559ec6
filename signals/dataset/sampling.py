"""Priority sampling of normal windows: capped, chosen by hash, and favouring volatile ones.

The method is that of Duffield, Lund and Thorup (2007). A peak of size s gets the priority
s / u, with u uniform on (0, 1]. The `capacity` highest are kept, and the next highest is the
threshold τ. A kept window has the weight max(1, τ / s), which makes the weighted sum over any
subset unbiased. Since u is a hash of the recording and the peak's sample index, the sample does
not depend on the order of the files, and a peak below the threshold need never be cut.
"""

import hashlib

import numpy as np

QUIET_VOLATILITY = 0.01
"""In g². Added to every size, so that the quietest windows do not get enormous weights."""


def compute_sizes(volatility: np.ndarray) -> np.ndarray:
    """Return the size s of each peak, given its volatility in g²."""
    return volatility.astype(np.float64) + QUIET_VOLATILITY


def compute_priorities(fingerprint: str, peaks: np.ndarray, volatility: np.ndarray) -> np.ndarray:
    """Return s / u for the (n,) sample indices `peaks` of the recording with `fingerprint`."""
    seed = np.frombuffer(hashlib.sha256(fingerprint.encode()).digest(), "<u8", count=1)
    return compute_sizes(volatility) / _hash_to_uniform(
        seed + peaks.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    )


def compute_weights(volatility: np.ndarray, threshold: float) -> np.ndarray:
    """Return the inverse inclusion probabilities of kept windows, given the final threshold."""
    return np.maximum(1, threshold / compute_sizes(volatility))


class Reservoir:
    """The `capacity` rows of highest priority among all that are offered, in constant memory.

    Rows are a structured array with a field `priority`.
    """

    def __init__(self, capacity: int, dtype: np.dtype) -> None:
        self.capacity = capacity
        self.threshold = 0.0
        """No row at or below this priority can be in the sample. It never decreases."""
        self._rows = np.empty(capacity + capacity // 8 + 1, dtype)
        self._size = 0

    def offer(self, rows: np.ndarray) -> None:
        while len(rows := rows.compress(rows["priority"] > self.threshold)):
            accepted, rows = np.split(rows, [len(self._rows) - self._size])
            self._rows[self._size : self._size + len(accepted)] = accepted
            self._size += len(accepted)
            if self._size == len(self._rows):
                self._trim()

    def get_sample(self) -> np.ndarray:
        self._trim()
        return self._rows[: self._size]

    def _trim(self) -> None:
        """Raise the threshold, and compact the rows above it into the first `capacity` slots."""
        if self._size <= self.capacity:
            return
        priority = self._rows["priority"][: self._size]
        order = np.argpartition(-priority, self.capacity)
        self.threshold = float(priority[order[self.capacity]])
        kept, dropped = order[: self.capacity], order[self.capacity :]
        self._rows[dropped[dropped < self.capacity]] = self._rows.take(kept[kept >= self.capacity])
        self._size = self.capacity


def _hash_to_uniform(state: np.ndarray) -> np.ndarray:
    """SplitMix64's mixing function, scaled to (0, 1]."""
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return (((state ^ state >> np.uint64(31)) >> np.uint64(11)) + 1) / 2.0**53
