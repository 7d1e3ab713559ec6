"""The scan report's section on the listing rule, the model and the measurements."""

from reports.core.document import Block, Fact, Facts, Notice, Paragraph, Section
from reports.core.formatting import format_count, format_crash_count, format_list, format_number
from reports.scan.results import ScanResults, ScanSummary
from virem.card import ModelCard

MIN_HOURS_FOR_RATE = 10
DEFAULT_WEEKLY_HOURS = 40

_MEASUREMENTS = Paragraph(
    "Delta-V is the horizontal change of velocity over the 0.3 s of the impact, or longer while "
    "the force exceeds what tyres can exert. A value marked ≥ is a lower bound, because the log is "
    "too slow to resolve it or the sensor reached its limit. The model's level is the median one, "
    "given a crash, which is not always the likeliest.",
    "Measurements.",
)


def build_method_section(results: ScanResults) -> Section:
    card = results.summary.card
    blocks: list[Block] = [
        Paragraph(_describe_rule(results.summary)),
        *_build_forecast(results),
        Facts(_build_model_facts(card)),
    ]
    if card.crash_rate:
        text = (
            f"They hold where 1 peak in {format_number(round(1 / card.crash_rate))} is a crash, as "
            "in the training data. Where crashes are rarer, more of the listed events are false "
            "alarms than their probabilities suggest."
        )
        blocks.append(Paragraph(text, "Probabilities."))
    blocks.append(_MEASUREMENTS)
    if card.notes:
        blocks.append(Notice("About this model", [Paragraph(note) for note in card.notes]))
    return Section("Method", blocks, keep_together=True)


def _describe_rule(summary: ScanSummary) -> str:
    rule = (
        f"An event is a detection if its probability of a crash is {summary.threshold:.3g} or more"
    )
    if summary.top:
        rule = f"The detections are the top {summary.top:,} of the unreviewed events by probability"
    elif summary.false_alarms is not None:
        budget = f"{format_number(summary.false_alarms)} false alarms per 1,000 hours"
        if summary.card.false_alarms:
            rule += f", which kept the training vehicles within {budget}"
        else:
            rule += (
                f", which keeps this driving within {budget} even if every unconfirmed event is one"
            )
    elif summary.threshold == summary.card.threshold:
        rule += ", the model's own threshold"
    return (
        f"{rule}. A delta-V of {format_number(summary.large_delta_v_kmh)} km/h or more, a violent "
        "impact and a rollover are always in one of the three lists, whatever their score. So is "
        "an event with a verdict, a note or a claim."
    )


def _build_model_facts(card: ModelCard) -> list[Fact]:
    facts = [Fact("Model", "The starter model" if card.generic else "A model trained on your data")]
    if card.crashes:
        level_counts = [
            f"{count:,} {'ungraded' if level == 'crash' else level}"
            for level, count in card.crashes.items()
        ]
        text = f"{format_crash_count(sum(card.crashes.values()))}: {format_list(level_counts)}"
        facts.append(Fact("Trained on", text + ". Some or all are simulated" * card.simulated))
    return facts


def _build_forecast(results: ScanResults) -> list[Paragraph]:
    """Return the weekly number of detections at this scan's rate, if its driving gives a rate."""
    summary = results.summary
    if summary.top or summary.clip_hours or summary.hours < MIN_HOURS_FOR_RATE:
        return []
    detection_count = sum(
        listed.record.log_state == "current" and listed.reason not in ("claim", "verdict", "note")
        for listed in results.detections
    )
    weekly_hours = summary.hours_a_week or DEFAULT_WEEKLY_HOURS
    driving = f"each vehicle that drives {weekly_hours} hours"
    if summary.hours_a_week:
        driving = f"the fleet's {format_count(round(weekly_hours), 'hour')}"
    # With no detections, the rule of three gives the upper end of a 95% interval.
    weekly_count = float(f"{(detection_count or 3) * weekly_hours / summary.hours:.2g}")
    text = (
        f"{'About' if detection_count else 'Fewer than'} {format_number(weekly_count)} a week for "
        f"{driving}, from {detection_count:,} in {format_number(round(summary.hours))} hours."
    )
    return [Paragraph(text, "Detections to expect.")]
