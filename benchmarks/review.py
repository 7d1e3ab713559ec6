"""Latency of the review app in Chromium, on a simulated fleet. It also takes the manual's picture.

python benchmarks/review.py [--events 10000] [--picture docs/review.png]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import Page, sync_playwright

import flows
from signals.simulator import DEMO, MARKER_FILE, Fleet, simulate_trips

FLEET = replace(DEMO, vehicles=12, crashes=(14, 10, 6, 3), normal_trips=90, trip_minutes=10)
CONFIG = """[review]
map_url = "https://www.openstreetmap.org/?mlat={latitude}&mlon={longitude}"
video_url = "https://video.example/{vehicle}?at={date}"
"""


def write_logs(directory: Path, fleet: Fleet = FLEET) -> None:
    """Write simulated trips with calendar times, and positions integrated from their turns."""
    directory.mkdir()
    (directory / MARKER_FILE).touch()
    for trip_index, simulated in enumerate(simulate_trips(fleet)):
        trip, speed = simulated.trip, np.asarray(simulated.trip.speed)
        heading = trip_index + np.cumsum(trip.accel[:, 1].clip(-0.6, 0.6) * 0.98 / speed.clip(5))
        start = datetime(2027, 1, 4, 6) + timedelta(hours=3.7 * trip_index)
        table = pl.DataFrame(trip.accel + np.array([0, 0, 1]), ["accel_x", "accel_y", "accel_z"])
        table.with_columns(
            time=pl.lit(start) + pl.Series(np.rint(trip.time * 1e3), dtype=pl.Duration("ms")),
            speed=speed,
            latitude=48.1 + np.cumsum(speed * np.sin(heading)) / 1.11e6,
            longitude=11.5 + np.cumsum(speed * np.cos(heading)) / 0.74e6,
            vehicle=pl.lit(trip.vehicle),
        ).write_csv(directory / f"{trip.name}.csv", float_precision=6)


@contextmanager
def run_app(scan_directory: Path, config_path: Path) -> Iterator[str]:
    command = [sys.executable, "-c", "from flows.cli import main; main()", "review"]
    options = ["--out", str(scan_directory), "--port", "0", "--config", str(config_path)]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[2]
        finally:
            server.terminate()


def time_key_press(page: Page, key: str) -> float:
    """Return the milliseconds from pressing `key` until the next event is drawn."""
    page.wait_for_selector("#verdicts [aria-disabled=false]")
    return page.evaluate(
        """(key) => new Promise((resolve) => {
            const start = performance.now();
            const onDrawn = () => requestAnimationFrame(() => resolve(performance.now() - start));
            new MutationObserver(onDrawn).observe(
                document.getElementById("event"), {attributeFilter: ["data-id"]});
            document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
        })""",
        key,
    )


def measure_latency(page: Page, login_url: str, screenshot_path: Path | None) -> None:
    start = time.perf_counter()
    page.goto(login_url)
    page.wait_for_selector("#chart svg")
    print(f"Opening, to the first chart: {time.perf_counter() - start:.2f} s")
    if screenshot_path:
        page.fill("#reviewer", "analyst")
        page.keyboard.press("Escape")
        for key in "12":
            time_key_press(page, key)
        page.wait_for_selector("#verdicts [aria-disabled=false]")
        page.screenshot(path=screenshot_path, animations="disabled")
    timings_ms = {
        "Showing an event": [time_key_press(page, "j") for _ in range(10)],
        "A verdict and the next event": [time_key_press(page, "n") for _ in range(15)],
        "Saving a verdict": page.evaluate(
            "performance.getEntriesByType('resource')"
            ".filter((entry) => entry.name.endsWith('verdicts')).map((entry) => entry.duration)"
        ),
    }
    for name, values in timings_ms.items():
        print(f"{name}: median {np.median(values):.0f} ms, maximum {max(values):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, help="List this many, and not only the likely ones.")
    parser.add_argument("--picture", type=Path, help="Save a screenshot here.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        log_directory, scan_directory = Path(directory, "logs"), Path(directory, "scan")
        config_path = Path(directory, "fleet.toml")
        trip_count = max(FLEET.normal_trips, (arguments.events or 0) // 40)
        write_logs(log_directory, replace(FLEET, normal_trips=trip_count))
        config_path.write_text(CONFIG, encoding="utf-8")
        print(f"Events: {len(flows.scan(log_directory, scan_directory, top=arguments.events)):,}")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with run_app(scan_directory, config_path) as login_url:
            page = browser.new_page(viewport={"width": 1440, "height": 860})
            page.set_default_timeout(120_000)
            measure_latency(page, login_url, arguments.picture)


if __name__ == "__main__":
    main()
