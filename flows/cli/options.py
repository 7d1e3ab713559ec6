"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Trips = Annotated[
    list[Path], Argument(metavar="TRIPS...", help="Log files, or directories of them.")
]
StoreFile = Annotated[
    Path, Argument(metavar="WINDOWS.h5", help="A window store, from `virem ingest`.")
]
Events = Annotated[Path, Option("--events", metavar="FILE", help="The table of labelled events.")]
OutputDirectory = Annotated[Path, Option("--out", metavar="DIR", help="The output directory.")]
Format = Annotated[
    str | None,
    Option("--format", metavar="NAME", help="The log format, if its header does not identify it."),
]
ConfigFile = Annotated[
    Path | None, Option("--config", metavar="FILE", help="A TOML file with any other setting.")
]
Device = Annotated[
    str | None,
    Option("--device", metavar="NAME", help="cpu or cuda. By default, a GPU if there is one."),
]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="The random seed. By default, 0.")]
Beta = Annotated[
    float | None,
    Option(
        "--beta",
        metavar="N",
        help="The weight of a missed crash relative to a false alarm. By default, 2.",
    ),
]
Shareable = Annotated[
    bool | None,
    Option(
        "--shareable", help="Report aggregates only: no traces, ids, paths, times or positions."
    ),
]
