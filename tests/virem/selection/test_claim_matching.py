from itertools import permutations, product

import pytest

from virem.selection.claims import (
    Claim,
    ClaimCandidate,
    ClaimMatch,
    ClaimVersion,
    match_claim,
    resolve_case,
)
from virem.selection.reviews import Reviews
from virem.selection.verdicts import CRASH_VERDICTS, DISMISSALS, Verdict

CLAIM = Claim("van1", None, 30.0, 1800.0, level="L2")
CANDIDATES = {
    "crash": ClaimCandidate("crash", 0.9, 2.0, False, False),
    "violent": ClaimCandidate("violent", 0.1, 9.0, False, True),
    "mild": ClaimCandidate("mild", 0.8, 0.5, False, False),
    "clipped": ClaimCandidate("clipped", 0.7, 0.5, True, False),
    "unlikely": ClaimCandidate("unlikely", 0.2, 1.0, False, False),
    "noise": ClaimCandidate("noise", 0.99, 0.1, False, False),
}


@pytest.mark.parametrize(
    ("names", "verdicts", "previous_id", "expected"),
    [
        ("crash mild unlikely noise", {}, None, ("crash", True)),
        ("violent mild", {}, None, ("violent", True)),
        ("clipped mild", {}, None, ("clipped", True)),
        ("crash violent", {}, None, ("crash", False)),
        ("crash violent", {"violent": "L2"}, None, ("violent", False)),
        ("mild unlikely", {}, None, ("mild", False)),
        ("mild unlikely", {"unlikely": "L3"}, None, ("unlikely", True)),
        ("crash mild", {"crash": "normal"}, None, ("crash", False)),
        ("mild unlikely", {"unlikely": "normal"}, "unlikely", ("unlikely", False)),
        ("mild crash", {"mild": "normal"}, "mild", ("crash", True)),
        ("noise", {}, None, (None, False)),
    ],
)
def test_the_match_is_the_same_in_any_order(names, verdicts, previous_id, expected):
    for candidates in permutations(CANDIDATES[name] for name in names.split()):
        match = match_claim(CLAIM, candidates, verdicts, 0.5, previous_id)
        assert (match.event_id, match.certain) == expected
        assert bool(match.reason) != match.certain


def test_no_claim_overrides_a_verdict_and_a_closed_claim_has_no_effect():
    statuses = ("open", "confirmed", "rejected", "withdrawn")
    values = (*CRASH_VERDICTS, *DISMISSALS)
    for status, certain, value, revision in product(statuses, (True, False), values, (1, 9)):
        is_active = status in ("open", "confirmed")
        version = ClaimVersion(2, 1, status, "a" if status == "confirmed" else None, "", "", CLAIM)
        match, verdicts = (
            ClaimMatch("a", certain, "", 5),
            {"a": Verdict(revision, "a", value, "", "")},
        )
        case = resolve_case(version, match, verdicts)
        assert Reviews(verdicts, {}, [case]).verdicts == {"a": value}
        assert case.disagreement == (is_active and value not in ("L2", "crash"))

        supplies_level = status == "confirmed" or (is_active and certain)
        unjudged = Reviews({}, {}, [resolve_case(version, match, {})])
        assert unjudged.verdicts == ({"a": "L2"} if supplies_level else {})
        unsure = {"a": Verdict(9, "a", "unreviewed", "", "")}
        assert Reviews(unsure, {}, [resolve_case(version, match, unsure)]).verdicts == {}
