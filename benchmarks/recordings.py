"""The public recordings that data/README.md describes, in the directory that VIREM_DATA names."""

import os
import shutil
from pathlib import Path


def get_recording_path(name: str) -> Path:
    if "VIREM_DATA" not in os.environ:
        raise SystemExit("Set VIREM_DATA to the directory of public data (see data/README.md).")
    return Path(os.environ["VIREM_DATA"], name)


def unpack_recording(archive: str, parent_directory: Path) -> Path:
    directory = parent_directory / Path(archive).stem
    shutil.unpack_archive(get_recording_path(archive), directory)
    return directory
