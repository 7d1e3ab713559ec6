"""Object storage: listing and reading Amazon S3, Google Cloud Storage and Azure Blob Storage.

Credentials are resolved by the process that sends a request. They are never an argument, so they
cannot reach a pickled task, a stored setting or a flow parameter.
"""

import errno
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from threading import Lock
from typing import IO, TYPE_CHECKING, Any

from signals.errors import StorageError
from signals.io.locations import FileInfo, ObjectPath

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ObjectStore

LISTING_PAGE_SIZE = 1000
MAX_RETRIES = 8
"""With exponential backoff from 0.1 s, they outlast an outage of a few seconds."""
RETRY_TIMEOUT = timedelta(seconds=60)
READ_TIMEOUT = timedelta(seconds=30)
DOWNLOAD_TIMEOUT = timedelta(hours=1)
RANGE_BUFFER_BYTES = 64 << 10

_ENVIRONMENT_PREFIXES = ("AWS_", "GOOGLE_", "AZURE_")
_SECRET_VARIABLE = re.compile("KEY|SECRET|TOKEN|SAS|CONNECTION")
_CREDENTIAL_SOURCES = {
    "s3": "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
    "gs": "GOOGLE_APPLICATION_CREDENTIALS, or `gcloud auth application-default login`",
    "az": "AZURE_STORAGE_ACCOUNT_NAME, with AZURE_STORAGE_ACCOUNT_KEY or AZURE_USE_AZURE_CLI=true",
}
_CLIENT_LOCK = Lock()


def list_objects(prefix: ObjectPath) -> Iterator[FileInfo]:
    """List every object under `prefix` recursively, one page at a time."""
    with _translate_errors(prefix):
        for page in _get_client(prefix).list(prefix.key or None, chunk_size=LISTING_PAGE_SIZE):
            for metadata in page:
                yield _to_file_info(prefix, metadata)


def get_object_info(path: ObjectPath) -> FileInfo:
    """Return an object's metadata. Raises `FileNotFoundError` if there is no such object."""
    with _translate_errors(path, is_object=True):
        return _to_file_info(path, _get_client(path).head(path.key))


def download_object(path: ObjectPath) -> bytes:
    """Fetch a whole object in one request."""
    with _translate_errors(path, is_object=True):
        return _get_client(path).get(path.key).bytes().to_bytes()


def open_object(path: ObjectPath, size: int) -> IO[bytes]:
    """Open an object of `size` bytes for random access, with a range request for each read."""
    return io.BufferedReader(_RangeReader(path, size), RANGE_BUFFER_BYTES)


class _RangeReader(io.RawIOBase):
    def __init__(self, path: ObjectPath, size: int) -> None:
        self.path, self.size, self.position = path, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self.position, self.size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, f"Negative seek position {position}")
        self.position = position
        return position

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self.size - self.position)
        if length <= 0:
            return 0
        with _translate_errors(self.path, is_object=True):
            client = _get_client(self.path)
            data = memoryview(client.get_range(self.path.key, start=self.position, length=length))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


def _to_file_info(bucket: ObjectPath, metadata: ObjectMeta) -> FileInfo:
    modified_ns = int(metadata["last_modified"].timestamp() * 1e9)
    etag = (metadata["e_tag"] or str(modified_ns)).strip('"')
    path = ObjectPath(f"{bucket.bucket_url}/{metadata['path']}")
    return FileInfo(path, metadata["size"], modified_ns, etag)


def _get_provider_environment() -> dict[str, str]:
    return {name: os.environ[name] for name in os.environ if name.startswith(_ENVIRONMENT_PREFIXES)}


def _get_client(path: ObjectPath) -> ObjectStore:
    with _CLIENT_LOCK:
        return _create_client(path.bucket_url, tuple(_get_provider_environment().items()))


@lru_cache(maxsize=16)
def _create_client(bucket_url: str, environment: tuple[tuple[str, str], ...]) -> ObjectStore:
    """Create a client. It is cached by `environment`, so that renewed credentials take effect."""
    from obstore.store import from_url

    options = _resolve_aws_options() if bucket_url.startswith("s3:") else {}
    return from_url(
        bucket_url,
        # Plain HTTP is used only if the user configured an http:// endpoint.
        client_options={
            "allow_http": True,
            "read_timeout": READ_TIMEOUT,
            "timeout": DOWNLOAD_TIMEOUT,
        },
        retry_config={"max_retries": MAX_RETRIES, "retry_timeout": RETRY_TIMEOUT},
        **options,
    )


def _resolve_aws_options() -> dict[str, Any]:
    """Resolve what obstore does not read: profiles, single sign-on and `credential_process`."""
    if "AWS_SKIP_SIGNATURE" in os.environ or {"AWS_ACCESS_KEY_ID", "AWS_REGION"} <= {*os.environ}:
        return {}
    import botocore.session

    session = botocore.session.Session()
    credentials = session.get_credentials()
    if credentials is None:
        raise ValueError("No credentials were found")

    def provide_credentials() -> dict[str, Any]:
        current = credentials.get_frozen_credentials()  # botocore refreshes temporary ones
        return {
            "access_key_id": current.access_key,
            "secret_access_key": current.secret_key,
            "token": current.token,
            "expires_at": datetime.now(UTC) + timedelta(minutes=10),
        }

    profile = session.get_scoped_config()
    options = {
        "region": os.environ.get("AWS_REGION") or session.get_config_variable("region"),
        "endpoint": os.environ.get("AWS_ENDPOINT_URL") or profile.get("endpoint_url"),
    }
    return {k: v for k, v in options.items() if v} | {"credential_provider": provide_credentials}


@contextmanager
def _translate_errors(path: ObjectPath, is_object: bool = False) -> Iterator[None]:
    """Raise `OSError` for a fault of one object, and `StorageError` for one of the store."""
    try:
        yield
    except Exception as error:
        message = str(error)
        match = re.search(r"status code: (\d{3})", message)
        status = int(match[1]) if match else None
        if is_object and status == 404:
            raise FileNotFoundError(errno.ENOENT, "No such object", str(path)) from None
        if is_object and status == 403 and _is_listable(path):
            raise PermissionError(errno.EACCES, "Access to the object is denied") from None
        _create_client.cache_clear()  # A long-lived worker then finds renewed credential files.
        # The original message can hold a signed URL or a key id, so it is not chained.
        raise StorageError(_describe_failure(path, status, message)) from None


def _is_listable(path: ObjectPath) -> bool:
    """Whether the credentials are valid, so that a denial is specific to the object at `path`."""
    try:
        next(_get_client(path).list(path.parent.key or None, chunk_size=1), None)
    except Exception:
        return False
    return True


def _describe_failure(path: ObjectPath, status: int | None, message: str) -> str:
    sources = _CREDENTIAL_SOURCES[path.bucket_url[:2]]
    code = re.search(r"<Code>(\w+)</Code>", message)
    detail = " ".join(filter(None, [f"HTTP {status}" if status else "", code and code[1]]))
    if status == 404:
        return f"The bucket {path.bucket_url} does not exist ({detail})."
    if status in (400, 401, 403):
        cause = f"the credentials are expired, invalid or lack permission ({detail})"
        remedy = f"Check {sources}"
    elif "Received redirect" in message:
        cause, remedy = "the bucket is in another region", "Set AWS_REGION"
    elif status or re.search("HTTP error|error sending request|timed out", message):
        cause = f"the server is unavailable ({detail or 'no response'})"
        remedy = "Check the network and the endpoint"
    elif "invalid path" in message:
        cause = _redact_secrets(message)
        remedy = "Rename the key, which must have no empty, '.' or '..' segment"
    else:
        cause, remedy = _redact_secrets(message), f"Check {sources}"
    return f"{path} cannot be read: {cause}. {remedy}, then run again."


def _redact_secrets(message: str) -> str:
    """Return the first line of `message` without query strings and secret variables' values."""
    for name, value in _get_provider_environment().items():
        if value and _SECRET_VARIABLE.search(name):
            message = message.replace(value, "***")
    return re.sub(r"\?\S+", "", message.partition("\n")[0])[:200].rstrip(".")
