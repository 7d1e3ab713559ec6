"""The commands for a fleet that is scanned unattended."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from flows.cli import options
from flows.runtime import console

FleetConfig = Annotated[
    Path, Argument(metavar="CONFIG", help="A TOML file with a schedule section.")
]
FleetOrScan = Annotated[
    Path,
    Argument(metavar="FLEET", help="A scan's directory, or a TOML file with a schedule section."),
]


def serve(config_file: FleetConfig) -> None:
    """Scan and retrain on a schedule, and run the full analysis on demand."""
    from flows.fleet.serve import serve_deployments

    serve_deployments(config_file)


def retrain(location: FleetOrScan, config_file: options.ConfigFile = None) -> None:
    """Retrain on the verdicts now, and promote the new model if it is no worse."""
    from flows.fleet.retrain.fleet import ScannedFleet

    fleet = ScannedFleet.from_path(location, config_file)
    from flows.fleet.retrain.labels import read_labels
    from flows.fleet.retrain.stage import retrain_model

    labels = read_labels(fleet)
    decision = retrain_model(fleet, labels)
    if decision.scores:
        console.print_table(
            ["Level or worse", "Crashes", "PR-AUC, new", "PR-AUC, current"],
            [
                [score.level, score.crashes, f"{score.new:.3f}", f"{score.current:.3f}"]
                for score in decision.scores
            ],
        )
    console.print_line(str(decision))
    if decision.promoted:
        console.print_line(f"The model in use is now {fleet.get_current_model()}")
    console.exit_if_skipped(labels.study.skipped if labels.study else {})


def promote(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model's directory, or starter.")],
    location: FleetOrScan,
) -> None:
    """Make a model the current one, without comparing it."""
    from flows.fleet.retrain.fleet import ScannedFleet
    from flows.fleet.retrain.manual_promotion import promote_model

    promote_model(model, fleet := ScannedFleet.from_path(location))
    console.print_line(f"The model in use is now {fleet.get_current_model()}")


def rollback(location: FleetOrScan) -> None:
    """Restore the model that was current before the last promotion."""
    from flows.fleet.retrain.fleet import ScannedFleet
    from flows.storage.model_registry import ModelRegistry

    fleet = ScannedFleet.from_path(location)
    ModelRegistry.roll_back(fleet.registry_directory)
    console.print_line(f"The model in use is now {fleet.get_current_model()}")
