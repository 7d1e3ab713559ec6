from xml.etree import ElementTree

import numpy as np
import pytest
from pypdf import PdfReader

from reports.core.charts import render_chart
from reports.core.document import (
    Card,
    Cell,
    Column,
    Document,
    Fact,
    Facts,
    Figure,
    Heading,
    Highlights,
    Notice,
    Paragraph,
    Section,
    Table,
)
from reports.core.render import write_report
from reports.core.svg import render_trace

MARKUP = "<b>&amp;\"'</b> #panic() $a_b^{$ *c* @d // -- {{7*7}}"
LONG_NAME = "a_name_without_any_spaces_" * 8
WINDOW = np.random.default_rng(0).normal(size=(51, 3))


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    paragraph = Paragraph(MARKUP, MARKUP)
    fact = Fact(MARKUP, MARKUP, LONG_NAME)
    pictures = [
        render_trace(WINDOW, title=MARKUP, name="trace"),
        render_chart(
            lambda axes: axes.semilogy([1, 100]), name="chart", alt=MARKUP, x=MARKUP, y="g"
        ),
    ]
    rows = [
        [Cell("trip 10", link="event"), Cell("9.0", order=9)],
        ["trip 9", Cell("10.0", order=10)],
        [MARKUP + LONG_NAME, Cell("unknown")],
        ["trip 11", Cell("−1.0", order=-1)],
    ]
    blocks = [
        Heading(MARKUP),
        paragraph,
        Notice(MARKUP, [paragraph]),
        Facts([fact]),
        Highlights([fact, fact]),
        Table([Column("Trip"), Column("Peak", True)], rows, MARKUP, sortable=True),
        Table([Column("Nothing")], []),
        Figure(pictures, MARKUP, name="whole"),
        Card(
            LONG_NAME,
            MARKUP,
            [render_trace(WINDOW)],
            [fact],
            [paragraph],
            badge="L2",
            anchor="event",
        ),
        Paragraph("not Unicode: \udcff"),
    ]
    document = Document(MARKUP, MARKUP, [Section(MARKUP, blocks)], "Simulated data")
    return write_report(document, tmp_path_factory.mktemp("report")).parent


def strip_whitespace(text):
    return "".join(text.split())


def test_markup_is_escaped_in_both_formats(report_directory, open_page):
    page = open_page(report_directory / "report.html")
    body_text = page.inner_text("body")
    pdf = strip_whitespace(
        "".join(page.extract_text() for page in PdfReader(report_directory / "report.pdf").pages)
    )
    assert page.title() == MARKUP
    assert page.locator("b").count() == 0
    assert body_text.count(MARKUP) == 23
    assert pdf.count(strip_whitespace(MARKUP)) >= 23
    assert LONG_NAME in pdf


def test_sorting_is_numeric_with_missing_values_last(report_directory, open_page):
    page = open_page(report_directory / "report.html")

    def sort_by(title, column):
        page.get_by_role("button", name=title).click()
        return page.locator(f".sortable tbody tr > :nth-child({column})").all_inner_texts()

    assert sort_by("Peak", 2) == ["−1.0", "9.0", "10.0", "unknown"]
    assert sort_by("Peak", 2) == ["10.0", "9.0", "−1.0", "unknown"]
    assert page.locator("[aria-sort=descending]").inner_text() == "Peak"
    assert sort_by("Trip", 1)[1:] == ["trip 9", "trip 10", "trip 11"]
    page.get_by_role("link", name="trip 10").click()
    assert page.locator(".card:target").count() == 1


def test_the_pdf_has_vector_pictures_and_the_stamp_on_every_page(report_directory):
    pages = PdfReader(report_directory / "report.pdf").pages
    assert not any(page.images for page in pages)
    assert all("Simulated data" in page.extract_text() for page in pages)
    assert any("Acceleration (g)" in page.extract_text() for page in pages)


@pytest.mark.parametrize("name", ["panels/trace", "panels/chart", "whole"])
def test_an_exported_svg_keeps_its_text_and_the_stamp(report_directory, name):
    texts = list(
        ElementTree.parse(report_directory / "figures" / f"{name}.svg").getroot().itertext()
    )
    assert MARKUP in texts
    assert "Simulated data" in texts


def test_an_exported_pdf_has_every_panel_as_vector_graphics(report_directory):
    (page,) = PdfReader(report_directory / "figures" / "whole.pdf").pages
    assert float(page.mediabox.width) == pytest.approx(240 + 8 + 3.3 * 72, abs=0.1)
    assert not page.images
    assert strip_whitespace(page.extract_text()).count(strip_whitespace(MARKUP)) == 2


def test_a_figure_taller_than_a_page_is_scaled_to_one(tmp_path):
    figure = Figure([render_trace(WINDOW, title="Panel")] * 14, "Caption")
    write_report(Document("", "", [Section("", [Paragraph("Text " * 500), figure])]), tmp_path)
    text = PdfReader(tmp_path / "report.pdf").pages[-1].extract_text()
    assert (text.count("Panel"), text.count("Caption")) == (14, 1)


def test_a_trace_omits_unrecorded_axes_and_samples():
    window = WINDOW.copy()
    window[30:] = np.nan
    picture = render_trace(window, (True, True, False))
    assert "nan" not in picture.svg + picture.alt
    assert "z up" not in picture.svg + picture.alt
