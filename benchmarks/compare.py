"""Time `virem compare` with all methods on the demo's store, including start-up and the report.

    python benchmarks/compare.py

It also prints each method's PR-AUC, to show whether a faster fit lost accuracy.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from speed_timing import VIREM_COMMAND, time_command

from flows.runtime.batches import count_usable_cores
from signals.simulator import DEMO, write_fleet
from virem.nn.layers import NATIVE_BFLOAT16


def main(directory: Path) -> None:
    trips, events = write_fleet(DEMO, directory / "fleet")
    store = directory / "windows.h5"
    time_command(VIREM_COMMAND, "ingest", trips, "--events", events, "--out", store)
    timing, _ = time_command(VIREM_COMMAND, "compare", store, "--out", directory / "out")

    print(f"{'':16}{'fit, s':>7}  PR-AUC: ≥L4 ≥L3 ≥L2 L1")
    for method in json.loads((directory / "out/metrics.json").read_bytes())["methods"]:
        scores = " ".join(f"{level['pr_auc']['value']:.2f}" for level in method["scores"]["clean"])
        print(f"{method['name']:16}{method['fit_s']:7.1f}  {scores}")
    print(
        f"Total: {timing.seconds:.0f} s on "
        f"{count_usable_cores()} cores {'with' if NATIVE_BFLOAT16 else 'without'} bfloat16"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
