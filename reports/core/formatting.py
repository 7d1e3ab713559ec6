"""Format numbers, counts, levels and estimates for reports."""

from collections.abc import Callable, Sequence
from math import floor, log10
from typing import TYPE_CHECKING, cast

from reports.core.document import Cell

if TYPE_CHECKING:  # Ingest imports this module, and must not load scipy or torch.
    from virem.evaluation.bootstrap import Estimate

TOO_FEW = "too few"


def format_decimal(value: float, decimal_places: int = 2) -> str:
    """Format with `decimal_places` (default 2), thousands separators and a minus sign."""
    return f"{round(value, decimal_places) + 0:,.{decimal_places}f}".replace("-", "−")


def format_number(value: float) -> str:
    """Format an integer exactly, and any other value to at least two significant figures."""
    if value == round(value) or abs(value) >= 100:
        return format_decimal(value, 0)
    return format_decimal(value, max(1, 1 - floor(log10(abs(value)))))


def format_percent(share: float) -> str:
    """Format a fraction as a percentage, which is 0% or 100% only if exactly so."""
    if 0 < share < 0.1:
        return f"{format_number(100 * share)}%"
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def format_probability(p: float) -> str:
    """Format to three decimals, with bounds in place of 0.000 and 1.000."""
    return "< 0.001" if p < 0.001 else "> 0.999" if p > 0.999 else format_decimal(p, 3)


def format_count(number: float, noun: str, plural: str = "") -> str:
    """Format as "1 trip" or "2 trips". The default `plural` appends "s" to `noun`."""
    return f"{format_number(number)} {noun if number == 1 else plural or noun + 's'}"


def format_crash_count(number: float) -> str:
    return format_count(number, "crash", "crashes")


def format_list(items: Sequence[str]) -> str:
    """Join `items` as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_level_or_worse(level: str) -> str:
    """Return the name of the target "`level` or worse"."""
    return {"crash": "Any crash", "L4": "Any crash", "L1": "L1"}.get(level, f"{level} or worse")


def format_interval(
    estimate: Estimate, format_value: Callable[[float], str] = format_decimal
) -> str:
    return f"{format_value(estimate['low'])} to {format_value(estimate['high'])}"


def build_estimate_cell(
    estimate: Estimate | None, format_value: Callable[[float], str] = format_decimal
) -> Cell:
    """Return a cell with the value over its interval, or "too few" for None."""
    if estimate is None:
        return Cell(TOO_FEW)
    text, interval = format_value(estimate["value"]), format_interval(estimate, format_value)
    return Cell(text, interval, estimate["value"], values=cast(dict[str, float], estimate))
