"""Number formats of different locales: 1,234.5 and 1.234,5 and 1 234,5."""

import polars as pl

_GROUP_MARKS = {".": ",", ",": "."}


def detect_decimal_mark(cells: pl.Series, separator: str) -> str | None:
    """Return the decimal mark of most text `cells`, or None if all are ambiguous, like 1,234.

    `separator` is the table's, since semicolons between cells imply decimal commas.
    """
    cells = _strip_cells(cells)
    votes = {}
    for mark, group_mark in _GROUP_MARKS.items():
        is_plain = cells.str.contains(_build_decimal_pattern(mark)) & ~cells.str.contains(
            _build_grouped_pattern(mark, group_mark)
        )
        is_grouped = cells.str.contains(
            _build_grouped_pattern(group_mark, mark)
        ) & cells.str.contains(f"[{mark}]")
        votes[mark] = (is_plain | is_grouped).sum()
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    return (
        "," if separator == ";" and cells.str.contains(_build_decimal_pattern(",")).any() else None
    )


def normalize_numbers(cells: pl.Series, mark: str | None) -> pl.Series:
    """Return text `cells` stripped, with numbers that have the decimal `mark` spelt like 1234.5.

    If `mark` is None, an ambiguous number is unchanged.
    """
    cells = _strip_cells(cells)
    group_marks = " '" + (_GROUP_MARKS[mark] if mark else "")
    is_grouped = cells.str.contains(_build_grouped_pattern(group_marks, mark or "."))
    cells = cells.str.replace_all(f"[{group_marks}]", "").zip_with(is_grouped, cells)
    has_comma = cells.str.contains(_build_decimal_pattern(","))
    if mark != ",":
        has_comma &= ~cells.str.contains(_build_grouped_pattern(",", "."))
    return cells.str.replace(",", ".", literal=True).zip_with(has_comma, cells)


def _strip_cells(cells: pl.Series) -> pl.Series:
    cells = cells.str.normalize("NFKC").str.strip_chars(" \t\n\0")
    return cells.str.replace("^−", "-")


def _build_decimal_pattern(mark: str) -> str:
    return rf"^[-+]?[0-9]*[{mark}][0-9]+([eE][-+]?[0-9]+)?$"


def _build_grouped_pattern(group_marks: str, mark: str) -> str:
    return rf"^[-+]?[1-9][0-9]{{0,2}}([{group_marks}][0-9]{{3}})+([{mark}][0-9]*)?$"
