"""The whole analysis as a Prefect flow, with a task for each stage."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from prefect import flow

from flows.config import Config
from flows.runtime import console
from flows.runtime.outputs import MODEL_DIRECTORY, STORE_FILE, get_manifest_key, stage_outputs
from flows.runtime.tasks import attach_results, redact_errors, wrap_as_task
from flows.study.ingest import StudyInputs, ingest_study
from flows.study.report import report_model
from flows.study.terminal import print_results, print_store_summary
from flows.study.train import resolve_train_settings, train_model
from reports.analysis import build_terminal_table
from signals.store import Store


def run_study_flow(
    study: StudyInputs, out: Path, config: Config, command: str, command_line: str
) -> dict[str, str]:
    """Run `run_analysis` on `study` as a flow run, and return the skipped files' reasons."""

    # The study reaches the flow in a closure, since Prefect stores a flow's parameters.
    @flow(name="virem-run", persist_result=False)
    @redact_errors
    def run(out: Path) -> dict[str, str]:
        """Ingest, train, evaluate, test robustness, explain, and report."""
        return run_analysis(lambda: ingest_study(study, config), out, config, command, command_line)

    return run(out)


def run_analysis(
    make_store: Callable[[], Store], out: Path, config: Config, command: str, command_line: str = ""
) -> dict[str, str]:
    """Run the tasks of the analysis, and return the skipped files' reasons.

    Args:
        make_store: The ingest task.
        out: The output directory, which changes only if every task succeeds.
        config: Its `train` and `report` sections are used.
        command: The name under which the directory's manifest records the outputs.
        command_line: The command to cite in the report. Default "", for none.
    """
    shareable = config.report.shareable
    with (
        stage_outputs(out, get_manifest_key(command, shareable)) as staging_directory,
        tempfile.TemporaryDirectory() as temporary_directory,
    ):
        # The store and the model name vehicles, so a shareable run does not keep them.
        private_directory = Path(temporary_directory) if shareable else staging_directory
        model_directory = private_directory / MODEL_DIRECTORY
        store = wrap_as_task("ingest", make_store)()
        print_store_summary(store)
        store.write(private_directory / STORE_FILE)
        with console.show_progress("Training"):
            settings = resolve_train_settings(store, config)
            wrap_as_task("train", train_model)(store, model_directory, settings)
        metrics = report_model(
            store, model_directory, staging_directory, config.report, command_line, wrap_as_task
        )

    header, rows = build_terminal_table(metrics)
    records = [dict(zip(header, row, strict=True)) for row in rows]
    attach_results("analysis", records, out / "report.html")
    print_results(metrics, out)
    return store.skipped
