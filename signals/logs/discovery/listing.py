"""Directory listing, with one interface for local directories, archives and object prefixes."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from signals.io.locations import FileInfo


@dataclass
class Listing:
    """The immediate entries of a directory, by name."""

    files: dict[str, FileInfo] = field(default_factory=dict)
    subdirectories: set[str] = field(default_factory=set)
    real_paths: dict[str, str] = field(default_factory=dict)
    """The identity of each file and subdirectory, in the order in which to visit them."""
    special_file_count: int = 0
    """Pipes, sockets and devices, which must not be opened."""


type Lister = Callable[[Path], Listing]


def list_local_directory(directory: Path) -> Listing:
    """List a directory on disk. Raises `OSError` if it cannot be listed."""
    listing, real_directory = Listing(), os.path.join(os.path.realpath(directory), "")  # noqa: PTH118
    # Symbolic links come last, so that a file that is also linked to keeps its own name.
    for entry in sorted(os.scandir(directory), key=lambda entry: (entry.is_symlink(), entry.name)):
        name, path = entry.name, directory / entry.name
        try:
            if entry.is_dir():
                listing.subdirectories.add(name)
            else:
                stat = entry.stat()
                if not entry.is_file():
                    listing.special_file_count += 1
                    continue
                listing.files[name] = FileInfo.from_stat(path, stat)
        except OSError:  # A broken link, or no permission. Reading it reports the cause.
            listing.files[name] = FileInfo(path)
        is_link = entry.is_symlink()
        listing.real_paths[name] = os.path.realpath(path) if is_link else real_directory + name
    return listing


def create_tree_lister(root: Path, files: Iterable[FileInfo]) -> Lister:
    """Arrange the flat listing of an archive or an object prefix as directories under `root`."""
    listings: dict[tuple[str, ...], Listing] = defaultdict(Listing)
    for file in files:
        parts = file.path.parts
        listing = listings[parts[:-1]]
        listing.files[parts[-1]] = file
        listing.real_paths[parts[-1]] = str(file.path)
    for parts in list(listings):
        for depth in range(len(root.parts), len(parts)):
            parent, name = listings[parts[:depth]], parts[depth]
            if name not in parent.subdirectories:
                parent.subdirectories.add(name)
                parent.real_paths[name] = str(root.with_segments(*parts[: depth + 1]))
                # Some tools mark a directory with an empty object of the same name.
                if name in parent.files and not parent.files[name].size:
                    del parent.files[name]
    return lambda directory: listings[directory.parts]
