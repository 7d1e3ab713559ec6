"""Prefect tasks and artifacts. Prefect receives only counts, levels, opaque ids and paths."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

from prefect import Task
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.cache_policies import NO_CACHE


class RunFailed(Exception):
    """Redacted error that Prefect receives in place of `error`, whose message may quote a log."""

    error: Exception

    @classmethod
    def from_error(cls, error: Exception) -> RunFailed:
        """Wrap `error`, unless it is already redacted."""
        if isinstance(error, RunFailed):
            return error
        failure = cls(f"{type(error).__name__}. The process that ran the flow printed the cause.")
        failure.error = error
        return failure


def redact_errors[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Decorate `function` so that every exception it raises becomes `RunFailed`."""

    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            raise RunFailed.from_error(error) from None

    return wrapper


def wrap_as_task[**Arguments, Result](
    name: str, stage: Callable[Arguments, Result]
) -> Callable[Arguments, Result]:
    """Return a function that runs `stage` as the Prefect task `name`.

    The arguments are passed in a closure, so Prefect neither traverses nor hashes them.
    """

    def run_task(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        closure = redact_errors(lambda: stage(*args, **kwargs))
        return Task(closure, name=name, cache_policy=NO_CACHE, persist_result=False)()

    return run_task


def attach_results(
    key: str, rows: Sequence[dict[str, Any]], path: Path, title: str = "Report"
) -> None:
    """Attach the artifacts `virem-KEY-results` (`rows`) and `virem-KEY-report` (`path`)."""
    create_table_artifact(list(rows), key=f"virem-{key}-results")
    # Markdown renders an indented block literally, whatever characters the path has.
    create_markdown_artifact(f"{title}:\n\n    {path.absolute()}", key=f"virem-{key}-report")
