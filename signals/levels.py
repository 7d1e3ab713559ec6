"""Crash severity. People see the names; arrays hold 0 for normal, rising with severity."""

GRADED = ("L4", "L3", "L2", "L1")
UNGRADED = ("crash",)

MEANINGS = {
    "L1": "most severe",
    "L2": "police-reportable",
    "L3": "minor",
    "L4": "low-risk tyre strike",
    "crash": "crash of unknown severity",
}


def get_level_names(levels: int) -> tuple[str, ...]:
    """The names of the array values 1, 2, ... `levels`."""
    return UNGRADED if levels == 1 else GRADED[:levels]
