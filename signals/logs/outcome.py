"""Per-log error handling: a log that cannot be read never stops a job of many logs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from signals.errors import InputError, StorageError
from signals.logs.reading import NotALogError, describe_read_error


@dataclass
class LogOutcome:
    """What prevented a file, or some of its trips, from being read."""

    problem: str | None = None
    """The message of the first error."""
    kind: str | None = None
    """The type of file, such as "text", if it is not a log. That is not an error."""
    is_transient: bool = False
    """Whether the cause may lie outside the file, such as an I/O error or a lack of memory."""

    @contextmanager
    def record_errors(self) -> Iterator[None]:
        """Suppress any exception in the block, and record it in `kind` or `problem`.

        A `StorageError` propagates, since an outage would otherwise skip every remaining log.
        """
        try:
            yield
        except StorageError:
            raise
        except NotALogError as error:
            self.kind = error.kind
        except Exception as error:
            self.problem = self.problem or describe_read_error(error)
            self.is_transient |= not isinstance(error, InputError)
