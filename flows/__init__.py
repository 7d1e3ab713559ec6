"""The stages, the Prefect flows over them, and the command line."""

import os
from typing import TYPE_CHECKING, Any

import virem  # noqa: F401  (sets OpenMP's wait policy before anything loads torch)

if TYPE_CHECKING:
    from flows.fleet.api import draw, scan

__all__ = ["draw", "scan"]

# Prefect reads these on its first import, which always comes after this one.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")


def __getattr__(name: str) -> Any:
    """Import `scan` and `draw` lazily, so that the command line starts quickly."""
    if name in __all__:
        from flows.fleet import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
