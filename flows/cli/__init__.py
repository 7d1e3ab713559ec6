"""The `virem` command. Each command imports its stage when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from flows.cli import fleet, schedule, study, weights
from flows.cli.compare import compare
from flows.cli.inspection import inspect
from flows.runtime import console
from signals.errors import InputError, StorageError

app = typer.Typer(
    help="Find crashes in vehicle accelerometer logs, and grade them from L1 to L4.",
    epilog="Exit status: 0 for success, 2 for bad input, 3 if some files were skipped.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(requested: bool) -> None:
    if requested:
        print(f"virem {version('virem')}")
        raise typer.Exit


@app.callback()
def _accept_global_options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version and exit."
        ),
    ] = False,
) -> None:
    pass


COMMANDS: dict[str, Callable[..., None]] = {
    "demo": study.demo,
    "run": study.run,
    "inspect": inspect,
    "ingest": study.ingest,
    "train": study.train,
    "report": study.report,
    "compare": compare,
    "scan": fleet.scan,
    "review": fleet.review,
    "claims": fleet.claims,
    "incident": fleet.incident,
    "serve": schedule.serve,
    "retrain": schedule.retrain,
    "promote": schedule.promote,
    "rollback": schedule.rollback,
}
for name, command in COMMANDS.items():
    app.command(name)(command)
app.command(hidden=True)(weights.starter)  # For whoever rebuilds the shipped weights.


def main() -> None:
    """Run the command line, and map expected errors to a message and an exit status."""
    # Prefect's logs go to its server, not to the terminal.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    gc.set_threshold(10_000, 10, 100)  # A full collection traverses all of torch and scikit-learn.
    atexit.register(_skip_final_collection)
    # Unwind on SIGTERM, which removes staging directories.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):  # Redirected on Windows, it is not UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="virem")
    except (InputError, StorageError) as error:
        console.print_error(error)
        sys.exit(console.EXIT_BAD_INPUT)
    except OSError as error:
        console.print_error(error)
        sys.exit(console.EXIT_FAILURE)


def _skip_final_collection() -> None:
    """Freeze the heap, so that the interpreter exits without collecting it.

    Not if a torch optimizer has imported triton: its nanobind extension modules report every
    object that is still alive at exit as a leak.
    """
    if "triton" not in sys.modules:
        gc.freeze()
