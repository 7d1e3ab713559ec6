"""OpenMP wait policy for jobs that share their cores.

By default an OpenMP thread spins for milliseconds at each barrier. When another process has
preempted the thread that it waits for, every tensor operation then costs a scheduler time slice,
and two jobs take many times as long as one.
"""

import os
import sys
import threading

SPIN_COUNT = 1000
"""Iterations before libgomp sleeps: tens of microseconds, about the cost of waking a thread."""


def limit_spin_waiting() -> None:
    """Make idle OpenMP threads sleep, unless the user has chosen a wait policy."""
    if os.environ.keys() & {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME"}:
        return
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # For the runtimes of macOS and Windows.
    os.environ["GOMP_SPINCOUNT"] = str(SPIN_COUNT)
    if sys.modules.get("torch") and sys.platform == "linux":
        threading.Thread(target=_hold_idle_team, name="virem-openmp", daemon=True).start()


def _hold_idle_team() -> None:
    """Keep a second team of OpenMP threads asleep, for a torch that was imported before virem.

    libgomp reads the environment only when it loads, and has no API for the spin count. It does
    lower that to 100 whenever it manages more threads than there are cores.
    """
    import torch

    torch.ones(1 << 17)  # Large enough to be filled in parallel.
    threading.Event().wait()
