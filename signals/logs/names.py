"""Name normalization for files, trips and vehicles."""

import re
import unicodedata
from collections.abc import Iterable
from fnmatch import translate
from functools import cache

_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_INTEGER_AS_FLOAT = re.compile(r"(\d+)\.0+")
LOG_EXTENSION = re.compile(
    r"\.((csv|tsv|tab|txt|dat|log|vbo|jsonl?|ndjson)(\.(gz|bz2|xz|zst))?|gz|bz2|xz|zst|zip|7z"
    r"|parquet|pq|h5|hdf5?|xls[xm]?|ods)$",
    re.IGNORECASE,
)


def matches_any_pattern(name: str, patterns: list[str]) -> bool:
    """Whether a file name, less any compression suffix, matches one of the glob `patterns`."""
    return bool(patterns and _compile_globs(tuple(patterns)).match(name))


def filter_names(names: Iterable[str], patterns: list[str]) -> set[str]:
    """Return the file names for which `matches_any_pattern` holds."""
    return set(filter(_compile_globs(tuple(patterns)).match, names)) if patterns else set()


def strip_compression(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(_COMPRESSION_SUFFIXES) else name


def strip_extension(name: str) -> str:
    return LOG_EXTENSION.sub("", name)


def normalize_trip_name(name: str) -> str:
    """Return a comparison key that ignores case, extension, slash direction and leading zeros."""
    return strip_extension(name.replace("\\", "/")).casefold().lstrip("0")


def normalize_identifier(text: str) -> str:
    """Return a trip or vehicle name in the same form from any file system, table or spreadsheet."""
    if not text.isascii():
        encoded = text.encode(errors="surrogateescape")
        text = unicodedata.normalize("NFKC", encoded.decode(errors="backslashreplace"))
    text = text.strip(" \t\0")
    return match[1] if (match := _INTEGER_AS_FLOAT.fullmatch(text)) else text


@cache
def _compile_globs(patterns: tuple[str, ...]) -> re.Pattern[str]:
    globs = [pattern + suffix for pattern in patterns for suffix in ("", *_COMPRESSION_SUFFIXES)]
    return re.compile("|".join(map(translate, globs)))
