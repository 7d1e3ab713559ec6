"""The appendix on crash signatures: each level's shapelets, over their best matches."""

import numpy as np

from reports.analysis.phrases import format_label
from reports.analysis.results import Metrics, SignatureMatch
from reports.core.document import Column, Figure, Paragraph, Picture, Section, Table
from reports.core.formatting import format_decimal, format_number
from reports.core.svg import render_trace
from signals.trip import RATE_HZ


def build_signatures_section(metrics: Metrics) -> Section | None:
    if not (signatures := metrics.get("particulars", {}).get("signatures")):
        return None
    introduction = Paragraph(
        "Shapelets are short patterns, learnt to distinguish each level from the most violent "
        "normal driving while a critic keeps them close to real signal (Wang et al., 2019). They "
        "describe the labelled crashes, and play no part in the model's scores."
    )
    caption = "Each shapelet, as a wide band, over the crash of its level that it matches best."
    figure = Figure(list(map(_render_signature, signatures)), caption, 3, name="signatures")
    rows = [
        [
            format_label(signature["level"]),
            signature["trip"],
            signature["time"],
            format_number(signature["crashes"]),
            _format_duration(signature),
            format_decimal(signature["distance_g"]),
        ]
        for signature in signatures
    ]
    titles = "Time", "Crashes learnt from", "Length (s)", "RMS difference (g)"
    columns = [Column("Level"), Column("Trip"), *(Column(title, numeric=True) for title in titles)]
    table = Table(columns, rows, "The best match of each shapelet.", name="signature-matches")
    return Section("Crash signatures", [introduction, figure, table])


def _format_duration(signature: SignatureMatch) -> str:
    return format_decimal(len(signature["shapelet"]) / RATE_HZ, 1)


def _render_signature(signature: SignatureMatch) -> Picture:
    window, shapelet = np.array(signature["trace"]), np.array(signature["shapelet"])
    return render_trace(
        window,
        window.any(axis=0),
        title=f"{format_label(signature['level'])}, {_format_duration(signature)} s shapelet",
        name=f"signature-{signature['level']}-{len(shapelet)}",
        overlay=(signature["start"], shapelet),
        width=180,
        height=122,
    )
