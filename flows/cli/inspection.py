"""`virem inspect`: how one log was understood."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from flows.cli.options import ConfigFile, Format
from flows.runtime import console
from signals.errors import InputError
from signals.io.locations import parse_location

SHOWN_TRIPS = 20


def inspect(
    file: Annotated[Path, Argument(metavar="FILE", help="One log, as a path or a URL.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    log_format: Format = None,
    config: ConfigFile = None,
) -> None:
    """Show how one log was understood, and what was repaired."""
    from flows.config import load_config
    from signals.io.tables import prefix_errors
    from signals.logs.files import find_logs
    from signals.logs.reading import read_log
    from signals.logs.summary import summarize_trips
    from signals.trip import Trip

    file = parse_location(file)
    settings = load_config(config, logs={"format": log_format}).logs
    logs = find_logs([file], settings)
    if len(logs) != 1:
        example = f", such as {logs[0].path}" if logs else ""
        raise InputError(f"{file} holds {len(logs):,} logs. Give one{example}.")
    trips: list[str] = []
    skipped = {}

    def readable() -> Iterator[Trip]:
        try:
            for trip in read_log(logs[0], settings):
                trips.append(trip.name)
                yield trip
        except InputError as error:
            if not trips:
                raise
            skipped[str(file)] = str(error)

    with prefix_errors(file):
        summary = summarize_trips(readable())
    summary["issues"] += skipped.values()
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        _show(summary)
    console.exit_if_skipped(skipped)


def _show(summary: dict[str, Any]) -> None:
    trips = summary["trips"]
    columns = ", ".join(f"{role} = {name}" for role, name in summary["columns"].items())
    lines = {"Format": summary["format"], "Columns": columns}
    lines |= _one_trip(trips[0]) if len(trips) == 1 else {"Trips": f"{len(trips):,}"}
    lines["Length"] = (
        f"{summary['duration_s']:,.1f} s, {summary['samples']:,} samples "
        f"at {summary['rate_hz']:g} Hz"
    )
    bound = "at least " if summary["peak_is_lower_bound"] else ""
    when = f"{summary['peak_clock']} {summary['peak_clock_unit']}".rstrip()
    lines["Peak"] = f"{bound}{summary['peak_g']:.2f} g, at {when}"
    for label, text in lines.items():
        console.print_line(f"{label:<9}{text}")
    for number, issue in enumerate(summary["issues"] or ["none"]):
        console.print_line(f"{'' if number else 'Issues':<9}{issue}")
    if len(trips) > 1:
        keys = ("trip", "vehicle", "start", "duration_s", "rate_hz", "unit", "peak_g")
        rows = (["" if trip[k] is None else trip[k] for k in keys] for trip in trips[:SHOWN_TRIPS])
        console.print_table(["Trip", "Vehicle", "Start", "Seconds", "Hz", "Unit", "Peak g"], rows)
    if len(trips) > SHOWN_TRIPS:
        console.print_line(f"and {len(trips) - SHOWN_TRIPS:,} more, which --json lists")


def _one_trip(trip: dict[str, Any]) -> dict[str, str]:
    source = {"gravity": "by the size of gravity", "stated": "as stated", "default": "assumed"}
    rest = ", ".join(f"{value:.2f}" for value in trip["rest_g"])
    lines = {
        "Trip": trip["trip"] + (f", of vehicle {trip['vehicle']}" if trip["vehicle"] else ""),
        "Clock": f"{trip['clock']}, from {trip['start']}",
        "Unit": f"{trip['unit']}, {source[trip['unit_from']]}",
        "At rest": f"({rest}) g, {'with' if trip['gravity'] else 'without'} gravity; removed",
    }
    for name, known_from in (("forward", trip["forward_from"]), ("left", trip["side_from"])):
        direction = ", ".join(f"{value:.2f}" for value in trip[name])
        lines[name.title()] = f"({direction}), from the {known_from}" if known_from else "unknown"
    return lines | ({"Speed": f"in {trip['speed_unit']}"} if trip["speed_unit"] else {})
