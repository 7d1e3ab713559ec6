"""The commands for a labelled study. `demo` and `run` are flow runs; the rest call one stage."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from flows.cli import options
from flows.runtime import console
from signals.errors import InputError

if TYPE_CHECKING:
    from flows.config import Config
    from flows.study.ingest import StudyInputs


def demo(
    out: options.OutputDirectory = Path("virem-demo"),
    config_file: options.ConfigFile = None,
    device: options.Device = None,
    seed: options.Seed = None,
    beta: options.Beta = None,
) -> None:
    """Simulate a fleet's logs, then run the analysis on them."""
    from flows.runtime.outputs import check_output_directory, stage_outputs

    config = _load_study_config(config_file, device=device, seed=seed, beta=beta)
    if config.report.shareable:
        raise InputError("The demo's data is simulated. Leave report.shareable out.")
    check_output_directory(out, "demo")

    def simulate_study() -> StudyInputs:
        from flows.runtime.outputs import reserve_directory
        from flows.study.ingest import find_study
        from signals.simulator import DEMO, write_fleet

        reserve_directory(out, "demo")
        with (
            console.show_progress("Simulating a fleet"),
            stage_outputs(out / "fleet", "demo") as staging_directory,
        ):
            trips, events = write_fleet(DEMO, staging_directory, config.train.seed)
        return find_study([out / "fleet" / trips.name], out / "fleet" / events.name, config)

    _run_flow(simulate_study, out, config, "demo")


def run(
    trips: options.Trips,
    events: options.Events,
    out: options.OutputDirectory,
    log_format: options.Format = None,
    config_file: options.ConfigFile = None,
    device: options.Device = None,
    seed: options.Seed = None,
    beta: options.Beta = None,
    shareable: options.Shareable = None,
) -> None:
    """Ingest labelled logs, train, evaluate, test robustness, explain, and report."""
    from flows.runtime.outputs import check_output_directory, get_manifest_key
    from flows.study.ingest import find_study

    config = _load_study_config(config_file, log_format, device, seed, shareable, beta)
    check_output_directory(out, get_manifest_key("run", config.report.shareable))
    study = find_study(trips, events, config, [out])  # Bad input fails before Prefect starts.
    _run_flow(lambda: study, out, config, "run")


def ingest(
    trips: options.Trips,
    events: options.Events,
    out: Annotated[Path, Option(metavar="WINDOWS.h5", help="The store to write.")],
    log_format: options.Format = None,
    config_file: options.ConfigFile = None,
) -> None:
    """Cut and label the windows of some logs, and keep them in a store."""
    from flows.runtime.outputs import check_store_path
    from flows.study.ingest import find_study, ingest_study
    from flows.study.terminal import print_store_summary

    config = _load_study_config(config_file, log_format)
    check_store_path(out)
    store = ingest_study(find_study(trips, events, config, [out]), config)
    store.write(out)
    print_store_summary(store)
    console.print_line(f"Store: {out}")
    console.exit_if_skipped(store.skipped)


def train(
    store_file: options.StoreFile,
    out: Annotated[Path, Option(metavar="MODEL", help="The directory to write the model into.")],
    config_file: options.ConfigFile = None,
    device: options.Device = None,
    seed: options.Seed = None,
    beta: options.Beta = None,
) -> None:
    """Train a model on a store, holding out some vehicles to test it on."""
    from flows.runtime.outputs import stage_outputs
    from signals.store import Store

    config = _load_study_config(config_file, device=device, seed=seed, beta=beta)
    with stage_outputs(out, "train") as staging_directory:
        store = Store.read(store_file)
        with console.show_progress("Training"):
            from flows.study.terminal import print_training_summary
            from flows.study.train import train_model
            from virem.card import ModelCard

            model = train_model(store, staging_directory, config.train)
    print_training_summary(ModelCard.from_model(model), store)
    console.print_line(f"Model: {out}")


def report(
    store_file: options.StoreFile,
    model: Annotated[Path, Option(metavar="MODEL", help="A model's directory, or `starter`.")],
    out: options.OutputDirectory,
    config_file: options.ConfigFile = None,
    device: options.Device = None,
    seed: options.Seed = None,
    shareable: options.Shareable = None,
) -> None:
    """Evaluate a model on vehicles that it has not seen, and write the report."""
    from flows.runtime.outputs import get_manifest_key, stage_outputs
    from signals.store import Store

    config = _load_study_config(config_file, device=device, seed=seed, shareable=shareable)
    with stage_outputs(
        out, get_manifest_key("report", config.report.shareable)
    ) as staging_directory:
        store = Store.read(store_file)
        from flows.study.report import report_model
        from flows.study.terminal import print_results
        from virem.paths import resolve_model_directory

        model_directory = resolve_model_directory(model)
        metrics = report_model(
            store, model_directory, staging_directory, config.report, _get_command_line()
        )
    print_results(metrics, out)


def _load_study_config(
    config_file: Path | None,
    log_format: str | None = None,
    device: str | None = None,
    seed: int | None = None,
    shareable: bool | None = None,
    beta: float | None = None,
) -> Config:
    from flows.config import load_config

    shared_overrides = {"device": device, "seed": seed}
    return load_config(
        config_file,
        logs={"format": log_format},
        train=shared_overrides | {"beta": beta},
        report=shared_overrides | {"shareable": shareable},
    )


def _get_command_line() -> str:
    return shlex.join(["virem", *sys.argv[1:]])


def _run_flow(
    get_study: Callable[[], StudyInputs], out: Path, config: Config, command: str
) -> None:
    """Run the analysis flow. `get_study` is called while Prefect's server starts."""
    from flows.runtime.server import ensure_server
    from flows.runtime.tasks import RunFailed

    with ensure_server() as wait_for_server:
        study = get_study()
        with console.show_progress("Starting"):
            from flows.study.flow import run_study_flow
            from virem.device import resolve_device

            resolve_device(config.train.device)
            wait_for_server()
        try:
            skipped = run_study_flow(study, out, config, command, _get_command_line())
        except RunFailed as failure:
            raise failure.error from None
    console.exit_if_skipped(skipped)
