"""A SeaweedFS S3 server on loopback, behind a proxy that records requests and injects faults."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from obstore.exceptions import BaseError
from obstore.store import S3Store

BUCKET = "fleet"
ACCESS_KEY = "dummy-access-key"
SECRET_KEY = "dummy-secret-key"
STARTUP_TIMEOUT_S = 90

_PORT_OPTIONS = [
    f"-{service}.port{protocol}"
    for service in ("master", "volume", "filer", "s3")
    for protocol in ("", ".grpc")
]


def find_weed():
    """Return SeaweedFS's executable: on PATH, or where .ci/run installs it. None if absent."""
    installed = Path(__file__).parents[1] / "build/seaweedfs/bin"
    return shutil.which("weed") or shutil.which("weed", path=installed)


def build_environment(endpoint):
    """Return variables that confine every AWS client to `endpoint` and to dummy credentials."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def create_client(endpoint):
    return S3Store(
        BUCKET,
        endpoint=endpoint,
        access_key_id=ACCESS_KEY,
        secret_access_key=SECRET_KEY,
        region="us-east-1",
        client_options={"allow_http": True},
        retry_config={"max_retries": 0},
    )


@contextmanager
def run_s3_server(directory):
    """Start SeaweedFS with its data in `directory`, and yield its endpoint once `BUCKET` exists."""
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in _PORT_OPTIONS
        ]
        ports = {name: s.getsockname()[1] for name, s in zip(_PORT_OPTIONS, sockets, strict=True)}
    command = [find_weed(), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
    command += ["-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=16"]
    command += [
        "-volume.minFreeSpace=0",
        "-filer.localSocket=filer.sock",
        "-s3.localSocket=s3.sock",
    ]
    command += [f"{option}={port}" for option, port in ports.items()]
    endpoint = f"http://127.0.0.1:{ports['-s3.port']}"
    with (
        (directory / "weed.log").open("w") as log,
        subprocess.Popen(command, cwd=directory, stdout=log, stderr=log) as server,
    ):
        try:
            _wait_until_writable(create_client(endpoint), server, directory / "weed.log")
            yield endpoint
        finally:
            server.kill()
            for port in ports.values():
                for unix_socket in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                    unix_socket.unlink()


def _wait_until_writable(client, server, log_path):
    deadline = time.monotonic() + STARTUP_TIMEOUT_S
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(BaseError, OSError):
            return client.put("ready", b"1")  # This creates the bucket too.
        time.sleep(0.2)
    raise RuntimeError(f"SeaweedFS did not start:\n{log_path.read_text()[-2000:]}")


class RecordingProxy(ThreadingHTTPServer):
    """Forwards to an S3 endpoint.

    Attributes:
        requests: The method and path of each request so far.
        get_fault: Given a request's path, returns None or the status and error code to answer with.
    """

    request_queue_size = 64

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), _ProxyHandler)
        self.upstream = endpoint.removeprefix("http://")
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.get_fault = lambda path: None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Bucket(NamedTuple):
    """A test's own prefix in `BUCKET`."""

    prefix: str
    client: S3Store
    proxy: RecordingProxy

    @property
    def url(self):
        return f"s3://{BUCKET}/{self.prefix}"

    def put(self, name, content):
        self.client.put(
            f"{self.prefix}/{name}", content.encode() if isinstance(content, str) else content
        )

    def pop_fetched_names(self):
        """Return the names of the objects that were fetched since the last call, sorted."""
        paths = [
            path for method, path in self.proxy.requests if method == "GET" and "?" not in path
        ]
        self.proxy.requests.clear()
        return sorted(unquote(path).removeprefix(f"/{BUCKET}/{self.prefix}/") for path in paths)


class _ProxyHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.command, self.path))
        if fault := self.server.get_fault(self.path):
            status, code = fault
            # Amazon's errors repeat the key id and the token like this.
            body = f"<Error><Code>{code}</Code><Key>{ACCESS_KEY}</Key></Error>".encode()
            headers = [("Content-Length", len(body))]
        else:
            with closing(http.client.HTTPConnection(self.server.upstream)) as connection:
                connection.request(self.command, self.path, headers=dict(self.headers))
                response = connection.getresponse()
                status, headers, body = response.status, response.getheaders(), response.read()
        self.send_response_only(status)
        for name, value in headers:
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_GET
