"""File access by path: local files, objects, and members such as `export.zip/monday/drive.csv`."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

from signals.errors import InputError
from signals.io.locations import FileInfo, ObjectPath
from signals.io.object_storage import get_object_info, open_object
from signals.io.streams import check_compression_ratio, check_size, translate_file_errors

MAX_MEMBERS = 100_000
MAX_NESTING_DEPTH = 3
"""The maximum number of archives that enclose a file."""
MAX_NESTED_ARCHIVE_BYTES = 256 << 20
"""A nested archive is held in memory."""

_ZIP_ERRORS = (NotImplementedError, RuntimeError, ValueError, OverflowError)


class _ArchiveIndex(NamedTuple):
    info: FileInfo
    archive: zipfile.ZipFile
    entries: dict[str, zipfile.ZipInfo]

    def get_member_info(self, name: str) -> FileInfo:
        entry = self.entries[name]
        path, modified_ns = self.info.path / name, self.info.modified_ns
        return FileInfo(path, entry.file_size, modified_ns, str(entry.CRC))


def is_archive(name: str) -> bool:
    return name.lower().endswith(".zip")


def list_members(path: Path) -> list[FileInfo]:
    """List the files in an archive and its nested archives, and check their combined limits.

    A nested archive that cannot be listed stays a member, so that reading it reports the cause.
    """
    members: list[FileInfo] = []
    root, total_size = get_file_info(path), 0

    def visit_archive(archive: FileInfo) -> None:
        nonlocal total_size
        index = _load_index(archive)
        total_size += sum(entry.file_size for entry in index.entries.values())
        check_compression_ratio(total_size, root.size)
        _check_member_count(len(members) + len(index.entries))
        for name in index.entries:
            member = index.get_member_info(name)
            if is_archive(name) and _is_listable(member):
                visit_archive(member)
            else:
                members.append(member)

    visit_archive(root)
    return members


def get_file_info(path: Path) -> FileInfo:
    """Return the metadata of a file, an object or a member. Raises `OSError` if there is none."""
    if member := _find_member(path):
        index, name = member
        return index.get_member_info(name)
    if isinstance(path, ObjectPath):
        return get_object_info(path)
    return FileInfo.from_stat(path, path.stat())


def file_exists(path: Path) -> bool:
    with suppress(OSError):
        return bool(get_file_info(path))
    return False


def open_file(path: Path) -> IO[bytes]:
    """Open a file, an object or a member for reading. Raises `OSError` if there is none."""
    if not (member := _find_member(path)):
        if isinstance(path, ObjectPath):
            return open_object(path, get_object_info(path).size)
        return path.open("rb")
    index, name = member
    entry = index.entries[name]
    if entry.flag_bits & 1:
        raise InputError("It is encrypted with a password. Extract it first.")
    check_size(entry.file_size, entry.compress_size)
    with translate_file_errors(*_ZIP_ERRORS):
        return index.archive.open(entry)


def may_be_member(path: Path) -> bool:
    """Whether one of the parents of `path` is named like an archive."""
    return f".zip{path.parser.sep}" in str(path).lower()


def _find_member(path: Path) -> tuple[_ArchiveIndex, str] | None:
    """Return the index of the innermost enclosing archive and the member's name in it."""
    for archive in _iter_enclosing_archives(path):
        with suppress(OSError, InputError):
            index = _load_index(get_file_info(archive))
            name = "/".join(path.parts[len(archive.parts) :])
            if name in index.entries:
                return index, name
    return None


def _iter_enclosing_archives(path: Path) -> Iterator[Path]:
    """Yield the innermost first. A real directory may be named x.zip too."""
    if may_be_member(path):
        yield from (p for p in path.parents if is_archive(p.name) and not p.is_dir())


@lru_cache(maxsize=MAX_NESTING_DEPTH + 1)
def _load_index(info: FileInfo) -> _ArchiveIndex:
    """Open an archive. It is cached, since listing it for each member would be quadratic."""
    with translate_file_errors(*_ZIP_ERRORS):
        depth = len(list(_iter_enclosing_archives(info.path)))
        if depth >= MAX_NESTING_DEPTH:
            raise InputError(
                f"It is an archive inside {depth} others, which exceeds the maximum of "
                f"{MAX_NESTING_DEPTH - 1}."
            )
        if depth and info.size > MAX_NESTED_ARCHIVE_BYTES:
            raise InputError(
                f"Its size of {info.size >> 20} MiB exceeds {MAX_NESTED_ARCHIVE_BYTES >> 20} MiB, "
                "the limit for an archive inside another. Extract the outer archive."
            )
        if depth:
            with open_file(info.path) as nested:
                archive = zipfile.ZipFile(io.BytesIO(nested.read()))
        elif isinstance(info.path, ObjectPath):
            archive = zipfile.ZipFile(open_object(info.path, info.size))
        else:
            archive = zipfile.ZipFile(info.path)
    _check_member_count(len(archive.infolist()))
    entries: dict[str, zipfile.ZipInfo] = {}
    for entry_index, entry in enumerate(archive.infolist()):
        stored_name = entry.filename.replace("\\", "/")
        name = "/".join(part for part in stored_name.split("/") if part not in ("", ".", ".."))
        if name and not stored_name.endswith("/"):
            entries[f"({entry_index})/{name}" if name in entries else name] = entry
    return _ArchiveIndex(info, archive, entries)


def _is_listable(archive: FileInfo) -> bool:
    with suppress(OSError, InputError):
        return bool(_load_index(archive))
    return False


def _check_member_count(count: int) -> None:
    if count > MAX_MEMBERS:
        raise InputError(
            f"It holds more than {MAX_MEMBERS:,} files, the limit for an archive: got {count:,}."
        )
