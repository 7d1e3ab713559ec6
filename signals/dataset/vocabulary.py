"""Controlled vocabulary: parse the wording of a level, a conflict type and a reaction."""

import re
from typing import Literal

from signals.errors import InputError

EventKind = Literal["crash", "near-crash", "normal"]
KIND_RANKS: dict[EventKind, int] = {"normal": 0, "near-crash": 1, "crash": 2}

_LEVEL_PATTERNS: dict[str, tuple[EventKind, int | None]] = {
    r"(l|level)?(1|i)?mostsevere|(l|level)1|i": ("crash", 4),
    r"(l|level)?(2|ii)?policereportable(crash)?|(l|level)2|ii": ("crash", 3),
    r"(l|level)?(3|iii)?minor(crash)?|(l|level)3|iii": ("crash", 2),
    r"(l|level)?(4|iv)?lowriskt[iy]restrike|(l|level)4|iv": ("crash", 1),
    r"crash": ("crash", None),
    r"nearcrash|nearmiss": ("near-crash", None),
    r"normal|notacrash|nonconflict|proximityconflict|"
    r"crashrelevant|nonsubjectconflict|(balancedsample|additional)?baseline": (
        "normal",
        None,
    ),
}
_CONFLICT_PATTERNS = {
    "striking": r"striking",
    "struck": r"struck",
    "side": r"^side|^turn(into|across)path|crossingpath|atintersection",
    "road departure": r"roaddeparture",
    "other": r".",
}
_REACTION_PATTERNS = {
    "both": r"both|brak.*steer|steer.*brak",
    "braked": r"^brak",
    "steered": r"steer",
    "none": r"^(none|noreaction)$",
}
REACTIONS = ("none", "braked", "steered", "both")


def parse_level(text: str) -> tuple[EventKind, int | None]:
    """Return the kind of event, and its level as arrays hold it: 1 for L4, up to 4 for L1.

    A bare digit is refused, since SHRP2 counts down to the worst and arrays count up to it.
    """
    for pattern, outcome in _LEVEL_PATTERNS.items():
        if re.fullmatch(pattern, _normalize(text)):
            return outcome
    raise InputError(
        f"Unknown level {text!r}. Use L1 to L4, SHRP2's wording, crash, near-crash or normal."
    )


def parse_outcome(text: str, grade: str | None) -> tuple[EventKind, int | None]:
    """Parse a level together with `grade`, SHRP2's separate column for a crash's severity."""
    kind, level = parse_level(text)
    if kind != "crash" or not grade or _normalize(grade).startswith(("unknown", "unableto")):
        return kind, level
    return kind, parse_level(grade)[1] or level


def parse_conflict(text: str | None) -> str | None:
    """Return the conflict type that `text` describes, or None if it is empty or unknown."""
    return _match_category(_CONFLICT_PATTERNS, text)


def parse_reaction(text: str | None) -> str | None:
    """Return one of `REACTIONS`, or None if it is unknown or another, such as accelerating."""
    return _match_category(_REACTION_PATTERNS, text)


def _match_category(patterns: dict[str, str], text: str | None) -> str | None:
    normalized = _normalize(text or "")
    if normalized.startswith(("unknown", "noanalyzed")):
        return None
    return next(
        (name for name, pattern in patterns.items() if re.search(pattern, normalized)), None
    )


def _normalize(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
