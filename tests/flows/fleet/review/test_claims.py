from datetime import UTC, datetime

import pytest

from flows.fleet.review.stage import import_verdicts
from signals.errors import InputError
from tests.flows.fleet.labels import load_reviewed_store
from tests.flows.fleet.review.steps import list_records, load_reviews, read_verdicts, submit_claims

NOON = datetime(2027, 1, 20, 12, tzinfo=UTC).timestamp()


def test_a_claim_finds_a_crash_that_the_scan_missed_even_if_its_log_comes_later(scan_environment):
    strict = {"threshold": 1, "large_delta_v_kmh": 500}
    scan_environment.write_log("007/d.csv", {33: 1.5}, seed=4, start=NOON)
    scan_environment.run_scan(**strict)
    table = "vehicle,date,time,level\n7,20.01.2027,12:10,L4\nVan5,20.01.2027,,\n"
    assert "Van5 on 2027-01-20 is kept for later" in submit_claims(scan_environment, table)
    assert (
        float(scan_environment.read_rows()["d"]["time"]),
        scan_environment.read_rows()["d"]["listed_for"],
    ) == (
        NOON + 33,
        "claim",
    )
    assert "recorded: 0" in submit_claims(scan_environment, table)
    scan_environment.write_log("van5/e.csv", {12: 1.7}, seed=5, start=NOON + 30_000)
    scan_environment.run_scan(**strict)
    assert read_verdicts(scan_environment) == {"d": "L4", "e": "crash"}


def test_a_claim_keeps_the_id_and_the_grade_of_a_reviewed_event(scan_environment):
    before = scan_environment.run_scan().detections["id"].to_list()
    import_verdicts(
        scan_environment.write_spreadsheet({"a": "L2"}), scan_environment.output_directory
    )
    (scan_environment.log_directory / "van1/a.csv").unlink()
    assert "12.0" in submit_claims(scan_environment, "vehicle,time\nvan1,30\n")
    assert read_verdicts(scan_environment) == {"a": "L2"}
    assert scan_environment.run_scan().detections["id"].to_list() == before


def test_a_claim_with_an_ambiguous_trip_or_no_peak_matches_nothing(scan_environment):
    scan_environment.write_log("van1/again.csv", {10: 1}, seed=6)
    scan_environment.run_scan()
    assert "Add a trip column" in submit_claims(scan_environment, "vehicle,time\nvan1,30\n")
    assert "no peak" in submit_claims(scan_environment, "vehicle,time\nvan3,30\n")
    assert read_verdicts(scan_environment) == {}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("vehicle,level\nvan1,L1\n", "time or date"),
        ("vehicle,time\nvan1,30\nvan2,soon\n", "soon"),
        ("vehicle,time,level\nvan1,30,normal\n", "line 2: a claim is a crash"),
        ("vehicle,time\nvan1,01/02/2027 10:00\n", "day_first"),
    ],
)
def test_an_invalid_claim_is_refused(scan_environment, table, message):
    scan_environment.run_scan()
    with pytest.raises(InputError, match=message):
        submit_claims(scan_environment, table)


@pytest.mark.parametrize("when", ["46407.5", "12:00"])
def test_a_claim_needs_a_date_where_the_logs_have_one(scan_environment, when):
    scan_environment.run_scan(
        trips=scan_environment.write_log("van4/d.csv", {33: 1}, seed=4, start=NOON)
    )
    with pytest.raises(InputError, match="has no date"):
        submit_claims(scan_environment, f"vehicle,time\nvan4,{when}\n")


def test_an_implausible_match_is_a_suggestion_until_the_real_crash_arrives(scan_environment):
    scan_environment.write_log("van4/bump.csv", {33: 0.25}, seed=4, start=NOON)
    scan_environment.run_scan()
    assert "is mild for an L1" in submit_claims(
        scan_environment, "vehicle,time,level\nvan4,2027-01-20 12:10,L1\n"
    )
    bump = scan_environment.read_rows()["bump"]
    assert (bump["verdict"], bump["suggested_verdict"], bump["listed_for"]) == ("", "L1", "claim")
    assert scan_environment.run_scan().counts["unreviewed"] == 3
    assert load_reviewed_store(scan_environment.output_directory) is None

    scan_environment.write_log("van4/crash.csv", {20: 9}, seed=5, start=NOON + 600)
    assert "g in crash at 1800447020.0 s" in scan_environment.run_scan().notes[0]
    assert (read_verdicts(scan_environment), "bump" in scan_environment.read_rows()) == (
        {"crash": "L1"},
        False,
    )


def test_a_dismissed_suggestion_gives_way_only_to_a_plausible_event(scan_environment):
    scan_environment.write_log("van4/d.csv", {15: 0.3, 45: 0.25}, seed=4, start=NOON)
    scan_environment.run_scan()
    submit_claims(scan_environment, "vehicle,date,level\nvan4,2027-01-20,L2\n")
    import_verdicts(
        scan_environment.write_spreadsheet({"d": "normal"}), scan_environment.output_directory
    )
    result = scan_environment.run_scan()
    assert result.detections.filter(trip="d")["verdict"].to_list() == ["normal"]
    assert any("says L2, but" in note for note in result.notes)
    scan_environment.write_log("van4/later.csv", {20: 9}, seed=5, start=NOON + 600)
    scan_environment.run_scan()
    assert read_verdicts(scan_environment) == {"d": "normal", "later": "L2"}


def test_judging_a_suggestion_a_crash_confirms_the_claim_with_its_reference_and_note(
    scan_environment,
):
    scan_environment.write_log("van4/d.csv", {15: 0.3}, seed=4, start=NOON)
    scan_environment.run_scan()
    submit_claims(
        scan_environment, "Claim number,vehicle,date,level,note\nC-1,van4,2027-01-20,L2,wing\n"
    )
    import_verdicts(
        scan_environment.write_spreadsheet({"d": "L3"}), scan_environment.output_directory
    )
    scan_environment.write_log("van4/later.csv", {20: 9}, seed=5, start=NOON + 600)
    scan_environment.run_scan()
    assert read_verdicts(scan_environment) == {"d": "L3"}
    (case,) = load_reviews(scan_environment).cases
    assert (case.status, case.disagreement) == ("confirmed", True)
    assert (case.claim.reference, case.claim.note) == ("C-1", "wing")


def test_an_export_does_not_turn_a_claim_s_level_into_a_reviewer_s_verdict(scan_environment):
    scan_environment.run_scan()
    submit_claims(scan_environment, "reference,vehicle,time,level\nC-1,van1,30,L2\n")
    exported = scan_environment.read_rows()
    submit_claims(scan_environment, "reference,vehicle,time,level\nC-1,van2,30,L2\n")
    import_verdicts(
        scan_environment.write_spreadsheet({}, rows=exported), scan_environment.output_directory
    )
    assert (read_verdicts(scan_environment), list_records(scan_environment)) == ({"b": "L2"}, [])


def test_a_claim_that_fits_two_crashes_stays_open(scan_environment):
    scan_environment.write_log("van4/d.csv", {15: 9, 45: 12}, seed=4, start=NOON)
    scan_environment.run_scan()
    assert "fits it too" in submit_claims(scan_environment, "vehicle,date\nvan4,2027-01-20\n")
    assert read_verdicts(scan_environment) == {}


def test_a_claim_s_level_is_not_applied_again_after_unsure(scan_environment):
    scan_environment.run_scan()
    submit_claims(scan_environment, "vehicle,time,level\nvan1,30,L2\n")
    import_verdicts(
        scan_environment.write_spreadsheet({"a": "unsure"}), scan_environment.output_directory
    )
    scan_environment.run_scan(large_delta_v_kmh=21)
    assert (
        read_verdicts(scan_environment),
        scan_environment.read_rows()["a"]["suggested_verdict"],
    ) == ({}, "L2")


def test_a_claim_records_whether_it_had_a_time(scan_environment):
    scan_environment.run_scan()
    table = "vehicle,time,within_minutes\nvan8,2027-01-20,\nvan9,2027-01-20 12:00,750\n"
    messages = submit_claims(scan_environment, table)
    assert "van8 on 2027-01-20 is" in messages
    assert "van9 at 2027-01-20 12:00:00 is" in messages
