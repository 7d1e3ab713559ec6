"""Main function of a Prefect server process, which listens on loopback and exits with its parent.

It prints its API URL, and stops when its standard input closes. The operating system closes that
however the parent exits, `kill -9` included. Prefect's own SubprocessASGIServer outlives a killed
parent, accepts any Host and Origin, and has neither scheduler nor web interface.
"""

import os
import socket
import sys
import threading
import time

import uvicorn
from starlette.responses import HTMLResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from flows.runtime.access import HOST, require_same_origin

SHUTDOWN_TIMEOUT_S = 10

# The credential is in the URL's fragment, which browsers never send. Prefect's web interface reads
# it from localStorage, which unlike a cookie is not shared with the other ports of the host.
_SIGN_IN_PAGE = """<!doctype html><title>Signing in</title><script>
localStorage.setItem("prefect-password", btoa(decodeURIComponent(location.hash.slice(1))));
location.replace("/deployments");
</script>"""

_DEFAULT_ENVIRONMENT = {
    "PREFECT_SERVER_UI_API_URL": "/api",
    # "orphans" deletes the artifacts of deleted runs.
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,orphans",
    # A scan waits until its events are stored. Prefect's default interval is 5 s.
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.5",
}


def main(port: int, temporary: bool) -> None:
    try:
        listener = socket.create_server((HOST, port))
    except OSError:
        sys.exit(f"Port {port} is in use. Set schedule.port, or PREFECT_API_URL if Prefect has it.")
    print(f"http://{HOST}:{listener.getsockname()[1]}/api", flush=True)
    for name, value in _DEFAULT_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    if temporary:  # Only the web interface needs the catalogue of block types.
        os.environ["PREFECT_SERVER_REGISTER_BLOCKS_ON_START"] = "false"
        # Otherwise the database would record the skipped registration as done.
        os.environ["PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION"] = "false"

    def build_app() -> ASGIApp:
        from prefect.server.api.server import create_app

        app = create_app(ephemeral=temporary, final=True)
        app.routes.insert(0, Route("/sign-in", HTMLResponse(_SIGN_IN_PAGE)))
        return require_same_origin(app)

    server = uvicorn.Server(
        uvicorn.Config(
            build_app,
            factory=True,
            log_level="error",
            timeout_graceful_shutdown=2,
            headers=[("X-Frame-Options", "DENY")],
        )
    )

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.should_exit = True
        if server.config.loaded:  # Until then the database is not open.
            time.sleep(SHUTDOWN_TIMEOUT_S)
        os._exit(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([listener])
    os._exit(0)  # The database is closed, and finalizing Prefect's modules would take seconds.


if __name__ == "__main__":
    main(int(sys.argv[1]), temporary=sys.argv[2] == "temporary")
