"""The review app's HTTP server, which listens on the loopback interface only."""

import os
import socket
import sys
import tempfile
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import uvicorn
from filelock import FileLock, Timeout

from flows.config.review import ReviewSettings
from flows.config.scan import COMMAND
from flows.fleet.results.loading import load_summary
from flows.fleet.results.spreadsheet import get_login_name
from flows.fleet.review.app import create_app
from flows.fleet.review.links import PORT_FILE
from flows.fleet.review.publisher import BackgroundPublisher, publish_in_subprocess
from flows.runtime import console
from flows.runtime.access import HOST
from flows.runtime.credentials import load_or_create_secret
from flows.runtime.outputs import reserve_directory
from flows.storage.directory import is_scanned, open_review_database, require_scanned


def review_in_browser(scan_directory: Path, settings: ReviewSettings) -> None:
    """Serve the app and open it in a browser, until interrupted."""
    require_scanned(scan_directory)
    with open_review_database(scan_directory) as database:
        needs_scoring = database.get_last_scan()[0] and load_summary(database) is None
    if needs_scoring:
        with console.show_progress("Scoring earlier events"):
            publish_in_subprocess(scan_directory)
    with (
        run_review_server(scan_directory, settings) as login_url,
        tempfile.TemporaryDirectory() as private_directory,
        suppress(KeyboardInterrupt),
    ):
        console.print_line(f"Review at {login_url} until Ctrl-C.")
        arguments = [login_url, Path(private_directory)]
        threading.Thread(target=_open_browser, args=arguments, daemon=True).start()
        while True:
            time.sleep(3600)


@contextmanager
def run_review_server(scan_directory: Path, settings: ReviewSettings) -> Iterator[str]:
    """Serve the app from a thread during the block. Yield its address, which holds the token."""
    scan_directory = scan_directory.absolute()
    if not is_scanned(scan_directory):
        reserve_directory(scan_directory, COMMAND)
    token = load_or_create_secret(scan_directory / f".review-token-{get_login_name()}")
    with (
        _open_listener(settings.port) as listener,
        _advertise_port(scan_directory, listener) as port,
    ):
        publisher = BackgroundPublisher(scan_directory)
        app = create_app(scan_directory, settings, publisher, token)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://{HOST}:{port}/?token={token}"
        finally:
            server.should_exit = True
            thread.join()
            publisher.close()
            if publisher.error:
                console.warn(
                    f"Every verdict is kept, but the report is out of date: {publisher.error}"
                )


def _open_listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError:
        console.warn(f"Port {port} is in use, so the review app takes another.")
        listener = socket.create_server((HOST, 0))
    # Otherwise each response waits 40 ms for the browser to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _advertise_port(scan_directory: Path, listener: socket.socket) -> Iterator[int]:
    """Keep the port in `PORT_FILE` during the block, unless another server already does."""
    path, port = scan_directory / PORT_FILE, listener.getsockname()[1]
    with ExitStack() as stack:
        with suppress(Timeout, PermissionError):
            stack.enter_context(FileLock(f"{path}.lock", blocking=False))
            path.write_text(str(port), "ascii")
            stack.callback(path.unlink, missing_ok=True)
        yield port


def _open_browser(login_url: str, private_directory: Path) -> None:
    """Open a file that redirects to `login_url`, since other users can read a command line."""
    # With no display, the only browser would be one that takes over the terminal.
    if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ):
        redirect = private_directory / "review.html"
        redirect.write_text(f'<meta http-equiv="refresh" content="0;url={login_url}">', "ascii")
        webbrowser.open(redirect.as_uri())
