"""Background publishing: detections.csv and the report follow what is recorded in the app.

A subprocess does the work. Rendering the report and waiting for a scan therefore delay no verdict,
and the last verdicts are published even if the server is killed.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from flows.fleet.results.loading import has_unpublished_reviews
from flows.storage.directory import is_scanned, open_review_database, open_scan_directory
from signals.errors import InputError

DEBOUNCE_S = 1.0
"""Verdicts that arrive within this interval are published together."""
RETRY_INTERVAL_S = 10.0
CLOSE_TIMEOUT_S = 30.0


class BackgroundPublisher:
    def __init__(self, scan_directory: Path) -> None:
        self.scan_directory = scan_directory
        self.error: str | None = None
        """Why the last attempt failed, such as a file being open in Excel."""
        self._requested, self._closing = threading.Event(), False
        self._thread = threading.Thread(target=self._run_loop, daemon=True)
        self._thread.start()

    def request_publish(self) -> None:
        self._requested.set()

    def close(self) -> None:
        """Wait for the last publish. After `CLOSE_TIMEOUT_S` its subprocess continues alone."""
        self._closing = True
        self.request_publish()
        self._thread.join(CLOSE_TIMEOUT_S)

    def _run_loop(self) -> None:
        while True:
            self._requested.clear()
            is_last_iteration = self._closing
            with suppress(InputError, OSError):  # The page reports database errors.
                is_due = _is_publish_due(self.scan_directory)
                self.error = publish_in_subprocess(self.scan_directory) if is_due else None
            if is_last_iteration:
                return
            self._requested.wait(RETRY_INTERVAL_S)


def publish_in_subprocess(scan_directory: Path) -> str | None:
    """Bring the result files up to date. Return the error message, or None on success."""
    with tempfile.TemporaryFile() as output:
        command = [sys.executable, "-P", "-m", __name__, str(scan_directory)]
        process = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        output.seek(0)
        lines = output.read().decode(errors="replace").splitlines()
    return "".join(lines[-1:]) or "It was interrupted." if process.returncode else None


def _is_publish_due(scan_directory: Path) -> bool:
    if not is_scanned(scan_directory):
        return False
    with open_review_database(scan_directory) as database:
        return has_unpublished_reviews(database)


def _publish_until_current(scan_directory: Path) -> None:
    from flows.fleet.review.stage import republish_results

    while _is_publish_due(scan_directory):
        time.sleep(DEBOUNCE_S)
        with open_scan_directory(scan_directory) as directory:
            if has_unpublished_reviews(directory.database) and republish_results(directory) is None:
                return


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(5)
    try:
        _publish_until_current(Path(sys.argv[1]))
    except (InputError, OSError) as error:
        sys.exit(str(error))
