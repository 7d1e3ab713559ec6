"""Laws of the pure selection, on synthetic events."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signals.clock import Clock
from signals.context import pad_context
from virem.card import ModelCard
from virem.detection.event import Event, EventKey, ImpactMetrics, Probabilities
from virem.detection.lists import EventList, assign_event_lists
from virem.selection.index import LogRecord, ScanIndex, TripSummary
from virem.selection.policy import SelectionPolicy
from virem.selection.records import EventRecord
from virem.selection.reviews import Reviews
from virem.selection.selector import ReviewState, find_decisive_reviews, select_events
from virem.selection.verdicts import Verdict

CARD = ModelCard()
POLICY = SelectionPolicy(CARD, 0.5)
INDEX = ScanIndex(
    {file: LogRecord(file, file, None, "", file, 0, "", 0, 1) for file in "ab"},
    [TripSummary(file, file, None, file, Clock(), 0, 1, 500, *[0] * 6) for file in "ab"],
)


def build_record(time_s, crash=0.0, near_crash=0.0, artefact=0.0, guarantee=None, file="a"):
    window = np.random.default_rng([int(time_s), ord(file)]).normal(0, 0.1, (1, 51, 3))
    event = Event(
        EventKey(file, int(time_s * 10), time_s),
        *(file, "van", Clock(), "xyz"),
        ImpactMetrics(3.0, False, 10.0, False, None, None, None, None, None, 0, 1),
        Probabilities((crash,), near_crash, artefact),
        *(guarantee, (), pad_context(window.astype(np.float32))[0], None),
    )
    return EventRecord(event, file, file, event_list=assign_event_lists([event], CARD)[0])


def build_state(selection, verdicts=()):
    rows = {key: Verdict(1, key, value, "name", "") for key, value in dict(verdicts).items()}
    return ReviewState(INDEX, selection.records, Reviews(rows, {}, []), scan_number=2)


def get_listed_times(selection, event_list=EventList.CRASHES):
    records = selection.records.values()
    return sorted(record.event.key.time_s for record in records if record.event_list == event_list)


@st.composite
def candidate_lists(draw):
    probability = st.sampled_from([0, 0.02, 0.3, 0.6, 0.9])
    guarantee = st.sampled_from([None, None, "violence"])
    times = draw(st.lists(st.integers(1, 20), unique=True, max_size=8))
    return [
        build_record(100.0 * time, *(draw(probability) for _ in range(3)), draw(guarantee))
        for time in times
    ]


policies = st.one_of(
    st.builds(SelectionPolicy, st.just(CARD), st.sampled_from([0.1, 0.5, 0.8])),
    st.builds(SelectionPolicy, st.just(CARD), st.just(0.5), st.integers(1, 4)),
    st.builds(SelectionPolicy, st.just(CARD), st.just(0.5), st.none(), st.integers(0, 3)),
)


@given(candidate_lists(), policies)
def test_guaranteed_event_is_listed_or_inside_a_listed_episode(candidates, policy):
    records = select_events(candidates, ReviewState(INDEX), policy).records.values()
    ranges = [
        r.episode[1:] if r.episode else [r.event.key.time_s] * 2 for r in records if r.event_list
    ]
    for event in (record.event for record in candidates if record.event.guarantee):
        assert any(start_s <= event.key.time_s <= end_s for start_s, end_s in ranges)


@given(candidate_lists(), policies, policies, st.data())
def test_selection_changes_only_with_a_decisive_review(candidates, first_policy, policy, data):
    first = select_events(candidates, ReviewState(INDEX), first_policy)
    before = select_events(candidates, build_state(first), policy)
    values = st.sampled_from([None, None, "L2", "normal"])
    verdicts = {key: value for key in before.records if (value := data.draw(values))}
    state = build_state(before, verdicts)
    after = select_events(candidates, state, policy)
    assert all(after.records[event_id].event_list for event_id in verdicts)
    if not find_decisive_reviews(before.records, state, policy):
        assert after.records == before.records
    assert select_events(candidates, build_state(after, verdicts), policy).records == after.records


def test_reviewed_events_do_not_count_towards_a_top_n():
    candidates = [build_record(100.0 * rank, 0.9 - rank / 10) for rank in range(1, 6)]
    policy = replace(POLICY, top=2)
    first = select_events(candidates, ReviewState(INDEX), policy)
    assert (get_listed_times(first), first.passed_over_count) == ([100, 200], 2)
    state = build_state(first, dict.fromkeys(first.records, "normal"))
    assert get_listed_times(select_events(candidates, state, policy)) == [100, 200, 300, 400]


@pytest.mark.parametrize(("budget", "expected"), [(0, [900]), (2, [100, 200, 900])])
def test_budget_counts_every_event_that_is_not_guaranteed(budget, expected):
    candidates = [build_record(100.0 * rank, 0.9 - rank / 10) for rank in range(1, 6)]
    candidates.append(build_record(900.0, 0.99, guarantee="delta-V"))
    policy = replace(POLICY, false_alarm_budget=budget)
    assert get_listed_times(select_events(candidates, ReviewState(INDEX), policy)) == expected


@pytest.mark.parametrize(("start_s", "expected_counts"), [(0, [1, 1, 2]), (1.8e9, [1, 3])])
def test_episodes_span_files_only_on_dated_clocks(start_s, expected_counts):
    faults = [(100, "a"), (399, "a"), (500, "b"), (800, "b")]
    candidates = [build_record(start_s + t, t / 1e4, artefact=0.9, file=file) for t, file in faults]
    records = select_events(candidates, ReviewState(INDEX), POLICY).records.values()
    assert sorted(record.episode.event_count for record in records) == expected_counts
    assert all(record.event.key.time_s == record.episode.end_s for record in records)


@pytest.mark.parametrize(
    ("candidates", "changes", "expected"),
    [
        ([build_record(100.0, 0.6)], {"threshold": 0.7}, "threshold"),
        ([build_record(100.0, 0.6), build_record(200.0, 0.9)], {"top": 1}, "top"),
        ([build_record(100.0, 0.4)], {"model_checksum": "new"}, "rescored"),
        ([], {"model_checksum": "new"}, "rescored"),
        ([build_record(100.0, 0.1, near_crash=0.8)], {"model_checksum": "new"}, "near-crash"),
        ([build_record(100.0, 0.1, artefact=0.8)], {"model_checksum": "new"}, "sensor-fault"),
    ],
)
def test_removal_has_its_true_reason(candidates, changes, expected):
    first = select_events([build_record(100.0, 0.6)], ReviewState(INDEX), POLICY)
    second = select_events(candidates, build_state(first), replace(POLICY, **changes))
    assert second.removals == dict.fromkeys(first.records, expected)


def test_verdict_stays_on_its_peak_and_in_its_list():
    first = select_events([build_record(100.0, 0.6)], ReviewState(INDEX), POLICY)
    state = build_state(first, dict.fromkeys(first.records, "L3"))
    second = select_events([build_record(104.0, near_crash=0.9)], state, POLICY)
    assert second.records.keys() == first.records.keys()
    assert (get_listed_times(second), second.removals) == ([100], {})
