"""Table grouping: which of a log's tables hold readings, and which GPS, gravity or calendar time.

A phone app writes a table for each sensor: as files in a directory, sheets in a workbook, lists in
JSON, or rows that name their sensor. Each layout gives the same `SourceTable` with its companions.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from signals.errors import InputError
from signals.logs.columns import tokens
from signals.logs.columns.classification import UNNAMED_RANK, classify_column
from signals.logs.columns.recognition import Recognizer, recognize_format
from signals.logs.discovery.source import LogContent, get_companion_files
from signals.logs.names import strip_compression
from signals.logs.parse.containers import open_tables
from signals.logs.parse.long_format import pivot_long_table
from signals.logs.parse.source_table import SourceTable, TableReader
from signals.logs.settings import LogSettings

_COMPANION_PREDICATES: dict[str, Callable[[set[str]], object]] = {
    "gps": lambda name_tokens: name_tokens & tokens.SATELLITES and "watch" not in name_tokens,
    "gravity": lambda name_tokens: name_tokens == {"gravity"},
    "calendar": lambda name_tokens: name_tokens in ({"metadata"}, {"metadata", "time"}),
}
_VARIANT_TOKENS = tokens.ACCELERATION | tokens.WITHOUT_GRAVITY | tokens.DERIVED | {"total", "raw"}


@contextmanager
def open_source_tables(
    content: LogContent, settings: LogSettings, on_truncation: Callable[[str], object]
) -> Iterator[list[SourceTable]]:
    """Open the accelerometer tables of a log. They have names only if there are several.

    Args:
        content: The log's files.
        settings: The `[logs]` settings.
        on_truncation: Called with a message if the log's compressed stream is incomplete.
    """
    path = content.log.path
    with ExitStack() as stack:

        def read_companion(file: Path, recognize: Recognizer) -> SourceTable:
            opened = open_tables(file, content.companions[file], settings.encoding, lambda _: None)
            return next(iter(stack.enter_context(opened).values()))(recognize)

        opened = open_tables(path, content.data, settings.encoding, on_truncation)
        tables = _select_tables(stack.enter_context(opened), path.name, settings)
        files = {file.with_name(strip_compression(file.name)): file for file in content.companions}
        companions = {
            kind: partial(read_companion, files[path.parent / name])
            for kind, name in get_companion_files(tables[0].recognized.format).items()
            if path.parent / name in files
        }
        yield [replace(table, companions=table.companions or companions) for table in tables]


def _select_tables(
    readers: Mapping[str, TableReader], file_name: str, settings: LogSettings
) -> list[SourceTable]:
    tables: dict[str, SourceTable] = {}
    errors = {}
    for name, reader in readers.items():
        # A format identifies its tables by the names that they have as files.
        table_file_name = f"{_get_base_name(name)}.csv" if _is_accelerometer(name) else file_name
        try:
            table = reader(partial(recognize_format, file_name=table_file_name, settings=settings))
            pivoted = pivot_long_table(table, settings)
        except InputError as error:
            errors[name] = error
            continue
        if isinstance(pivoted, SourceTable):
            wide_tables = [pivoted]
        else:
            wide_tables = _select_tables(pivoted, file_name, settings)
        for table in wide_tables:
            tables["/".join(filter(None, [name, table.name]))] = table
    if len(readers) == 1 == len(tables) and not _is_other_sensor(*tables):
        return list(tables.values())
    selected = _deduplicate_variants(tables)
    if not selected:
        # Without a table named like an accelerometer's, the longest message is the most specific.
        likely = [error for name, error in errors.items() if _is_accelerometer(name)]
        ranked = likely or sorted(errors.values(), key=lambda error: -len(str(error)))
        raise ranked[0] if ranked else InputError("It holds no accelerometer's readings.")
    unselected = {name: reader for name, reader in readers.items() if name not in selected}
    return [
        replace(
            table,
            name=name if len(selected) > 1 else None,
            companions=table.companions or _find_companion_tables(name, unselected),
        )
        for name, table in selected.items()
    ]


def _deduplicate_variants(tables: dict[str, SourceTable]) -> dict[str, SourceTable]:
    """Keep one table per accelerometer: that with gravity, if it is logged with and without."""
    best: dict[object, str] = {}
    for name in sorted(tables, key=_rank_table):
        if not _is_other_sensor(name):
            sensor = tuple(token for token in tokens.tokenize(name) if token not in _VARIANT_TOKENS)
            best.setdefault(sensor if _is_accelerometer(name) else name, name)
    return {name: table for name, table in tables.items() if name in best.values()}


def _find_companion_tables(
    log_name: str, readers: Mapping[str, TableReader]
) -> dict[str, TableReader]:
    """Return the first table of each kind that has the same parent as the log's."""
    return {
        kind: reader
        for name, reader in reversed(list(readers.items()))
        for kind, matches in _COMPANION_PREDICATES.items()
        if matches(_tokenize_name(name)) and name.rpartition("/")[0] == log_name.rpartition("/")[0]
    }


def _get_base_name(name: str) -> str:
    return name.rpartition("/")[2]


def _tokenize_name(name: str) -> set[str]:
    return set(tokens.tokenize(_get_base_name(name))) - {"type", "sensor", "data"}


def _is_accelerometer(name: str) -> bool:
    return bool(_tokenize_name(name) & tokens.ACCELERATION) or _get_base_name(name) == "Raw Data"


def _is_other_sensor(name: str) -> bool:
    name_tokens = _tokenize_name(name)
    is_other = name_tokens & tokens.OTHER_SENSORS or name_tokens in (
        {"gravity"},
        {"location"},
        {"position"},
    )
    is_wearable = name_tokens & {"watch", "wrist"}
    return bool(is_other and (is_wearable or not _is_accelerometer(name)))


def _rank_table(name: str) -> int:
    column = classify_column(f"{_get_base_name(name)} x")
    return column.rank if column else UNNAMED_RANK
