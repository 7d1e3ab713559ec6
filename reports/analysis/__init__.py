"""The study report. It is built from the content of metrics.json alone."""

from dataclasses import replace
from string import ascii_uppercase

from reports.analysis.latents import build_latents_section
from reports.analysis.levels import build_levels_section
from reports.analysis.methods import build_methods_section
from reports.analysis.near_crashes import build_near_crash_section
from reports.analysis.phrases import describe_extent
from reports.analysis.profile import build_profile_section
from reports.analysis.quality import build_quality_section
from reports.analysis.results import Metrics
from reports.analysis.robustness import build_robustness_section
from reports.analysis.screening import build_map_section, build_terms_section
from reports.analysis.signatures import build_signatures_section
from reports.analysis.summary import build_summary_section, build_terminal_table, describe_result
from reports.analysis.threshold import build_threshold_section
from reports.analysis.traces import build_traces_section
from reports.core.document import Document

__all__ = ["build_analysis_document", "build_terminal_table", "describe_result"]

SECTION_BUILDERS = (
    build_summary_section,
    build_levels_section,
    build_robustness_section,
    build_map_section,
    build_near_crash_section,
    build_methods_section,
)
APPENDIX_BUILDERS = (
    build_quality_section,
    build_traces_section,
    build_latents_section,
    build_terms_section,
    build_signatures_section,
    build_profile_section,
    build_threshold_section,
)


def build_analysis_document(metrics: Metrics) -> Document:
    """Return the report. A section for which `metrics` has no content is omitted."""
    data, preset = metrics["data"], metrics["training"]["preset"]
    model = "VI-REM" if preset == "default" else f"VI-REM ({preset} preset)"
    subtitle = f"{model} on {describe_extent(data, data)}"
    if "particulars" not in metrics:
        subtitle += ". Aggregates only, for sharing"
    sections = [section for build in SECTION_BUILDERS if (section := build(metrics))]
    appendices = [section for build in APPENDIX_BUILDERS if (section := build(metrics))]
    sections += [
        replace(section, title=f"Appendix {letter}: {section.title}")
        for letter, section in zip(ascii_uppercase, appendices, strict=False)
    ]
    stamp = "Simulated data" if data["simulated"] else ""
    return Document("Finding crashes in accelerometer logs", subtitle, sections, stamp)
