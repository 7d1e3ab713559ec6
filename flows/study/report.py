"""The report stage: evaluate a model, test its robustness, explain it, and write the results."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol, cast

from flows.config.report import ReportSettings
from flows.runtime import console
from flows.study.evaluation import Evaluation, evaluate_model
from flows.study.files import write_document, write_inputs, write_metrics, write_predictions
from flows.study.particulars import collect_particulars
from flows.study.provenance import collect_provenance
from reports.analysis import build_analysis_document
from reports.analysis.results import Explanation, Metrics
from signals.faults import FAULTS
from signals.store import Store
from virem.evaluation.metrics import GroundTruth
from virem.evaluation.performance import Performance, measure_performance
from virem.evaluation.profiles import evaluate_profiler
from virem.evaluation.robustness import Robustness, measure_robustness
from virem.evaluation.thresholds import OperatingPoint
from virem.explain.latents import screen_features, summarize_latents
from virem.structured.profile import Profiler


class StepWrapper(Protocol):
    """Wraps a named step, as `flows.runtime.tasks.wrap_as_task` does."""

    def __call__[**P, R](self, name: str, stage: Callable[P, R]) -> Callable[P, R]: ...


def report_model(
    store: Store,
    model_directory: Path,
    output_directory: Path,
    settings: ReportSettings,
    command_line: str = "",
    wrap: StepWrapper = lambda name, stage: stage,
) -> Metrics:
    """Run the whole stage, and return the content of the metrics.json that it wrote.

    Args:
        store: The labelled windows.
        model_directory: The model to report on.
        output_directory: Where the report and its data files go.
        settings: The `[report]` section.
        command_line: The command to cite in the methods section. Default "", for none.
        wrap: Applied to each step, so that a flow can run it as a task. Default no wrapping.
    """
    evaluation = wrap("evaluate", evaluate_model)(store, model_directory, settings)
    performance = wrap("performance", _measure_performance)(evaluation)
    robustness = wrap("robustness", _measure_robustness)(evaluation)
    explanation = wrap("explain", _explain_model)(evaluation)

    def write_outputs() -> Metrics:
        provenance = collect_provenance(evaluation)
        metrics: Metrics = {**provenance, **performance, "robustness": robustness, **explanation}
        # Whatever could identify a trip, a vehicle or a file is written within this condition.
        if not settings.shareable:
            metrics["particulars"] = collect_particulars(evaluation, command_line)
            write_predictions(evaluation, output_directory)
            write_inputs(store.trips, output_directory)
        write_metrics(metrics, output_directory)
        write_document(build_analysis_document(metrics), output_directory)
        return metrics

    with console.show_progress("Writing the report"):
        return wrap("report", write_outputs)()


def _measure_performance(evaluation: Evaluation) -> Performance:
    settings = evaluation.settings
    with console.show_progress("Evaluating"):
        return measure_performance(evaluation, evaluation.grade, settings.resamples, settings.seed)


def _measure_robustness(evaluation: Evaluation) -> Robustness:
    settings = evaluation.settings
    defaults = {name: fault.strengths for name, fault in FAULTS.items()}
    strengths = {name: values for name, values in (defaults | settings.faults).items() if values}
    sampling = settings.sweep_normals, settings.resamples, settings.seed
    with console.show_progress("Testing sensor faults", len(strengths)) as advance:
        return measure_robustness(evaluation, strengths, *sampling, advance)


def _explain_model(evaluation: Evaluation) -> Explanation:
    """Describe the saved model, never a refit, and evaluate its profiler if it has one."""
    model, settings, windows = evaluation.model, evaluation.settings, evaluation.tested.windows
    inputs, levels, seed = evaluation.inputs.numpy(force=True), evaluation.levels, settings.seed
    truth = GroundTruth.from_labels(windows.y, windows.vehicle, windows.weight, windows.graded)
    profiler, group_count = Profiler.load(evaluation.model_directory), settings.screening_groups
    with console.show_progress("Explaining"):
        return {
            "screening": screen_features(model, inputs, truth, levels, group_count, seed),
            "latents": summarize_latents(model, inputs, truth, levels, seed),
            "operating_point": cast(OperatingPoint, evaluation.cards[0].operating_point),
            "profile": (
                evaluate_profiler(profiler, evaluation, settings.resamples, seed)
                if profiler
                else None
            ),
        }
