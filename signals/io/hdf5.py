"""Tables as dataclasses of equally long arrays, and HDF5 files that carry their own digest."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from io import BytesIO
from pathlib import Path
from typing import Self

import h5py
import numpy as np

from signals.io.atomic import write_atomically

Columns = dict[str, np.ndarray]

_USER_BLOCK = 512
"""The bytes at the start of a file that HDF5 leaves to us. They hold the SHA-256 of the rest."""
_MARK = b"virem sha256 "


def texts(values: Iterable[str]) -> np.ndarray:
    """A column of strings."""
    return np.array(list(values), dtype=object)


@dataclass(frozen=True, eq=False)
class ColumnTable:
    """A table whose fields are arrays with a row each. Strings have dtype object."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(**{name: np.concatenate([vars(t)[name] for t in tables]) for name in names})

    def write(self, group: h5py.Group) -> None:
        for name, column in vars(self).items():
            dtype = h5py.string_dtype() if column.dtype == object else column.dtype
            group.create_dataset(name, data=column, dtype=dtype)


def read_columns(group: h5py.Group, rows: np.ndarray | tuple = ()) -> Columns:
    return {
        name: dataset.asstr()[rows] if dataset.dtype == object else dataset[rows]
        for name, dataset in group.items()
    }


@contextmanager
def creating(path: Path) -> Iterator[h5py.File]:
    """A new file, which replaces `path` with its digest in front if the block succeeds.

    It is built in memory, because the HDF5 library crashes the process when a disk fills up.
    """
    image = BytesIO()
    with h5py.File(image, "w", userblock_size=_USER_BLOCK) as file:
        yield file
    with image.getbuffer() as content, write_atomically(path) as draft:
        content[:_USER_BLOCK] = _user_block(hashlib.sha256(content[_USER_BLOCK:]).hexdigest())
        draft.write_bytes(content)


def matches_digest(path: Path) -> bool:
    """Whether a file is still, byte for byte, as `creating` wrote it."""
    with path.open("rb") as file:
        written = file.read(_USER_BLOCK)
        return written == _user_block(hashlib.file_digest(file, "sha256").hexdigest())


def has_digest(path: Path) -> bool:
    """Whether a file starts as those of `creating` do, whatever has become of the rest."""
    with path.open("rb") as file:
        return file.read(len(_MARK)) == _MARK


def _user_block(digest: str) -> bytes:
    return (_MARK + digest.encode()).ljust(_USER_BLOCK, b"\0")
