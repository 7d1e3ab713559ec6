"""Colours and fonts shared by every page and picture.

Within each set the colours differ in lightness or along blue to yellow, which colour-blind
readers see too, and each has its own dash or marker besides.
"""

TEXT_COLOUR = "#1c2330"
MUTED_COLOUR = "#586174"
GRID_COLOUR = "#d8dce3"
PANEL_COLOUR = "#f4f6f9"
ACCENT_COLOUR = "#1f5fa8"

NORMAL_COLOUR = "#98a1b0"
LEVEL_COLOURS = {
    "L4": "#e3b505",
    "L3": "#ec7a1c",
    "L2": "#c62828",
    "L1": "#5c0a2e",
    "crash": ACCENT_COLOUR,
}
"""Darker and redder with severity. An ungraded crash has the accent colour."""
LEVEL_MARKERS = {"L4": "o", "L3": "s", "L2": "^", "L1": "D", "crash": "o"}

AXIS_NAMES = ("x forward", "y left", "z up")
AXIS_COLOURS = ("#0b5394", "#e07b00", "#5fb8a0")
AXIS_DASHES = ("none", "5 1.5", "2 1.2")

# The last comes with matplotlib, so it is always available.
SANS_FONTS = ("Helvetica Neue", "Arial", "Liberation Sans", "DejaVu Sans")

TEMPLATE_STYLE = {
    "ink": TEXT_COLOUR,
    "muted": MUTED_COLOUR,
    "rule": GRID_COLOUR,
    "wash": PANEL_COLOUR,
    "accent": ACCENT_COLOUR,
    "normal": NORMAL_COLOUR,
    "level_colours": LEVEL_COLOURS,
    "axis_names": AXIS_NAMES,
    "axis_colours": AXIS_COLOURS,
    "axis_dashes": AXIS_DASHES,
    "sans": SANS_FONTS,
}
"""The palette under the names that the HTML, CSS and Typst templates use."""
