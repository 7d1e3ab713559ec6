"""Render a `Document` as HTML and PDF, and export its named figures as SVG and PDF."""

import json
import logging
from base64 import b64encode
from collections import Counter
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import jinja2
import typst

from reports.core.document import Cell, Document, Figure, Picture, Table
from reports.core.fonts import FontFallback, load_fonts
from reports.core.palette import TEMPLATE_STYLE
from reports.core.svg_layout import get_svg_size, tile_svgs
from signals.io.atomic import write_atomically

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


def write_report(
    document: Document, directory: Path, name: str = "report", *, with_html: bool = True
) -> Path:
    """Write `NAME.html` and `NAME.pdf`, and export the figures and pictures that have a name.

    A named `Figure` is written whole, as `figures/NAME.svg` and `figures/NAME.pdf`. A named
    `Picture` is written as `figures/panels/NAME.svg`.

    Args:
        document: The content.
        directory: The output directory, which is created if necessary.
        name: The stem of the HTML and PDF files. Default "report".
        with_html: Whether to write the HTML file. Default True.

    Returns:
        The path of the HTML file, or of the PDF if there is none.
    """
    serializer = _Serializer(document.stamp)
    content = serializer.serialize(document)
    svgs = serializer.figure_svgs | serializer.panel_svgs
    files = {f"{stem}.svg": svg.encode() for stem, svg in svgs.items()}
    with load_fonts() as fonts:
        fallback = FontFallback.from_text(json.dumps(content, ensure_ascii=False), fonts)
        if warning := fallback.format_warning():
            logging.getLogger(__name__).warning(warning)
        style = TEMPLATE_STYLE | {"fallback": fallback.families}

        def compile_pdf(template: str, content: dict[str, Any]) -> bytes:
            inputs = {"document": _apply_fallback(content, fallback), "style": style}
            pdf = typst.compile(
                TEMPLATE_DIRECTORY / template,
                font_paths=fonts,
                sys_inputs={key: json.dumps(value) for key, value in inputs.items()},
            )
            assert isinstance(pdf, bytes)
            return pdf

        for stem, svg in serializer.figure_svgs.items():
            files[f"{stem}.pdf"] = compile_pdf("figure.typ", {"svg": svg})
        files[f"{name}.pdf"] = compile_pdf("report.typ", content | {"font_warning": warning})
    if with_html:
        files[f"{name}.html"] = _render_html(content).encode()
    for relative_path, data in files.items():
        with write_atomically(directory / relative_path) as temporary_path:
            temporary_path.write_bytes(data)
    return directory / f"{name}.{'html' if with_html else 'pdf'}"


class _Serializer:
    """Converts a document to the JSON that the templates read, and collects the SVGs to export."""

    def __init__(self, stamp: str) -> None:
        self.stamp = stamp
        self.figure_svgs: dict[str, str] = {}
        self.panel_svgs: dict[str, str] = {}
        self.caption_counts: Counter[str] = Counter()

    def serialize(self, node: Any) -> Any:
        if isinstance(node, str):
            return node.encode(errors="replace").decode()  # A file name may hold lone surrogates.
        if isinstance(node, list | tuple):
            return [self.serialize(child) for child in node]
        if not is_dataclass(node):
            return node
        kind = type(node).__name__
        fields = dict(vars(node), kind=kind)
        if isinstance(node, Table | Figure) and node.caption:
            self.caption_counts[kind] += 1
            fields["label"] = f"{kind} {self.caption_counts[kind]}."
        match node:
            case Table():
                fields["rows"] = node.cells
            case Cell():
                del fields["values"]
                fields["order"] = None if node.order is None else str(node.order)
            case Picture():
                fields["width"], fields["height"] = get_svg_size(node.svg)
                if node.name:
                    self.panel_svgs[f"figures/panels/{node.name}"] = self._tile([node], 1)
            case Figure() if node.name:
                self.figure_svgs[f"figures/{node.name}"] = self._tile(node.pictures, node.columns)
        return {name: self.serialize(value) for name, value in fields.items()}

    def _tile(self, pictures: Any, column_count: int) -> str:
        svgs = [picture.svg for picture in pictures]
        return self.serialize(tile_svgs(svgs, column_count, self.stamp))


def _render_html(content: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["base64"] = lambda text: b64encode(text.encode()).decode()
    return environment.get_template("report.html").render(document=content, style=TEMPLATE_STYLE)


def _apply_fallback(node: Any, fallback: FontFallback, key: str = "") -> Any:
    """Return serialized content in which every character has a font or is its code point."""
    if isinstance(node, dict):
        return {key: _apply_fallback(value, fallback, key) for key, value in node.items()}
    if isinstance(node, list):
        return [_apply_fallback(child, fallback) for child in node]
    if not isinstance(node, str):
        return node
    text = fallback.escape_missing(node)
    return fallback.set_svg_fonts(text) if key == "svg" else text
