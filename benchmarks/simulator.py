"""Compare the simulator's peak g with 100-Car's, and score peak g as a crash detector on it.

python benchmarks/simulator.py
"""

import time
from dataclasses import replace

import numpy as np
from sklearn.metrics import average_precision_score

from signals.simulator import DEMO, PAPER, PRETRAINING, Fleet, simulate_trips, simulate_windows

HUNDRED_CAR_PERCENTILES = {"crashes": (0.22, 0.69, 2.87), "near-crashes": (0.27, 0.62, 0.96)}


def measure_incident_peaks(fleet: Fleet) -> dict[str, list[float]]:
    """Return the peak horizontal g within 2.5 s of each incident, for about 1,400 crashes."""
    crashes = np.round(np.array(fleet.crashes) * 1400 / sum(fleet.crashes)).astype(int)
    peaks: dict[str, list[float]] = {kind: [] for kind in HUNDRED_CAR_PERCENTILES}
    for simulated in simulate_trips(replace(fleet, crashes=tuple(crashes), normal_trips=0)):
        trip = simulated.trip
        for incident in simulated.incidents:
            x, y, _ = trip.accel[np.abs(trip.time - incident.time) <= 2.5].T
            kind = "near-crashes" if incident.level == "near-crash" else "crashes"
            peaks[kind].append(np.hypot(x, y).max())
    return peaks


def main() -> None:
    print("Peak horizontal g: 5th, 50th and 95th percentile")
    for kind, percentiles in HUNDRED_CAR_PERCENTILES.items():
        print(f"  {'100-Car':12}{kind:14}", *percentiles)
    for name, fleet in {"PRETRAINING": PRETRAINING, "PAPER": PAPER}.items():
        for kind, peaks in measure_incident_peaks(fleet).items():
            print(
                f"  {name:12}{kind:14}",
                *(f"{value:.2f}" for value in np.percentile(peaks, [5, 50, 95])),
            )

    print("Any-crash PR-AUC of peak g alone, horizontal and on three axes")
    for name, fleet in {"DEMO": DEMO, "PAPER": PAPER}.items():
        started = time.process_time()
        X, y, _ = simulate_windows(fleet)
        seconds = time.process_time() - started
        peak_g = (np.linalg.norm(X[..., :axes], axis=2).max(axis=1) for axes in (2, 3))
        scores = (f"{average_precision_score(y > 0, values):.2f}" for values in peak_g)
        print(f"  {name:12}", *scores, f"({len(X):,} windows in {seconds:.0f} s of CPU time)")


if __name__ == "__main__":
    main()
