"""Log sources: a log's files, a cheap signature of their versions, and their content, read once.

An incremental consumer stores a `LogVersion` for each log:

    stale = [log for log in logs if not log.has_signature(stored[log.location].signature)]
    for content in load_contents(stale):
        if not content.has_version(stored[content.log.location]):
            process(read_log(content, settings))
        stored[content.log.location] = content.version
"""

import hashlib
import io
import json
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

import polars as pl
import xxhash

from signals.errors import InputError
from signals.io.archives import get_file_info, may_be_member, open_file
from signals.io.locations import FileInfo, ObjectPath, parse_location
from signals.io.object_storage import download_object
from signals.io.streams import BLOCK_BYTES, check_size, translate_file_errors
from signals.logs.settings import LogFormat

PREFETCH_COUNT = 16
PREFETCH_BYTES = 128 << 20
"""Objects are downloaded ahead of their use, up to either limit."""

_ADJACENT_SEPARATOR = "\n"


class LogVersion(NamedTuple):
    """The state of every file that a log's trips were read from."""

    signature: str = ""
    """From their metadata. It is ASCII, and empty if the log must be read again next time."""
    digest: str = ""
    """XXH3-128 of the log's file, combined with those of its companion files if it has any."""


@dataclass(frozen=True)
class LogFile:
    """A log on disk, in an archive, in object storage or in memory. Small, and picklable."""

    path: Path
    """May lead into an archive, as in export.zip/monday.csv, or be an `ObjectPath`."""
    name: str
    """The trip's name, unless the file has a trip column. Unique among logs discovered together."""
    vehicle: str | None = None
    content: pl.DataFrame | None = field(default=None, compare=False, repr=False)
    """The readings of an in-memory log."""
    info: FileInfo | None = field(default=None, compare=False, repr=False)
    companions: tuple[FileInfo, ...] = field(default=(), compare=False, repr=False)
    """The files that may hold its GPS fixes, gravity or calendar time."""
    adjacent: tuple[LogFile, ...] = field(default=(), compare=False, repr=False)
    """The logs that may precede or follow it, if its logger rotates files."""
    problem: str | None = field(default=None, compare=False, repr=False)
    """Why it is known to be unreadable, as for a directory that cannot be listed."""

    @property
    def location(self) -> str:
        """The absolute path or the URL. `parse_location` inverts it."""
        return str(self.path)

    @property
    def size(self) -> int:
        return self.info.size if self.info else 0

    @property
    def modified_ns(self) -> int:
        """The latest modification time of the file and its companions, or 0 if it is unknown."""
        own = self.info.modified_ns if self.info else 0
        return (
            max([own, *(file.modified_ns for file in self.companions)]) if self.companions else own
        )

    def with_adjacent(self, adjacent: Iterable[LogFile]) -> LogFile:
        """Return a copy with `adjacent` set. It is several times as fast as `replace`."""
        log = object.__new__(LogFile)
        vars(log).update(vars(self), adjacent=tuple(adjacent))
        return log

    def has_signature(self, signature: str) -> bool:
        """Whether no file that a stored `LogVersion.signature` covers is new or changed. No I/O.

        The deletion of an adjacent log is no change. A retention policy would otherwise make the
        second half of an old impact appear as a new event.
        """
        own, separator, adjacent = signature.partition(_ADJACENT_SEPARATOR)
        if not own or own != self.get_signature():
            return False
        return (
            not separator or self._get_adjacent_signatures().items() <= json.loads(adjacent).items()
        )

    def get_signature(self, include_adjacent: bool = False) -> str:
        if self.info is None:
            return ""
        signature = f"{self.info.size}:{self.info.etag}"
        for file in self.companions:
            signature += f" {file.path.name!a}:{file.size}:{file.etag}"
        if include_adjacent:
            signature += _ADJACENT_SEPARATOR + json.dumps(self._get_adjacent_signatures())
        return signature

    def _get_adjacent_signatures(self) -> dict[str, str]:
        return {log.location: log.get_signature() for log in self.adjacent}


def get_adjacent_paths(signature: str) -> list[Path]:
    """Return the adjacent logs that a stored `LogVersion.signature` covers."""
    adjacent = signature.partition(_ADJACENT_SEPARATOR)[2]
    return [parse_location(location) for location in json.loads(adjacent or "{}")]


def get_companion_files(layout: LogFormat) -> dict[str, str]:
    """Return the path of each of a format's companion files, relative to its log's directory."""
    files = {
        "gps": layout.gps and layout.gps.file,
        "gravity": layout.gravity_file,
        "calendar": layout.calendar_file,
    }
    return {kind: name for kind, name in files.items() if name}


class LogContent:
    """One read of a log's files. An unreadable file raises `InputError` only in `read_log`.

    Attributes:
        log: The `LogFile` that was read.
        data: The file's bytes, or an in-memory log's frame. None for a local file larger than
            `BLOCK_BYTES`, which is streamed.
        companions: The same for each companion file, by path.
        problem: Why the files could not be read, if so.

    Raises:
        StorageError: The object store is unreachable or rejects the credentials.
    """

    def __init__(self, log: LogFile) -> None:
        self.log = log
        self.data: bytes | pl.DataFrame | None = log.content
        self.companions: dict[Path, bytes | None] = {}
        self.problem = log.problem
        self._depends_on_adjacent = False
        if log.content is None and not log.problem:
            try:
                with translate_file_errors():
                    self.data = _read_file(log.info or get_file_info(log.path))
            except InputError as error:
                self.problem = str(error)
            self._read_companions()

    @cached_property
    def digest(self) -> str:
        """See `LogVersion.digest`. Empty if the file could not be read."""
        if self.problem:
            return ""
        files = {self.log.path: self.data, **self.companions}
        try:
            digests = [_hash_content(path, data) for path, data in files.items()]
        except OSError, InputError:  # Parsing a streamed file reports the cause.
            return ""
        return xxhash.xxh3_128_hexdigest("".join(digests).encode()) if digests[1:] else digests[0]

    @property
    def version(self) -> LogVersion:
        """The version to store. Take it after `read_log`, which may open adjacent logs."""
        is_complete = self.digest and len(self.companions) == len(self.log.companions)
        signature = self.log.get_signature(self._depends_on_adjacent) if is_complete else ""
        return LogVersion(signature, self.digest)

    def has_version(self, version: LogVersion) -> bool:
        """Whether a result stored with `version` is still valid, although the metadata changed."""
        return bool(self.digest) and (
            self.digest == version.digest and _ADJACENT_SEPARATOR not in version.signature
        )

    def load_adjacent(self) -> Iterator[LogContent]:
        """Load the readable adjacent logs. `version` then covers them, and any later arrivals."""
        self._depends_on_adjacent = True
        return (content for content in map(LogContent, self.log.adjacent) if not content.problem)

    def open(self) -> IO[bytes]:
        """Open the log's own file, without fetching it again."""
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else open_file(self.log.path)

    def _read_companions(self) -> None:
        """An unreadable companion is left out, since the log is useful without it."""
        for file in self.log.companions:
            try:
                with translate_file_errors():
                    self.companions[file.path] = _read_file(file)
            except InputError:
                continue


def load_contents(logs: Sequence[LogFile]) -> Iterator[LogContent]:
    """Yield the content of each log in order, downloading objects concurrently ahead of use."""
    if any(isinstance(log.path, ObjectPath) for log in logs):
        return _prefetch_contents(logs)
    return map(LogContent, logs)


def _prefetch_contents(logs: Iterable[LogFile]) -> Iterator[LogContent]:
    pending: deque[tuple[int, Future[LogContent]]] = deque()
    with ThreadPoolExecutor(PREFETCH_COUNT) as executor:
        for log in logs:
            while len(pending) >= PREFETCH_COUNT or (
                pending and log.size + sum(size for size, _ in pending) > PREFETCH_BYTES
            ):
                yield pending.popleft()[1].result()
            pending.append((log.size, executor.submit(LogContent, log)))
        while pending:
            yield pending.popleft()[1].result()


def _read_file(info: FileInfo) -> bytes | None:
    check_size(info.size, info.size)
    if isinstance(info.path, ObjectPath):
        if not may_be_member(info.path):
            return download_object(info.path)
    elif info.size > BLOCK_BYTES:
        return None
    with open_file(info.path) as file:
        return file.read()


def _hash_content(path: Path, data: bytes | pl.DataFrame | None) -> str:
    if data is None:
        with translate_file_errors(), open_file(path) as file:
            return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[call-overload]
    if isinstance(data, pl.DataFrame):
        row_hashes = data.select(pl.exclude(pl.Object)).with_row_index("\0").hash_rows()
        data = repr(data.schema).encode() + row_hashes.to_numpy().tobytes()
    return xxhash.xxh3_128_hexdigest(data)
