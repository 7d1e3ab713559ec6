"""Console output. Users' text is never interpreted as markup or as terminal escape codes."""

import errno
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

EXIT_FAILURE = 1
EXIT_BAD_INPUT = 2
EXIT_FILES_SKIPPED = 3
MAX_TABLE_ROWS = 10

_stdout = Console(markup=False, highlight=False, emoji=False)
_stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_line(message: str) -> None:
    """Print `message` to standard output."""
    _stdout.print(_escape_text(message, _stdout), soft_wrap=True)


def warn(message: str) -> None:
    """Print `message` to standard error."""
    _stderr.print(_escape_text(message, _stderr), soft_wrap=True)


def warn_list(heading: str, lines: Sequence[str], max_lines: int = 50) -> None:
    """Print `heading` and up to `max_lines` of `lines` to standard error, if there are any."""
    if lines:
        remainder = [f"and {len(lines) - max_lines:,} more"] if len(lines) > max_lines else []
        warn("\n  ".join([heading, *lines[:max_lines], *remainder]))


def print_error(error: Exception) -> None:
    """Print an input error or an operating system error, without a traceback."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        parents = Path(error.filename).absolute().parents if error.filename else ()
        location = next((f" that holds {parent}" for parent in parents if parent.exists()), "")
        warn(f"Error: The disk{location} is full. Free some space, and try again.")
    else:
        warn(f"Error: {error}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table to standard output. Long cells are folded, never truncated."""
    columns = [Column(_escape_text(title, _stdout), overflow="fold") for title in header]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(_escape_text(str(cell), _stdout) for cell in row))
    _stdout.print(table)


def is_interactive() -> bool:
    """Return whether standard error is a terminal."""
    return _stderr.file.isatty()


@contextmanager
def show_progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a progress bar during the block, and yield a function that advances it by some steps."""
    label = TextColumn("{task.description:<22}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=_stderr, redirect_stdout=False) as progress:
        task_id = progress.add_task(description, total=total)
        try:
            yield partial(progress.advance, task_id)
        except BaseException:
            progress.remove_task(task_id)
            raise
        progress.update(task_id, total=1, completed=1)


def exit_if_skipped(skipped: Mapping[str, str]) -> None:
    """If `skipped`, which maps files to reasons, is not empty, print it and exit with status 3."""
    if skipped:
        lines = [
            reason if file in reason else f"{file}: {reason}" for file, reason in skipped.items()
        ]
        warn_list(f"Files skipped: {len(skipped):,}", lines)
        raise typer.Exit(EXIT_FILES_SKIPPED)


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


logging.getLogger("reports").addHandler(_WarningHandler())  # `reports` cannot import this module.


def _escape_text(text: str, console: Console) -> str:
    """Backslash-escape control characters, and those that the console's encoding lacks."""
    text = "".join(
        character if character.isprintable() or character == "\n" else ascii(character)[1:-1]
        for character in text
    )
    return text.encode(console.encoding, "backslashreplace").decode(console.encoding)
