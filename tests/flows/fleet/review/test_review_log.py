"""The review log: its migration from versions 1 and 2, and merging imported claims."""

import sqlite3
from contextlib import closing
from itertools import product
from pathlib import Path

import pytest

from flows.fleet.review.claim_edits import edit_claim, merge_claims
from flows.storage import migrations
from flows.storage.conversions import register_conversions
from flows.storage.reviews import ConflictError, ReviewLog
from virem.selection.claims import Claim

RELEASED_DATABASE = Path(__file__).parents[3] / "released/1/scan/ledger.sqlite"
CLAIM = Claim("van1", None, "2027-01-20 14:30:00", 1800.0)


@pytest.fixture
def migrate():
    """Return a function that runs `script` on a ledger of `version`, and migrates that ledger."""
    with closing(sqlite3.connect(":memory:")) as connection:
        register_conversions(connection)

        def migrate(version, script):
            steps = migrations.REVIEW_STEPS
            connection.executescript("".join([*steps[:version], script, *steps[version:]]))
            return ReviewLog(connection)

        yield migrate


def test_every_version_2_history_keeps_its_verdict_and_notes(migrate):
    """Oracle: in version 2, an event's last row held its verdict and its note."""
    rows = list(product(("L1", "normal", "unreviewed"), (None, "one", "two\nlines")))
    histories = dict(enumerate(product(rows, repeat=3)))
    values = [
        f"('{key}', '{verdict}', nullif('{note or ''}', ''), 'reviewer {step}')"
        for key, history in histories.items()
        for step, (verdict, note) in enumerate(history)
    ]
    log = migrate(
        2, f"INSERT INTO verdicts (id, verdict, note, reviewer) VALUES {', '.join(values)};"
    )
    reviews = log.load()
    for key, history in histories.items():
        note = reviews.notes.get(str(key))
        assert (reviews.verdicts.get(str(key), "unreviewed"), note and note.text) == history[-1]
        texts = {note.text or None for note in log.list_notes(str(key))}
        assert texts | {None} == {text for _, text in history} | {None}
    records = [*log.list_verdicts(), *log.list_notes()]
    assert {record.revision for record in records} == set(range(1, len(values) + 1))


def test_migration_restores_a_verdict_and_note_that_a_claim_had_replaced(migrate):
    log = migrate(
        2,
        """
        INSERT INTO claims (vehicle, time, within_s, verdict, note)
            VALUES ('van1', 30, 1800, 'L4', 'kerb'), ('van2', 30, 1800, 'L3', NULL);
        INSERT INTO verdicts (id, verdict, note, claim, reviewer) VALUES
            ('a', 'L1', 'airbags', NULL, 'first'), ('a', 'L4', 'kerb', 1, NULL),
            ('b', 'L3', NULL, 2, NULL), ('b', 'L3', 'called', NULL, 'second');
        INSERT INTO matches VALUES (1, 'a', 1, 1, '', ''), (2, 'b', 1, 0, '', '');
        """,
    )
    reviews = log.load()
    assert reviews.verdicts == {"a": "L1", "b": "L3"}
    assert [reviews.get_reviewer(key) for key in "ab"] == ["first", None]
    assert [reviews.notes[key].text for key in "ab"] == ["airbags", "called"]
    cases = [(case.status, case.disagreement, case.claim.note) for case in reviews.cases]
    assert cases == [("confirmed", True, "kerb"), ("confirmed", False, None)]
    assert [verdict.claim_id for verdict in log.list_verdicts("a")] == [None, 1]
    assert merge_claims(log, [case.claim for case in reviews.cases], "first") == (0, 0)


def test_a_version_1_claim_stays_confirmed_only_on_a_violent_impact(migrate):
    log = migrate(
        1,
        f"""
        ATTACH '{RELEASED_DATABASE}' AS released;
        INSERT INTO events SELECT * FROM released.events;
        DETACH released;
        UPDATE events SET id = trip, peak_g = iif(trip = 'a', 7, 0.2);
        INSERT INTO claims (vehicle, time, within_s, verdict)
            VALUES ('van1', 30, 1800, 'L1'), ('van2', '2027-01-20 12:00:00', 45000, 'L1');
        INSERT INTO verdicts (id, verdict, claim) VALUES ('a', 'L1', 1), ('b', 'L1', 2);
        """,
    )
    reviews = log.load()
    assert reviews.verdicts == {"a": "L1"}
    cases = [(case.status, case.event_id, case.claim.date_only) for case in reviews.cases]
    assert cases == [("confirmed", "a", False), ("open", "b", True)]


def test_undo_restores_earlier_verdicts_in_turn_and_a_stale_write_conflicts(migrate):
    log = migrate(2, "")
    first, second = (log.add_verdict("a", value, value) for value in ("L1", "L2"))
    for stale_write in (
        lambda: log.add_verdict("a", "normal", "other", first),
        lambda: log.undo_verdict("a", first, "other"),
    ):
        with pytest.raises(ConflictError):
            stale_write()
    log.add_note("a", "A note conflicts with no verdict.", "other", 0)
    log.undo_verdict("a", second, "other")
    assert (log.load().verdicts, log.load().get_reviewer("a")) == ({"a": "L1"}, "L1")
    log.undo_verdict("a", first, "other")
    assert log.load().verdicts == {}


@pytest.mark.parametrize(
    ("recorded", "imported", "expected_counts"),
    [
        ({}, {}, (0, 0)),
        ({"note": "kerb"}, {}, (0, 0)),
        ({}, {"level": "L2", "note": "kerb"}, (0, 1)),
        ({}, {"vehicle": "VAN1", "time": "2027-01-20 14:50:00"}, (0, 1)),
        ({}, {"reference": "C-1"}, (0, 1)),
        ({"reference": "C-1"}, {"reference": "c-1", "vehicle": "van7", "time": 9.0}, (0, 1)),
        ({"reference": "C-1"}, {"reference": "C-2"}, (1, 0)),
        ({}, {"vehicle": "van7"}, (1, 0)),
        ({}, {"time": "2027-01-21 14:30:00"}, (1, 0)),
    ],
)
def test_an_edited_row_updates_its_claim(migrate, recorded, imported, expected_counts):
    log = migrate(2, "")
    merge_claims(log, [CLAIM._replace(**recorded)], "first")
    assert merge_claims(log, [CLAIM._replace(**imported)], "first") == expected_counts
    assert len(log.load().cases) == 1 + expected_counts[0]


def test_an_old_file_reverts_no_edit_and_reopens_no_claim(migrate):
    log, nearby = migrate(2, ""), CLAIM._replace(time="2027-01-20 14:40:00")
    assert merge_claims(log, [CLAIM, nearby], "first") == (2, 0)
    edited, withdrawn = log.list_claim_versions()
    edit_claim(log, edited, CLAIM._replace(vehicle="van7"), "second")
    log.save_claim(nearby, "second", withdrawn, status="withdrawn")
    assert merge_claims(log, [nearby, CLAIM._replace(level="L2")], "first") == (0, 1)
    cases = [(case.status, case.claim.vehicle, case.claim.level) for case in log.load().cases]
    assert cases == [("open", "van7", "L2"), ("withdrawn", "van1", "crash")]
