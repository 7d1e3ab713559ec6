"""The system's fonts are replaced by a directory that holds one font, or none."""

import sys

import numpy as np
import pytest
import typst
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont
from pypdf import PdfReader

from reports.core.charts import render_chart
from reports.core.document import Document, Figure, Paragraph, Section
from reports.core.fonts import UNCOMMON_CHARACTER, load_fonts
from reports.core.render import write_report
from reports.core.svg import render_trace

NAME = "张伟トヨタสมชาย"


@pytest.fixture
def system_fonts(tmp_path, monkeypatch):
    directory, fonts = tmp_path / "fonts", typst.Fonts
    directory.mkdir()
    monkeypatch.setattr(
        typst, "Fonts", lambda font_paths: fonts(False, True, [*font_paths, str(directory)])
    )
    return directory


def install_font(characters, directory):
    pen = TTGlyphPen(None)
    pen.moveTo((100, 0))
    pen.lineTo((500, 700))
    pen.lineTo((900, 0))
    pen.closePath()
    names = {ord(c): f"u{ord(c):X}" for c in characters}
    glyphs = dict.fromkeys([".notdef", *names.values()], pen.glyph())
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap(names)
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 100)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Triangles 2", "styleName": "Regular", "psName": "T2"})
    font.setupOS2()
    font.setupPost()
    font.save(directory / "triangles.ttf")


def render_pdf_text(name, directory):
    """Return the PDF text of a report with `name` in a paragraph, a trace and a chart."""
    pictures = [
        render_trace(np.zeros((51, 3)), title=name),
        render_chart(lambda axes: axes.plot([1, 2]), name="", alt="", x=name, y="g"),
    ]
    blocks = [Paragraph(name), Figure(pictures, "")]
    write_report(Document("Scan", "", [Section("Events", blocks)]), directory)
    assert name in (directory / "report.html").read_text("utf-8")
    return "".join(PdfReader(directory / "report.pdf").pages[0].extract_text().split())


@pytest.mark.filterwarnings("error")
def test_names_use_a_system_font(system_fonts, tmp_path, caplog):
    install_font(NAME, system_fonts)
    text = render_pdf_text(f"Müller Иван {NAME}", tmp_path)
    assert text.count(f"MüllerИван{NAME}") == 3
    assert "missing" not in text
    assert not caplog.records


def test_a_missing_font_is_named_and_its_characters_stay_distinct(system_fonts, tmp_path, caplog):
    install_font("สม", system_fonts)
    (system_fonts / "damaged.ttf").write_bytes((system_fonts / "triangles.ttf").read_bytes()[:300])
    text = render_pdf_text("สม张伟", tmp_path)
    assert text.count("สม[U+5F20][U+4F1F]") == 3
    assert "InstallNotoSansCJK(" in text
    assert "no font for Chinese or Japanese, so" in caplog.text


def test_dejavu_sans_covers_every_common_character(system_fonts):
    with load_fonts() as fonts:
        path = next(font.path for font in fonts.fonts() if font.family == "DejaVu Sans")
        with TTFont(path) as font:
            covered = font.getBestCmap()
    common = UNCOMMON_CHARACTER.sub("", "".join(map(chr, range(sys.maxunicode + 1))))
    assert [c for c in common if c.isprintable() and ord(c) not in covered] == []
