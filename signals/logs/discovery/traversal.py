"""Traversal of directories, archives and object prefixes, separating logs from other files."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from signals.errors import InputError
from signals.io.archives import get_file_info, is_archive, list_members, open_file
from signals.io.locations import FileInfo, ObjectPath
from signals.io.object_storage import list_objects
from signals.logs.discovery.classification import (
    OUTPUT_KIND,
    classify_listed_file,
    is_independent_log,
)
from signals.logs.discovery.listing import (
    Lister,
    Listing,
    create_tree_lister,
    list_local_directory,
)
from signals.logs.discovery.output_files import OUTPUT_MARKER
from signals.logs.discovery.source import get_companion_files
from signals.logs.names import filter_names, strip_compression
from signals.logs.settings import LogFormat, LogSettings

_OTHER_SENSOR = "another sensor's"
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX")
_TABLE_METADATA = re.compile(
    r"_(temporary|delta_log|(common_|spark_)?metadata|(started|committed)_\d+)"
)


class FoundFile(NamedTuple):
    info: FileInfo
    companions: tuple[FileInfo, ...] = ()
    problem: str | None = None


class Traversal:
    """Collects each log once, and counts the other files by kind in `other_counts`."""

    def __init__(self, settings: LogSettings, excluded: Iterable[Path]) -> None:
        self.other_counts: Counter[str] = Counter()
        self._settings = settings
        self._export_formats = [layout for layout in settings.candidates.values() if layout.files]
        self._companion_names = _get_companion_names(settings)
        self._visited = {str(path.resolve()) for path in excluded}
        self._probed_companions: dict[tuple[Path, str], tuple[FileInfo, ...]] = {}
        self._files: list[FoundFile] = []
        self._members: list[FoundFile] = []

    def visit_root(self, root: Path) -> None:
        """Add an absolute path or a URL that the user gave. A file is a log whatever its name."""
        try:
            if isinstance(root, ObjectPath):
                if objects := [file for file in list_objects(root) if file.path != root]:
                    lister = create_tree_lister(root, objects)
                    return self._visit_directory(root, lister(root), lister, self._files)
                if not root.key:  # An empty bucket.
                    return None
            elif root.is_dir():
                self._visited.add(str(root.resolve()))
                listing = list_local_directory(root)
                return self._visit_directory(root, listing, list_local_directory, self._files)
            info = get_file_info(root)
        except FileNotFoundError, NotADirectoryError:
            hint = " Give a directory, without wildcards." if "*" in str(root) else ""
            raise InputError(f"{root} does not exist.{hint}") from None
        except OSError as error:
            raise InputError(f"{root} cannot be read: {error.strerror}.") from error
        if self._mark_visited(str(root.resolve())):
            key = root.parent, root.name.removeprefix(strip_compression(root.name))
            if key not in self._probed_companions:
                self._probed_companions[key] = probe_companions(root, self._settings)
            self._add_file(FoundFile(info, self._probed_companions[key]), self._files)
        return None

    def iter_logs(self) -> Iterator[FoundFile]:
        """Yield the logs. An archive member that was also found extracted is counted as a copy."""
        yield from self._files
        extracted = defaultdict(list)
        for info, *_ in self._files if self._members else ():
            extracted[info.path.name, info.size].append(info.path)
        checksums: dict[Path, str | None] = {}
        for member in self._members:
            twins = extracted.get((member.info.path.name, member.info.size), ())
            checksums |= {twin: _compute_crc(twin) for twin in twins if twin not in checksums}
            if any(checksums[twin] == member.info.etag for twin in twins):
                self.other_counts["copy in an archive"] += 1
            else:
                yield member

    def _mark_visited(self, real_path: str) -> bool:
        """Return False if the path was visited before, or is excluded."""
        is_new = real_path not in self._visited
        self._visited.add(real_path)
        return is_new

    def _visit_directory(
        self,
        directory: Path,
        listing: Listing,
        lister: Lister,
        logs: list[FoundFile],
        parent_formats: Sequence[LogFormat] = (),
    ) -> None:
        """Add the logs under `directory` to `logs`.

        Args:
            parent_formats: The formats whose exports have a subdirectory of this name.
        """
        if listing.special_file_count:
            self.other_counts["pipe or device"] += listing.special_file_count
        kinds = self._classify_names(directory, listing)
        export_logs, siblings = self._match_export_formats(listing, kinds.keys())
        companions = self._find_companions(directory, listing, lister)
        for name, real_path in listing.real_paths.items():
            if not self._mark_visited(real_path):
                continue
            if name in kinds:
                self.other_counts[kinds[name]] += 1
                continue
            formats = siblings.get(name, parent_formats)
            if name in listing.subdirectories:
                self._visit_subdirectory(directory / name, lister, logs, formats)
            if not (info := listing.files.get(name)):
                continue
            if formats:
                kind = None if is_independent_log(info, formats, self._settings) else _OTHER_SENSOR
            else:
                kind = None if name in export_logs else classify_listed_file(info, self._settings)
            if kind:
                self.other_counts[kind] += 1
            else:
                self._add_file(FoundFile(info, companions), logs)

    def _visit_subdirectory(
        self, directory: Path, lister: Lister, logs: list[FoundFile], formats: Sequence[LogFormat]
    ) -> None:
        try:
            listing = lister(directory)
        except OSError as error:
            problem = f"The directory cannot be listed: {error.strerror}."
            logs.append(FoundFile(FileInfo(directory), problem=problem))
            return
        if OUTPUT_MARKER in listing.files:
            self.other_counts[OUTPUT_KIND] += 1
        else:
            self._visit_directory(directory, listing, lister, logs, formats)

    def _add_file(self, file: FoundFile, logs: list[FoundFile]) -> None:
        """Add a log, or the logs in an archive."""
        path = file.info.path
        if is_archive(path.name) and logs is self._files:
            with suppress(InputError, OSError):  # Reading it reports the cause.
                lister = create_tree_lister(path, list_members(path))
                return self._visit_directory(path, lister(path), lister, self._members)
        return logs.append(file)

    def _classify_names(self, directory: Path, listing: Listing) -> dict[str, str]:
        """Return the kind of each entry that is excluded by its name alone."""
        names = listing.real_paths.keys()
        kinds = {name: "hidden" for name in names if name.startswith(_HIDDEN_PREFIXES)}
        kinds |= dict.fromkeys(filter(_TABLE_METADATA.fullmatch, names), "table metadata")
        for pattern in self._settings.ignore:
            ignored = (name for name in names if fnmatch(f"{directory}/{name}", f"*/{pattern}"))
            kinds |= dict.fromkeys(ignored, "ignored by setting")
        return kinds

    def _match_export_formats(
        self, listing: Listing, excluded: Iterable[str]
    ) -> tuple[set[str], dict[str, list[LogFormat]]]:
        """Return the files named like an app's log, and those named like its other tables."""
        patterns = [pattern for layout in self._export_formats for pattern in layout.files]
        export_logs = filter_names(listing.files, patterns).difference(excluded)
        siblings = defaultdict(list)
        for layout in self._export_formats if export_logs else ():
            for pattern in layout.files:
                if own := filter_names(export_logs, [pattern]):
                    for name in filter_names(listing.real_paths.keys() - own, layout.ignore):
                        siblings[name].append(layout)
        return export_logs, siblings

    def _find_companions(
        self, directory: Path, listing: Listing, lister: Lister
    ) -> tuple[FileInfo, ...]:
        companions = [listing.files[n] for n in filter_names(listing.files, self._companion_names)]
        for name in self._companion_names:
            subdirectory, _, file_name = name.rpartition("/")
            if subdirectory in listing.subdirectories:
                with suppress(OSError):
                    files = lister(directory / subdirectory).files
                    companions += [files[n] for n in filter_names(files, [file_name])]
        return tuple(sorted(companions))


def probe_companions(path: Path, settings: LogSettings) -> tuple[FileInfo, ...]:
    """Find the companion files of one log without listing its directory."""
    compression = path.name.removeprefix(strip_compression(path.name))
    companions = []
    for name in _get_companion_names(settings):
        for suffix in {"", compression}:
            with suppress(OSError):
                companions.append(get_file_info(path.parent / (name + suffix)))
    return tuple(sorted(companions))


def _get_companion_names(settings: LogSettings) -> list[str]:
    """Any format's, since a log's format is known only once its header is read."""
    formats = settings.candidates.values()
    return sorted({name for layout in formats for name in get_companion_files(layout).values()})


def _compute_crc(path: Path) -> str | None:
    with suppress(OSError), open_file(path) as file:
        crc = 0
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
        return str(crc)
    return None
