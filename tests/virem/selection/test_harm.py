from virem.selection.harm import compute_expected_harm


def compute_harm(level, p, delta_v=0.0, claimed_level=None):
    return compute_expected_harm({level: p}, delta_v, delta_v >= 20, claimed_level)


def test_likely_severe_crash_outranks_a_certain_minor_one():
    queue = [
        compute_harm("L1", 0.6),
        compute_harm("L2", 0.6),
        compute_harm("L3", 1),
        compute_harm("L4", 1),
        compute_harm("L1", 0.001),
    ]
    assert queue == sorted(queue, reverse=True)


def test_violent_impact_ranks_high_and_is_monotonic_in_its_score():
    by_score = [compute_harm("L4", p, delta_v=65) for p in (0, 0.01, 0.4, 0.6, 1)]
    assert by_score == sorted(by_score)
    assert by_score[0] > compute_harm("L2", 1, delta_v=12)


def test_ungraded_crashes_rank_by_delta_v_and_a_claim_counts_at_its_level():
    assert compute_harm("crash", 0.7, 15) > compute_harm("crash", 1, 5)
    assert compute_harm("L4", 0.0001, claimed_level="L1") > compute_harm("L3", 1)
