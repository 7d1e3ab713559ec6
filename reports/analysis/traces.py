"""The appendix of example windows: typical ones, the worst misses and the worst false alarms."""

import numpy as np

from reports.analysis.phrases import format_label
from reports.analysis.results import Example, Metrics
from reports.core.document import (
    Block,
    Cell,
    Column,
    Figure,
    Heading,
    Paragraph,
    Picture,
    Section,
    Table,
)
from reports.core.formatting import format_decimal, format_probability
from reports.core.svg import render_trace


def build_traces_section(metrics: Metrics) -> Section | None:
    if "particulars" not in metrics:
        return None
    particulars = metrics["particulars"]
    typical = [
        _render_example(
            example,
            f"{format_label(kind)}, {format_decimal(example['peak_g'])} g",
            f"typical-{kind}-{number}",
        )
        for kind, examples in particulars["typical"].items()
        for number, example in enumerate(examples, start=1)
    ]
    caption = (
        "Test windows of each class, at the lower quartile, the median and the upper quartile "
        "of peak g. Each has its own scale. Peak g is at the log's own rate, so it can exceed the "
        "10 Hz trace. In a 10 Hz log it is a lower bound."
    )
    miss_caption = "Crashes that raised no alarm: the most severe first, then by rising P(crash)."
    false_alarm_caption = "False alarms by falling P(crash). Any may be an unlabelled crash."
    return Section(
        "Example windows",
        [
            Heading("Worst misses"),
            *_build_error_blocks(particulars["worst_misses"], "miss", "worst-misses", miss_caption),
            Heading("Worst false alarms"),
            *_build_error_blocks(
                particulars["worst_false_alarms"],
                "false alarm",
                "worst-false-alarms",
                false_alarm_caption,
            ),
            Heading("Typical windows"),
            Figure(typical, caption, columns=3, name="typical-windows"),
        ],
    )


def _build_error_blocks(examples: list[Example], noun: str, name: str, caption: str) -> list[Block]:
    if not examples:
        return [Paragraph(f"No test window was a {noun}.")]
    titles = [f"{noun.capitalize()} {number}" for number in range(1, len(examples) + 1)]
    rows: list[list[Cell | str]] = [
        [
            title,
            example["trip"],
            format_label(example["label"]),
            example["time"],
            format_decimal(example["peak_g"]),
            Cell(format_probability(example["p_crash"]), values={"value": example["p_crash"]}),
        ]
        for title, example in zip(titles, examples, strict=True)
    ]
    numeric_columns = [Column(title, True) for title in ("Time", "Peak (g)", "P(crash)")]
    pictures = [
        _render_example(
            example, title + ", padded" * example["padded"], title.lower().replace(" ", "-")
        )
        for title, example in zip(titles, examples, strict=True)
    ]
    has_padding = any(example["padded"] for example in examples)
    padding = " A padded one is mirrored where its log ends." if has_padding else ""
    return [
        Table(
            [Column("Window"), Column("Trip"), Column("Label"), *numeric_columns],
            rows,
            caption,
            name=name,
        ),
        Figure(pictures, f"The windows of the table above.{padding}", columns=3, name=name),
    ]


def _render_example(example: Example, title: str, name: str) -> Picture:
    window = np.array(example["trace"])
    return render_trace(
        window, window.any(axis=0), title=title, name=f"trace-{name}", width=180, height=122
    )
