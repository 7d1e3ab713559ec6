"""The limitations that apply to one report's results."""

from collections.abc import Iterator

from reports.analysis.phrases import get_group_noun
from reports.analysis.results import Metrics
from reports.core.document import Paragraph
from reports.core.formatting import (
    format_count,
    format_crash_count,
    format_level_or_worse,
    format_list,
    format_number,
    format_percent,
)
from virem.evaluation.metrics import MIN_EVENTS

MIN_GROUPS_FOR_INTERVALS = 10
MAX_CRASH_RATE_RATIO = 3
MAX_PADDING_DIFFERENCE = 0.2
MIN_TRAINING_CRASH_FRACTION = 0.5
"""Of the store's crashes, for refits to represent the model. A refit has about four fifths."""

_LABEL_BIAS = {
    "trigger": "These events were found by a threshold trigger, so crashes with a weak signal are "
    "absent from the test. That favours SHRP2's trigger most, and the near-crashes are the hard "
    "cases that set it off.",
    "scan": "Some of these crashes were found by virem's own scan, so those that it misses are "
    "absent from the test.",
}

type Caveats = Iterator[tuple[str, str]]
"""Each is a bold opening and its explanation."""


def list_caveats(metrics: Metrics) -> list[Paragraph]:
    """Return the caveats that hold for `metrics`, the most important first."""
    checks = _check_leakage, _check_data, _check_sample_size, _check_crash_rate, _check_exclusions
    return [Paragraph(text, lead) for check in checks for lead, text in check(metrics)]


def describe_starter_overlap(metrics: Metrics) -> str:
    """Say how the events that the shipped weights have seen were kept from inflating the test."""
    training = metrics["training"]
    if training["generic"] or training["pretraining"] == "real":
        group = get_group_noun(metrics["data"])
        return f"This model uses those weights, so {group}s with those events were not tested."
    if training["pretraining"]:
        return "Those weights were not used: this model was pre-trained on simulated driving only."
    return "Those weights were not used: this model was not pre-trained."


def _check_leakage(metrics: Metrics) -> Caveats:
    data, training, test = metrics["data"], metrics["training"], metrics["test"]
    if not training["recorded"]:
        yield (
            "The test may include training data.",
            "The model does not record which vehicles it has seen. If any are here, every score is "
            "optimistic.",
        )
    if seen_count := data["events_seen_by_starter"]:
        yield (
            f"The shipped weights' training data matches {seen_count:,} of these events.",
            describe_starter_overlap(metrics),
        )
    if data["grouped_by"] != "vehicle":
        trips = "any trip" if data["grouped_by"] == "trip" else "some trips"
        yield (
            f"Splits are {'' if data['grouped_by'] == 'trip' else 'partly '}by trip.",
            f"The vehicle is not known for {trips}, so one vehicle may be in both training and "
            "test, which makes the scores optimistic.",
        )
    padded = data["flags"]["padded"]
    if abs(padded["normal"] - padded["crashes"]) > MAX_PADDING_DIFFERENCE:
        yield (
            "Position in the log differs by class.",
            f"{format_percent(padded['normal'])} of normal windows and "
            f"{format_percent(padded['crashes'])} of crashes reach the end of a recording. A model "
            "that uses this would score too well against normal windows.",
        )
    if not test["refits_reproduce"] and (untested_count := data["groups"] - test["groups"]):
        groups = format_count(untested_count, get_group_noun(data))
        yield (
            f"Not tested: {groups} that the model has seen.",
            "Training on this store would not give this model, so it was not cross-validated.",
        )
    if test["refits"] and training["crashes"] < MIN_TRAINING_CRASH_FRACTION * data["crashes"]:
        yield (
            "The refits had more training data than this model.",
            f"It had {format_crash_count(training['crashes'])}, of the "
            f"{format_number(data['crashes'])} here, so it may score lower than they do.",
        )


def _check_data(metrics: Metrics) -> Caveats:
    data, training = metrics["data"], metrics["training"]
    if data["simulated"]:
        yield (
            "This data is simulated.",
            "The scores may not hold for real vehicles. Crashes and hard manoeuvres are far more "
            "frequent here than on a real road, and so are false alarms per hour.",
        )
    elif training["simulated"]:
        yield "The model was trained on simulated data.", "The test data is real."
    if data["label_origin"] in _LABEL_BIAS:
        yield "Recall is overstated.", _LABEL_BIAS[data["label_origin"]]
    if not data["continuous"]:
        yield (
            "There is no false-alarm rate per hour.",
            "The logs are clips around events, and precision holds for these clips only.",
        )
    if not data["has_context"]:
        yield (
            "The store has no context.",
            "An earlier release wrote it, so the model saw only the windows, whereas a scan also "
            "gives it their context. Run virem ingest again.",
        )
    if missing_axes := [axis for axis in "xyz" if axis not in data["axes"]]:
        is_used = any(axis in training["axes"] for axis in missing_axes)
        yield (
            f"The logs have no {format_list(missing_axes)} axis.",
            "The model was trained with it." if is_used else "The model does not use it.",
        )


def _check_sample_size(metrics: Metrics) -> Caveats:
    test, levels = metrics["test"], metrics["scores"]["clean"]
    group = get_group_noun(metrics["data"])
    if unmeasured := [
        f"{format_level_or_worse(row['level'])} ({row['events'] or 'none'})"
        for row in levels
        if not row["pr_auc"]
    ]:
        yield (
            "Too few crashes to measure:",
            f"{format_list(unmeasured)}. A metric needs {MIN_EVENTS}, from more than one {group}.",
        )
    if test["groups_with_crashes"] < MIN_GROUPS_FOR_INTERVALS:
        groups = format_count(test["groups_with_crashes"], group)
        yield "The intervals are approximate.", f"The tested crashes come from only {groups}."
    if len(levels) == 1:
        subject = "The labels do" if len(metrics["training"]["levels"]) > 1 else "The model does"
        yield "Severity is not tested.", f"{subject} not grade crashes, so there is one level."
    elif test["ungraded_crashes"]:
        yield (
            f"Ungraded: {format_crash_count(test['ungraded_crashes'])}.",
            "They count as any crash, and are left out of the higher levels.",
        )


def _check_crash_rate(metrics: Metrics) -> Caveats:
    trained, tested = metrics["training"]["windows_per_crash"], metrics["test"]["windows_per_crash"]
    if trained is not None:
        rates_differ = not 1 / MAX_CRASH_RATE_RATIO < trained / tested < MAX_CRASH_RATE_RATIO
        yield (
            "Probabilities hold at the training data's crash rate,",
            f"one window in {format_number(round(trained))}. Where crashes are rarer, they are too "
            "high and a larger share of alarms is false."
            + f" The test data has one in {format_number(round(tested))}."
            * rates_differ,
        )


def _check_exclusions(metrics: Metrics) -> Caveats:
    data, test = metrics["data"], metrics["test"]
    if test["crashes_without_peak"]:
        yield (
            f"No peak in the log: {format_crash_count(test['crashes_without_peak'])}.",
            "Such a crash counts as missed, for every method.",
        )
    crash_rows = (row for k, row in data["events"].items() if k not in ("near-crash", "baseline"))
    excluded = []
    if crash_count := sum(row["unusable"] for row in crash_rows):
        excluded.append(f"{format_crash_count(crash_count)} without a log or a window")
    if data["skipped_files"]:
        excluded.append(format_count(data["skipped_files"], "unreadable file"))
    if excluded:
        yield "Excluded:", f"{format_list(excluded)}. See the appendix on data quality."
    if data["slow_trips"]:
        yield (
            f"Slower than 10 Hz: {format_count(data['slow_trips'], 'trip')}.",
            "An impact can fall between such a log's samples.",
        )
