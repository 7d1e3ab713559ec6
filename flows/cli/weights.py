"""The command that rebuilds the models that ship in the package."""

from pathlib import Path
from typing import Annotated

from typer import Option

from flows.cli import options
from flows.runtime import console

SceneCount = Annotated[int, Option(min=100, help="How many logs to synthesise.")]
Steps = Annotated[int | None, Option(min=1, help="How many training steps to take.")]


def starter(
    out: options.OutputDirectory,
    synshrp2: Annotated[Path | None, Option(metavar="DIR", help="Graded events.")] = None,
    crash_free: Annotated[Path | None, Option(metavar="DIR", help="Crash-free driving.")] = None,
    road_test: Annotated[Path | None, Option(metavar="DIR", help="Recorders' pulses.")] = None,
    scenes: SceneCount = 110_000,
    steps: Steps = None,
    device: options.Device = None,
) -> None:
    """Rebuild the starter model. Simulation stands in for any data set that is not given."""
    from flows.runtime.outputs import stage_outputs
    from flows.study.public_data import load_sources, read_raw_log
    from virem.starter.dataset import synthesize_dataset
    from virem.starter.recipe import save_replay, train_starter

    with stage_outputs(out, "starter") as staging_directory, console.show_progress("Training"):
        sources = load_sources(synshrp2, crash_free, road_test)
        dataset = synthesize_dataset(sources, read_raw_log, scenes, seed=0)
        train_starter(dataset, sources, steps, device or "auto").save(staging_directory)
        if not (synshrp2 or crash_free or road_test):
            save_replay(dataset, staging_directory)
    console.print_line(f"Model: {out}")
