"""Find crashes in vehicle accelerometer logs, and grade them from L1 to L4.

The public names are imported on first use, so `import virem` loads no third-party library.
`VIREM` needs only the numerical stack, and so works on a GPU host without polars or Prefect.
This module is a facade for users: the packages import each name from the module that defines it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from virem.openmp import limit_spin_waiting

__version__ = "0.3.0"
__all__ = ["VIREM", "InputError", "draw", "extract_windows", "ingest", "read_log", "scan"]

limit_spin_waiting()  # Before torch loads OpenMP.

_MODULE_BY_NAME = {
    "VIREM": "virem.model",
    "InputError": "signals.errors",
    "draw": "flows.fleet.api",
    "scan": "flows.fleet.api",
    "extract_windows": "flows.api",
    "ingest": "flows.api",
    "read_log": "flows.api",
}

if TYPE_CHECKING:
    from flows.api import extract_windows, ingest, read_log
    from flows.fleet.api import draw, scan
    from signals.errors import InputError
    from virem.model import VIREM
else:  # Hidden from type checkers, which would otherwise accept any attribute.

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULE_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
