import json
import re
from base64 import b64decode
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from pypdf import PdfReader
from sklearn.metrics import average_precision_score

from flows.config import Config
from flows.config.report import ReportSettings
from flows.config.study import TrainSettings
from flows.study.evaluation import evaluate_model
from flows.study.ingest import find_study, ingest_study
from flows.study.provenance import collect_provenance
from flows.study.report import report_model
from flows.study.train import train_model
from reports.analysis import build_analysis_document, build_terminal_table, describe_result
from reports.analysis.caveats import list_caveats
from reports.analysis.levels import build_levels_section
from reports.analysis.methods import build_methods_section
from reports.analysis.near_crashes import build_near_crash_section
from reports.analysis.trigger import build_trigger_table
from reports.core.document import Figure, Table
from signals.faults import FAULTS
from signals.simulator import Fleet, write_fleet
from virem import VIREM
from virem.detection.lists import EventList
from virem.evaluation.near_crashes import measure_near_crashes
from virem.evaluation.performance import measure_performance

TRIP = "=SECRET<img src=x>#panic()$a^{"
COMMAND = "virem report /SECRET/windows.h5"
EPOCH = 1_798_765_000
FAST_SETTINGS = ReportSettings(
    cross_validate=False,
    resamples=100,
    faults={name: [] for name in FAULTS} | {"noise": [0.05, 0.3], "gain": [0.1]},
    sweep_normals=100,
    screening_groups=2,
    signatures=False,
)


def transform_columns(store, **changes):
    """Return the store with a function applied to each named column of its tables."""
    tables = {name: getattr(store, name) for name in ("windows", "unmatched", "trips")}
    for name, table in tables.items():
        columns = {
            key: change(vars(table)[key]) for key, change in changes.items() if key in vars(table)
        }
        tables[name] = replace(table, **columns)
    return replace(store, **tables)


@cache
def read_pdf_text(report_directory):
    return " ".join(
        page.extract_text() for page in PdfReader(report_directory / "report.pdf").pages
    )


def strip_whitespace(text):
    return "".join(text.split())


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Every name, path and time is marked. L1 is too rare to measure."""
    fleet = Fleet(vehicles=20, crashes=(36, 36, 30, 4), normal_trips=4, trip_minutes=1)
    trips, events = write_fleet(fleet, tmp_path_factory.mktemp("SECRET"))
    store = ingest_study(find_study([trips], events, Config()), Config())
    store = transform_columns(
        store,
        trip=lambda names: TRIP + names,
        name=lambda names: TRIP + names,
        vehicle=lambda names: "SECRET" + names,
        time=lambda times: times + EPOCH,
    )
    undated = np.full(len(store.unmatched), np.nan)  # as when the events table gives dates
    return replace(
        store,
        unmatched=replace(store.unmatched, time=undated),
        skipped={"/SECRET/bad.csv": "SECRET is no column"},
        duplicates={"SECRET copy": "SECRET"},
        settings=store.settings | {"logs": {"vehicle_table": "/SECRET/vans.csv"}},
    )


@pytest.fixture(scope="module")
def model(store, tmp_path_factory):
    report_directory = tmp_path_factory.mktemp("SECRET")
    train_model(store, report_directory, TrainSettings(steps=30, held_out_folds=[0, 1, 2]))
    return report_directory


@pytest.fixture(scope="module")
def report_directory(store, model, tmp_path_factory):
    report_directory = tmp_path_factory.mktemp("report")
    report_model(store, model, report_directory, FAST_SETTINGS, COMMAND)
    return report_directory


@pytest.fixture
def metrics(report_directory):
    return json.loads((report_directory / "metrics.json").read_text())


@pytest.fixture(scope="module")
def sections(report_directory):
    metrics = json.loads((report_directory / "metrics.json").read_text())
    return build_analysis_document(metrics).sections


def test_html_and_pdf_have_the_same_text_with_names_escaped(report_directory, metrics, open_page):
    page = open_page(report_directory / "report.html")
    pdf = strip_whitespace(read_pdf_text(report_directory))
    passages = page.locator("main :is(p, li, figcaption, td, h3)").all_inner_texts()
    # A page of the PDF may end within a long passage.
    missing = [text for text in passages if strip_whitespace(text)[:40] not in pdf]
    assert len(passages) > 200
    assert not missing
    assert any(text.startswith(TRIP) for text in passages)
    assert describe_result(metrics) in passages
    assert page.locator("img").count() == len(
        list((report_directory / "figures/panels").glob("*.svg"))
    )


def test_a_page_ends_early_only_before_a_figure_and_the_cones_come_last(report_directory):
    pages = PdfReader(report_directory / "report.pdf").pages
    for page, next_page in pairwise(pages):
        heights = []
        page.extract_text(
            visitor_text=lambda _, cm, tm, *__, to=heights: to.append(cm[5] + tm[5] * cm[3])
        )
        above_footer = [y for y in heights if y > 0.06 * page.mediabox.height]
        assert (
            min(above_footer) < 0.6 * page.mediabox.height or "Figure" in next_page.extract_text()
        )
    assert "CONE'ssearch" in strip_whitespace(pages[-1].extract_text())


def test_recall_by_conflict_adds_up_and_the_trigger_is_named(report_directory, metrics):
    model = metrics["alarms"]["model"]
    for key in "count", "of":
        assert sum(row[key] for row in model["found_by_conflict"]) == model["found"][0][key]
    assert "Typeofconflict" in strip_whitespace(read_pdf_text(report_directory))
    assert "SHRP2's threshold trigger" in describe_result(metrics)
    assert "such a trigger" not in describe_result(metrics)
    metrics["data"]["label_origin"] = "trigger"
    assert "found by such a trigger" in describe_result(metrics)


def test_the_saved_predictions_give_the_reported_scores(report_directory, metrics):
    saved = pl.read_csv(report_directory / "predictions.csv", infer_schema_length=None)
    crash = ~saved["label"].is_in(["normal", "near-crash"])
    scored = saved.filter(pl.col("p_crash").is_not_null())
    labels = crash.filter(saved["p_crash"].is_not_null())
    area = average_precision_score(labels, scored["p_crash"], sample_weight=scored["weight"])
    reported = metrics["scores"]["clean"][0]
    assert reported["events"] == crash.sum()
    assert reported["pr_auc"]["value"] == pytest.approx(area * labels.sum() / crash.sum())
    assert metrics["alarms"]["model"]["found"][0]["count"] == (crash & saved["alarm"]).sum()
    assert set(saved["fold"]) == {0, 1, 2}
    assert saved["trip"].str.starts_with("'=").all()


def test_predicted_level_is_a_crash_level_only_with_an_alarm(report_directory):
    saved = pl.read_csv(report_directory / "predictions.csv", infer_schema_length=None)
    scored = saved.drop_nulls("p_crash")
    assert set(scored.filter("alarm")["level"]) <= {"L1", "L2", "L3", "L4"}
    assert set(scored.filter(~pl.col("alarm"))["level"]) - {"near-crash", "sensor-fault"} == {
        "normal"
    }
    assert scored["p_near_crash"].is_between(0, 1).all()


def test_each_condition_has_one_score(metrics):
    faults, scores = metrics["robustness"]["faults"], metrics["scores"]
    assert metrics["robustness"]["normal_windows"] < metrics["test"]["windows"] / 2
    for index, (clean, noisy) in enumerate(zip(scores["clean"][:3], scores["noisy"], strict=False)):
        assert faults["noise"]["levels"][index]["pr_auc"][:2] == [clean["pr_auc"], noisy["pr_auc"]]
        assert faults["gain"]["levels"][index]["pr_auc"][0] == clean["pr_auc"]


def test_every_table_and_figure_is_exported(report_directory, metrics, sections):
    blocks = [b for section in sections for b in section.blocks]
    exports = [(Table, "tables", ("csv", "tex")), (Figure, "figures", ("pdf", "svg"))]
    for kind, directory, suffixes in exports:
        names = [block.name for block in blocks if isinstance(block, kind)]
        expected = sorted(f"{name}.{suffix}" for name in names for suffix in suffixes)
        assert sorted(path.name for path in (report_directory / directory).glob("*.*")) == expected
    first_row = pl.read_csv(report_directory / "tables" / "scores.csv").row(0, named=True)
    estimate = [first_row[f"PR-AUC{suffix}"] for suffix in ("", " low", " high")]
    assert estimate == list(metrics["scores"]["clean"][0]["pr_auc"].values())
    assert first_row["Note"] == "Simulated data"


def test_the_main_sections_precede_the_appendices(sections):
    titles = [section.title for section in sections]
    assert titles[1:4] == [
        "Performance by level",
        "Robustness to sensor faults",
        "Features by time",
    ]
    assert all(title.startswith("Appendix") for title in titles[titles.index("Methods") + 1 :])


@pytest.mark.parametrize(
    ("pretraining", "expected"),
    [
        ("real", "with those events were not tested"),
        ("simulated", "pre-trained on simulated driving only"),
        (None, "was not pre-trained"),
    ],
)
def test_methods_describe_the_model_that_ran(model, metrics, pretraining, expected):
    assert metrics["training"]["method"] == VIREM.load(model).describe_method()
    metrics["training"] |= {"pretraining": pretraining, "method": ["A model."]}
    metrics["data"]["events_seen_by_starter"] = 7
    text = str(build_methods_section(metrics))
    assert all(phrase in text for phrase in ("A model.", expected, COMMAND, "Xiu"))
    assert ("fine-tuned" in text) == (pretraining == "real")


def test_near_crashes_are_scored_against_normal_windows(store, model, metrics, monkeypatch):
    near_crash = (store.windows.y == 0) & (np.arange(len(store.windows)) % 10 == 0)
    store = replace(store, windows=replace(store.windows, near_crash=near_crash))
    evaluation = evaluate_model(store, model, FAST_SETTINGS)
    windows, predict_outcomes = evaluation.tested.windows, evaluation.model.predict_outcomes
    scores = 0.4 * windows.near_crash + 0.6 * np.random.default_rng(0).random(len(windows))

    def predict_with_scores(inputs):
        outcomes = predict_outcomes(inputs)
        outcomes[:, -2] = scores
        return outcomes

    monkeypatch.setattr(evaluation.model, "predict_outcomes", predict_with_scores)
    result = measure_near_crashes(evaluation, windows.near_crash, 100, 0)
    normal = windows[windows.y == 0]
    area = average_precision_score(
        normal.near_crash, scores[windows.y == 0], sample_weight=normal.weight
    )
    event_count = windows.near_crash.sum() + evaluation.tested.missed.near_crash.sum()
    listed = windows.near_crash & (evaluation.lists == EventList.NEAR_CRASHES)
    assert result["pr_auc"]["value"] == pytest.approx(area * windows.near_crash.sum() / event_count)
    assert (result["model"]["found"][0]["count"], result["events"]) == (listed.sum(), event_count)
    assert result["trigger"]["false_alarms"] == 0

    section = build_near_crash_section(metrics | {"near_crashes": result})
    assert f"listed {listed.sum()} of {event_count}" in section.blocks[0].text
    assert [block.name for block in section.blocks[1:]] == ["near-crashes", "near-crash-curves"]


def test_a_level_without_events_has_no_rows(store, model):
    store = replace(
        store,
        windows=store.windows[store.windows.y < 4],
        unmatched=store.unmatched[store.unmatched.y < 4],
    )
    evaluation = evaluate_model(store, model, FAST_SETTINGS)
    metrics = collect_provenance(evaluation) | measure_performance(
        evaluation, evaluation.grade, 100, 0
    )
    metrics |= {"curves": [], "operating_point": {}}
    tables = [build_trigger_table(metrics), *build_levels_section(metrics).blocks[1:]]
    titles = [row[0] for table in tables for row in table.rows]
    titles += [row[0] for row in build_terminal_table(metrics)[1]]
    assert "L2 or worse" in titles
    assert not [title for title in titles if "L1" in title]


def test_a_level_with_too_few_crashes_says_so(report_directory, metrics):
    assert metrics["scores"]["clean"][-1]["pr_auc"] is None
    assert [curves["level"] for curves in metrics["curves"]] == ["L4", "L3", "L2"]
    assert "Toofewcrashestomeasure:L1" in strip_whitespace(read_pdf_text(report_directory))


def test_every_event_is_accounted_for(metrics):
    events = metrics["data"]["events"]
    assert [events[level]["listed"] for level in ("L4", "L3", "L2", "L1")] == [36, 36, 30, 4]
    for row in events.values():
        assert row["with_window"] + row["no_peak"] + row["unusable"] == row["listed"]


@pytest.mark.parametrize(
    ("part", "change", "warning"),
    [
        ("data", {"grouped_by": "trip"}, "Splits are by trip."),
        ("data", {"label_origin": "scan"}, "Recall is overstated."),
        ("data", {"continuous": False}, "There is no false-alarm rate per hour."),
        ("data", {"slow_trips": 2}, "Slower than 10 Hz: 2 trips."),
        ("training", {"recorded": False}, "The test may include training data."),
        (
            "data",
            {"flags": {"padded": {"crashes": 0, "normal": 0.35}}},
            "Position in the log differs by class.",
        ),
        ("data", {"has_context": False}, "The store has no context."),
        (
            "data",
            {"events_seen_by_starter": 7},
            "The shipped weights' training data matches 7 of these events.",
        ),
        ("test", {"refits": 2}, "The refits had more training data than this model."),
        ("test", {"groups_with_crashes": 3}, "The intervals are approximate."),
    ],
)
def test_caveat_appears_only_under_its_condition(metrics, part, change, warning):
    metrics["test"]["groups_with_crashes"] = 50
    assert warning not in [point.lead for point in list_caveats(metrics)]
    metrics[part] |= change
    assert warning in [point.lead for point in list_caveats(metrics)]


def test_a_shareable_report_has_the_same_figures_and_no_particulars(
    store, model, metrics, tmp_path
):
    shared = report_model(
        store, model, tmp_path, FAST_SETTINGS.model_copy(update={"shareable": True}), COMMAND
    )
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    html = (tmp_path / "report.html").read_text()
    pictures = [b64decode(data).decode() for data in re.findall(r"base64,([^\"]+)", html)]
    texts = [
        read_pdf_text(tmp_path),
        *(path.read_text() for path in files if path.suffix != ".pdf"),
    ]
    everything = " ".join(texts + pictures)

    assert {path.suffix for path in files} == {".html", ".pdf", ".json", ".svg", ".csv", ".tex"}
    assert not list(tmp_path.glob("*.csv"))
    assert "SECRET" not in everything
    assert not re.search(rf"(?<![\d.]){EPOCH // 1000}", everything.replace(",", ""))
    assert not any(fingerprint in everything for fingerprint in store.trips.fingerprint)
    assert "Acceleration (g)" not in everything
    assert '"trace"' not in everything
    assert all(
        shared[key] == metrics[key] for key in ("scores", "alarms", "robustness", "screening")
    )


def test_clips_with_one_level_and_two_axes(store, tmp_path, open_page):
    clips = transform_columns(
        replace(store, levels=1, continuous=False, simulated=False, label_origin="trigger"),
        y=lambda y: y.clip(max=1),
        X=lambda X: X * np.float32([1, 1, 0]),
        axes=lambda axes: axes & [True, True, False],
    )
    ungraded = {n: replace(t, graded=t.y == 0) for n, t in vars(clips).items() if hasattr(t, "y")}
    clips = replace(clips, **ungraded)
    train_model(
        clips,
        tmp_path / "model",
        TrainSettings(preset="paper-v2", steps=10, held_out_folds=[0, 1, 2]),
    )
    metrics = report_model(clips, tmp_path / "model", tmp_path, FAST_SETTINGS)

    body_text = open_page(tmp_path / "report.html").inner_text("body")
    assert [row["level"] for row in metrics["scores"]["clean"]] == ["crash"]
    assert "The logs have no z axis." in body_text
    assert "Alarms per near-crash" in body_text
    assert not re.search(r"per 1,000 hours|L[1-4]|\bnan\b|Simulated", body_text)
    terms = [term for item in metrics["screening"]["levels"] for term in item["terms"]]
    assert {item["axis"] for term in terms for item in term["inputs"]} <= {"x", "y"}
