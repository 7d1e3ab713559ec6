"""The Prefect server that flow runs report to: the user's, or one that virem starts."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import httpx
from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    PREFECT_CLIENT_MAX_RETRIES,
    get_current_settings,
    temporary_settings,
)

from flows.runtime import console
from flows.runtime.credentials import load_or_create_secret
from flows.runtime.piped_process import PipedProcess
from signals.errors import InputError

START_TIMEOUT_S = 300
DRAIN_TIMEOUT_S = 10
CREDENTIAL_FILE = "virem-credential"


def get_api_url() -> str | None:
    """Return PREFECT_API_URL, from the environment or from the user's Prefect profile."""
    return get_current_settings().api.url


def disable_retries() -> AbstractContextManager:
    """Return a context in which new Prefect clients do not retry failed requests."""
    return temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0})


def diagnose_server() -> str | None:
    """Return why the configured server cannot be used, or None if it can."""
    try:
        with disable_retries(), get_client(sync_client=True) as client:
            client.read_flows(limit=1)  # The health check would not test the credential.
    except Exception as error:
        return None if is_transient(error) else describe_error(error)
    return None


def is_transient(error: BaseException) -> bool:
    """Return whether the server asks for a retry, as it does while its database is locked."""
    statuses = httpx.codes.SERVICE_UNAVAILABLE, httpx.codes.TOO_MANY_REQUESTS
    return isinstance(error, httpx.HTTPStatusError) and error.response.status_code in statuses


def describe_error(error: BaseException) -> str:
    """Return a message for a failed request to the configured server."""
    subject = f"The Prefect server at {get_api_url()}"
    if isinstance(error, httpx.TransportError):
        return f"{subject} does not respond."
    if not isinstance(error, httpx.HTTPStatusError):
        return f"{subject} cannot be used: {error!r}."
    if error.response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
        return (
            f"{subject} requires authentication. Set PREFECT_API_AUTH_STRING to its user:password, "
            f"which for `virem serve` is in {get_current_settings().home / CREDENTIAL_FILE}, or "
            "set PREFECT_API_KEY for Prefect Cloud."
        )
    return f"{subject} responded with HTTP status {error.response.status_code}."


class ServerProcess:
    """Prefect server in a child process. It binds its port at once, and responds seconds later.

    Attributes:
        url: The URL of its API.
        credential: The `user:password` that every API request needs.
        credential_path: The file with the generated credential, or None if the user set one.
    """

    def __init__(self, port: int, temporary: bool) -> None:
        settings = get_current_settings()
        self._mode = "temporary" if temporary else "full"
        self._home = settings.home.absolute()
        self.credential_path: Path | None = None
        if auth_string := settings.server.api.auth_string:
            self.credential = auth_string.get_secret_value()
        else:
            self.credential_path = self._home / CREDENTIAL_FILE
            self.credential = load_or_create_secret(self.credential_path, prefix="virem:")
        # The database holds Secret blocks and their key. SQLite's journals inherit its mode.
        with suppress(OSError):
            (self._home / "prefect.db").touch(0o600)
            (self._home / "prefect.db").chmod(0o600)
        self.url = self._start(port)

    def wait_until_ready(self) -> None:
        """Block until the server responds. Raise `InputError` if it fails to start."""
        try:
            httpx.get(f"{self.url}/health", timeout=START_TIMEOUT_S)
        except httpx.TransportError:
            self._process.kill()
            raise self._build_start_error() from None

    def get_sign_in_url(self) -> str:
        """Return the address that opens the web interface signed in. It contains the credential."""
        return f"{self.url.removesuffix('/api')}/sign-in#{quote(self.credential, safe=':')}"

    def restart_if_down(self, outage_start: float | None) -> bool:
        """Restart the server on the same port if it has exited or hangs, and return whether so.

        Args:
            outage_start: The `time.monotonic()` at which it stopped responding, or None.
        """
        now = time.monotonic()
        is_hung = now - max(outage_start or now, self._start_time) > START_TIMEOUT_S
        if not is_hung and self._process.poll() is None:
            return False
        self._process.kill()
        self.close()
        self._start(httpx.URL(self.url).port or 80)
        return True

    def close(self) -> None:
        """Close the server's standard input, which stops it, and wait for it to exit."""
        with self._process:
            pass

    def _start(self, port: int) -> str:
        # -P keeps the working directory, which may hold another `flows`, off the import path.
        self._process = PipedProcess(
            [sys.executable, "-P", "-m", "flows.runtime.server_process", str(port), self._mode],
            env=os.environ
            | {"PREFECT_HOME": str(self._home), "PREFECT_SERVER_API_AUTH_STRING": self.credential},
            # It must survive Ctrl-C to record how the run ended: on POSIX, and on Windows.
            start_new_session=os.name == "posix",
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._start_time = time.monotonic()
        assert self._process.stdout is not None
        if url := self._process.stdout.readline().decode().strip():
            return url
        raise self._build_start_error()

    def _build_start_error(self) -> InputError:
        self.close()
        cause = self._process.get_last_error()
        return InputError(f"Cannot start a Prefect server with its files in {self._home}. {cause}")


@contextmanager
def ensure_server() -> Iterator[Callable[[], None]]:
    """Use the configured server during the block if it works, and otherwise a temporary one.

    Yields a function that blocks until the server is ready, so the caller can work meanwhile.
    """
    if get_api_url():
        if not (cause := diagnose_server()):
            yield lambda: None
            return
        console.warn(f"{cause} This run uses a temporary server instead.")
    with start_server(port=0, temporary=True) as server:
        yield server.wait_until_ready


@contextmanager
def start_server(port: int, temporary: bool = False) -> Iterator[ServerProcess]:
    """Start a Prefect server, and point Prefect's clients at it during the block.

    Args:
        port: The port on 127.0.0.1. With 0, any free port.
        temporary: Whether to omit the web interface and the scheduler. False by default.
    """
    no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    os.environ["no_proxy"] = no_proxy if no_proxy == "*" else f"127.0.0.1,{no_proxy}"
    with (
        closing(ServerProcess(port, temporary)) as server,
        temporary_settings(
            {PREFECT_API_URL: server.url, PREFECT_API_AUTH_STRING: server.credential}
        ),
    ):
        try:
            yield server
        finally:
            APILogWorker.drain_all(timeout=DRAIN_TIMEOUT_S)
            EventsWorker.drain_all(timeout=DRAIN_TIMEOUT_S)
