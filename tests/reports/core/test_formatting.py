import pytest

from reports.core.formatting import (
    format_decimal,
    format_list,
    format_number,
    format_percent,
    format_probability,
)


@pytest.mark.parametrize(
    ("format_value", "value", "expected"),
    [
        (format_number, 12345.6, "12,346"),
        (format_number, 3, "3"),
        (format_number, 0.00123, "0.0012"),
        (format_decimal, -0.001, "0.00"),
        (format_decimal, -0.5, "−0.50"),
        (format_percent, 0.0004, "0.040%"),
        (format_percent, 0.999, "over 99%"),
        (format_percent, 1, "100%"),
        (format_probability, 1, "> 0.999"),
        (format_list, ["x", "y", "z"], "x, y and z"),
        (format_list, ["x"], "x"),
    ],
)
def test_formatting_rounds_without_overstating_precision(format_value, value, expected):
    assert format_value(value) == expected
