"""Every client here has dummy credentials and a loopback endpoint."""

import base64
import io
import pickle
import socket
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from signals.errors import InputError, StorageError
from signals.logs.discovery.source import LogContent, load_contents
from signals.logs.files import discover_logs, find_logs
from signals.logs.reading import NotALogError, read_log
from signals.logs.settings import LogSettings
from tests.s3_server import ACCESS_KEY, SECRET_KEY
from tests.signals.logs.discovery.exports import create_phyphox_export, create_zip
from tests.signals.logs.drives import assert_matches_motion, create_log, read_trip, read_trips

SETTINGS = LogSettings()
TEXT = create_log().write_csv()


@pytest.fixture(autouse=True)
def disable_retries(monkeypatch):
    monkeypatch.setattr("signals.io.object_storage.MAX_RETRIES", 0)


def test_bucket_gives_the_same_trips_as_a_directory(bucket, tmp_path):
    create_log().write_parquet(parquet := io.BytesIO())
    files = {
        "vehicle=van%2017/date=2027-01-05/part-0.parquet": parquet.getvalue(),
        "vehicle=van%2017/_SUCCESS": b"",
        "a é+[1]#.json": create_log().write_json().encode(),
        "export.zip": create_zip({"LOG1": TEXT, "inner.zip": create_zip({"b.csv": TEXT})}),
        "camera.mp4": b"\0\0\0\x18ftypmp42",
        "out/.virem-output": b"",
        "out/c.csv": b"",
        **{f"ride/{name}": text.encode() for name, text in create_phyphox_export().items()},
    }
    for name, content in files.items():
        bucket.put(name, content)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    others = discover_logs([bucket.url], SETTINGS).others
    assert set(bucket.pop_fetched_names()) == {"export.zip"}
    assert others == discover_logs([tmp_path], SETTINGS).others

    remote_trips, local_trips = read_trips(bucket.url), read_trips(tmp_path)
    assert len(remote_trips) == 5
    for remote, local in zip(remote_trips, local_trips, strict=True):
        assert (remote.name, remote.vehicle) == (local.name, local.vehicle)
        np.testing.assert_array_equal(remote.accel, local.accel)
        np.testing.assert_array_equal(remote.speed, local.speed)
    assert read_trip(f"{bucket.url}/ride/Accelerometer.csv").speed is not None
    assert_matches_motion(read_trip(f"{bucket.url}/export.zip/inner.zip/b.csv"))


def test_listing_is_paged(bucket):
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda index: bucket.put(f"{index}.csv", b""), range(1010)))
    assert len(find_logs([bucket.url], SETTINGS)) == 1010
    assert [method for method, _ in bucket.proxy.requests] == ["GET", "GET"]


def test_each_object_is_fetched_once_and_only_its_content_changes_its_signature(bucket):
    names = [f"{index:02}.csv" for index in range(20)]
    for name in names:
        bucket.put(name, TEXT)
    bucket.put("notes.txt", "No readings here.")
    logs = find_logs([bucket.url], SETTINGS)
    *contents, notes = load_contents(logs)
    for content in contents:
        assert_matches_motion(*read_log(content, SETTINGS))
    with pytest.raises(NotALogError):
        list(read_log(notes, SETTINGS))
    signatures = [content.version.signature for content in [*contents, notes]]
    assert [content.log for content in contents] == logs[:-1]
    assert bucket.pop_fetched_names() == [*names, "notes.txt"]

    bucket.put("00.csv", TEXT)
    bucket.put("01.csv", TEXT.replace("0.00392", "0.00393"))
    pairs = zip(find_logs([bucket.url], SETTINGS), signatures, strict=True)
    assert [log.name for log, signature in pairs if not log.has_signature(signature)] == ["01"]
    assert bucket.pop_fetched_names() == []
    assert b"dummy" not in pickle.dumps(logs)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((400, "ExpiredToken"), "credentials are expired.*ExpiredToken.*AWS_PROFILE"),
        ((403, "InvalidAccessKeyId"), "credentials are expired.*InvalidAccessKeyId"),
        ((503, "SlowDown"), "server is unavailable.*503"),
    ],
)
def test_fault_of_the_store_is_an_error_without_credentials(bucket, fault, message):
    bucket.put("a.csv", TEXT)
    logs = find_logs([bucket.url], SETTINGS)
    bucket.proxy.get_fault = lambda path: fault
    for operation in lambda: find_logs([bucket.url], SETTINGS), lambda: list(load_contents(logs)):
        with pytest.raises(StorageError, match=message) as error:
            operation()
        assert "dummy" not in "".join(traceback.format_exception(error.value))
    bucket.proxy.get_fault = lambda path: None
    assert_matches_motion(*read_log(logs[0], SETTINGS))


def test_wrong_secret_and_refused_connection_are_named(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(StorageError, match="SignatureDoesNotMatch"):
        find_logs([bucket.url], SETTINGS)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(StorageError, match="server is unavailable"):
            find_logs([bucket.url], SETTINGS)


def test_transient_fault_is_retried(bucket, monkeypatch):
    monkeypatch.setattr("signals.io.object_storage.MAX_RETRIES", 2)
    bucket.put("a.csv", TEXT)
    faults = [None, (503, "SlowDown"), None, (500, "InternalError")]
    bucket.proxy.get_fault = lambda path: faults.pop()
    assert_matches_motion(read_trip(bucket.url))


def test_fault_of_one_object_affects_only_that_log_and_is_not_cached(bucket):
    for name in "abc":
        bucket.put(f"{name}.csv", TEXT)
    logs = find_logs([bucket.url], SETTINGS)
    bucket.client.delete(f"{bucket.prefix}/a.csv")
    bucket.proxy.get_fault = lambda path: (403, "AccessDenied") if path.endswith("b.csv") else None
    deleted, denied, readable = map(LogContent, logs)
    assert "No such object" in deleted.problem
    assert "denied" in denied.problem
    assert not logs[1].has_signature(denied.version.signature)
    assert_matches_motion(*read_log(readable, SETTINGS))


def test_missing_prefix_and_bucket_are_named(bucket):
    with pytest.raises(InputError, match=f"{bucket.url} does not exist"):
        find_logs([bucket.url], SETTINGS)
    with pytest.raises(StorageError, match="bucket s3://absent does not exist"):
        find_logs(["s3://absent/logs"], SETTINGS)


def test_credentials_come_from_a_profile_and_are_renewed(bucket, tmp_path, monkeypatch):
    bucket.put("a.csv", TEXT)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    with pytest.raises(StorageError, match="No credentials"):
        read_trip(bucket.url)
    monkeypatch.setenv("AWS_PROFILE", "fleet")
    profile = f"[fleet]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = "
    (tmp_path / "credentials").write_text(profile + "expired")
    with pytest.raises(StorageError, match="credentials are expired"):
        read_trip(bucket.url)
    (tmp_path / "credentials").write_text(profile + SECRET_KEY)
    assert_matches_motion(read_trip(bucket.url))


HTTP_DATE = "Tue, 05 Jan 2027 12:00:00 GMT"
LISTINGS = {
    "gs": f"<ListBucketResult><Contents><Key>logs/a.csv</Key><Size>{len(TEXT)}</Size><ETag>1</ETag>"
    "<LastModified>2027-01-05T12:00:00Z</LastModified></Contents></ListBucketResult>",
    "az": "<EnumerationResults><Blobs><Blob><Name>logs/a.csv</Name><Properties>"
    f"<Last-Modified>{HTTP_DATE}</Last-Modified><Etag>1</Etag><Content-Type>text/csv</Content-Type>"
    f"<Content-Length>{len(TEXT)}</Content-Length></Properties></Blob></Blobs></EnumerationResults>",
}


@pytest.mark.parametrize(("scheme", "authorization"), [("gs", "Bearer"), ("az", "SharedKey")])
def test_other_providers_are_read_with_their_own_variables(scheme, authorization, monkeypatch):
    authorizations = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            authorizations.append(self.headers["Authorization"].split()[0])
            body = (LISTINGS[scheme] if "?" in self.path else TEXT).encode()
            self.send_response_only(200)
            self.send_header("Content-Length", len(body))
            self.send_header("Last-Modified", HTTP_DATE)
            self.send_header("ETag", "1")
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        environment = {
            "GOOGLE_BASE_URL": endpoint,
            "GOOGLE_BEARER_TOKEN": "dummy-token",
            "AZURE_STORAGE_ENDPOINT": endpoint,
            "AZURE_STORAGE_ACCOUNT_NAME": "dummy",
            "AZURE_STORAGE_ACCOUNT_KEY": base64.b64encode(b"dummy-key").decode(),
            # Should a variable above be ignored, the request still stays on loopback.
            "HTTP_PROXY": endpoint,
            "HTTPS_PROXY": endpoint,
            "NO_PROXY": "127.0.0.1",
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        try:
            assert_matches_motion(read_trip(f"{scheme}://fleet/logs"))
        finally:
            server.shutdown()
    assert authorizations == [authorization] * 2
