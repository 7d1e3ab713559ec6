"""Tile the panels of a figure into one standalone SVG."""

import re
from collections.abc import Sequence
from html import escape
from itertools import batched

from reports.core.palette import MUTED_COLOUR, SANS_FONTS

GUTTER_PT = 8
STAMP_HEIGHT_PT = 10

_VIEW_BOX = re.compile(r'viewBox="([^"]+)"')
_SIZE_ATTRIBUTE = re.compile(r'\s(?:width|height)="[^"]*"')


def get_svg_size(svg: str) -> tuple[float, float]:
    """Return the width and height of the first `viewBox` in `svg`, in points."""
    view_box = _VIEW_BOX.search(svg)
    assert view_box is not None
    _, _, width, height = map(float, view_box[1].split())
    return width, height


def tile_svgs(svgs: Sequence[str], column_count: int, stamp: str = "") -> str:
    """Lay out `svgs` at their own sizes, in centred rows.

    Args:
        svgs: The panels, each a root `<svg>` element with a `viewBox`.
        column_count: The maximum number of panels in a row.
        stamp: A warning to print above the panels, since an exported figure is seen without its
            report. Default "", for none.
    """
    rows = list(batched(svgs, column_count, strict=False))
    row_widths = [sum(get_svg_size(svg)[0] + GUTTER_PT for svg in row) - GUTTER_PT for row in rows]
    width, y, elements = max(row_widths), float(STAMP_HEIGHT_PT if stamp else 0), []
    for row, row_width in zip(rows, row_widths, strict=True):
        x = (width - row_width) / 2
        for svg in row:
            elements.append(_position_svg(svg, x, y))
            x += get_svg_size(svg)[0] + GUTTER_PT
        y += max(get_svg_size(svg)[1] for svg in row) + GUTTER_PT
    if stamp:
        elements.append(
            f'<text x="{width - 3:g}" y="8" font-family="{", ".join(SANS_FONTS)}, sans-serif" '
            f'font-size="7" fill="{MUTED_COLOUR}" text-anchor="end">{escape(stamp)}</text>'
        )
    height = y - GUTTER_PT
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}pt" height="{height:g}pt" '
        f'viewBox="0 0 {width:g} {height:g}">{"".join(elements)}</svg>'
    )


def _position_svg(svg: str, x: float, y: float) -> str:
    start_tag, _, body = svg.partition(">")
    width, height = get_svg_size(svg)
    geometry = f'x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}"'
    return f"{_SIZE_ATTRIBUTE.sub('', start_tag)} {geometry}>{body}"
