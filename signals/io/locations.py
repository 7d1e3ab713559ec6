"""File locations: local paths, and object-storage URLs with the same interface."""

import os
import posixpath
import re
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from signals.errors import InputError

SCHEMES = ("s3", "gs", "az")

# `Path` collapses the two slashes after a scheme, so one is accepted too.
_URL = re.compile(r"([a-z][a-z\d]+):[/\\]+(.*)", re.IGNORECASE | re.DOTALL)
_EMBEDDED_CREDENTIALS = re.compile(r"^[^/]*[:@]|^[^/]*:.*@|[?&][\w-]*(?i:sig|token|key)\w*=")


class ObjectPath(Path):
    """The URL of an object or a prefix, such as s3://bucket/logs, as a path.

    Only lexical operations apply. `signals.io.archives` opens one.
    """

    __slots__ = ()
    parser: ClassVar[Any] = posixpath

    def __str__(self) -> str:
        return re.sub(":/+", "://", super().__str__(), count=1)

    def absolute(self) -> Self:
        return self

    def resolve(self, strict: bool = False) -> Self:
        return self

    @property
    def bucket_url(self) -> str:
        return "//".join(self.parts[:2])

    @property
    def key(self) -> str:
        return "/".join(self.parts[2:])


class FileInfo(NamedTuple):
    """The metadata of a local file, an object or an archive member."""

    path: Path
    size: int = 0
    modified_ns: int = 0
    """For an archive member, that of its archive."""
    etag: str = ""
    """Changes whenever the content does: an object's ETag, a member's CRC, or a file's times."""

    @classmethod
    def from_stat(cls, path: Path, stat: os.stat_result) -> Self:
        # The change time also reveals a rewrite that restored the modification time.
        return cls(path, stat.st_size, stat.st_mtime_ns, f"{stat.st_mtime_ns}-{stat.st_ctime_ns}")


def parse_location(location: str | os.PathLike[str]) -> Path:
    """Convert a URL to an `ObjectPath`, and any other location to a `Path`.

    Args:
        location: A local path, or an s3://, gs:// or az:// URL. `Path(url)` is accepted too.

    Raises:
        InputError: The URL has another scheme, no bucket, or embedded credentials. The message
            never repeats the URL.
    """
    if not (match := _URL.fullmatch(os.fspath(location))):
        return Path(location)
    scheme, remainder = match[1].lower(), match[2]
    if scheme not in SCHEMES:
        if os.path.lexists(location):
            return Path(location)
        raise InputError(f"The URL scheme must be s3://, gs:// or az://, got {scheme}://.")
    if _EMBEDDED_CREDENTIALS.search(remainder):
        raise InputError(
            f"A {scheme}:// URL must have the form {scheme}://BUCKET/PREFIX, with no credentials, "
            "port or query. Set those in the provider's environment variables."
        )
    if not remainder:
        raise InputError(f"The URL {scheme}:// has no bucket name.")
    return ObjectPath(f"{scheme}://{remainder}")
