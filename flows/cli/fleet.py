"""The commands for scanning a fleet and reviewing its events."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flows.cli import options
from flows.runtime import console

if TYPE_CHECKING:
    from flows.fleet.results.publish import Scan

ScanDirectoryOption = Annotated[
    Path, Option("--out", metavar="DIR", help="The directory that `virem scan` wrote.")
]


def scan(
    trips: options.Trips,
    out: options.OutputDirectory,
    model: Annotated[
        Path | None,
        Option(
            "--model",
            metavar="MODEL",
            help="A model's directory, or starter. By default the retrained model, if any.",
        ),
    ] = None,
    store: Annotated[
        Path | None,
        Option(metavar="WINDOWS.h5", help="Show each event's most similar crashes in this store."),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="List events from this probability of a crash up.")
    ] = None,
    false_alarms: Annotated[
        float | None, Option(metavar="N", help="Allow N false alarms per 1,000 hours.")
    ] = None,
    top: Annotated[
        int | None, Option(metavar="N", help="List the N most likely unreviewed events.")
    ] = None,
    since: Annotated[
        str | None,
        Option(metavar="DATE", help="Read only the logs from this date on, such as 2027-01-05."),
    ] = None,
    until: Annotated[
        str | None, Option(metavar="DATE", help="Read only the logs up to and including this date.")
    ] = None,
    shareable: options.Shareable = None,
    log_format: options.Format = None,
    config_file: options.ConfigFile = None,
    device: options.Device = None,
) -> None:
    """Detect crashes in logs. A repeated scan reads only the new and changed ones."""
    from flows.fleet.api import load_scan_config
    from signals.logs.discovery.partitions import DateRange

    dates = DateRange.parse(since, until)
    config = load_scan_config(
        config_file,
        log_format,
        model=model,
        store=store,
        threshold=threshold,
        false_alarms=false_alarms,
        top=top,
        shareable=shareable,
    )
    from flows.fleet.review.notifications import notify_after_scan
    from flows.fleet.scan.stage import scan_logs

    with notify_after_scan(out, config.review):
        result = scan_logs(
            trips,
            out,
            config.scan,
            config.logs,
            device=device or "auto",
            cluster=config.cluster,
            dates=dates,
        )
    _print_scan(result)
    if config.scan.shareable:
        console.print_line(
            "Share only the report and metrics.json: the other files name trips and positions."
        )
    console.exit_if_skipped(result.skipped)


def review(
    out: ScanDirectoryOption,
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="A copy of detections.csv with verdicts filled in."),
    ] = None,
    port: Annotated[
        int | None, Option(metavar="N", help="The app's port. By default 4210; with 0, any.")
    ] = None,
    config_file: options.ConfigFile = None,
) -> None:
    """Review the detections in the browser, or import a spreadsheet of verdicts."""
    if file:
        from flows.fleet.review.stage import import_verdicts

        console.print_line("\n".join(import_verdicts(file, out)))
    else:
        from flows.config import load_config
        from flows.fleet.review.server import review_in_browser

        review_in_browser(out, load_config(config_file, review={"port": port}).review)


def claims(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A table of vehicle and time, and level if known.")
    ],
    out: ScanDirectoryOption,
) -> None:
    """Add crashes that are known from claims, by vehicle and rough time."""
    from flows.fleet.review.stage import import_claims

    console.print_line("\n".join(import_claims(file, out)))


def incident(
    event_id: Annotated[
        str, Argument(metavar="ID", help="An event's id, from the report or detections.csv.")
    ],
    out: ScanDirectoryOption,
    timezone: Annotated[
        str | None,
        Option(metavar="ZONE", help="Such as Europe/Berlin. By default, that of the position."),
    ] = None,
) -> None:
    """Write a PDF about one event, for an insurer."""
    from flows.fleet.results.incident import write_incident

    console.print_line(f"Incident report: {write_incident(out, event_id.strip(), timezone)}")


def _print_scan(result: Scan) -> None:
    from reports.scan.terminal import build_terminal_overview
    from signals.logs.files import format_file_counts

    overview = build_terminal_overview(result.results, result.report.parent, console.MAX_TABLE_ROWS)
    console.print_line("\n".join(overview.opening_lines))
    if overview.rows:
        console.print_table(overview.header, overview.rows)
    console.print_line("\n".join(overview.closing_lines))
    if other_files := result.results.summary.other_files:
        console.print_line(f"Other files, not scanned: {format_file_counts(other_files)}.")
    for note in result.notes:
        console.warn(note)
    console.print_line(f"Report: {result.report}")
    console.print_line(overview.next_step)
