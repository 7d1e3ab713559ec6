"""The report of `virem compare`."""

from reports.comparison.figures import build_precision_recall_figures
from reports.comparison.results import Comparison
from reports.comparison.summary import build_summary_section, build_terminal_summary
from reports.comparison.tables import build_level_tables, build_methods_table
from reports.core.document import Document, Section
from reports.core.formatting import format_count, format_crash_count

__all__ = ["build_comparison_document", "build_terminal_summary"]


def build_comparison_document(results: Comparison) -> Document:
    """Build the report from `results`, the contents of the comparison's metrics.json."""
    methods = format_count(len(results["methods"]), "method")
    noise = f"With Gaussian noise of {results['test']['noise_g']} g"
    return Document(
        "Methods compared",
        f"{methods} on {format_crash_count(results['test']['crashes'])}",
        [
            build_summary_section(results),
            Section(
                "On clean windows",
                [*build_precision_recall_figures(results), *build_level_tables(results, "clean")],
            ),
            Section(noise, build_level_tables(results, "noisy")),
            Section(
                "Methods, tuning and times", [build_methods_table(results)], keep_with_previous=True
            ),
        ],
        stamp="Simulated data" if results["data"]["simulated"] else "",
    )
