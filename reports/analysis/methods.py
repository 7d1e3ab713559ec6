"""The methods section: the data, model, splits, metrics, command, versions and references."""

import json

from reports.analysis.caveats import describe_starter_overlap
from reports.analysis.phrases import describe_extent, get_group_noun
from reports.analysis.results import Extent, Metrics, Settings, Training
from reports.core.document import Block, Column, Fact, Facts, Heading, Paragraph, Section, Table
from reports.core.formatting import format_count, format_crash_count, format_list, format_number
from virem.evaluation.metrics import MIN_EVENTS

REFERENCES = {
    "vi-rem": "Xiu, Tao, Gao, Davis, Goldstein and Henao (2021). Variational Disentanglement for "
    "Rare Event Modeling. AAAI. The extreme prior and the monotone network. The ordinal VI-REM for "
    "crash data follows a later manuscript, for which virem has no citation.",
    "sampling": "Duffield, Lund and Thorup (2007). Priority sampling.",
    "cone": "Bascol, Emonet, Fromont, Habrard, Metzler and Sebban (2019). CONE, the search for the "
    "F-measure's threshold.",
    "shapelets": "Wang et al. (2019). Adversarially regularised shapelets.",
    "synshrp2": "Shi, Jiang, Yuan, Perez and Guo (2025). SynSHRP2. arXiv:2505.06276, "
    "doi:10.15787/VTT1/FOZRSM.",
    "io-vnbd": "Onyekpe, Palade, Kanarachos and Szkolnik (2021). IO-VNBD, the crash-free driving "
    "in cars.",
    "ciren": "National Highway Traffic Safety Administration. CIREN, the event-data recorders' "
    "crash pulses.",
}
_SHIPPED_DATA = (
    "SynSHRP2 (Shi et al., 2025), on public crash-free recordings (among them Onyekpe et al., "
    "2021) and on crash pulses from NHTSA's CIREN study, and not on the 100-Car study"
)


def build_methods_section(metrics: Metrics) -> Section:
    blocks: list[Block] = [
        Heading("Data"),
        *map(Paragraph, _describe_data(metrics)),
        Heading("Model"),
        *map(Paragraph, metrics["training"]["method"]),
        Paragraph(_describe_training(metrics)),
        Heading("Evaluation"),
        Paragraph(_describe_splits(metrics)),
        _build_splits_table(metrics),
        Paragraph(_describe_statistics(metrics)),
        Heading("Reproduction"),
        Paragraph(_describe_files(metrics)),
        _build_run_facts(metrics),
        Heading("References"),
        *(Paragraph(REFERENCES[key]) for key in _select_references(metrics)),
    ]
    return Section("Methods", blocks)


def _describe_data(metrics: Metrics) -> list[str]:
    data = metrics["data"]
    nouns = {"crash": "ungraded crashes", "near-crash": "near-crashes", "baseline": "baselines"}
    event_counts = format_list([
        f"{format_number(row['listed'])} {nouns.get(label, label)}"
        for label, row in data["events"].items()
    ])  # fmt: skip
    kept_count, total_count = data["normal_windows"], round(data["normal_windows_in_logs"])
    sampling = f"All {format_number(total_count)} windows that are not crashes were kept."
    if kept_count < total_count:
        sampling = (
            f"Of about {format_number(total_count)} windows that are not crashes, "
            f"{format_number(kept_count)} were kept by priority sampling on volatility (Duffield "
            "et al., 2007). Training and metrics weight them by inverse sampling probability."
        )
    return [
        f"The data holds {describe_extent(data, data)}, with the axes {format_list(data['axes'])}. "
        f"The events table lists {event_counts}.",
        "Logs were resampled to 10 Hz, in g, without gravity. A window is 51 samples (5.1 s) "
        "centred on a peak of volatility, v[t] = |a[t] − a[t−1]|² + |a[t+1] − a[t]|², that is the "
        "largest within 2.5 s. Each event labels the highest peak within 1 s of its time range, or "
        "2.5 s of its single time. Other peaks whose windows touch a crash or a near-crash are "
        f"dropped, and the rest are normal driving. {sampling}",
    ]


def _describe_training(metrics: Metrics) -> str:
    training = metrics["training"]
    sentences = []
    if training["generic"]:
        sentences = ["The model was not trained on this study.", *training["notes"]]
    else:
        if training["pretraining"] == "real":
            sentences.append(
                f"The model was fine-tuned from shipped weights, trained on {_SHIPPED_DATA}."
            )
        elif training["pretraining"] == "simulated":
            sentences.append("The model was pre-trained on simulated driving.")
        sentences.append(_describe_training_data(training))
    if seen_count := metrics["data"]["events_seen_by_starter"]:
        sentences.append(
            f"The shipped weights' training data, from SynSHRP2, matches {seen_count:,} of this "
            f"study's events. {describe_starter_overlap(metrics)}"
        )
    return " ".join(sentences)


def _describe_training_data(training: Training) -> str:
    if not training["recorded"]:
        return "It has no record of its training data."
    counts = training["crashes_by_level"]
    levels = [f"{count:,} {level.replace('crash', 'ungraded')}" for level, count in counts.items()]
    return (
        f"It was trained on {format_crash_count(training['crashes'])} ({format_list(levels)}) in "
        f"{format_count(training['hours'], 'hour')} from "
        f"{format_count(training['groups'], get_group_noun(training))}. Its threshold on P(crash) "
        "was chosen on out-of-fold probabilities of the training data."
    )


def _describe_splits(metrics: Metrics) -> str:
    data, training, test = metrics["data"], metrics["training"], metrics["test"]
    group = get_group_noun(data)
    if not training["recorded"]:
        return f"The model was tested on {describe_extent(test, data)}."
    folds = f"Each {group} is in one of five folds, by a hash of its name."
    if not test["refits"]:
        return (
            f"{folds} The model was tested on {describe_extent(test, data)} that took no part in "
            "training."
        )
    text = (
        f"{folds} The test is cross-validated: each {group} that the saved model has seen was "
        f"scored by a refit without its fold ({format_count(test['refits'], 'refit')}, with the "
        "same settings)."
    )
    if training["groups"] >= data["groups"]:
        text += " Every score is therefore from the refits, and none from the saved model."
    return text


def _build_splits_table(metrics: Metrics) -> Table:
    data, training, test = metrics["data"], metrics["training"], metrics["test"]

    def format_row(title: str, folds: list[int], part: Extent | Training) -> list[str]:
        sizes = part["groups"], part["hours"], part["windows"], part["crashes"]
        return [title, ", ".join(map(str, folds)) or "–", *map(format_number, sizes)]

    rows = [format_row("Test", test["folds"], test)]
    if training["recorded"] and not training["generic"]:
        rows.insert(0, format_row("Saved model's training", training["folds"], training))
    titles = f"{get_group_noun(data).capitalize()}s", "Hours", "Windows", "Crashes"
    columns = [Column("Data"), Column("Folds"), *(Column(title, numeric=True) for title in titles)]
    caption = "The split. The test's crashes include any that have no peak."
    return Table(columns, rows, caption, name="splits")


def _describe_statistics(metrics: Metrics) -> str:
    group = get_group_noun(metrics["data"])
    return (
        "An alarm is a window that a scan would list as a crash: its P(crash) reaches the "
        "threshold, or it is so violent that a scan must list it, and a crash is a likely cause. "
        "Each window counts, whereas a scan merges neighbouring peaks. PR-AUC and the other scores "
        "use the probabilities alone. An event with no peak counts as missed. "
        "Intervals are 95% percentile intervals from "
        f"{metrics['run']['settings']['report']['resamples']:,} bootstrap resamples of whole "
        f"{group}s. Those of proportions are at least as wide as the exact binomial interval, and "
        "upper bounds of rates at least as high as the Poisson one. A metric is given only for "
        f"{MIN_EVENTS} events or more, from more than one {group}."
    )


def _describe_files(metrics: Metrics) -> str:
    text = (
        "Every number is in metrics.json. The name in brackets after a caption is that of its "
        "files: CSV and LaTeX under tables/, SVG and PDF under figures/."
    )
    if "particulars" in metrics:
        text += " predictions.csv has each test window's probabilities, and inputs.csv the logs."
    return text


def _build_run_facts(metrics: Metrics) -> Facts:
    run, particulars = metrics["run"], metrics.get("particulars")
    settings, facts = run["settings"], []
    if particulars:
        settings = {"logs": particulars["log_settings"], **settings}
        facts.append(Fact("Command", particulars["command"]))
    facts += [
        *(Fact(f"Settings: {name}", _format_settings(values)) for name, values in settings.items()),
        Fact("Device", run["device"]),
        Fact("Versions", ", ".join(map(" ".join, run["versions"].items()))),
        *(Fact(f"SHA-256 of the {name}", digest) for name, digest in run["sha256"].items()),
    ]
    return Facts([fact for fact in facts if fact.value])


def _format_settings(settings: Settings) -> str:
    assignments = (
        f"{name}\xa0=\xa0{json.dumps(value, ensure_ascii=False)}"
        for name, value in settings.items()
        if value not in (None, {}, [])
    )
    return ", ".join(assignments) or "defaults"


def _select_references(metrics: Metrics) -> list[str]:
    data, training = metrics["data"], metrics["training"]
    uses_shipped_weights = training["pretraining"] == "real"
    is_cited = {
        "vi-rem": True,
        "sampling": data["normal_windows"] < round(data["normal_windows_in_logs"]),
        "cone": bool(metrics["operating_point"]),
        "shapelets": bool(metrics.get("particulars", {}).get("signatures")),
        "synshrp2": uses_shipped_weights or bool(data["events_seen_by_starter"]),
        "io-vnbd": uses_shipped_weights,
        "ciren": uses_shipped_weights,
    }
    return [key for key in REFERENCES if is_cited[key]]
