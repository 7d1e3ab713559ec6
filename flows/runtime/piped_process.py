"""Child processes that are driven through pipes, and leave no log file."""

import os
import subprocess
from collections import deque
from collections.abc import Sequence
from threading import Thread
from typing import Any

DRAIN_TIMEOUT_S = 5


class PipedProcess(subprocess.Popen[bytes]):
    """Subprocess with pipes for stdin and stdout, which retains the last line of its stderr."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        read_descriptor, write_descriptor = os.pipe()
        self._stderr_tail: deque[bytes] = deque([b""], maxlen=1)
        self._stderr_reader = Thread(target=self._drain, args=[read_descriptor], daemon=True)
        self._stderr_reader.start()
        try:
            super().__init__(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=write_descriptor,
                **options,
            )
        finally:
            os.close(write_descriptor)

    def get_last_error(self) -> str:
        """Return the last non-blank line of stderr. Call it after the process has exited."""
        self._stderr_reader.join(DRAIN_TIMEOUT_S)
        return self._stderr_tail[0].decode(errors="replace").strip()

    def _drain(self, descriptor: int) -> None:
        with os.fdopen(descriptor, "rb") as stream:
            self._stderr_tail.extend(filter(bytes.strip, stream))
